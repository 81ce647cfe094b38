import os
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.specs import wages, write_extracts, write_spec
from veilpress.cli import main
from veilpress.pipeline import steps
from veilpress.progress import log

COUNT = "SELECT COUNT(*) FROM wages"


@pytest.fixture
def ask(home, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write_spec(tmp_path)
    write_extracts(tmp_path, "2024Q1")

    def run(sql=COUNT, *flags, period="2024Q1", rho="0.01"):
        capfd.readouterr()
        code = main(["ask", "wages.yaml", "finance", sql, "--period", period, "--rho", rho, *flags])
        return code, *capfd.readouterr()

    return run


def test_an_analyst_gets_the_answer_and_its_cost_and_nothing_else(ask, home, monkeypatch):
    validate = steps.validate

    def talkative(*given):
        log.warning("a row")
        print("a row", file=sys.stderr)
        print("a row")
        os.write(1, b"a row")
        os.write(2, b"a row")
        validate(*given)

    monkeypatch.setattr(steps, "validate", talkative)
    code, out, err = ask("SELECT COUNT(DISTINCT employer) FROM wages")
    assert (code, out.splitlines()[0]) == (0, '"units","units_low","units_high"')
    assert err.splitlines()[0] == "Charged ρ 0.01 as wages/query/2024Q1/r1."
    assert "a row" not in out + err
    assert [each.analyst for each in home.ledger.charges("wages", "query")] == ["finance"]


@pytest.mark.parametrize(
    "flags", ["--with wages.yaml", "--input x", "--analyst sales", "--revision 2", "--max-rows 1", "other.yaml"]
)
def test_nothing_but_the_sql_the_period_and_the_cost_is_taken(ask, flags):
    with pytest.raises(SystemExit, match="2"):
        ask(COUNT, *flags.split())


def test_what_follows_from_public_values_is_refused_in_full_words(ask):
    assert "MAX is not allowed" in ask("SELECT MAX(pay) FROM wages")[2]
    assert "12-month cap" in ask(rho="5")[2]


def test_a_join_of_rows_is_refused_since_its_time_would_tell_whether_a_row_matches(ask, home):
    code, out, err = ask("SELECT COUNT(*) FROM wages a JOIN wages b USING (employer) WHERE a.pay = 123456")
    assert (code, out) == (2, "")
    assert "only code lists" in err
    assert not home.ledger.charges("wages", "query")


def test_a_code_list_can_be_joined(ask):
    assert ask("SELECT COUNT(*) FROM wages JOIN job_codes USING (job)")[0] == 0


def test_every_failure_that_may_follow_from_rows_looks_the_same(ask, home, monkeypatch):
    assert ask()[0] == 0
    outcomes = {ask(period="2024Q2")}
    for rows in (wages()[:0], wages().drop_columns("pay"), pq.read_table("2024Q1.parquet")):
        pq.write_table(rows, "2024Q2.parquet")
        outcomes.add(ask(period="2024Q2"))
    monkeypatch.setattr(steps, "validate", lambda *_: 1 / 0)
    outcomes.add(ask(period="2024Q2"))
    ((code, out, err),) = outcomes
    assert (code, out, err.count("\n")) == (3, "", 1)
    assert len({each.reason for each in home.ledger.statement().refusals}) == 4


def test_a_period_cannot_be_used_to_ask_whether_a_row_has_that_date(ask):
    write_spec(Path(), ('path: "{period}.parquet"', "path: all.parquet\n  period_column: quarter"))
    outcomes = set()
    for last in ("2024Q1", "2019Q1"):
        pq.write_table(wages().append_column("quarter", pa.array(["2024Q1"] * 2999 + [last])), "all.parquet")
        outcomes.add(ask(period="2019Q1"))
    ((code, _, err),) = outcomes
    assert code == 2
    assert "not open to analysts" in err
    assert main(["query", "wages.yaml", COUNT, "--period", "2024Q1", "--rho", "0.001"]) == 0
    assert ask()[0] == 0
