"""Estimates against true values. The noise is seeded, and only a test that samples rows can vary."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from harness.scoring import covered, errors, plan_of
from tests.support.tables import QUARTILES, SeededNoise, firms, frame, release, table_spec, with_pay
from veilpress.assess.truth import Truth


def beside_truth(spec, snapshot, seed=0):
    rows = Truth(plan_of(spec), snapshot).beside(release(spec, snapshot, noise=SeededNoise(seed)))
    return rows[rows["distinct"] > 0]


@pytest.mark.parametrize("per", ["unit", "row"])
def test_intervals_hold_the_truth_about_nine_times_in_ten(per):
    statistics = ["units", "rows", "sum", "mean", "histogram", *QUARTILES]
    spec = table_spec({"per": per, "statistics": statistics, "edges": [30_000, 50_000]})
    rows = pd.concat(beside_truth(spec, firms(seed=seed), seed) for seed in range(4))
    coverage = {name: covered(rows, name).mean() for name in plan_of(spec).statistics}
    assert {name: share for name, share in coverage.items() if share < 0.8} == {}
    assert np.mean([share for name, share in coverage.items() if rows[f"{name}_high"].notna().all()]) < 0.98
    assert errors(rows, *QUARTILES).mean() < 0.05


SHAPES = {
    "smooth": lambda pay, rng: pay,
    "heaped": lambda pay, rng: np.round(pay, -4),
    "two peaks": lambda pay, rng: pay * rng.choice([1, 8], len(pay), p=[0.62, 0.38]),
    "heavy tails": lambda pay, rng: pay * (0.2 + rng.pareto(1.5, len(pay))),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_with_a_large_budget_estimates_reach_the_truth_whatever_the_shape(shape):
    snapshot = firms()
    snapshot = with_pay(snapshot, SHAPES[shape](snapshot["pay"].to_numpy(), np.random.default_rng(0)))
    spec = table_spec({"by": ["job"], "per": "row", "statistics": ["units", "rows", "mean", *QUARTILES]}, rho=100_000)
    rows = beside_truth(spec, snapshot)
    assert errors(rows, "units", "rows", "mean").max() < 0.003
    # A quantile that is one contribution away from the next heap may land on either.
    assert np.quantile(errors(rows, *QUARTILES), 0.9) < 0.008
    assert covered(rows, *QUARTILES).mean() > 0.85


@pytest.mark.parametrize("bounds", [[1, 14], [-1000, 1000]])
def test_quantiles_of_small_whole_numbers_are_those_numbers(bounds):
    days = np.resize([2, 2, 2, 2, 3, 3, 3, 7, 7, 7, 9], 5000).astype(float)
    spec = table_spec({"by": []}, {"pay": {"role": "measure", "bounds": bounds}}, unit="row")
    assert frame(release(spec, pa.table({"pay": days})))[QUARTILES].to_numpy().tolist() == [[2, 3, 7]]


@pytest.mark.parametrize(("bounds", "value"), [([-5, 5], -1.5), ([-5, 5], 5), ([1e12, 1e12 + 10], 1e12 + 3)])
def test_values_that_are_all_tied_are_every_quantile(bounds, value):
    spec = table_spec({"statistics": ["p1", "p50", "p99", "mean"]}, {"pay": {"role": "measure", "bounds": bounds}}, 100)
    snapshot = firms()
    rows = frame(release(spec, with_pay(snapshot, np.full(len(snapshot), value))))
    assert np.abs(rows[["p1", "p50", "p99", "mean"]] - value).median().max() < 0.01


def test_a_rate_is_the_mean_of_a_flag():
    snapshot = firms(8000)
    flag = np.random.default_rng(0).random(len(snapshot)) < 0.05 + 0.03 * snapshot["job"].to_numpy()
    table, column = {"by": ["job"], "per": "row", "statistics": ["mean"]}, {"role": "measure", "bounds": [0, 1]}
    rows = beside_truth(table_spec(table, {"pay": column}), with_pay(snapshot, flag.astype(float)))
    assert (rows["mean"] - rows["mean_true"]).abs().mean() < 0.01


def test_counts_and_sums_stand_for_the_whole_extract_and_not_for_the_sample():
    """Each has a standard deviation of under 0.6%, so a miss of 4% has a chance of under 1e-9."""
    spec = table_spec({"by": ["job"], "per": "row", "statistics": ["units", "rows", "sum"]}, rho=1000, sample=0.6)
    total = beside_truth(spec, firms(20_000)).tail(1)
    assert errors(total, "units", "rows", "sum").max() < 0.04


def test_what_clipping_takes_from_large_units_is_given_back():
    table, codes = {"per": "row", "statistics": ["rows", "p50"]}, {"role": "dimension", "codes": list(range(40))}
    snapshot = firms(30_000)
    snapshot = snapshot.set_column(2, "site", pa.array(snapshot["_unit"].to_numpy().astype(np.int32) % 40))
    total = beside_truth(table_spec(table, {"site": codes}, rho=0.1), snapshot).tail(1)
    assert errors(total, "rows").max() < 0.04
    assert errors(total, "p50").max() < 0.015


def test_shrinkage_helps_small_cells_and_can_be_turned_off():
    specs = [table_spec(rho=0.01, shrinkage=shrinkage) for shrinkage in (True, False)]
    on, off = (errors(beside_truth(spec, firms()), *QUARTILES).mean() for spec in specs)
    assert on < 0.8 * off
    assert [release(spec, firms(10)).method["shrinkage"] for spec in specs] == [True, False]


def test_a_cell_unlike_all_others_keeps_its_own_value():
    snapshot = firms()
    odd = (snapshot["job"].to_numpy() == 3) & (snapshot["site"].to_numpy() == 0)
    spec = table_spec({"statistics": ["mean", *QUARTILES]})
    rows = beside_truth(spec, with_pay(snapshot, snapshot["pay"].to_numpy() * np.where(odd, 5, 1)))
    assert errors(rows[(rows["job"] == "03") & (rows["site"] == "a")], "mean", *QUARTILES).max() < 0.15


def test_roll_ups_of_cells_that_are_all_too_small_are_measured_as_a_whole():
    snapshot = firms()
    snapshot = snapshot.set_column(2, "site", pa.array(snapshot["_unit"].to_numpy().astype(np.int32) % 500))
    columns = {"site": {"role": "dimension", "codes": list(range(500))}}
    rows = beside_truth(table_spec({"statistics": ["units", "mean", "p50"]}, columns, min_units=50), snapshot)
    assert (rows["cell"].sum(), len(rows)) == (0, 13)
    assert errors(rows, "units", "mean", "p50").mean(axis=1).max() < 0.06
