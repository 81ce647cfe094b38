"""The charge, the noise that it buys, and the minimum group size."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from tests.support.tables import EVERYTHING, SeededNoise, firms, frame, release, table_spec
from veilpress.engines.memory import MemoryEngine
from veilpress.measure.evaluators.table import evaluate
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.calibration import BOUND, CODE_BOUND, Spend
from veilpress.mechanisms.tallies import Clipped, Grouping, Presence
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.kind import Tables
from veilpress.spec.periods import Period

SEVERAL = {
    "all": {"by": ["job", "site"], "measure": "pay", "statistics": EVERYTHING},
    "heads": {"by": ["job"], "statistics": ["rows"]},
    "total": {"by": [], "measure": "pay", "per": "row", "statistics": ["sum"]},
}


def engine(spec, snapshot):
    return MemoryEngine(snapshot, Layout.of(spec, "pay"), 1, SamplingKey(bytes(32)))


@pytest.mark.parametrize("count", [0, 1500])
@pytest.mark.parametrize(("min_units", "rule"), [(0, "strict"), (20, "strict"), (20, "estimated")])
def test_all_tables_together_spend_exactly_the_charge(count, min_units, rule):
    spec, noise = table_spec(tables=SEVERAL, rho="0.095", min_units=min_units, min_units_rule=rule), SeededNoise()
    result = release(spec, firms(count), noise=noise)
    assert sum(noise.spent) == Fraction("0.095")
    assert sum(table["rho"] for table in result.method["tables"].values()) == pytest.approx(0.095)


def test_every_empty_cell_gets_real_noise_of_its_own_at_the_scale_of_the_cost():
    """The standard deviation of 4,000 draws is 7% off with a chance of under 1e-9."""
    spec = table_spec(columns={"job": {"role": "dimension", "codes": list(range(1000))}})
    groups = Cube(spec.code_lists).groups(Grouping(("job", "site")), np.arange(4000))
    question = Clipped(tally=Presence(groups), clip=3.0, spend=Spend(Fraction(1, 8)))
    answer = question.read(evaluate(question, engine(spec, firms(0)), Noise()))
    assert answer.values.std() == pytest.approx(3 / math.sqrt(2 / 8), rel=0.07)
    assert len(np.unique(answer.integers)) > 3980


def test_the_whole_domain_is_asked_about_even_when_it_is_empty():
    noise = SeededNoise()
    assert len(frame(release(table_spec(min_units=10), firms(0), noise=noise))) == 0
    assert 48 in noise.sizes


def test_a_replay_asks_the_same_questions_and_needs_no_rows():
    class Kept(dict):
        def settle(self, number, draw):
            return self[number] if number in self else self.setdefault(number, draw())

    spec, rounds = table_spec(tables=SEVERAL, min_units=20), Kept()
    kind = Tables(spec, spec.products["pay"], Period.parse("2024Q1"))
    first, again = (
        kind.estimate(TrustedMeasurer(kind.cost(), rows, rounds, SeededNoise(seed)).run(kind.plan))
        for seed, rows in enumerate([lambda: engine(spec, firms(1500)), lambda: pytest.fail("rows were read")])
    )
    assert [table.data for table in first.tables] == [table.data for table in again.tables]


@pytest.mark.parametrize("rule", ["strict", "estimated"])
@pytest.mark.parametrize(("units", "rows"), [(9, 0), (10, 65)])
def test_a_few_units_in_every_cell_do_not_add_up_to_a_roll_up(rule, units, rows):
    unit, cell = np.divmod(np.arange(units * 48 * 3, dtype=np.int32) // 3, 48)
    snapshot = pa.table({"_unit": unit, "job": cell // 4, "site": cell % 4, "pay": np.full(len(unit), 3e4)})
    spec = table_spec({"statistics": ["units"]}, rho=1_000_000, min_units=10, min_units_rule=rule)
    assert len(frame(release(spec, snapshot))) == rows


def test_the_decision_follows_the_noisy_count_and_not_the_true_one():
    class Drowning(SeededNoise):
        def gaussian(self, totals, sensitivity, rho):
            assert sensitivity in (BOUND, BOUND * CODE_BOUND)
            return super().gaussian(0 * totals, sensitivity, rho)

    spec = table_spec({"statistics": ["units"]}, min_units=10)
    assert len(frame(release(spec, firms()))) == 65
    assert len(frame(release(spec, firms(), noise=Drowning()))) == 0


def test_estimated_publishes_more_than_strict_and_the_manifest_says_which():
    strict, estimated = (
        release(table_spec(rho=0.1, min_units=130, min_units_rule=rule), firms()) for rule in ("strict", "estimated")
    )
    assert 0 < len(frame(strict)) < len(frame(estimated)) < 65
    assert (strict.method["min_units_rule"], estimated.method["min_units_rule"]) == ("strict", "estimated")
