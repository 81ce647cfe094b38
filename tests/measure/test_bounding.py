import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilpress.measure.bounding import Contributions, bounded_totals
from veilpress.mechanisms.calibration import BOUND


def proposed(entries):
    unit, index, value = zip(*entries, strict=True) if entries else ((), (), ())
    return Contributions(np.array(unit, np.int64), np.array(index, np.int64), np.array(value, np.float64))


def length(vector, norm):
    return sum(abs(int(each)) ** norm for each in vector)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 7), st.floats()), max_size=30),
    st.floats(1e-6, 1e6),
    st.sampled_from([1, 2]),
)
def test_removing_a_unit_moves_the_totals_by_at_most_the_bound(entries, clip, norm):
    whole = bounded_totals(proposed(entries), 6, clip, norm)
    without = bounded_totals(proposed([entry for entry in entries if entry[0]]), 6, clip, norm)
    assert length(whole - without, norm) <= BOUND**norm


@pytest.mark.parametrize("cells", [1, 1000, 1_000_000])
def test_a_unit_with_a_million_rows_gets_no_more_than_the_bound(cells):
    rows = np.arange(1_000_000)
    totals = bounded_totals(Contributions(rows * 0, rows % cells, np.ones(len(rows))), cells, 2.0)
    assert 0.98 * BOUND**2 <= (totals**2).sum() <= BOUND**2


def test_a_unit_within_the_clip_keeps_its_whole_weight():
    totals = bounded_totals(proposed([(0, 0, 1.0), (0, 1, -1.0), (1, 0, 0.5)]), 3, 2.0)
    assert totals.tolist() == [BOUND * 3 // 4, -BOUND // 2, 0]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e308])
def test_a_value_that_is_no_ordinary_number_adds_nothing(value):
    assert bounded_totals(proposed([(0, 0, value), (0, 1, 1.0), (1, 0, 1.0)]), 2, 1.0).tolist() == [BOUND, BOUND]


def test_a_sum_past_32_bits_does_not_wrap_round():
    units = np.arange(200_000)
    assert bounded_totals(Contributions(units, units * 0, np.full(len(units), 1e18)), 1, 1e18)[0] == len(units) * BOUND


def test_no_contributions_give_zeros():
    assert bounded_totals(proposed([]), 3, 1.0).tolist() == [0, 0, 0]
