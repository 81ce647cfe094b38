import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from tests.support.manual import examples
from veilpress.client import RandomisedResponse, Rappor, Unary
from veilpress.engines.memory import MemoryEngine
from veilpress.errors import UsageError
from veilpress.measure.evaluators.table import exact_totals
from veilpress.measure.rows import UNIT, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.calibration import BOUND, Spend
from veilpress.mechanisms.reports import NamedAnswers, ReportedBits
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.local.decoding import Decoder
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

ANSWERS = ("a", "b", "c", "d")
HOLDERS = np.array([2400, 1200, 400, 0])
RAPPOR = Rappor(bits=8, cohorts=4)
MECHANISMS = {
    "randomised_response, epsilon: 1.5": RandomisedResponse(ANSWERS, 1.5),
    "unary, epsilon: 1.5": Unary(ANSWERS, 1.5),
    "rappor, rappor: {bits: 8, cohorts: 4}": RAPPOR,
}


def survey(folder, mechanism):
    (folder / "survey.yaml").write_text(examples("local")["yaml"][0].replace("two_coins", mechanism))
    return load_spec(folder / "survey.yaml")


def totals(question, units, reports):
    table = pa.table({UNIT: pa.array(units, pa.int64()), "report": pa.array(reports, pa.string())})
    return MemoryEngine(table, Layout({}, {}, ("report",)), 1, SamplingKey(b"")).total(
        lambda rows: exact_totals(question, rows)
    )


def test_the_manuals_example_runs(home, veilpress, tmp_path, monkeypatch):
    """False alarms: under 1e-9, as the estimate's standard deviation is 15."""
    monkeypatch.chdir(tmp_path)
    exec(examples("local")["python"][0], {})
    survey(tmp_path, "two_coins")
    assert veilpress("release", "survey.yaml", "--period", "2024Q1").code == 0
    table = pq.read_table(home.folder / "public/survey/answers/2024Q1/r1/sick_at_work.parquet").to_pydict()
    assert table["answer"] == ["no", "yes"]
    assert table["units"] == pytest.approx([150, 50], abs=95)
    assert veilpress("verify", home.folder / "public", "--key", home.folder / "keys/release.pub").code == 0


@pytest.mark.parametrize("keys", MECHANISMS)
def test_real_clients_reports_decode_to_the_true_counts(tmp_path, keys):
    """False alarms: under 1e-9, at four times the 90% margin."""
    mechanism = MECHANISMS[keys]
    truths = np.repeat(ANSWERS, HOLDERS).tolist()
    if mechanism is RAPPOR:
        reports = [RAPPOR._report(RAPPOR._memory(truth, n % 4), n % 4) for n, truth in enumerate(truths)]
    else:
        reports = list(map(mechanism._randomise, truths))
    snapshot = pa.table({UNIT: np.arange(len(reports)), "sick_at_work": reports})
    result = rehearse(survey(tmp_path, f"{keys}, answers: [a, b, c, d]"), "answers", Period.parse("2024Q1"), snapshot)
    table = result.tables[0].data.to_pandas()
    margin = table.units_high - table.units
    assert (margin < 350).all()
    assert (abs(table.units - HOLDERS) < 4 * margin).all()


@pytest.mark.parametrize("sd", [0, 30])
@pytest.mark.parametrize("mechanism", MECHANISMS.values())
def test_estimates_are_unbiased_and_vary_as_the_formula_says(mechanism, sd):
    """It is seeded, and a sound formula would fail on under 1e-6 of seeds."""
    rng, decoder, runs = np.random.default_rng(1), Decoder(mechanism, ANSWERS), 2000
    if_set, if_clear = map(float, mechanism.chances)

    def counts():
        if isinstance(mechanism, RandomisedResponse):
            return rng.multinomial(HOLDERS, np.where(np.eye(4), if_set, if_clear)).sum(0)
        cohorts = len(decoder.design)
        members = rng.multinomial(HOLDERS, np.full(cohorts, 1 / cohorts)).T
        truly, everyone = np.einsum("cba,ca->cb", decoder.design, members).astype(int), members.sum(1, keepdims=True)
        return np.hstack([rng.binomial(truly, if_set) + rng.binomial(everyone - truly, if_clear), everyone])

    estimates, variances = np.moveaxis([decoder.decode(rng.normal(counts(), sd), sd) for _ in range(runs)], 1, 0)
    assert (abs(estimates.mean(0) - HOLDERS) < 6 * np.sqrt(variances.mean(0) / runs)).all()
    low, high = np.array(stats.chi2.interval(1 - 1e-8, runs)) / runs
    assert ((ratio := estimates.var(0) / variances.mean(0)) > low).all()
    assert (ratio < high).all()


def test_malformed_reports_count_for_nothing():
    question = ReportedBits(spend=Spend(Fraction(1)), clip=2, column="report", cohorts=2, bits=3)
    reports = [" c1b101 ", None, "", "c2b101", "c0b10", "c0b1011", "c0b10ü", "c99999999999b101", "c0b101\nc0b101"]
    assert (totals(question, range(len(reports)), reports) * 2 / BOUND).tolist() == [0, 0, 0, 0, 1, 0, 1, 1]
    assert not totals(question, [], []).any()


@pytest.mark.parametrize(
    ("question", "report"),
    [
        (ReportedBits(spend=Spend(Fraction(1)), clip=2, column="report", cohorts=1, bits=3), "c0b111"),
        (NamedAnswers(spend=Spend(Fraction(1)), clip=1, column="report", answers=ANSWERS), "a"),
    ],
)
def test_a_unit_that_floods_reports_has_one_vote(question, report):
    assert math.hypot(*totals(question, [7] * 50_000, [report] * 50_000)) == pytest.approx(BOUND, rel=1e-5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("unary, answers: [a, b]", "unary needs epsilon"),
        ("two_coins, epsilon: 2", "two_coins takes no epsilon"),
        ("unary, epsilon: 1, answers: [a, a]", "each once"),
        ("rappor, answers: [a, b], rappor: {f: 0}", "0 < f < 1"),
        ("rappor, answers: [a, b, c], rappor: {bits: 2, cohorts: 1}", "cannot tell its answers apart"),
    ],
)
def test_a_survey_that_cannot_work_is_refused_before_the_charge(tmp_path, keys, message):
    with pytest.raises(UsageError, match=message):
        rehearse(survey(tmp_path, keys), "answers", Period.parse("2024Q1"), pa.table({}))
