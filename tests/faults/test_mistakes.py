"""What an operator might do that would spend a budget twice."""

import shutil
import sqlite3
from contextlib import closing

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from harness.specs import write_extracts, write_spec


@pytest.fixture
def spec(home, tmp_path, veilpress):
    """2024Q1 is released, and `old.db` is the ledger from before."""
    write_extracts(tmp_path, "2024Q1", "2024Q2")
    with (
        closing(sqlite3.connect(home.folder / "ledger.db")) as now,
        closing(sqlite3.connect(tmp_path / "old.db")) as old,
    ):
        now.backup(old)
    assert veilpress("release", write_spec(tmp_path), "--period", "2024Q1").code == 0
    return tmp_path / "wages.yaml"


@pytest.mark.parametrize("mishap", ["restored", "deleted"])
def test_a_ledger_that_lost_charges_stops_releases_until_it_is_rebuilt(spec, home, veilpress, mishap):
    for file in home.folder.glob("ledger.db*"):
        file.unlink()
    if mishap == "restored":
        shutil.copy(spec.with_name("old.db"), home.folder / "ledger.db")
    veilpress("init")
    refused = veilpress("release", spec, "--period", "2024Q2")
    assert (refused.code, "ledger rebuild" in refused.err) == (4, True)
    assert veilpress("ledger", "rebuild").code == 0
    assert veilpress("release", spec, "--period", "2024Q2").code == 0
    assert veilpress("budget").out.count("published") == 2


@pytest.mark.parametrize("renamed", [["name: wages"], ["account: employers"], ["name: wages", "account: employers"]])
def test_a_renamed_spec_is_refused(spec, home, veilpress, renamed):
    write_spec(spec.parent, *[(line, f"{line}_new") for line in renamed])
    measured = home.private.keys("measurements/")
    assert veilpress("release", spec, "--period", "2024Q1").code == 4
    assert home.private.keys("measurements/") == measured


def test_the_same_rows_under_a_new_period_are_refused_in_any_order_and_format(spec, veilpress):
    again = spec.with_name("again.csv")
    pyarrow.csv.write_csv(pq.read_table(spec.with_name("2024Q1.parquet")).sort_by("pay"), again)
    for extract in (spec.with_name("2024Q1.parquet"), again):
        refused = veilpress("release", spec, "--period", "2024Q2", "--input", extract)
        assert (refused.code, "2024Q1" in refused.err) == (4, True)


def test_a_looser_cap_in_the_spec_changes_nothing(spec, veilpress):
    write_spec(spec.parent, ("epsilon: 4.5", "epsilon: 45"), ("epsilon: 7.0", "epsilon: 70"), ("0.095", "2"))
    assert veilpress("release", spec, "--period", "2024Q2").code in (2, 4)
    assert "2024Q2/r1" not in veilpress("budget").out.partition("Latest refusals")[0]
