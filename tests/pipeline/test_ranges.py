import shutil
from pathlib import Path

import pytest

from harness.specs import write_extracts, write_spec


@pytest.fixture
def release(home, veilpress, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec(tmp_path)
    write_extracts(tmp_path, "2023Q4", "2024Q1", "2024Q2")
    return lambda periods, *flags: veilpress("release", "wages.yaml", "--period", periods, *flags)


def charges(home):
    return home.ledger.charges("wages", "pay")


def test_a_range_shows_its_whole_cost_first_and_each_period_builds_on_the_one_before(release, home):
    assert "The 3 periods cost ρ 0.285 in all." in release("2023Q4..2024Q2", "--dry-run").out
    assert not charges(home)
    outcome = release("2023Q4..2024Q2")
    assert outcome.err.index("0.285 in all") < outcome.err.index("Reading")
    assert [line.split("/")[-2] for line in outcome.out.splitlines()] == ["2023Q4", "2024Q1", "2024Q2"]
    assert [each.previous for each in charges(home)] == [None, *(each.release for each in charges(home)[:2])]


@pytest.mark.parametrize(
    ("periods", "flags", "code", "said"),
    [
        ("2023Q4..2024Q4", (), 4, "refused as a whole. 2024Q3 needs ρ 0.1, and the 12-month cap"),
        ("2023Q4..2024Q2", ("--revision", "2"), 4, "would skip a revision"),
        ("2024Q1..2024Q3", (), 3, "The extract of 2024Q3 is not there"),
        ("2024Q1..2024Q2", ("--input", "2024Q1.parquet"), 2, "would be read for every period"),
        ("2024Q2..2024Q1", (), 2, "Write 2024Q1..2024Q2"),
        ("2024Q1..", (), 2, "is not a quarter"),
        ("2024Q1..2024-06", (), 2, "is not a quarter"),
        ("1024Q1..2024Q1", (), 2, "Check its years"),
    ],
)
def test_a_range_that_cannot_finish_charges_nothing(release, home, periods, flags, code, said):
    write_spec(Path(), ("rho: 0.095", "rho: 0.1"))
    outcome = release(periods, *flags)
    assert (outcome.code, charges(home)) == (code, [])
    assert said in outcome.err


def test_a_range_stops_at_a_bad_extract_which_a_dry_run_finds_and_goes_on_for_what_is_left(release, home):
    shutil.copy("2024Q1.parquet", "2024Q2.parquet")
    assert "charged already" in release("2024Q1..2024Q2", "--dry-run").err
    assert "The range stopped at 2024Q2" in release("2024Q1..2024Q2").err
    write_extracts(Path(), "2024Q2")
    assert "cost ρ 0.095 in all" in release("2024Q1..2024Q2").err
    assert len(charges(home)) == 2
