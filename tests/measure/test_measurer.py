from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from veilpress.charge.cost import Cost
from veilpress.engines.base import MemoryEngine
from veilpress.errors import LedgerError
from veilpress.measure.bounding import Contributions
from veilpress.measure.measurer import Measurer
from veilpress.measure.noise import Noise
from veilpress.measure.questions.base import Sums
from veilpress.measure.rounds import StoredRounds
from veilpress.measure.rows import Coins, Layout
from veilpress.spec.release_id import ReleaseId
from veilpress.stores import open_store

RELEASE = ReleaseId.from_path("pay/tables/2024Q1/r1")
FIRST = f"measurements/{RELEASE}/round-0000.npz"
HALF = Fraction(1, 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class Outsider(Sums):
    shape = (8,)

    def contributions(self, rows):
        return Contributions(rows.unit, rows.columns["job"], np.ones(len(rows)))


class Count(Outsider):
    __module__ = "veilpress.measure.questions.for_tests"


class Marks:
    def __init__(self):
        self.made = {}

    def rounds(self, release):
        return dict(self.made)

    def mark_round(self, release, number, digest):
        self.made[number] = digest


def engine():
    return MemoryEngine(pa.table({"job": pa.array([0] * 50, pa.int32())}), Layout({"job": 8}, {}), 1, Coins(b"seed"))


def no_rows():
    raise AssertionError("a replay read rows")


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path / "private"))


@pytest.fixture
def marks():
    return Marks()


@pytest.fixture
def measurer(store, marks):
    return lambda rows=engine: Measurer(Cost(Fraction(1)), rows, StoredRounds(RELEASE, store, marks), Noise())


def test_an_answer_is_near_the_truth_and_knows_its_noise(measurer):
    """False alarms: under 1e-14."""
    answer = measurer().ask(Count(rho=HALF, clip=1))
    assert answer.sd == pytest.approx(1)
    assert answer.values == pytest.approx([50, 0, 0, 0, 0, 0, 0, 0], abs=8)


def test_a_round_that_would_pass_the_charge_is_not_drawn(measurer, store):
    asking = measurer()
    asking.ask(Count(rho=HALF, clip=1))
    with pytest.raises(LedgerError, match="more than was charged"):
        asking.ask(Count(rho=HALF + Fraction(1, 10**30), clip=1))
    assert store.keys("measurements/") == [FIRST]
    asking.ask(Count(rho=asking.rho_left, clip=1))
    assert asking.rho_left == 0


def test_a_planner_cannot_bring_its_own_code_to_the_rows(measurer):
    with pytest.raises(TypeError, match="would see rows"):
        measurer().ask(Outsider(rho=HALF, clip=1))


def test_a_retry_replays_without_rows(measurer):
    first = measurer().ask(Count(rho=HALF, clip=1))
    assert (measurer(no_rows).ask(Count(rho=HALF, clip=1)).integers == first.integers).all()


def test_a_round_without_a_mark_is_adopted(measurer, marks):
    first = measurer().ask(Count(rho=HALF, clip=1))
    marks.made.clear()
    assert (measurer(no_rows).ask(Count(rho=HALF, clip=1)).integers == first.integers).all()
    assert list(marks.made) == [0]


@pytest.mark.parametrize("harm", [lambda store: store.delete(FIRST), lambda store: store.put(FIRST, b"other")])
def test_a_marked_round_that_is_lost_is_never_drawn_again(measurer, store, harm):
    measurer().ask(Count(rho=HALF, clip=1))
    harm(store)
    with pytest.raises(LedgerError, match="--revision 2"):
        measurer(no_rows).ask(Count(rho=HALF, clip=1))


def test_the_loser_of_a_race_reads_the_winners_draw(measurer):
    won = []

    def overtaken():
        won.append(measurer().ask(Count(rho=HALF, clip=1)))
        return engine()

    assert (measurer(overtaken).ask(Count(rho=HALF, clip=1)).integers == won[0].integers).all()


def test_a_stored_round_does_not_answer_another_question(measurer):
    measurer().ask(Count(rho=HALF, clip=1))
    with pytest.raises(LedgerError, match="another question"):
        measurer().ask(Count(rho=HALF, clip=2))
