from dataclasses import replace
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from veilpress.charge.cost import Cost
from veilpress.engines.memory import MemoryEngine
from veilpress.errors import LedgerError, VeilpressError
from veilpress.measure.evaluators import sums
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import StoredRounds
from veilpress.measure.rows import WEIGHT, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import STEPS
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.individual import Individual
from veilpress.mechanisms.tallies import Clipped, Count, Grouping, Presence, TableGroups
from veilpress.spec.release_id import ReleaseId
from veilpress.stores import open_store

RELEASE = ReleaseId.from_path("pay/tables/2024Q1/r1")
FIRST = f"measurements/{RELEASE}/round-0000.npz"
HALF = Fraction(1, 2)


def count(rho=HALF, clip=1, of_cell=range(8), weight=(1,) * 8):
    groups = TableGroups(Grouping(("job",)), np.array([of_cell], np.int32), np.array(weight, float))
    return Clipped(tally=Presence(groups), spend=Spend(rho), clip=clip)


class Marks:
    def __init__(self):
        self.made = {}

    def rounds(self, release):
        return dict(self.made)

    def mark_round(self, release, number, digest):
        self.made[number] = digest


def engine():
    return MemoryEngine(
        pa.table({"job": pa.array([0] * 50, pa.int32())}), Layout({"job": 8}, {}), 1, SamplingKey(b"seed")
    )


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
    return lambda rows=engine: TrustedMeasurer(Cost(Fraction(1)), rows, StoredRounds(RELEASE, store, marks), Noise())


def test_an_answer_is_near_the_truth_and_knows_its_noise(measurer):
    """False alarms: under 1e-14."""
    answer = measurer().ask(count())
    assert answer.sd == pytest.approx(1)
    assert answer.values[:, 0] == pytest.approx([50, 0, 0, 0, 0, 0, 0, 0], abs=8)


def test_a_round_that_would_pass_the_charge_is_not_drawn(measurer, store):
    asking = measurer()
    asking.ask(count())
    with pytest.raises(LedgerError, match="more than was charged"):
        asking.ask(count(rho=HALF + Fraction(1, 10**30), clip=1))
    assert store.keys("measurements/") == [FIRST]
    asking.ask(count(rho=asking.rho_left, clip=1))
    assert asking.rho_left == 0


def test_the_allowance_and_the_ordinary_charge_cannot_pay_for_each_other(store, marks):
    rows = pa.table({"job": pa.array([0] * 50, pa.int32()), WEIGHT: [STEPS // 2] * 50})
    weighted = MemoryEngine(rows, Layout({"job": 8}, {}), 1, SamplingKey(b"seed"))
    asking = TrustedMeasurer(
        Cost(HALF, individual=HALF), lambda: weighted, StoredRounds(RELEASE, store, marks), Noise()
    )
    for too_much in (count(rho=Fraction(3, 4)), Individual(request=count(rho=Fraction(3, 4)))):
        with pytest.raises(LedgerError, match="more than was charged"):
            asking.ask(too_much)
    # False alarms: under 1e-14.
    assert asking.ask(Individual(request=count())).values[0, 0] == pytest.approx(25, abs=8)
    assert asking.ask(count()).values[0, 0] == pytest.approx(50, abs=8)
    assert (asking.rho_left, asking.individual_left) == (0, 0)


def test_a_retry_replays_without_rows(measurer):
    first = measurer().ask(count())
    assert (measurer(no_rows).ask(count()).integers == first.integers).all()


def test_a_round_without_a_mark_is_adopted(measurer, marks):
    first = measurer().ask(count())
    marks.made.clear()
    assert (measurer(no_rows).ask(count()).integers == first.integers).all()
    assert list(marks.made) == [0]


@pytest.mark.parametrize("harm", [lambda store: store.delete(FIRST), lambda store: store.put(FIRST, b"other")])
def test_a_marked_round_that_is_lost_is_never_drawn_again(measurer, store, harm):
    measurer().ask(count())
    harm(store)
    with pytest.raises(LedgerError, match="--revision 2"):
        measurer(no_rows).ask(count())


def test_the_loser_of_a_race_reads_the_winners_draw(measurer):
    won = []

    def overtaken():
        won.append(measurer().ask(count()))
        return engine()

    assert (measurer(overtaken).ask(count()).integers == won[0].integers).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (count(), count(clip=2)),
        (count(), count(rho=HALF / 2)),
        (count(of_cell=[0] + [-1] * 7, weight=[1]), count(of_cell=[-1] * 7 + [0], weight=[1])),
        (count(), count(of_cell=range(7, -1, -1))),
        (count(weight=[2] + [1] * 7), count(weight=[1] * 7 + [2])),
        (count(), replace(count(), tally=Count(count().tally.groups))),
    ],
    ids=["clip", "cost", "another cell", "the cells in another order", "floats with the same sum", "another tally"],
)
def test_a_stored_round_does_not_answer_another_request(measurer, first, second):
    measurer().ask(first)
    with pytest.raises(LedgerError, match="another request"):
        measurer(no_rows).ask(second)


def test_a_float_that_another_processor_rounded_otherwise_is_the_same_request(measurer):
    first = measurer().ask(count())
    assert (measurer(no_rows).ask(count(weight=[1 + 1e-12] * 8)).integers == first.integers).all()


def test_a_planner_is_handed_only_the_way_to_ask(measurer):
    names = measurer().run(lambda handed: [name for name in dir(handed) if "__" not in name])
    assert names == ["ask", "individual_left", "rho_left"]


def test_a_failed_evaluation_shows_no_row_and_ends_the_measurement_even_if_it_is_caught(measurer, monkeypatch):
    def failing(proposed, *_):
        raise ValueError(f"a row has the code {proposed.index[0]}")

    def prying(handed):
        with pytest.raises(VeilpressError, match="withheld") as caught:
            handed.ask(count())
        assert "code" not in str(caught.value)
        assert caught.value.__context__ is None
        assert not [frame for frame in caught.traceback if "evaluators" in str(frame.path)]
        return "the round failed"

    monkeypatch.setattr(sums, "bounded_totals", failing)
    with pytest.raises(VeilpressError, match="withheld"):
        measurer().run(prying)
