"""A unit's weight, what it costs, and the bound that it sets."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilpress.measure.bounding import BoundedWeights, Contributions, bounded_totals
from veilpress.measure.taper import SPENT_STEPS, STEPS, taper
from veilpress.mechanisms.calibration import BOUND
from veilpress.mechanisms.individual import LEAST_WEIGHT
from veilpress.spec.budget import ALLOWANCE_LASTS

SHARES = st.sampled_from([Fraction(1, 10_000), Fraction(1, 100), Fraction(2, 25), Fraction(2, 7), Fraction(1)])


def followed(releases):
    """For each release that the unit is in: its share, the sum of all shares so far, and the unit's weight."""
    spent, taken = np.zeros(1, np.uint32), Fraction(0)
    for share, is_in in releases:
        if is_in:
            weights, spent = taper(spent, share, taken)
            yield share, taken + share, Fraction(int(weights[0]), STEPS)
        taken += share


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(SHARES, st.booleans()), max_size=120))
def test_no_unit_passes_the_allowance_and_none_fades_while_it_lasts(releases):
    found = list(followed(releases))
    assert sum(share * weight**2 for share, _, weight in found) <= 1
    assert all(weight >= LEAST_WEIGHT for _, taken, weight in found if taken <= ALLOWANCE_LASTS)


def test_a_unit_in_every_release_uses_nearly_all_of_it_and_a_rare_one_keeps_its_full_weight():
    share = ALLOWANCE_LASTS / 40
    always = [weight for *_, weight in followed([(share, True)] * 40)]
    assert always[0] == 1
    assert sum(share * weight**2 for weight in always) > 0.95
    assert {weight for *_, weight in followed([(share, number % 5 == 0) for number in range(40)])} == {1}


def test_a_unit_that_has_spent_everything_gets_no_weight_and_pays_nothing():
    spent = np.array([SPENT_STEPS, SPENT_STEPS // 2], np.uint32)
    weights, after = taper(spent, Fraction(1, 10), Fraction(0))
    assert (weights.tolist(), after.tolist()) == ([0, 0], spent.tolist())


@pytest.mark.parametrize("weight", [0, 1, 464, 1023, STEPS])
def test_a_long_unit_is_cut_to_its_weight_times_the_bound_and_a_short_one_is_left_alone(weight):
    weights, bound = np.array([weight], np.uint16), BOUND * weight // STEPS

    def totals(value):
        return bounded_totals(Contributions(np.zeros(3, int), np.arange(3), np.full(3, value)), 3, 2.0, weights=weights)

    assert bound - 2 <= np.linalg.norm(totals(1e9)) <= bound
    assert totals(2.0**-12).tolist() == [BOUND // 2**13 * bool(weight)] * 3


def test_a_unit_whose_weights_are_longer_than_its_own_bound_counts_for_nothing():
    proposed = Contributions(np.arange(2), np.zeros(2, int), np.array([1.0, 1.01]))
    assert BoundedWeights.of(proposed, 1, 2.0, np.full(2, STEPS // 2, np.uint16)).steps.tolist() == [BOUND // 2, 0]
