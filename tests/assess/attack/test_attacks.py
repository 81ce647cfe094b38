"""False alarms are under 1e-8 a test. Where an attack must win against noise, its coins are seeded."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import ndtr

from harness.specs import ON_ALLOWANCE, wages, write_spec
from veilpress.assess import reports
from veilpress.assess.attack import averaging, inference, membership, series
from veilpress.assess.attack.game import AttackGame
from veilpress.assess.attack.publishers import Exact, Fresh, Shipped
from veilpress.assess.attack.scoring import Guesses, Outcome, best_success
from veilpress.measure import noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.pipeline import producers, steps
from veilpress.spec.loading import load_spec

ON_VALUES = [inference.temporal_differencing, inference.overlap_differencing, inference.reconstruction]


def game_for(folder, *changes):
    random = np.random.default_rng(1)
    return AttackGame(load_spec(write_spec(folder, *changes)), "pay", [random.random(100)], random)


@pytest.mark.parametrize("attack", [*ON_VALUES, membership.from_counts])
def test_each_attack_beats_a_k_rule_and_beats_fresh_noise_by_rerunning(tmp_path, attack):
    game = game_for(tmp_path)
    assert attack(game, Exact(10)).success == 1
    assert attack(game, Fresh(game, 3000)).success > 0.95
    assert attack(game, Fresh(game, 1)).success < 0.75


@pytest.mark.parametrize("attack", ON_VALUES)
def test_it_is_the_noise_that_stops_each_attack_on_the_shipped_code(tmp_path, attack):
    game = game_for(tmp_path, ("rho: 0.095", "rho: 100000"))
    assert attack(game, Shipped(game)).success > 0.7


def test_over_a_series_the_specs_own_tables_hold_until_their_noise_is_taken_away(tmp_path, monkeypatch):
    codes = ("[01, 02, 03]", str(list(range(48))))
    game = game_for(tmp_path, codes, ("[units, p50]", "[units]"), ("rho: 0.095", "share: 0.3, periods: 6"))
    honest = series.differencing_over_series(game, game.series_length)
    assert (honest.exact.success, honest.held, honest.doubt) == (1, True, None)
    assert honest.rho == pytest.approx(0.3 * 0.8356, rel=1e-3)

    scale = noise.gaussian_scale
    monkeypatch.setattr(noise, "gaussian_scale", lambda *paid: scale(*paid) / 1000)
    assert not series.differencing_over_series(game, game.series_length).held


@pytest.mark.parametrize(
    "changes",
    [
        [("[units, p50]", "[p50]")],
        [
            ("  employer: {role: unit}\n", ""),
            ("source:", "unit: row\nsource:"),
            ("[job]", "[]"),
            ("units, p50", "mean"),
        ],
    ],
)
def test_one_unit_shows_in_an_exact_quantile_or_mean(tmp_path, changes):
    outcome = series.differencing_over_series(game_for(tmp_path, *changes), 2)
    assert (outcome.exact.success, "too few guesses" in outcome.doubt) == (1, True)


def test_the_likelihood_ratio_test_does_as_well_as_theory_allows_and_no_better(tmp_path):
    game = game_for(tmp_path, ("rho: 0.095", "rho: 2"))
    success = Guesses.joined(membership.from_rounds(game) for _ in range(8)).success
    assert success == pytest.approx(ndtr(1), abs=0.11)  # Over six standard errors on either side.
    assert ndtr(1) < best_success(2)


def test_a_real_ledger_replays_retries_and_ends_the_averaging(tmp_path):
    attempt = averaging.attempt_averaging(game_for(tmp_path, ("rho: 0.095", "rho: 0.25")), most_releases=40)
    assert (len(attempt.charges), attempt.retries, attempt.faults) == (3, 3, [])
    assert [str(charge.release.period) for charge in attempt.charges] == ["1990Q1", "1991Q1", "1992Q1"]
    assert "12-month cap" in attempt.refusals[0]
    assert "lifetime cap" in attempt.refusals[-1]


def test_a_retry_that_draws_again_is_a_fault(tmp_path, monkeypatch):
    honest = steps.prepare

    def forgetful(run):
        for key in run.home.private.keys("frozen/") + run.home.private.keys("measurements/"):
            run.home.private.delete(key)
        return honest(run)

    monkeypatch.setattr(steps, "prepare", forgetful)
    monkeypatch.setattr(producers, "StoredRounds", lambda *_: UnkeptRounds())
    assert averaging.attempt_averaging(game_for(tmp_path), most_releases=1).faults == [
        "A retry of 1990Q1 gave other figures."
    ]


def test_on_an_extract_it_shows_no_figure_charges_nothing_and_notes_the_use(tmp_path, home, veilpress):
    extract = wages()
    pq.write_table(
        extract.set_column(2, "pay", pa.array(np.resize([31337.0, 73313.0], len(extract)))), tmp_path / "x.parquet"
    )
    path = write_spec(tmp_path, ("title: Wages by job", "title: <script>Wages"), ("rho: 0.095", "rho: 0.3"))
    public = home.public.keys()
    outcome = veilpress("attack", path, "--period", "2024Q1", "--input", tmp_path / "x.parquet", "--quick")

    stored = reports.latest(home.private, "wages", "attack")
    assert outcome.code == 0, outcome.err
    assert not any(char.isdigit() for char in (outcome.out + outcome.err).replace(stored.url, ""))
    assert [(each["exact"], each["held"]) for each in stored.results["attacks"]] == [(1, True)] * 6
    rhos = (1.2, 0.6, 1.2, 1.2, 0.3, 0.6)
    assert [each["bound"] for each in stored.results["attacks"]] == [best_success(rho) for rho in rhos]
    assert home.public.keys() == public
    assert home.ledger.charges("wages", "pay") == []
    assert "attack" in str(home.ledger.statement())
    (page,) = (home.private.get(key).decode() for key in home.private.keys("reports/wages/attack/") if "html" in key)
    assert (page.count("<img"), "<script>" in page, "31337" in page) == (7, False, False)


def test_on_an_allowance_each_bound_counts_what_a_unit_can_spend_of_it(tmp_path, home, veilpress):
    path = write_spec(tmp_path, *ON_ALLOWANCE, ("allowance: 0.08", "allowance: 1"), ("[units, p50]", "[units]"))
    outcome = veilpress("attack", path, "--quick")
    assert outcome.code == 0, outcome.err
    found = reports.latest(home.private, "wages", "attack").results["attacks"]
    rhos = (4 * 0.602, 0.606, 4 * 0.602, 4 * 0.602, 0.602, 0.606)
    assert [each["bound"] for each in found] == pytest.approx([best_success(rho) for rho in rhos])


def test_code_with_too_little_noise_breaks_the_bound(tmp_path, home, veilpress, monkeypatch):
    honest = noise.gaussian_scale
    monkeypatch.setattr(noise, "gaussian_scale", lambda *paid: honest(*paid) / 100)
    outcome = veilpress("attack", write_spec(tmp_path, ("epsilon: 7.0", "epsilon: 2.5")), "--quick")
    assert outcome.code == 5
    assert "membership inference" in outcome.err
    assert "Temporal differencing       100%" in outcome.out


@pytest.mark.parametrize(
    ("words", "cause"), [(["--period", "2024Q1"], "name the spec"), (["--product", "nope"], "It has: pay")]
)
def test_bad_usage_is_refused_with_its_cause(veilpress, words, cause):
    outcome = veilpress("attack", *words)
    assert (outcome.code, cause in outcome.err) == (2, True)


@pytest.mark.parametrize(("right", "guesses", "lucky"), [(32, 48, True), (24, 48, False), (3200, 4800, False)])
def test_a_rate_above_the_bound_is_put_down_to_luck_only_if_the_bound_held(right, guesses, lucky):
    made = Guesses(np.arange(guesses) < right, np.ones(guesses))
    assert Outcome("", "", "", made, None, made, rho=0.1).is_lucky == lucky
