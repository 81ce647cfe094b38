from decimal import Decimal
from fractions import Fraction

import pytest

from harness.scoring import read_snapshot
from harness.specs import ON_ALLOWANCE, write_extracts, write_spec
from veilpress.assess import reports
from veilpress.assess.plan.forecast import Horizon, forecast
from veilpress.assess.plan.stand_in import StandIn
from veilpress.assess.plan.trials import TrialSetting
from veilpress.assess.series import RehearsedSeries
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.charge.accounting import rho_for
from veilpress.measure.rows import WEIGHT
from veilpress.measure.taper import STEPS
from veilpress.pipeline.rehearsal import SimulatedSpending
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

QUICK = ("--repeats", 1, "--epsilon", 50, "--k", 10, "--sample", 1, "--error", "0.0001%")
COUNTS = ("statistics: [units, p50]", "statistics: [units]")


def series_of(home):
    return reports.latest(home.private, "wages", "plan").results["series"]


def test_a_plan_shows_each_year_and_where_the_ledger_would_refuse(tmp_path, home, veilpress):
    path = write_spec(tmp_path, COUNTS)
    home.ledger.charge(Run.of(home, load_spec(path), "2024Q1").request("pay"))
    outcome = veilpress("plan", path, "--units", 600, "--period", "2024Q1", "--years", 3, "--returning", "50%", *QUICK)
    assert outcome.code == 0, outcome.err
    series = series_of(home)
    assert series["runs_out"] == home.ledger.statement().accounts[0].runs_out == "2026Q1"
    assert [year["paid"] for year in series["years"]] == [True, True, False]
    assert [year["periods"][0] for year in series["years"]] == ["2024Q1", "2025Q1", "2026Q1"]
    assert "50% of a period's units were in the period before" in outcome.out
    lasting = Fraction(outcome.out.partition("a cost of ρ ")[2].split()[0])
    assert 11 * lasting <= rho_for(7, 1e-6) - Fraction("0.095") < 11.1 * lasting


def test_a_paced_cost_is_simulated_for_its_periods_on_the_extracts_that_exist_and_each_is_recorded(
    tmp_path, home, veilpress
):
    write_extracts(tmp_path, "2024Q1", "2024Q2", "2024Q4")
    path = write_spec(tmp_path, COUNTS, ("rho: 0.095", "share: 0.4, periods: 6"))
    outcome = veilpress("plan", path, "--real-extract", "--period", "2024Q1", *QUICK)
    assert outcome.code == 0, outcome.err
    series = series_of(home)
    assert [len(year["periods"]) for year in series["years"]] == [4, 2]
    assert (series["extracts"], series["turnover"]["basis"], series["runs_out"]) == (2, "measured", None)
    assert [note.details["period"] for note in home.ledger.statement().notes] == ["2024Q1", "2024Q2"]
    assert not any(map(str.isdigit, outcome.out.rpartition("The report is at")[0].replace("2024Q1", "")))


def test_on_an_allowance_a_plan_states_the_loss_with_all_of_it_and_says_how_long_it_lasts(tmp_path, home, veilpress):
    path = write_spec(tmp_path, COUNTS, *ON_ALLOWANCE, ("allowance: 0.08", "allowance: 1"))
    outcome = veilpress("plan", path, "--units", 600, "--period", "2024Q1", "--years", 1, *QUICK, "--error", "20%")
    assert outcome.code == 0, outcome.err
    assert "cost is ρ 0.602 (ε 5.8), for one release with the whole allowance" in outcome.out
    assert "takes no release" not in outcome.out
    assert outcome.out.count("the budget lasts 0.75 years") == 2  # At the recommended cost too.
    assert "the allowance would refuse 2024Q4. With a cost.allowance of 0.875 it would last" in outcome.out


def test_units_that_always_return_use_up_their_allowance_and_others_do_not(tmp_path, monkeypatch):
    write_extracts(tmp_path, "2024Q1")
    other = (
        "products:\n",
        "products:\n  other: {kind: tables, cost: {rho: 1.0e-3, allowance: 0.5}, "
        "tables: {all: {by: [], statistics: [units]}}}\n",
    )
    spec, first = load_spec(write_spec(tmp_path, COUNTS, *ON_ALLOWANCE, other)), Period.parse("2024Q1")
    stand_in, setting = (
        StandIn(read_snapshot(spec, first), "file", ""),
        TrialSetting(Decimal("0.602"), 10, 1, Fraction(300, 301)),
    )
    honest, weights = SimulatedSpending.weighted, []

    def watched(*given):
        rows = honest(*given)
        weights.append(rows[WEIGHT].to_numpy().mean() / STEPS)
        return rows

    monkeypatch.setattr(SimulatedSpending, "weighted", watched)
    for returning in (0, 1):
        forecast(spec, {"pay": setting}, stand_in, Horizon(first, 3, returning))
    assert len(weights) == 2 * 3 * 2  # The product that is not planned takes its turns too.
    assert weights[4] == 1 > weights[10]


def test_a_later_period_of_a_stand_in_may_not_be_the_real_extract_either(tmp_path, veilpress):
    (folder := tmp_path / "public").mkdir()
    write_extracts(folder, "2020Q1", "2020Q2")
    (tmp_path / "2024Q1.parquet").write_bytes((folder / "2020Q2.parquet").read_bytes())
    words = ("--stand-in", folder / "{period}.parquet", "--period", "2020Q1", "--years", 1)
    outcome = veilpress("plan", write_spec(tmp_path, COUNTS), *words, *QUICK)
    assert (outcome.code, "and no stand-in" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("words", "cause"), [(["--returning", "20%"], "with --years"), (["--years", "1.5"], "from 0 to 100")]
)
def test_bad_usage_is_explained(tmp_path, veilpress, words, cause):
    outcome = veilpress("plan", write_spec(tmp_path), *words)
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_each_release_builds_on_the_one_before(tmp_path):
    write_extracts(tmp_path, "2024Q1")
    spec, first = load_spec(write_spec(tmp_path)), Period.parse("2024Q1")
    series, rows = RehearsedSeries("pay", SimulatedNoise(0)), read_snapshot(spec, first)
    built_on = [series.release(spec, first.shifted(number), rows).method["history_from"] for number in range(3)]
    assert built_on == [None, "2024Q1", "2024Q2"]
