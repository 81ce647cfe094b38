import json
import shutil

import numpy as np
import pandas as pd
import pytest

import veilpress as api
from harness.specs import write_spec
from tests.support.releases import contents, key_file
from veilpress.assess.outlook import Outlook
from veilpress.errors import ExtractMissingError, UsageError
from veilpress.spec.periods import Period

FLOWS = (
    (
        "budget:",
        """\
  employee: {role: identifier}
  flow: {role: dimension, derive: {flow: {id: employee}}}
  rise: {role: measure, bounds: [-0.2, 0.2], derive: {growth: {of: pay, id: employee}}}
budget:""",
    ),
    (
        "products:",
        """\
products:
  flows:
    kind: tables
    cost: {rho: 0.02}
    tables:
      moves: {by: [flow], statistics: [rows]}
      rises: {by: [], measure: rise, per: row, statistics: [mean]}""",
    ),
    ("rho: 0.095", "rho: 0.06"),
)
READMISSIONS = (
    "budget:",
    """\
  back: {role: measure, bounds: [0, 1], derive: {readmission: {within_days: 30, admitted: day, discharged: day}}}
budget:""",
)
OF_READMISSIONS = (
    "measure: pay\n        per: unit\n        statistics: [units, p50]",
    "measure: back\n        per: row\n        statistics: [mean]\n"
    "    indicators: {odds: {table: by_job, statistic: mean, ratio: {job: [01, 02]}}}",
)


def staff(period):
    """3,000 employees of as many employers. Each quarter 600 leave, 600 come, and pay rises by 5%."""
    period = Period.parse(period)
    step = (period.first_month - 2023 * 12) // 3
    people = np.arange(3000) + 600 * step
    days = np.datetime64(period.first_day) + people * 7 % 90
    columns = {"employer": people, "employee": 1, "job": people % 3 + 1, "day": days}
    return pd.DataFrame(columns | {"pay": (30_000 + people) * 1.05**step})


@pytest.fixture
def release(home, veilpress, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spec(tmp_path, *FLOWS)
    for period in ("2023Q4", "2024Q1", "2024Q2"):
        staff(period).to_parquet(f"{period}.parquet")
    return lambda periods, *flags: veilpress("release", "wages.yaml", "--period", periods, *flags)


def fetched(home, product, table):
    return api.fetch(home.public.url(), key_file(home), dataset="wages", product=product, table=table)


def test_flows_are_charged_to_both_periods_pin_both_extracts_and_replay(release, home):
    assert release("2024Q1").code == 0
    moves = fetched(home, "flows", "moves").dropna(subset="flow").set_index("flow")["rows"]
    assert moves.to_dict() == pytest.approx({"hire": 600, "stayer": 2400, "leaver": 600}, abs=200)  # Over 6 deviations.
    assert fetched(home, "flows", "rises")["mean"][0] == pytest.approx(0.05, abs=0.02)
    assert fetched(home, "pay", "by_job")["units"].max() == pytest.approx(3000, abs=200)  # No leaver counts.

    mirror = [json.loads(line) for line in home.public.get("ledger/employers.jsonl").splitlines()]
    assert [each["also_reads"] for each in mirror if each.get("type") == "charge"] == [["2023Q4"]] * 2
    assert "A hire is in 2024Q1 and not in 2023Q4" in home.public.get("wages/flows/2024Q1/r1/datapackage.json").decode()
    assert not [key for key in home.private.keys("snapshots/") if key.endswith(".parquet")]
    # Five releases of 0.08 touch a year, and four would have fitted.
    assert home.ledger.statement().accounts[0].runs_out == "2025Q1"
    outlook = Outlook.of(home, api.load_spec("wages.yaml"), Period.parse("2024Q1"))
    assert outlook.years(outlook.caps[0]) == 1

    published = contents(home.public)
    assert release("2024Q1").code == 0
    staff("2023Q4")[5:].to_parquet("2023Q4.parquet")
    assert "charged already, for another extract of 2023Q4" in release("2024Q1").err
    shutil.move("2023Q4.parquet", "gone")
    assert release("2024Q1").code == 0
    assert contents(home.public) == published

    shutil.copy("2024Q1.parquet", "2024Q3.parquet")
    staff("2024Q4").to_parquet("2024Q4.parquet")
    assert "The rows of 2024Q3, which wages/flows/2024Q4/r1 reads too, were charged already" in release("2024Q4").err
    assert len(home.ledger.charges("wages", "flows")) == 1


def test_the_first_period_has_no_flows_and_what_needs_none_reads_one_period(release, home):
    refused = release("2023Q4")
    assert (refused.code, "start with 2024Q1" in refused.err) == (3, True)
    assert "The extract of 2023Q3, which 2023Q4 reads too, is not there" in release("2023Q4..2024Q1").err
    assert release("2023Q4", "--product", "pay").code == 0
    every = api.query("wages.yaml", "SELECT COUNT(*) AS n FROM wages", period="2024Q1", rho=0.01)
    gone = api.query("wages.yaml", "SELECT COUNT(*) AS n FROM wages WHERE flow = 'leaver'", period="2024Q1", rho=0.01)
    assert (every.n[0], gone.n[0]) == pytest.approx((3000, 600), abs=200)
    charges = [*home.ledger.charges("wages", "pay"), *home.ledger.charges("wages", "query")]
    assert [tuple(map(str, each.also_reads)) for each in charges] == [(), (), ("2023Q4",)]


def test_an_input_brings_the_other_period_or_leaves_it_to_the_source(release, veilpress, tmp_path):
    assert api.check("wages.yaml", "2024Q3", input=staff("2024Q3")).report
    with pytest.raises(ExtractMissingError, match="none in the input tables"):
        api.check("wages.yaml", "2024Q3", input={"2024Q3": staff("2024Q3")})
    assert api.check("wages.yaml", "2025Q2", input={each: staff(each) for each in ("2025Q1", "2025Q2")}).report

    staff("2024Q3").to_parquet("stand-in")  # The real 2024Q2 must not complete it.
    assert (
        "is the same for every period"
        in veilpress("plan", "wages.yaml", "--period", "2024Q3", "--stand-in", "stand-in").err
    )

    staff("2024Q2")[1200:2700].to_parquet("2024Q2.parquet")
    warned = veilpress("check", "wages.yaml", "--period", "2024Q3", "--input", "stand-in")
    assert "the extract of 2024Q2, which is read too, has far more or fewer rows" in warned.err

    write_spec(tmp_path, *FLOWS, ("{period}.parquet", "latest.parquet"))
    with pytest.raises(UsageError, match="is the same for every period"):
        api.release("wages.yaml", "2024Q1")


def test_no_row_of_an_input_decides_where_the_other_period_is_read(release, tmp_path):
    """If the source stood in for an input that lacks the period, one unit's earlier row would make all others hires."""
    write_spec(tmp_path, *FLOWS, ('"{period}.parquet"', '"{period}.parquet"\n  period_column: day'))
    with pytest.raises(ExtractMissingError, match="also needs the rows of 2024Q1, and there are none in The input"):
        api.check("wages.yaml", "2024Q2", input=staff("2024Q2"))
    assert api.check("wages.yaml", "2024Q3", input=pd.concat([staff("2024Q2"), staff("2024Q3")])).report


def test_an_expectation_about_flows_adds_no_leavers_to_what_is_counted(release, home, tmp_path):
    expects = "validation: {expectations: [{type: expect_column_values_to_not_be_null, column: flow}]}\nproducts:"
    write_spec(tmp_path, FLOWS[0], ("products:", expects))
    every = api.query("wages.yaml", "SELECT COUNT(*) AS n FROM wages", period="2024Q1", rho=0.01)
    assert every.n[0] == pytest.approx(3000, abs=200)
    assert home.ledger.charges("wages", "query")[0].also_reads == ()


def test_a_joined_dataset_is_held_to_the_rows_of_every_period_that_it_reads(release, veilpress, tmp_path):
    assert release("2024Q1", "--product", "pay").code == 0
    text = (tmp_path / "wages.yaml").read_text()
    (tmp_path / "staff.yaml").write_text(text.replace("name: wages", "name: staff"))
    shutil.copy("2024Q1.parquet", "2024Q3.parquet")
    staff("2024Q4").to_parquet("2024Q4.parquet")
    sql = "SELECT COUNT(*) FROM wages JOIN staff s USING (employer) WHERE s.flow = 'hire'"
    flags = ("--period", "2024Q4", "--rho", "0.01", "--with", "staff.yaml", "--max-rows", "1")
    assert "The rows of 2024Q3, which staff/query/2024Q4/r1 reads" in veilpress("query", "wages.yaml", *flags, sql).err


def test_readmissions_wait_for_the_next_extract_or_say_that_they_are_cut_short(release, home, tmp_path):
    write_spec(tmp_path, READMISSIONS, OF_READMISSIONS)
    assert "also needs the rows of 2024Q3" in release("2024Q2").err
    assert release("2024Q1").code == 0
    assert b"cut_short" not in home.public.get("wages/pay/2024Q1/r1/by_job.csv")
    assert home.ledger.charges("wages", "pay")[0].also_reads == (Period.parse("2024Q2"),)

    write_spec(tmp_path, READMISSIONS, OF_READMISSIONS, ("within_days", "cut_short: true, within_days"))
    assert release("2024Q2").code == 0
    assert home.ledger.charges("wages", "pay")[1].also_reads == ()
    assert all("cut_short" in each for each in fetched(home, "pay", "by_job")["mean_flag"])
    assert "cut_short" in fetched(home, "pay", "odds")["value_flag"][0]
    assert "It is cut short" in home.public.get("wages/pay/2024Q2/r1/datapackage.json").decode()
