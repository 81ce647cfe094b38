"""A table's `weight`. Rows and noise are seeded, so there is no false alarm."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from tests.support.tables import firms, frame, release, table_spec
from veilpress.assess.truth import Truth, weighted_quantile
from veilpress.measure.evaluators.table import exact_totals
from veilpress.measure.rows import Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.calibration import BOUND, CODE_BOUND, Spend
from veilpress.mechanisms.tallies import Clipped, EstimatedCounts, Grouping, UnitRows
from veilpress.mechanisms.weighted import Binning, Lost, Scoring, Spread, Weighted, Weighting
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.strategy import whole_code

WORKERS = {"workers": {"role": "weight", "bounds": [2, 1000]}}
TABLE = {"by": ["site"], "weight": "workers", "per": "row", "statistics": ["weighted", "mean"]}
SPEC = table_spec(TABLE, WORKERS)
ONES = np.ones(4)


def snapshot(unit, site, pay, workers):
    unit, site, pay, workers = np.broadcast_arrays(unit, site, pay, workers)
    return pa.table({"_unit": unit, "site": site.astype(np.int32), "pay": 1.0 * pay, "workers": 1.0 * workers})


def rows_of(*snapshots):
    return Rows.from_arrow(pa.concat_tables(snapshots), Layout.of(SPEC, "pay"), SamplingKey(b""))


def weighting(clip, per_row=True, **keys):
    grouping = Grouping(("site",), "pay", per_row, "workers")
    groups = TablePlan(SPEC, SPEC.products["pay"], "pay").cube.groups(grouping, np.arange(4))
    return Weighting(EstimatedCounts(groups, "weighted", 1.0, **keys), ONES, clip)


def totals(asked, coding, rows):
    found = exact_totals(Weighted(weighting=asked, coding=coding, rho=Fraction(1)), rows)
    return found.reshape(4, -1) * asked.clip / (BOUND * CODE_BOUND)


COUNT = Binning(np.zeros((4, 0)), whole_code(np.eye(1)))
BINS = Binning(np.full((4, 1), 25_000.0), whole_code(np.eye(2)))
MEAN = Scoring("value", 0 * ONES, 100_000 * ONES, whole_code(np.eye(2)))


@pytest.mark.parametrize("per_row", [False, True])
def test_a_weight_is_clamped_and_a_row_without_a_positive_one_is_left_out(per_row):
    rows = rows_of(snapshot(0, [0, 0, 1, 2, 3, 3, 3, 3], 30_000, [40, 2.5, 0.5, 1e9, 0, -9, np.nan, np.inf]))
    assert totals(weighting(2048.0, per_row), COUNT, rows)[:, 0] == pytest.approx([42.5, 2, 1000, 0], abs=0.01)


def test_each_value_keeps_its_own_weight_within_a_unit():
    rows = rows_of(snapshot(0, 0, [50_000, 10_000, 20_000], [30, 4, 6]))
    assert totals(weighting(64.0), BINS, rows)[0] == pytest.approx([10, 30])
    assert totals(weighting(64.0), MEAN, rows)[0, 1] == pytest.approx(15 + 0.4 + 1.2, rel=1e-4)


def test_max_rows_counts_rows_and_not_their_weights():
    rows = rows_of(snapshot(0, [0, 0, 0, 1], 30_000, [10, 10, 10, 100]))
    assert totals(weighting(128.0, max_rows=2), COUNT, rows)[:2, 0] == pytest.approx([15, 50])


@pytest.mark.parametrize("workers", [1000, 1e308, [5e-324, np.nan, -np.inf, 999]], ids=str)
def test_no_weight_lets_a_unit_move_the_totals_by_more_than_the_bound(workers):
    random, asked, one = np.random.default_rng(0), weighting(20.0), Spend(Fraction(1))
    crowd = snapshot(np.arange(400) // 2, np.arange(400) % 4, random.uniform(1e3, 1e5, 400), random.gamma(2, 5, 400))
    giant = snapshot(-1, np.arange(5000) // 7 % 4, random.uniform(1e3, 1e5, 5000), np.resize(workers, 5000))
    codings = (COUNT, BINS, MEAN, Scoring("log_case_weight", 0 * ONES, 8 * ONES, MEAN.code))
    requests = {Weighted(weighting=asked, coding=each, rho=one.amount): BOUND * CODE_BOUND for each in codings}
    for tally in (asked.counts, Lost(asked, MEAN), UnitRows("workers", 3.0)):
        requests[Clipped(tally=tally, clip=20.0, spend=one)] = BOUND
    for request, bound in requests.items():
        move = exact_totals(request, rows_of(giant, crowd)) - exact_totals(request, rows_of(crowd))
        assert 0 < sum(int(step) ** 2 for step in move) <= bound**2


def test_a_unit_with_several_rows_changes_not_even_the_last_bit_of_anothers_mean():
    """The crowd's pay is on an edge, and half-way up the window, where the last bit decides."""
    asked, one, pay = weighting(20.0), Spend(Fraction(1)), 30_001
    crowd = snapshot(np.arange(2000), 0, pay, np.random.default_rng(0).uniform(2, 20, 2000))
    other = snapshot(-1, 1, [10_000, 20_000], 5)
    for request in (
        Weighted(weighting=asked, coding=Scoring("value", 0 * ONES, 2 * pay * ONES, MEAN.code), rho=one.amount),
        Clipped(tally=Spread(asked, pay * ONES, ONES, np.zeros(1)), clip=1.0, spend=one),
    ):
        apart = exact_totals(request, rows_of(crowd)) + exact_totals(request, rows_of(other))
        assert exact_totals(request, rows_of(crowd, other)).tolist() == apart.tolist()


def test_a_weighted_quantile_is_that_of_the_rows_written_out():
    random = np.random.default_rng(0)
    for _ in range(50):
        value, workers, share = random.integers(0, 9, 6), random.integers(1, 4, 6), random.choice([0.25, 0.5, 0.75])
        expected = np.quantile(value.repeat(workers), share, method="averaged_inverted_cdf")
        assert weighted_quantile(value, workers / 7, share) == expected


@pytest.mark.parametrize(("unit", "scale", "most"), [("row", 1e-4, 1e6), ("firm", 100, 5000)])
def test_figures_are_the_weighted_ones_whatever_the_weights_scale_and_bounds(unit, scale, most):
    rows = firms(3000).select(["site", "pay"] + ["_unit"] * (unit != "row"))
    rows = rows.append_column("workers", [scale * rows["pay"].to_numpy() / 40_000])
    table = TABLE | {"statistics": ["rows", "weighted", "sum", "mean", "p50", "histogram"], "edges": [40_000]}
    spec = table_spec(table, {"workers": {"role": "weight", "bounds": [0, most], "decimals": 6}}, rho=50, unit=unit)
    plan, result = TablePlan(spec, spec.products["pay"], "pay"), release(spec, rows)
    both = Truth(plan, rows).beside(result)
    total = both.iloc[-1]
    assert total["mean_true"] == pytest.approx(np.average(rows["pay"], weights=rows["workers"]))
    assert total["mean_true"] > 1.1 * np.mean(rows["pay"].to_numpy())
    for name in plan.statistics:
        assert both[name].tolist() == pytest.approx(both[f"{name}_true"].tolist(), rel=0.03), name
    assert total["histogram_1"] + total["histogram_2"] == pytest.approx(total["weighted"], rel=0.005)
    assert "sampling error" in result.summary
    assert result.method["tables"]["pay"]["weight"] == "workers"


def test_min_units_counts_units_that_have_a_weight_and_not_the_weights():
    site = np.repeat([0, 1, 2], [300, 5, 300])
    rows = snapshot(np.arange(605), site, 30_000, np.array([2, 1000, 0])[site])
    published = frame(release(table_spec(TABLE, WORKERS, min_units=20), rows))
    assert published["site"].dropna().tolist() == ["a"]


@pytest.mark.parametrize(
    ("table", "bounds", "words"),
    [
        ({"per": "unit"}, [0, 9], 'write "per: row"'),
        ({"weight": None}, [0, 9], 'name their column with "weight"'),
        ({"statistics": ["units", "rows"]}, [0, 9], "never weighted"),
        ({"weight": "pay"}, [0, 9], "not a column with the role weight; those are: workers"),
        ({}, [-1, 9], "lower bound is 0 or more"),
    ],
)
def test_a_weight_that_means_nothing_is_refused(table, bounds, words):
    with pytest.raises(ValidationError, match=words):
        table_spec(TABLE | table, {"workers": {"role": "weight", "bounds": bounds}})
