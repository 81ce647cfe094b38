"""What the commands do about an extract that may be the wrong one."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from harness.specs import wages, write_extracts, write_spec
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec
from veilpress.spec.release_id import ReleaseId

REFUSE = ("budget:", "validation: {changes: refuse}\nbudget:")


def put(spec, period, table):
    pq.write_table(table, spec.with_name(f"{period}.parquet"))


def scaled(table, factor):
    return table.set_column(2, "pay", pc.multiply(table["pay"], factor))


@pytest.fixture
def spec(home, tmp_path):
    write_extracts(tmp_path, "2024Q1", "2024Q2", "2024Q3")
    return write_spec(tmp_path, REFUSE)


@pytest.fixture
def charged(home, spec):
    """Takes a period as far as its charge, which is all that a later one is compared with."""

    def charge(period, **keys):
        run = Run.of(home, load_spec(spec), period, **keys)
        snapshot = steps.ingest(run)
        steps.validate(run, snapshot)
        steps.charge(run, snapshot)

    return charge


@pytest.fixture
def dry_run(spec, veilpress):
    return lambda period, *more: veilpress("release", spec, "--period", period, "--dry-run", *more)


@pytest.mark.parametrize("factor", [100, 1 / 12], ids=["cents", "monthly"])
@pytest.mark.parametrize("command", ["check", "release"])
def test_a_measure_that_is_mostly_outside_its_bounds_is_refused(spec, home, veilpress, command, factor):
    put(write_spec(spec.parent), "2024Q1", scaled(wages(), factor))
    refused = veilpress(command, spec, "--period", "2024Q1", "--accept-changes")
    assert (refused.code, '"pay" is outside its bounds' in refused.err) == (3, True)
    assert home.ledger.charges("wages", "pay") == []


def test_clamping_is_warned_of_well_before_that_and_may_be_allowed(spec, dry_run):
    assert "Warning" not in dry_run("2024Q1").err
    put(spec, "2024Q1", scaled(wages(), 2.0))
    warned = dry_run("2024Q1")
    assert (warned.code, "will be clamped" in warned.err) == (0, True)
    put(write_spec(spec.parent, ("budget:", "validation: {max_clamped: 1}\nbudget:")), "2024Q1", scaled(wages(), 100.0))
    assert dry_run("2024Q1").code == 0


@pytest.mark.parametrize(
    ("units", "roll_ups", "code", "said"),
    [
        (9, True, 3, "could have a row"),
        (24, False, 3, "could have a row"),
        (24, True, 0, "nearly empty"),
        (90, True, 0, ""),
    ],
)
def test_an_empty_release_is_refused_and_a_nearly_empty_one_warned_of(spec, dry_run, units, roll_ups, code, said):
    """Each unit has many rows, all of one job, so the number of rows says nothing."""
    write_spec(spec.parent, ("per: unit", f"per: unit\n        roll_ups: {roll_ups}"))
    table = wages()
    unit = pc.add(pc.multiply(table["job"].cast(pa.int64()), 100), pa.array(row % (units // 3) for row in range(3000)))
    put(spec, "2024Q1", table.set_column(0, "employer", unit))
    ended = dry_run("2024Q1")
    assert (ended.code, said in ended.err, "min_units" in ended.err) == (code, True, bool(said))


@pytest.mark.parametrize(
    ("heavy", "said"),
    [([400] * 5, "A few rows have much"), ([400] * 500, ""), ([5000] * 100, "beyond its upper bound")],
)
def test_weight_that_the_figures_would_miss_is_warned_of(spec, dry_run, heavy, said):
    weight = ("columns:", "columns:\n  workers: {role: weight, bounds: [0, 1000]}")
    write_spec(spec.parent, weight, ("per: unit", "per: row\n        weight: workers"))
    put(spec, "2024Q1", wages().append_column("workers", [heavy + [2] * (3000 - len(heavy))]))
    ended = dry_run("2024Q1")
    assert (ended.code, said in ended.err, ended.err.count("Warning")) == (0, True, bool(said))


def test_a_large_change_is_refused_with_its_figures_in_the_report_alone(spec, home, veilpress, charged, dry_run):
    charged("2024Q1")
    put(spec, "2024Q2", wages(7, rows=1234))
    for command in ("check", "release"):
        refused = veilpress(command, spec, "--period", "2024Q2")
        message, _, report = refused.err.partition("The report is at ")
        assert (refused.code, "number of units" in message, "--accept-changes" in message) == (3, True, True)
        assert not re.search(r"\d", re.sub(r"(?m)^(\S+ costs|That leaves) ρ .*|2024Q\d", "", message))
        assert "<td>Rows</td><td>3,000</td><td>1,234</td>" in Path(report.strip()).read_text()
    assert len(home.ledger.charges("wages", "pay")) == 1
    assert veilpress("check", spec, "--period", "2024Q2", "--accept-changes").code == 0

    write_spec(spec.parent)
    warned = dry_run("2024Q2")
    assert (warned.code, "number of units" in warned.err) == (0, True)


def test_accepted_rows_need_no_second_acceptance_and_are_what_the_next_period_meets(spec, charged, dry_run):
    charged("2024Q1")
    put(spec, "2024Q2", wages(7, rows=1234))
    charged("2024Q2", accept_changes=True)
    again = dry_run("2024Q2", "--revision", 2)
    assert (again.code, "Nothing has changed since wages/pay/2024Q2/r1" in again.err) == (0, True)
    assert dry_run("2024Q3").code == 3
    put(spec, "2024Q2", wages(8, rows=1234))
    other = dry_run("2024Q2", "--revision", 2)
    assert (other.code, "Nothing has changed" in other.err) == (3, False)


@pytest.mark.parametrize("mended", ["revised", "withdrawn", "rejected"])
def test_a_wrong_extract_that_was_put_right_is_not_compared_with(spec, home, charged, dry_run, mended):
    charged("2024Q1")
    put(spec, "2024Q2", wages(7, rows=1234))
    charged("2024Q2", accept_changes=True)
    wrong = ReleaseId.from_path("wages/pay/2024Q2/r1")
    if mended == "revised":
        write_extracts(spec.parent, "2024Q2")
        charged("2024Q2", revision=2)
    elif mended == "withdrawn":
        home.ledger.withdraw(wrong, "Half the file")
    else:
        home.ledger.decide(wrong, approved=False, by="approver")
    assert dry_run("2024Q3").code == 0


def test_an_older_periods_file_with_one_value_changed_is_refused(spec, charged, dry_run):
    charged("2024Q1")
    charged("2024Q2")
    rows = pq.read_table(spec.with_name("2024Q1.parquet")).to_pydict()
    rows["pay"][5] += 1
    put(spec, "2024Q3", pa.table(rows))
    refused = dry_run("2024Q3")
    assert (refused.code, "nearly all rows are those of 2024Q1" in refused.err) == (3, True)


def test_a_backfill_is_compared_with_the_period_after_it(spec, charged, dry_run):
    charged("2024Q2")
    assert "Warning" not in dry_run("2024Q1").err
    put(spec, "2024Q1", scaled(wages(), 0.7))
    assert 'Compared with 2024Q2, this may be the wrong extract: the median of "pay"' in dry_run("2024Q1").err


def test_a_dry_run_of_a_range_compares_each_period_with_the_one_before(spec, charged, dry_run):
    charged("2024Q1")
    clean = dry_run("2024Q2..2024Q3")
    assert (clean.code, "Warning" in clean.err) == (0, False)
    put(spec, "2024Q3", wages(7, rows=1234))
    assert "Compared with 2024Q2" in dry_run("2024Q2..2024Q3").err


@pytest.mark.parametrize(
    ("period", "said"),
    [("2004Q3", "2004Q3 is far from"), ("2024Q3", "2024Q2 is skipped"), ("2023Q2", "2023Q3 is skipped")],
)
def test_an_odd_period_is_warned_of(spec, charged, dry_run, period, said):
    charged("2024Q1")
    write_extracts(spec.parent, period)
    warned = dry_run(period)
    assert (warned.code, said in warned.err) == (0, True)


def test_a_summary_that_is_damaged_or_too_new_is_named(home, charged, dry_run):
    charged("2024Q1")
    [key] = home.private.keys("summaries/")
    home.private.put(key, b'{"format": 1, "ro')
    assert (dry_run("2024Q2").code, "is damaged" in dry_run("2024Q2").err) == (0, True)
    home.private.put(key, b'{"format": 2}')
    assert "Upgrade" in dry_run("2024Q2").err


def test_an_analyst_hears_nothing_of_it(spec, home, veilpress, charged):
    charged("2024Q1")
    said = []
    for period, table in (("2024Q2", wages(7)), ("2004Q2", scaled(wages(7, rows=8), 100.0))):
        put(spec, period, table)
        asked = veilpress("query", spec, "SELECT COUNT(*) FROM wages", "--period", period, "--rho", "0.01")
        lines = [line for line in asked.err.splitlines() if "scaling the largest" not in line]  # That is from noise.
        said.append((asked.code, [re.sub(r"\S*\d\S*", "", line) for line in lines]))
    assert said[0] == said[1]
    assert said[0][0] == 0
    assert len(home.private.keys("summaries/")) == 1
