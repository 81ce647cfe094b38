"""Using the release before, and the change since it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from harness.scoring import errors, plan_of
from tests.support.tables import QUARTILES, firms, frame, release, table_spec, with_pay
from veilpress.assess.truth import Truth
from veilpress.errors import UsageError

TABLE = {"statistics": ["mean", *QUARTILES]}
SPEC, FIRMS = table_spec(TABLE, rho=0.03), firms(8000)
# Each cell gets a level of its own, which its history can tell and its neighbours cannot.
LEVELS = np.random.default_rng(0).lognormal(0, 0.1, (12, 4))
FIRMS = with_pay(FIRMS, FIRMS["pay"].to_numpy() * LEVELS[FIRMS["job"], FIRMS["site"]])


@cache
def third(history=True):
    after = None
    for period in ("2024Q1", "2024Q2", "2024Q3"):
        after = period, release(table_spec(TABLE, rho=0.03, history=history), FIRMS, period, after)
    return after


def error(result, spec=SPEC, snapshot=FIRMS):
    return errors(Truth(plan_of(spec), snapshot).beside(result).dropna(subset="p50_true"), *QUARTILES).mean()


def test_history_sharpens_estimates():
    spec, snapshot, after = table_spec(rho=0.005, unit="row"), FIRMS.drop_columns("_unit"), None
    for period in ("2024Q1", "2024Q2", "2024Q3", "2024Q4"):
        after = period, release(spec, snapshot, period, after)
    assert error(after[1], spec, snapshot) < 0.9 * error(release(spec, snapshot, "2024Q4"), spec, snapshot)


COUNTS = {"per": "row", "statistics": ["rows", "histogram"], "edges": [30_000]}
BUSY = np.random.default_rng(1).lognormal(4.5, 0.7, 48)


def stays(number, busy=BUSY):
    """Every row is new in each period. Cells differ in a way that their margins do not show, and pay does not."""
    random = np.random.default_rng(number)
    job, site = np.divmod(np.arange(48, dtype=np.int32).repeat(random.poisson(busy)), 4)
    return pa.table({"job": job, "site": site, "pay": random.lognormal(10.3, 0.5, len(job))})


@cache
def fifth_of_stays(rho=0.001, **table):
    spec, after = table_spec(COUNTS | table, rho=rho, unit="row"), None
    for number, period in enumerate(("2024Q1", "2024Q2", "2024Q3", "2024Q4", "2025Q1")):
        after = period, release(spec, stays(number), period, after)
    return spec, after


def sixth_of_stays(snapshot, **keys):
    """Its rows beside the truth, with history and without. Both have the same noise."""
    spec, after = fifth_of_stays(**keys)
    return [Truth(plan_of(spec), snapshot).beside(release(spec, snapshot, "2025Q2", each)) for each in (after, None)]


def missed_by(rows, name):
    return (rows[name] - rows[f"{name}_true"]).abs().mean()


def test_history_sharpens_counts_and_bins_and_says_so_and_their_intervals_get_no_narrower():
    with_it, without = sixth_of_stays(stays(5))
    for name in ("rows", "histogram_1"):
        assert missed_by(with_it, name) < 0.9 * missed_by(without, name)
        widths = [(rows[f"{name}_high"] - rows[f"{name}_low"]).mean() for rows in (with_it, without)]
        assert widths[0] > 0.97 * widths[1]
    assert with_it["rows_flag"].str.contains("modelled").mean() > without["rows_flag"].str.contains("modelled").mean()
    assert "modelled" not in with_it["rows_flag"].iloc[-1]
    assert with_it.query("cell")["rows"].sum() == pytest.approx(with_it["rows"].iloc[-1], rel=0.01)


@pytest.mark.parametrize("changed", [np.arange(48) == 9, np.arange(48) // 4 == 2, np.arange(48) >= 0])
def test_a_jump_or_a_season_in_a_count_shows_at_once(changed):
    with_it, _ = sixth_of_stays(stays(5, np.where(changed, 3 * BUSY + 200, BUSY)))
    cells = with_it.query("cell")[changed]
    assert cells["rows"].sum() == pytest.approx(cells["rows_true"].sum(), rel=0.2)


def test_counts_that_have_nothing_to_do_with_their_history_are_no_worse_for_it():
    with_it, without = sixth_of_stays(stays(5, BUSY[::-1]))
    assert missed_by(with_it, "rows") < 1.1 * missed_by(without, "rows")


def test_means_that_differ_only_by_chance_are_no_worse_for_their_history():
    with_it, without = sixth_of_stays(stays(5), rho=0.05, statistics=("mean",), edges=None)
    assert missed_by(with_it, "mean") < 1.1 * missed_by(without, "mean")


def test_the_manifest_says_when_history_was_used():
    (_, used), (_, unused) = third(), third(history=False)
    assert [(each.method["history"], each.method["history_from"]) for each in (used, unused)] == [
        (True, "2024Q2"),
        (False, None),
    ]


def test_the_first_release_has_neither_history_nor_change():
    result = release(SPEC, firms(100))
    assert not result.method["history"]
    assert frame(result).filter(like="change").empty


@pytest.mark.parametrize("history", [True, False])
def test_change_is_the_difference_and_its_interval_tells_noise_from_a_trend(history):
    after = third(history)
    now = frame(release(table_spec(TABLE, rho=0.03, history=history), FIRMS, "2024Q4", after))
    before = frame(after[1])
    # Each of the three is rounded to a step of at most a fortieth of its interval.
    widths = sum(
        rows[f"{name}_high"] - rows[f"{name}_low"]
        for rows, name in ((now, "p50"), (before, "p50"), (now, "p50_change"))
    )
    assert ((now["p50_change"] - (now["p50"] - before["p50"])).abs() <= widths / 80).all()
    assert ((now["p50_change_low"] <= 0) & (now["p50_change_high"] >= 0)).mean() > 0.8


def test_a_real_jump_shows_at_once():
    raised = with_pay(FIRMS, FIRMS["pay"].to_numpy() * np.where(FIRMS["job"].to_numpy() == 2, 1.1, 1))
    rows = frame(release(SPEC, raised, "2024Q4", third())).query("job == '02' and site.isna()")
    for name in ("p50", "mean"):
        assert 0.07 < (rows[f"{name}_change"] / (rows[name] - rows[f"{name}_change"])).item() < 0.13
    assert rows["p50_change_low"].item() > 0


def test_history_that_has_nothing_to_do_with_the_present_does_little_harm():
    other = FIRMS.set_column(1, "job", pa.array(11 - FIRMS["job"].to_numpy()))
    with_it, without = (release(SPEC, other, "2024Q4", after) for after in (third(), None))
    assert error(with_it, snapshot=other) < 1.3 * error(without, snapshot=other)


def test_cells_are_matched_by_their_codes_across_a_gap_and_a_new_code_list():
    codes = ["new", *(f"{job:02d}" for job in reversed(range(12)))]
    spec = table_spec(TABLE, {"job": {"role": "dimension", "codes": codes}}, rho=0.03)
    snapshot = FIRMS.set_column(1, "job", pa.array(12 - FIRMS["job"].to_numpy()))
    result = release(spec, snapshot, "2025Q4", third())
    rows = frame(result)
    assert rows["p50_change"].isna().tolist() == (rows["job"] == "new").tolist()
    assert (rows["p50_change"].abs() / rows["p50"]).mean() < 0.05
    assert "since 2024Q3" in result.tables[0].descriptions["p50_change"]


@pytest.mark.parametrize("table", [{"per": "row"}, {"by": ["job"]}])
def test_a_table_that_now_means_something_else_starts_afresh(table):
    result = release(table_spec(TABLE | table), FIRMS, "2024Q4", third())
    assert not result.method["history"]
    assert "p50_change" not in frame(result)


def test_a_renamed_table_with_other_statistics_keeps_its_history():
    tables = {"renamed": {"by": ["site", "job"], "measure": "pay", "statistics": ["p50", "p90"]}}
    result = release(table_spec(tables=tables), FIRMS, "2024Q4", third())
    assert result.method["history"]
    assert list(frame(result).filter(regex="change$")) == ["p50_change"]


def test_history_from_a_newer_version_is_refused():
    period, result = third()
    with pytest.raises(UsageError, match="Upgrade"):
        release(SPEC, FIRMS, "2024Q4", (period, replace(result, carried={**result.carried, "format": np.array(3)})))
