import subprocess
import sys
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest
from scipy import stats

from veilpress.measure.noise import Noise
from veilpress.mechanisms.calibration import BOUND, gaussian_scale, laplace_scale

COSTS = [Fraction("0.095"), Fraction(1, 3), Fraction("1e-9"), Fraction(1000)]


@pytest.mark.parametrize("rho", COSTS)
def test_the_scale_spends_the_charge_and_no_more(rho):
    scale = gaussian_scale(BOUND, rho)
    assert rho * Fraction("0.999999") < Fraction(BOUND**2, 2) / Fraction(scale) ** 2 <= rho
    dp.enable_features("contrib")
    theirs = dp.m.make_gaussian(dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T="i64"), scale)
    assert theirs.map(BOUND) == pytest.approx(float(rho))


@pytest.mark.parametrize("epsilon", COSTS)
def test_the_laplace_scale_is_rounded_against_the_release(epsilon):
    assert epsilon * Fraction("0.999999") < BOUND / Fraction(laplace_scale(BOUND, epsilon)) <= epsilon


def test_each_empty_cell_gets_its_own_draw_at_the_charged_scale():
    """False alarms: 1e-9 for the variance, and far less for the rest."""
    rho, count = Fraction("0.095"), 10_000
    drawn = Noise().gaussian(np.zeros(count, np.int64), BOUND, rho)
    low, high = stats.chi2.interval(1 - 1e-9, count)
    assert low < (drawn.astype(float) ** 2).sum() * 2 * float(rho) / BOUND**2 < high
    assert len(np.unique(drawn)) > 0.95 * count


def test_laplace_noise_has_the_charged_scale():
    """False alarms: 1e-9."""
    drawn = Noise().laplace(np.zeros(4000, np.int64), BOUND, Fraction(1, 2))
    low, high = stats.gamma.interval(1 - 1e-9, len(drawn))
    assert low < np.abs(drawn).sum() / (2 * BOUND) < high


def test_noise_keeps_each_total_in_its_place():
    totals = np.arange(3000).reshape(1000, 3) * 10**9
    assert np.abs(Noise().gaussian(totals, 1, Fraction(1)) - totals).max() < 100


def test_no_seed_makes_two_processes_draw_alike():
    """False alarms: under 1e-20."""
    script = (
        "import random, numpy, fractions; from veilpress.measure.noise import Noise; "
        "random.seed(0); numpy.random.seed(0); "
        "print(Noise().gaussian(numpy.zeros(4, int), 10**6, fractions.Fraction(1)))"
    )
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 2
