import html
import math
import re
from dataclasses import replace
from fractions import Fraction

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from harness.specs import wages, write_extracts, write_spec
from veilpress.assess import reports
from veilpress.assess.outlook import Outlook
from veilpress.charge.cost import Cost
from veilpress.home import Home
from veilpress.ingest.reading import read_extract
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

QUICK = ("--repeats", 1, "--epsilon", 50, "--k", 10, "--sample", 1)
COUNTS = ("statistics: [units, p50]", "statistics: [units]")
PERIOD = Period.parse("2024Q1")
OTHER_KINDS = """products:
  rows: {kind: microdata, recipient: university, identifiers: [employer], quasi_identifiers: [job], k: 5}
  forecast: {kind: model, cost: {epsilon: 1, delta: 1.0e-6}, target: pay, features: [job], learner: network}
  imitation: {kind: synthetic, cost: {rho: 0.01}, columns: [job, pay]}
  survey: {kind: local, cost: {rho: 0.01}, questions: {happy: {column: answer, mechanism: two_coins}}}
"""


def stored(what, dataset="wages"):
    """The latest report's page and results."""
    private = Home.from_environment().private
    key = max(key for key in private.keys(f"reports/{dataset}/{what}/") if key.endswith(".html"))
    return private.get(key).decode(), reports.latest(private, dataset, what).results


def charge(home, spec, period, fingerprint=""):
    home.ledger.charge(Run.of(home, spec, period).request("pay", fingerprint))


def test_a_plan_needs_no_data_and_no_ledger(tmp_path, veilpress):
    """From ρ 0.095 up, cells of thousands have errors near 1%. A false alarm at 20% has a chance far under 1e-6."""
    outcome = veilpress("plan", write_spec(tmp_path), "--error", "20%", *QUICK)
    assert outcome.code == 0, outcome.err
    page, results = stored("plan")
    assert float(re.search(r"cost: {rho: ([0-9.]+)}", outcome.out)[1]) == results["recommended"]["rho"] <= 0.095
    assert page.count("<img") == 5
    assert "Lee and Clifton" in page


def test_without_a_stand_in_a_plan_says_that_it_guesses_and_how_much_that_matters(tmp_path, veilpress):
    """The hard rows have a thirtieth of the easy rows' events. A false alarm has a chance far under 1e-6."""
    rate = [("[10000, 200000], scale: log", "[0, 1]"), ("[units, p50]", "[units, mean]")]
    outcome = veilpress("plan", write_spec(tmp_path, *rate), "--units", 2000, "--error", "1", *QUICK, "--repeats", 4)
    assert outcome.code == 0, outcome.err
    assert re.search("guesses.*how rare pay is.*--stand-in", outcome.out)
    page, results = stored("plan")
    easy, hard = (results["scenarios"][name][0]["tables"]["by_job"]["statistics"]["mean"] for name in ("easy", "hard"))
    assert hard["error"] > easy["error"]
    assert "on hard rows, the worst error is" in outcome.out
    assert "What is not known" in page


@pytest.mark.parametrize(
    "changes",
    [
        [("  employer: {role: unit}\n", ""), ("period: quarter", "period: year\nunit: row"), ("[job]", "[]")],
        [("[units, p50]", "[rows, sum, mean, histogram]"), ("[10000, 200000], scale: log", "[-5, 5]")],
    ],
)
def test_other_shapes_of_table_are_planned(tmp_path, veilpress, changes):
    outcome = veilpress("plan", write_spec(tmp_path, *changes), "--rows", 2000, "--error", "0.0001%", *QUICK)
    assert outcome.code == 0, outcome.err
    assert math.isfinite(next(iter(stored("plan")[1]["by_cost"][-1]["tables"].values()))["error"])


def test_a_stand_in_beside_the_extracts_is_used_and_not_recorded(tmp_path, home, veilpress):
    write_extracts(tmp_path, "2024Q1")
    pq.write_table(wages(7), tmp_path / "made_up.parquet")
    outcome = veilpress("plan", write_spec(tmp_path, COUNTS), "--stand-in", tmp_path / "made_up.parquet", *QUICK)
    assert outcome.code == 0, outcome.err
    assert stored("plan")[1]["data"] == "file"
    assert "guess" not in outcome.out
    assert home.ledger.statement().notes == ()


@pytest.mark.parametrize("name", ["2024Q1.parquet", "{period}.parquet", "link.parquet", "copy.parquet", "."])
def test_the_specs_own_source_is_no_stand_in(tmp_path, veilpress, name):
    write_extracts(tmp_path, "2024Q1")
    (tmp_path / "link.parquet").symlink_to("2024Q1.parquet")
    (tmp_path / "copy.parquet").write_bytes((tmp_path / "2024Q1.parquet").read_bytes())
    outcome = veilpress("plan", write_spec(tmp_path), "--stand-in", tmp_path / name, "--period", "2024Q1")
    assert (outcome.code, outcome.out) == (2, "")
    assert "--real-extract" in outcome.err


def test_rows_that_were_charged_are_no_stand_in_in_any_format(tmp_path, home, veilpress):
    write_extracts(tmp_path, "2024Q1")
    spec = load_spec(write_spec(tmp_path))
    charge(home, spec, "2024Q1", read_extract(spec, PERIOD, None, tmp_path, home).fingerprint)
    pyarrow.csv.write_csv(pq.read_table(tmp_path / "2024Q1.parquet").sort_by("pay"), tmp_path / "other.csv")
    outcome = veilpress("plan", tmp_path / "wages.yaml", "--stand-in", tmp_path / "other.csv")
    assert (outcome.code, outcome.out) == (2, "")
    assert "was charged for" in outcome.err


def test_the_real_extract_is_recorded_and_its_figures_stay_private(tmp_path, home, veilpress):
    write_extracts(tmp_path, "2024Q1")
    outcome = veilpress("plan", write_spec(tmp_path, COUNTS), "--real-extract", "--period", "2024Q1", *QUICK)
    assert outcome.code == 0, outcome.err
    said = (outcome.out.rpartition("The report is at")[0] + outcome.err).replace("2024Q1", "")
    assert not any(map(str.isdigit, said))
    statement = home.ledger.statement()
    assert ([note.details["period"] for note in statement.notes], statement.accounts) == (["2024Q1"], ())
    assert "outside the promise" in stored("plan")[0]


def test_the_ledger_is_told_before_a_row_is_read(tmp_path, home, veilpress):
    (tmp_path / "2024Q1.parquet").write_text("broken")
    assert veilpress("plan", write_spec(tmp_path), "--real-extract", "--period", "2024Q1").code == 3
    assert len(home.ledger.statement().notes) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--real-extract"], "--period"),
        (["--real-extract", "--period", "2024Q1"], "veilpress init"),
        (["--error", "5"], "0.05 or 5%"),
        (["--epsilon", "nan"], "not a number"),
        (["--units", "10", "--rows", "5"], "a row for each unit"),
        (["--units", "10", "--stand-in", "x.csv"], "size a simulation"),
        (["--product", "nothing"], "no product"),
    ],
)
def test_bad_usage_is_explained(tmp_path, veilpress, words, cause):
    write_extracts(tmp_path, "2024Q1")
    outcome = veilpress("plan", write_spec(tmp_path), *words)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


def test_a_cap_lasts_as_long_as_the_ledger_says(tmp_path, home):
    spec = load_spec(write_spec(tmp_path))
    outlook = Outlook.of(home, spec, PERIOD)
    assert [outlook.years(cap) for cap in outlook.caps] == [math.inf, 2]
    dearer = outlook.with_cost("pay", Cost(Fraction("0.15")))
    assert [dearer.years(cap) for cap in dearer.caps] == [0.5, 1.25]

    charge(home, spec, "2024Q1")
    looser = load_spec(write_spec(tmp_path, ("epsilon: 7.0", "epsilon: 70")))
    outlook = Outlook.of(home, looser, PERIOD)
    assert (outlook.years(outlook.lifetime_cap), outlook.account.runs_out) == (1.75, "2026Q1")
    sharing = replace(outlook, spec=spec.changed(name="hours"))
    assert sharing.years(sharing.lifetime_cap) == 0.75


def test_the_annex_covers_every_kind_before_a_first_release(tmp_path, veilpress):
    changes = [("products:\n", OTHER_KINDS), ("columns:\n", "columns:\n  answer: {role: text}\n")]
    spec = write_spec(tmp_path, *changes, ("Wages by job", "<script>x</script>"))
    outcome = veilpress("report", spec, "--output", tmp_path / "annex.html")
    assert outcome.code == 0, outcome.err
    page = (tmp_path / "annex.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    expected = ['"rows" (microdata) is not differentially private', '"rows" hands on real rows', "No ledger was found"]
    expected += [f"({kind}) is differentially private" for kind in ("tables", "model", "synthetic", "local")]
    expected += ["Singling out", "Linkability", "Inference", "No attack has been run", "No audit has been run"]
    assert [text for text in expected if text not in html.unescape(page)] == []


def test_the_annex_tells_what_has_happened(tmp_path, home, veilpress):
    spec = load_spec(write_spec(tmp_path))
    charge(home, spec, "2024Q1")
    home.ledger.record_note("employers", "wages", "A plan was tried")
    home.ledger.record_note("patients", "stays", "Another account's note")
    attack = {"name": "Averaging", "measure": "", "exact": 1, "fresh": 0.9, "veilpress": 0.123, "bound": 0.1}
    audit = {"product": "pay", "plan": "older", "passed": True, "epsilon_lower": 0.5, "epsilon_claimed": 2}
    for what, results in {
        "attack": {"passed": False, "data": "simulated", "attacks": [attack | {"held": False}]},
        "audit": {"passed": True, "quick": True, "products": [audit]},
    }.items():
        reports.store(home.private, "wages", what, reports.Report("", "", []), results)

    assert veilpress("report", write_spec(tmp_path, ("epsilon: 7.0", "epsilon: 70"))).code == 0
    page = html.unescape(stored("report")[0])
    expected = [f"ε {home.ledger.statement().accounts[0].lifetime.epsilon:.3g}", "lifetime cap (ε 7, δ 1e-06)"]
    expected += ["2024Q1", "A plan was tried", "Real rows were used", "12.3%", ">failed<", "the spec has changed since"]
    assert [text for text in expected if text not in page] == []
    assert "Another account" not in page
