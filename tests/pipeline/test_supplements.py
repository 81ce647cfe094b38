import json

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

import veilpress as api
from harness.specs import wages, write_extracts, write_spec
from tests.support.releases import contents, key_file
from veilpress.errors import UsageError
from veilpress.pipeline import steps, supplements
from veilpress.pipeline.run import Run
from veilpress.spec.release_id import ReleaseId

COUNTS = ("statistics: [units, p50]", "statistics: [rows]")
CHEAP = ("rho: 0.095", "rho: 0.03")
YEAR, RATIO = "year: {over: year", "ratio: {title: One to two, ratio: {job: [01, 02]}"


def spec_with(folder, *indicators, approvers=()):
    listed = ", ".join(f"{each}, table: by_job, statistic: rows}}" for each in indicators)
    keys = f"    indicators: {{{listed}}}\n    approvers: {list(approvers)}\n    tables:"
    return write_spec(folder, COUNTS, CHEAP, ("    tables:", keys))


def measured(home, spec, period, revision=1):
    """Validation is slow, and has no bearing on indicators."""
    run = Run.of(home, api.load_spec(spec), period, revision)
    steps.charge(run, snapshot := steps.ingest(run))
    steps.measure(run, "pay", snapshot)
    steps.estimate(run, "pay")
    return run


def release(home, spec, period, revision=1):
    run = measured(home, spec, period, revision)
    steps.publish(run, "pay")
    return list(map(str, supplements.publish(run, "pay")))


def fetched(home, table, **choice):
    return api.fetch(home.folder / "public", key_file(home), product="pay", table=table, **choice)


def spent(home):
    return sum(each.rho for each in home.ledger.statement().accounts[0].charges)


def agrees_with_its_quarters(home):
    quarters = (fetched(home, "by_job", period=f"2024Q{number}")["rows"] for number in range(1, 5))
    return fetched(home, "year")["value"].tolist() == sum(quarters).tolist()


def test_no_product_may_have_the_name_under_which_anothers_indicators_go_out(tmp_path):
    path = spec_with(tmp_path, RATIO)
    text = path.read_text()
    path.write_text(text + text.partition("products:\n")[2].replace("  pay:", "  pay_indicators:"))
    with pytest.raises(UsageError, match="need this name"):
        api.load_spec(path)


def test_an_indicator_that_is_added_later_costs_nothing_and_changes_no_signed_file(home, tmp_path, veilpress):
    write_extracts(tmp_path, "2024Q1")
    release(home, spec_with(tmp_path), "2024Q1")
    before, cost = contents(home.public), spent(home)
    (tmp_path / "2024Q1.parquet").unlink()
    said = veilpress("release", spec := spec_with(tmp_path, RATIO), "--period", "2024Q1")
    assert said.code == 0
    assert "wages/pay_indicators/2024Q1/r1" in said.out
    after = contents(home.public)
    assert all(after[key] == content for key, content in before.items() if "/2024Q1/" in key)
    assert spent(home) == cost
    rows, ratio = fetched(home, "by_job")["rows"], fetched(home, "ratio")
    assert ratio["value"][0] == pytest.approx(rows[0] / rows[1], rel=0.01)
    assert ratio.attrs["veilpress"]["method"]["supplements"] == "wages/pay/2024Q1/r1"
    assert ratio["period"].tolist() == ["2024Q1"] * len(ratio)
    assert b"One to two, all periods" in after["catalogue.rdf"]
    book = tmp_path / "x.xlsx"
    veilpress("fetch", home.folder / "public", "--key", key_file(home), "--table", "ratio", "--output", book)
    assert ratio["value"][0] in list(openpyxl.load_workbook(book)["ratio"].values)[4]
    said = veilpress("fetch", home.folder / "public", "--key", key_file(home), "--output", book)
    assert "corrected since: ratio. For that, fetch --product pay_indicators" in said.err
    assert veilpress("release", spec, "--period", "2024Q1").code == 0
    assert contents(home.public) == after

    assert release(home, spec_with(tmp_path, RATIO.replace("02", "03")), "2024Q1") == ["wages/pay_indicators/2024Q1/r2"]
    assert fetched(home, "ratio")["value"][0] == pytest.approx(rows[0] / rows[2], rel=0.01)
    long = pd.read_csv(home.public.url("open-data/wages-pay-ratio-all-periods.csv"))
    assert long["value"].tolist() == fetched(home, "ratio")["value"].tolist()
    assert veilpress("withdraw", "wages/pay/2024Q1/r1", "--reason", "Test rows").code == 0
    assert home.ledger.published("wages", "pay_indicators") == []
    assert veilpress("verify", home.folder / "public", "--key", key_file(home)).code == 0


def test_a_year_follows_its_quarters_through_gaps_revisions_and_withdrawals(home, tmp_path, veilpress, caplog):
    write_extracts(tmp_path, "2024Q1", "2024Q2", "2024Q3", "2024Q4")
    spec = spec_with(tmp_path, YEAR)
    assert [release(home, spec, period) for period in ("2024Q3", "2024Q1", "2024Q4")] == [[], [], []]
    assert "there is no release of 2024Q2" in caplog.text
    assert not home.public.exists("wages/pay/2024Q4/r1/year.csv")
    assert release(home, spec, "2024Q2") == ["wages/pay_indicators/2024Q4/r1"]
    assert agrees_with_its_quarters(home)

    # The charge pins the first revision of Q2, and the second comes out before Q4's is estimated.
    run = Run.of(home, api.load_spec(spec), "2024Q4", 2)
    steps.charge(run, snapshot := steps.ingest(run))
    pq.write_table(wages(rows=2000), tmp_path / "2024Q2.parquet")
    assert release(home, spec, "2024Q2", 2) == ["wages/pay_indicators/2024Q4/r2"]
    assert agrees_with_its_quarters(home)
    steps.measure(run, "pay", snapshot)
    assert release(home, spec, "2024Q4", 2) == ["wages/pay_indicators/2024Q4/r3"]
    manifest = json.loads(home.public.get("wages/pay/2024Q4/r2/datapackage.json"))
    assert manifest["veilpress"]["method"]["indicators"]["year"]["adds"] == ["2024Q1/r1", "2024Q2/r1", "2024Q3/r1"]
    guide = home.public.get("wages/pay/2024Q4/r2/site/release-guide.js").decode().replace(" ", "")
    assert '"period":"2024","is_annual":true' in guide
    assert agrees_with_its_quarters(home)

    veilpress("withdraw", "wages/pay/2024Q2/r2", "--reason", "Rows were missing")
    assert agrees_with_its_quarters(home)
    long = pd.read_csv(home.public.url("open-data/wages-pay-year-all-periods.csv"))
    assert long["value"].tolist() == fetched(home, "year")["value"].tolist()
    said = veilpress("withdraw", "wages/pay/2024Q1/r1", "--reason", "Test rows").out
    assert ("wages/pay/2024Q4/r2" in said, "wages/pay/2024Q4/r1" in said) == (True, False)  # The first has no year.
    assert spent(home) == pytest.approx(6 * 0.03)
    assert veilpress("verify", home.folder / "public", "--key", key_file(home)).code == 0


def test_a_supplement_waits_for_the_products_approvers(home, tmp_path):
    write_extracts(tmp_path, "2024Q1")
    run = measured(home, spec_with(tmp_path, approvers=["chief"]), "2024Q1")
    home.ledger.decide(supplements.to_approve(run, "pay").release, True, "chief")
    steps.publish(run, "pay")
    spec = spec_with(tmp_path, RATIO, approvers=["chief"])
    assert release(home, spec, "2024Q1") == []
    waiting = supplements.to_approve(Run.of(home, api.load_spec(spec), "2024Q1"), "pay").release
    assert waiting == ReleaseId.from_path("wages/pay_indicators/2024Q1/r1")
    home.ledger.decide(waiting, True, "chief")
    assert release(home, spec, "2024Q1") == [waiting.path]


def test_a_bad_population_is_refused_before_the_charge(home, tmp_path, veilpress):
    write_extracts(tmp_path, "2024Q1")
    (tmp_path / "people.csv").write_text("job,population\n01,5\n02,6\n")
    said = veilpress("release", spec_with(tmp_path, "rate: {population: people.csv, per: 1"), "--period", "2024Q1")
    assert said.code != 0
    assert 'no line for job "03"' in said.err
    assert home.ledger.charges("wages", "pay") == []
