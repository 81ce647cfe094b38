from decimal import Decimal

import numpy as np
import pytest

from veilpress.assess.plan.scoring import Accuracy, Score
from veilpress.assess.plan.sweep import Goal, Ranges, sweep
from veilpress.assess.plan.trials import Trial, TrialSetting
from veilpress.assess.simulated_noise import SimulatedNoise

OWN = TrialSetting(Decimal("0.1"), 10, 0.9)


def swept(error, published=lambda rho: 100, goal=0.05, tried=None):
    """A sweep over a product whose error and cells are known functions of ρ."""

    def attempt(setting):
        if tried is not None:
            tried.add(setting)
        rho = float(setting.rho)
        return Trial(setting, {"table": Score({"p50": Accuracy(error(rho), 0, 1, 0)}, published(rho), 100)})

    return sweep(attempt, OWN, Ranges(), Goal(goal, 0.5), Decimal("1e-6"))


@pytest.mark.parametrize("needed", [2e-5, 0.04, 0.3, 70])
def test_the_smallest_cost_is_found_even_outside_the_first_range(needed):
    best = swept(lambda rho: 0.05 * (needed / rho) ** 0.5).recommended
    assert needed <= best.setting.rho <= 1.2 * needed


def test_an_error_that_no_cost_removes_gets_no_recommendation():
    assert swept(lambda rho: 0.06 + 0.01 / rho).recommended is None


def test_a_cost_that_publishes_only_a_few_easy_cells_is_not_recommended():
    best = swept(lambda rho: 0.01, lambda rho: 100 if rho >= 0.2 else 5).recommended
    assert 0.2 <= float(best.setting.rho) <= 0.24


def test_a_lucky_trial_below_a_failed_one_is_not_recommended():
    assert swept(lambda rho: 0.01 if rho < 0.01 or rho > 0.2 else 0.1).recommended.setting.rho > 0.2


def test_one_key_moves_at_a_time():
    tried = set()
    swept(lambda rho: 0.01 / rho**0.5, tried=tried)
    assert len(tried) <= 15
    assert {each.min_units for each in tried} == {5, 10, 20, 40}
    assert {each.sample for each in tried} == {0.25, 0.5, 0.9, 1}
    assert all((each.rho != OWN.rho) + (each.min_units != 10) + (each.sample != 0.9) <= 1 for each in tried)


def test_simulated_noise_has_the_real_noises_scale():
    assert SimulatedNoise(1).gaussian(np.zeros(20_000, np.int64), 100, 2).std() == pytest.approx(50, rel=0.03)
