"""How long the private store keeps what describes an extract."""

import json
import time

import pyarrow.parquet as pq
import pytest

from harness.specs import wages, write_extracts, write_spec
from veilpress.errors import UnavailableError
from veilpress.pipeline import expiry, snapshots, steps
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec
from veilpress.stores.folder import FolderStore

BAD_VALUE, NAME = "Nightjar", "Wagtail"


@pytest.fixture
def later(monkeypatch):
    def move_on(days, now=time.time):
        monkeypatch.setattr(time, "time", lambda: now() + days * 86400)

    return move_on


def holding(home, text):
    keys = home.private.keys()
    return sorted(key.partition("/")[0] for key in keys if text.encode() in home.private.get(key))


def extract(folder, *more):
    rows = [f"{row['employer']},{NAME},{row['job']},{row['pay']}" for row in wages(rows=600).to_pylist()]
    path = folder / "extract.csv"
    path.write_text("\n".join(["employer,name,job,pay", *rows[:9], *more, *rows[9:], ""]))
    return path


def test_bad_values_go_after_their_days_and_the_summary_after_two_years(home, tmp_path, veilpress, later):
    path = write_spec(tmp_path, ("period: quarter", "period: quarter\nreport_retention: 10d"))
    spec = load_spec(path)
    run = Run.of(home, spec, "2024Q1", input=str(extract(tmp_path, f"7,{NAME},{BAD_VALUE},50000")))
    snapshot = steps.ingest(run)
    steps.validate(run, snapshot)
    steps.charge(run, snapshot)
    home.private.put(evidence := "reports/wages/audit/20200101T000000000000-abcd.html", b"")

    later(9)
    expiry.delete_expired(home, spec)
    assert holding(home, BAD_VALUE) == ["reports", "snapshots"]
    later(11)
    expiry.delete_expired(home, spec)
    assert holding(home, BAD_VALUE) == ["snapshots"]  # The charge still waits for these rows.
    steps.measure(run, "pay", snapshot)
    steps.clean(run, snapshot)
    assert (holding(home, BAD_VALUE), home.private.keys("snapshots/")) == ([], [])

    steps.charge(run, snapshot)  # A task that is cleared so late has nothing to do.
    assert len(home.private.keys("summaries/")) == 1
    later(731)
    expiry.delete_expired(home, spec)
    assert (home.private.keys("summaries/"), home.private.keys("reports/")) == ([], [evidence])


@pytest.mark.parametrize(
    "lines",
    [
        [f"7,{NAME}, Jo,01,5"],
        [f"7,{NAME}"],
        [f'7,"{NAME},01,5', f'8,{NAME}",01,5'],
        [f'7,"{NAME},01,5'],
        [NAME * 10**6],
    ],
    ids=["long", "short", "stray quotes", "open quote", "endless"],
)
def test_no_report_or_profile_quotes_a_column_that_the_spec_does_not_declare(home, tmp_path, veilpress, lines):
    veilpress("release", write_spec(tmp_path), "--period", "2024Q1", "--dry-run", "--input", extract(tmp_path, *lines))
    assert home.private.keys("reports/")
    assert holding(home, NAME) == []


def test_a_file_without_a_header_is_not_quoted(home, tmp_path, veilpress):
    path = tmp_path / "extract.csv"
    path.write_text(f"Acme,{NAME},baker,unpaid\n" * 9)
    assert veilpress("check", write_spec(tmp_path), "--period", "2024Q1", "--input", path).code == 3
    assert (len(home.private.keys("reports/")), holding(home, NAME)) == (1, [])


@pytest.mark.parametrize("days", [0, 31])
def test_a_period_that_the_first_version_charged_is_compared_by_its_profile(home, tmp_path, veilpress, later, days):
    write_extracts(tmp_path, "2024Q1")
    pq.write_table(wages(rows=1000), tmp_path / "2024Q2.parquet")
    path = write_spec(tmp_path)
    run = Run.of(home, load_spec(path), "2024Q1")
    snapshot = steps.ingest(run)
    facts = snapshots.facts(home.private, snapshot)
    del facts["profile"]["sketch"]
    home.private.put(f"{snapshot.key}.json", json.dumps(facts).encode())
    home.ledger.charge_all(steps.charge_requests(run, snapshot))
    snapshots.delete_rows(home.private, snapshot)

    later(days)
    assert "the number of rows has changed" in veilpress("check", path, "--period", "2024Q2").err
    assert snapshots.has_facts(home.private, snapshot) == (not days)


def test_a_store_that_forbids_the_deleting_fails_the_upkeep_and_no_run(home, tmp_path, veilpress, monkeypatch):
    def forbid(*_):
        raise UnavailableError("Access denied.")

    write_extracts(tmp_path, "2024Q1")
    home.private.put("reports/wages/2020Q1/20200401T000000Z-abcdef.txt", b"")
    monkeypatch.setattr(FolderStore, "delete", forbid)
    checked = veilpress("check", write_spec(tmp_path), "--period", "2024Q1")
    assert (checked.code, "could not be deleted" in checked.err) == (0, True)
    with pytest.raises(UnavailableError):
        expiry.delete_expired(home, load_spec(tmp_path / "wages.yaml"))


def test_the_annex_gives_each_retention(tmp_path, veilpress):
    spec = write_spec(tmp_path, ("period: quarter", "period: quarter\nreport_retention: 12"))
    assert veilpress("report", spec, "--output", tmp_path / "annex.html").code == 0
    page = (tmp_path / "annex.html").read_text(encoding="utf-8")
    expected = ("Only until the measurement is stored", "For 12 days", "For 730 days")
    assert [text for text in expected if text not in page] == []
