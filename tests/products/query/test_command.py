import csv
import io
import shlex
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.specs import wages, write_extracts, write_spec
from tests.support.manual import examples
from veilpress.errors import UnavailableError
from veilpress.measure.noise import Noise
from veilpress.pipeline import retention, snapshots, steps
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec

COUNT = "SELECT job, COUNT(*) FROM wages GROUP BY job"
LIFETIME = "    - {epsilon: 7.0, delta: 1.0e-6}\n"


@pytest.fixture
def ask(home, veilpress, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec(tmp_path)
    write_extracts(tmp_path, "2024Q1")

    def run(sql, *flags, rho="0.1", period="2024Q1"):
        return veilpress("query", "wages.yaml", "--period", period, "--rho", rho, *flags, sql)

    return run


def charged(home):
    return [(str(each.release), each.rho) for account in home.ledger.statement().accounts for each in account.charges]


def stored(store, prefix=""):
    return b"".join(store.get(key) for key in store.keys(prefix))


def fail(*_):
    raise UnavailableError("The disk is full.")


def test_the_manuals_example_runs(ask, veilpress, home):
    page = examples("query")
    Path("wages.yaml").write_text(page["yaml"][0])
    explained, medians, top = (veilpress(*shlex.split(line)[1:]) for line in page["sh"][0].splitlines())
    assert "costs ρ 0.1" in explained.out
    rows = list(csv.DictReader(io.StringIO(medians.out)))
    assert list(rows[0]) == ["job", "count", "count_low", "count_high", "p50_pay", "p50_pay_low", "p50_pay_high"]
    assert [row["job"] for row in rows] == ["01", "02", "03"]
    assert top.out.split() == ['"mode_job"', '"03"']
    assert charged(home) == [("wages/query/2024Q1/r1", 0.1), ("wages/query/2024Q1/r2", 0.045)]
    assert b"MEDIAN" in stored(home.private, "journal")
    assert b"MEDIAN" not in stored(home.public)
    assert "outside the promise" not in veilpress("budget").out
    assert not home.public.keys("wages")
    assert not snapshots.copies(home.private, "snapshots/")


def test_the_same_query_is_free_even_when_nothing_is_left_and_a_new_revision_is_not(ask, home, monkeypatch):
    first = ask(COUNT, rho="0.38")
    monkeypatch.setattr(Noise, "gaussian", fail)
    pq.write_table(pq.read_table("2024Q1.parquet").sort_by("pay"), "2024Q1.parquet")
    again = ask("select w.job, count(1) from WAGES w group by 1", rho="0.380")
    assert (again.code, again.out) == (0, first.out)
    assert "is free" in ask(COUNT, "--explain", rho="0.38").out
    pq.write_table(wages(5), "2024Q1.parquet")
    assert ask(COUNT, "--revision", "2", rho="0.38").code == 4
    Path("2024Q1.parquet").unlink()
    assert ask(COUNT, rho="0.38").out == first.out
    assert len(charged(home)) == 1


@pytest.mark.parametrize("joined", [False, True], ids=["one dataset", "a join"])
def test_nothing_about_asking_again_shows_whether_the_rows_have_changed(ask, home, joined):
    Path("staff.yaml").write_text(
        Path("wages.yaml").read_text().replace("name: wages", "name: staff").replace("{period}", "staff")
    )
    pq.write_table(wages(5), "staff.parquet")
    sql = "SELECT SUM(w.pay) FROM wages w" + " JOIN staff USING (employer)" * joined
    extract = Path("staff.parquet" if joined else "2024Q1.parquet")

    def observed(*flags):
        outcome = ask(sql, "--with", "staff.yaml", "--max-rows", "1", *flags, rho="0.05")
        return outcome, stored(home.public)

    first, rows = observed(), pq.read_table(extract)
    unchanged = observed()
    assert (unchanged[0].out, unchanged[1]) == (first[0].out, first[1])
    assert "--revision 2" in unchanged[0].err
    pq.write_table(pa.concat_tables([rows, rows[:1]]), extract)
    assert observed() == unchanged
    extract.write_text("no table")
    assert observed() == unchanged

    pq.write_table(rows, extract)
    assert "The next is --revision 2" in observed("--revision", "3")[0].err
    second = observed("--revision", "2")[0]
    assert observed("--revision", "2")[0].out == observed()[0].out == second.out
    assert observed("--revision", "1")[0].out == first[0].out
    assert [rho for _, rho in charged(home) if rho] == [0.05, 0.05]


def test_a_twin_on_other_rows_gets_the_answer_of_whichever_was_charged_first(ask, home, monkeypatch):
    validate, twin = steps.validate, []

    def overtaken(*given):
        monkeypatch.setattr(steps, "validate", validate)
        pq.write_table(wages(5), "2024Q1.parquet")
        twin.append(ask(COUNT))
        validate(*given)

    monkeypatch.setattr(steps, "validate", overtaken)
    assert ask(COUNT).out == twin[0].out != ""
    assert len(charged(home)) == 1
    assert not snapshots.copies(home.private, "snapshots/")


def test_an_answer_that_is_withdrawn_or_has_lost_its_rows_is_drawn_again_only_by_name(ask, home, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Noise, "gaussian", fail)
        assert ask(COUNT).code == 1
    snapshots.delete_rows(home.private, *snapshots.copies(home.private, "snapshots/"))
    assert "pay for --revision 2" in ask(COUNT).err
    assert ask(COUNT, "--revision", "2").code == 0
    home.ledger.withdraw(home.ledger.charges("wages", "query")[-1].release, "A mistake")
    assert "pay for --revision 3" in ask(COUNT).err
    assert len(charged(home)) == 2


def test_explain_and_refusals_need_no_extract_and_spend_nothing(ask, home):
    Path("2024Q1.parquet").unlink()
    assert "count: ±3.68" in ask(COUNT, "--explain", "--max-rows", "1").out
    assert ask("SELECT MIN(pay) FROM wages").code == ask(COUNT, rho="nan").code == 2
    assert ask(COUNT, rho="5").code == 4
    assert not charged(home)


def test_the_same_rows_are_refused_under_another_period(ask):
    assert ask(COUNT).code == 0
    refused = ask("SELECT SUM(pay) FROM wages", "--input", "2024Q1.parquet", period="2024Q2")
    assert refused.code == 4
    assert "charged already" in refused.err


def test_a_query_and_a_release_leave_each_others_pinned_rows(ask, home, monkeypatch):
    run = Run.of(home, load_spec("wages.yaml"), "2024Q1")
    steps.charge(run, pinned := steps.ingest(run))
    assert ask(COUNT).code == 0
    assert snapshots.has_rows(home.private, pinned)
    with monkeypatch.context() as broken:
        broken.setattr(Noise, "gaussian", fail)
        assert ask(COUNT, rho="0.05").code == 1
    steps.measure(run, "pay", pinned)
    retention.sweep(home, run.spec)
    Path("2024Q1.parquet").unlink()
    assert ask(COUNT, rho="0.05").code == 0
    assert len(charged(home)) == 3
    assert not snapshots.copies(home.private, "snapshots/")


def test_copies_in_an_earlier_versions_folder_are_measured_if_pinned_and_otherwise_swept(ask, home, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Noise, "gaussian", fail)
        assert ask(COUNT).code == 1
    (copy,) = snapshots.copies(home.private, "snapshots/")
    rows = home.private.get(f"{copy.key}.parquet")
    snapshots.delete_rows(home.private, copy)
    for sha256 in (copy.sha256, "0" * 64):
        home.private.put(f"snapshots/wages.query/2024Q1/r0/1700000000-0a0b0c0d-{sha256}.parquet", rows)
    retention.sweep(home, load_spec("wages.yaml"))
    assert [each.sha256 for each in snapshots.copies(home.private, "snapshots/")] == [copy.sha256]
    Path("2024Q1.parquet").unlink()
    assert ask(COUNT).code == 0
    assert len(charged(home)) == 1
    assert not snapshots.copies(home.private, "snapshots/")


def test_a_query_that_loses_its_number_takes_the_next(ask, home, monkeypatch):
    validate = steps.validate

    def overtaken(*given):
        monkeypatch.setattr(steps, "validate", validate)
        assert ask("SELECT SUM(pay) FROM wages", rho="0.01").code == 0
        validate(*given)

    monkeypatch.setattr(steps, "validate", overtaken)
    assert ask(COUNT).code == 0
    assert charged(home) == [("wages/query/2024Q1/r1", 0.01), ("wages/query/2024Q1/r2", 0.1)]


def test_an_analyst_cannot_get_round_a_cap_by_the_flag_or_the_spec(ask, tmp_path):
    write_spec(tmp_path, (LIFETIME, LIFETIME + "    - {epsilon: 1, delta: 1.0e-6, analyst: finance}\n"))
    assert ask(COUNT, "--analyst", "finance", rho="0.02").code == 0
    write_spec(tmp_path)
    assert ask(COUNT, "--analyst", "finance", rho="0.01").code == 4
    assert ask(COUNT, rho="0.01").code == ask(COUNT, "--analyst", "sales", rho="0.01").code == 2


def test_key_selection_takes_its_delta_from_the_reserve_and_stores_no_other_key(ask, home, tmp_path):
    town = ("  pay: {role", "  town: {role: text}\n  pay: {role")
    pq.write_table(wages().append_column("town", pa.array(["Rarity"] + ["=Bath"] * 2999)), "2024Q1.parquet")
    sql = "SELECT town, COUNT(*) FROM wages GROUP BY town"
    write_spec(tmp_path, town)
    refused = ask(sql)
    assert (refused.code, charged(home)) == (4, [])
    assert "delta_reserve" in refused.err
    write_spec(tmp_path, town, ("delta: 1.0e-6", "delta: 1.0e-6, delta_reserve: 1.0e-7"))
    assert [row["town"] for row in csv.DictReader(io.StringIO(ask(sql).out))] == ["'=Bath"]
    assert home.ledger.statement().accounts[0].charges[0].delta == 1e-9
    assert not any("Rarity".encode(code) in stored(home.private, "measurements") for code in ("utf-8", "utf-32-le"))


def test_a_join_of_datasets_pins_both_and_counts_in_both_windows(ask, home):
    text = Path("wages.yaml").read_text().replace("name: wages", "name: staff").replace("{period}", "staff")
    Path("staff.yaml").write_text(text)
    staff = pa.table({"employer": [*map(str, range(1, 1500)), "x"], "job": ["02"] * 1500, "pay": [2e4] * 1500})
    pq.write_table(staff, "staff.parquet")
    sql = "SELECT s.job, COUNT(DISTINCT employer) FROM wages JOIN staff s USING (employer) GROUP BY 1"
    flags = ("--with", "staff.yaml@2022Q1", "--max-rows", "1")
    first = ask(sql, *flags, rho="0.3")
    units = len({each for each in pq.read_table("2024Q1.parquet")["employer"].to_pylist() if each < 1500})
    # 10 is over seven standard deviations.
    assert [int(row["units"]) for row in csv.DictReader(io.StringIO(first.out))] == pytest.approx([0, units, 0], abs=10)
    assert ask(sql, *flags, rho="0.3").out == first.out
    assert charged(home) == [("wages/query/2024Q1/r1", 0.3), ("staff/query/2022Q1/r1", 0)]
    assert "12-month cap" in ask(COUNT, period="2022Q2").err
    assert "charged already" in ask(sql, "--with", "staff.yaml@2020Q1", rho="0.01").err
    pq.write_table(staff[1:], "staff.parquet")
    assert ask(sql, *flags, rho="0.3").out == first.out
    assert ask(sql, *flags, "--revision", "2", rho="0.3").code == 4
    assert not snapshots.copies(home.private, "snapshots/")
    Path("staff.yaml").write_text(text.replace("account: employers", "account: others"))
    assert "not on the account" in ask(sql, *flags).err


def test_a_join_where_each_row_is_a_unit_is_answered_by_elastic_sensitivity(ask, tmp_path):
    reserve = ("delta: 1.0e-6", "delta: 1.0e-6, delta_reserve: 1.0e-7")
    write_spec(tmp_path, reserve, ("columns:", "unit: row\ncolumns:"), ("{role: unit}", "{role: identifier}"))
    text = Path("wages.yaml").read_text().replace("name: wages", "name: staff").replace("{period}", "staff")
    Path("staff.yaml").write_text(text)
    pq.write_table(pa.table({"employer": range(3000), "job": ["02"] * 3000, "pay": [2e4] * 3000}), "staff.parquet")
    joined = ("SELECT COUNT(*) FROM wages JOIN staff USING (employer)", "--with", "staff.yaml")
    assert "elastic sensitivity" in ask(*joined, "--explain").out
    ((count, low, high),) = (map(int, row.values()) for row in csv.DictReader(io.StringIO(ask(*joined, rho="0.3").out)))
    assert abs(count - 3000) < 2 * (high - low) < 1500  # Over six standard deviations.
