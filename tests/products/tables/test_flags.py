"""Flags, `max_error`, breaks, and what the manifest says that a figure estimates."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from harness.calibration.cases import measure
from harness.calibration.scores import series
from harness.calibration.shapes import simulated
from tests.support.tables import SeededNoise, firms, frame, release, table_spec, with_pay
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.spec.periods import Period

JOBS = [f"{job:02d}" for job in range(12)]


def flagged(rows, name, flag):
    return rows[f"{name}_flag"].fillna("").str.contains(flag)


def of_shape(shape, statistics, rho=0.1):
    case = simulated(shape)
    return series(case.spec(statistics, rho), case.snapshots[:1], 0)


def test_rough_marks_just_the_wide_intervals_and_max_error_empties_them():
    plain, capped = (
        frame(release(table_spec({"statistics": ["mean"], **keys}, rho=0.02), firms()))
        for keys in ({}, {"max_error": 0.17})
    )
    half = (plain["mean_high"] - plain["mean_low"]) / 2 / plain["mean"]
    assert flagged(plain, "mean", "rough").tolist() == (half > 0.25).tolist()
    assert 0 < (half > 0.17).sum() < len(plain)
    for end in ("", "_low", "_high"):
        assert capped[f"mean{end}"].isna().tolist() == (half > 0.17).tolist()
    assert flagged(capped, "mean", "rough").tolist() == (half > 0.17).tolist()


def test_a_cell_with_no_rows_is_modelled_and_its_interval_is_the_bounds():
    snapshot = firms()
    rows = frame(
        release(table_spec({"statistics": ["mean", "p50"]}, rho=0.1), snapshot.filter(snapshot["job"].to_numpy() > 0))
    )
    empty = rows[(rows["job"] == "00") & rows["site"].notna()]
    for name in ("mean", "p50"):
        assert flagged(empty, name, "modelled").all()
        assert (empty[f"{name}_low"].median(), empty[f"{name}_high"].median()) == (1000, 1_000_000)
        assert not flagged(rows[rows["job"] == "01"], name, "modelled").all()


def test_totals_of_very_uneven_units_are_lower_bounds_and_their_means_are_not():
    rows = frame(of_shape("very uneven units", ("units", "rows", "sum", "mean")))
    for name in ("rows", "sum"):
        assert flagged(rows, name, "at_least").all()
        assert rows[f"{name}_high"].isna().all()
    for name in ("units", "mean"):
        assert rows[f"{name}_high"].notna().all()


def test_a_sum_that_a_hidden_unit_could_also_lower_has_neither_end():
    case = simulated("very uneven units", share=0.5)
    case = replace(case, columns=case.columns | {"value": measure(-500_000, 500_000)})
    result = series(case.spec(("sum",), 0.1, several=True), case.snapshots, 0)
    for rows in (table.data.to_pandas() for table in result.tables):
        assert rows[["sum_low", "sum_high", "sum_change"]].isna().all(axis=None)
        assert rows["sum"].notna().all()
        assert flagged(rows, "sum", "rough").all()
        assert not flagged(rows, "sum", "at_least").any()


@pytest.mark.parametrize("shape", ["heavy tail", "one odd cell"])
def test_people_and_patients_have_no_lower_bounds(shape):
    rows = frame(of_shape(shape, ("rows", "sum")))
    assert rows[["rows_high", "sum_high"]].notna().all(axis=None)
    assert not (flagged(rows, "rows", "at_least") | flagged(rows, "sum", "at_least")).any()


def test_with_max_rows_a_total_has_both_ends_and_counts_each_unit_up_to_it():
    snapshot = simulated("very uneven units").snapshots[0].select(["_unit"])
    spec = table_spec(
        {"by": [], "measure": None, "statistics": ["rows"]}, {"firm": {"role": "unit", "max_rows": 20}}, 5
    )
    result = release(spec, snapshot)
    [row] = result.tables[0].data.to_pylist()
    assert row["rows"] == pytest.approx(np.bincount(snapshot["_unit"]).clip(max=20).sum(), rel=0.01)
    assert (row["rows_flag"], row["rows_high"] > row["rows_low"]) == ("", True)
    estimates = result.method["tables"]["pay"]["estimates"]["rows"]
    assert estimates["unit_counts_up_to"] == 20
    assert "at most 20 records" in estimates["of"]


@pytest.mark.parametrize("seed", range(5))
def test_a_rate_that_noise_takes_below_zero_still_has_an_interval(seed):
    table, flag = {"per": "row", "statistics": ["rows", "sum", "mean"]}, {"pay": {"role": "measure", "bounds": [0, 1]}}
    snapshot = firms(1500)
    rows = frame(
        release(table_spec(table, flag, 0.05), with_pay(snapshot, np.zeros(len(snapshot))), noise=SeededNoise(seed))
    )
    assert (rows["mean_high"] > rows["mean_low"]).all()
    assert (rows["sum_high"].fillna(np.inf) > rows["sum_low"]).all()


def test_a_units_one_row_in_a_cell_is_not_drowned_by_its_many_in_another():
    rng = np.random.default_rng(0)
    staff = np.ceil(rng.lognormal(4.5, 1, 800)).astype(int)
    unit = np.concatenate([np.arange(800), np.repeat(np.arange(800), staff)])
    job = np.concatenate([np.zeros(800), rng.integers(1, 4, staff.sum())]).astype(np.int32)
    pay = np.where(job == 0, 120_000, 55_000) * rng.lognormal(0, 0.2, len(job))
    columns = {"job": {"role": "dimension", "codes": list("abcd")}, "pay": {"role": "measure", "bounds": [1e4, 3e5]}}
    spec = table_spec({"by": ["job"], "per": "row", "statistics": ["mean", "p50"]}, columns, rho=0.15)
    chiefs = frame(release(spec, pa.table({"_unit": unit, "job": job, "pay": pay}))).iloc[0]
    assert [chiefs["mean"], chiefs["p50"]] == pytest.approx([pay[:800].mean(), np.median(pay[:800])], rel=0.05)


@pytest.fixture
def jobs(tmp_path):
    def dimension(codes, **keys):
        path = tmp_path / f"jobs-{len(codes)}.csv"
        path.write_text("job,group\n" + "".join(f"{code},g{int(code) // 4}\n" for code in codes))
        return {"job": {"role": "dimension", "codes": str(path), "parents": ["group"], **keys}}

    return dimension


def second_release(before, now, snapshot, revision=1):
    table = {"by": ["job"], "statistics": ["units", "p50"]}
    first = release(table_spec(table, before), firms())
    earlier = Earlier(Period.parse("2024Q1"), first.carried, revision)
    return rehearse(table_spec(table, now), "pay", Period.parse("2024Q2"), snapshot, earlier, SeededNoise(1))


@pytest.mark.parametrize(
    ("into", "broken"), [("10", {("10", "g2")}), ("00", {("00", "g0"), (None, "g0"), (None, "g2")})]
)
def test_merging_two_codes_breaks_the_one_that_stays_and_any_parent_whose_codes_change(jobs, into, broken):
    snapshot = firms()
    job = snapshot["job"].to_numpy()
    snapshot = snapshot.set_column(1, "job", pa.array(np.where(job == 11, int(into), job).astype(np.int32)))
    rows = second_release(jobs(JOBS), jobs(JOBS[:-1], recode={"11": into}), snapshot).tables[0].data.to_pylist()
    assert {(row["job"], row["group"]) for row in rows if "break" in (row["p50_flag"] or "")} == broken
    for name in ("units_change", "p50_change", "p50_change_low"):
        assert {(row["job"], row["group"]) for row in rows if row[name] is None} == broken


def test_moving_a_band_breaks_the_two_beside_it_and_their_history_is_not_used():
    def banded(*bands):
        return {"job": {"role": "dimension", "codes": JOBS, "derive": {"bands": [*bands, *range(30, 120, 10)]}}}

    snapshot = firms()
    doubled = with_pay(snapshot, snapshot["pay"].to_numpy() * np.where(snapshot["job"].to_numpy() == 1, 2, 1))
    rows = frame(second_release(banded(0, 10, 20), banded(0, 15, 20), doubled))
    assert rows["job"][flagged(rows, "p50", "break")].tolist() == ["00", "01"]
    assert not flagged(rows, "p50", "modelled")[:2].any()


def test_a_change_names_the_revision_that_it_is_against(jobs):
    result = second_release(jobs(JOBS), jobs(JOBS), firms(), revision=3)
    method = result.method["tables"]["pay"]
    assert (method["change_since"], method["change_since_revision"]) == ("2024Q1", 3)
    assert "since 2024Q1 (revision 3)" in result.tables[0].descriptions["p50_change"]
    assert frame(result)["p50_change"].notna().all()


def test_other_bounds_break_means_and_the_quantiles_that_reach_them_and_no_count():
    def capped(most):
        table = {"by": ["job"], "statistics": ["units", "mean", "p10", "p90"]}
        return table_spec(table, {"pay": {"role": "measure", "bounds": [1000, most]}}, rho=5)

    snapshot = firms()
    snapshot = with_pay(snapshot, np.random.default_rng(0).uniform(20_000, 90_000, len(snapshot)))
    earlier = Earlier(Period.parse("2024Q1"), release(capped(60_000), snapshot).carried)
    rows = frame(rehearse(capped(200_000), "pay", Period.parse("2024Q2"), snapshot, earlier, SeededNoise(1)))
    for name, is_broken in {"units": False, "mean": True, "p10": False, "p90": True}.items():
        assert (flagged(rows, name, "break") == is_broken).all()
        assert (rows[f"{name}_change"].isna() == is_broken).all()
