"""The search for a few very large units, on simulated histograms. A test fails by chance in under 1 seed in 1,000."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilpress.mechanisms.protocol import Noisy
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.outliers import measure_sizes

QUANTILES = (np.arange(20_000) + 0.5) / 20_000
EMPLOYERS = np.minimum(np.floor(QUANTILES**-1.05), 3000)
PATIENTS = np.floor(QUANTILES**-0.3)


@dataclass
class Histograms:
    sizes: np.ndarray
    random: np.random.Generator

    def ask(self, request):
        sd = (2 * float(request.spend.amount)) ** -0.5
        counts = np.bincount(np.searchsorted(request.edges, self.sizes), minlength=len(request.edges) + 1)
        return Noisy(np.rint(counts + self.random.normal(0, sd, len(counts))).astype(int), 1.0, sd)


def searches(sizes, rho, draws):
    histograms = Histograms(sizes, np.random.default_rng(1))
    budgets = (SubBudget(histograms, Fraction(rho)) for _ in range(draws))
    return [measure_sizes(budget, budget.share_for(10, 0.005, 0.03))[1] for budget in budgets]


def test_the_end_of_a_heavy_tail_is_not_taken_for_outliers():
    assert sum(map(bool, searches(EMPLOYERS, 0.5, 500))) <= 40


def test_a_few_large_units_are_found_beyond_a_light_tail_and_beyond_a_heavy_one():
    for usual, size in ((PATIENTS, 150), (EMPLOYERS, 20_000)):
        found = searches(np.append(usual, np.full(150, size)), 0.1, 50)
        assert sum(each is not None and size <= each.most <= 8 * size for each in found) >= 40


def test_noise_is_not_taken_for_units_far_larger_than_any():
    sizes = np.append(PATIENTS, np.geomspace(30, 200, 60))
    assert sum(each is not None and each.most > 1600 for each in searches(sizes, 0.02, 3000)) <= 14
