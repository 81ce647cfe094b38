"""Only plain data gets from a planner to an evaluator, and no request can make one fail on some rows only."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest

from veilpress.charge.cost import Cost
from veilpress.engines.memory import MemoryEngine
from veilpress.errors import LedgerError
from veilpress.measure.evaluators.table import evaluate, exact_totals
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.measure.rows import UNIT, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.vetting import vet
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.marginals import Grid, Marginals, Misfits
from veilpress.mechanisms.model.requests import Descent, ExampleSelection, Schedule, UnitSizes
from veilpress.mechanisms.model.scores import Feature, Network, Scale
from veilpress.mechanisms.query.expressions import Call, Code, Constant, Field, Lookup
from veilpress.mechanisms.query.relation import ListedCells, Relation, _Axis
from veilpress.mechanisms.query.requests import JoinCounts
from veilpress.mechanisms.tallies import (
    Bins,
    Categories,
    Clipped,
    Count,
    EstimatedCounts,
    Grouping,
    Presence,
    QueryGroups,
    TableGroups,
    Top,
    Total,
)
from veilpress.mechanisms.weighted import Binning, Weighted, Weighting

ONE = Fraction(1)
GROUPS = TableGroups(Grouping(("job",), "pay"), np.array([[0, 1]], np.int32), np.ones(2))
PAY, JOB, ALL = Field(0, "pay"), Field(0, "job"), ListedCells((), ())
GRID = Grid({"job": 2}, {}, 1)
SELECTION = ExampleSelection((Feature("job", 2),), "pay", Scale(0, 100, False), 0)


def clipped(tally=None, **groups):
    return Clipped(tally=tally or Presence(replace(GROUPS, **groups)), spend=Spend(ONE), clip=1)


def selected(value, *conditions, tables=1):
    return QueryGroups(Relation((0,) * tables, conditions), ALL, value)


def engine(pay=(5.0, 7.0)):
    table = pa.table({UNIT: range(len(pay)), "job": pa.array([1] * len(pay), pa.int32()), "pay": np.array(pay)})
    return MemoryEngine(table, Layout({"job": 2}, {"pay": (0, 100)}), 1, SamplingKey(b""))


def altered(value, **fields):
    """A frozen value, changed after its own checks."""
    value = replace(value)
    vars(value).update(fields)
    return value


def subclass(base):
    return type(base.__name__, (base,), {"__module__": base.__module__})


class Impostor(type):
    def __eq__(cls, other):
        return True

    def __hash__(cls):
        return hash(Presence)


@dataclass(frozen=True)
class Cheap(Spend):
    cost = Cost()


NOT_DATA = {
    "a subclass of a request": lambda: subclass(Clipped)(**vars(clipped())),
    "a subclass of a tally": lambda: clipped(subclass(Presence)(GROUPS)),
    "a class that claims to equal a tally": lambda: clipped(Impostor("Presence", (), {"groups": GROUPS})()),
    "a subclass deep inside": lambda: clipped(Count(selected(Call("abs", (subclass(Field)(0, "pay"),))))),
    "a cost of its own": lambda: replace(clipped(), spend=Cheap(ONE)),
    "a subclass of Fraction": lambda: replace(clipped(), spend=Spend(subclass(Fraction)(1))),
    "a cost that is a float": lambda: replace(clipped(), spend=altered(Spend(ONE), amount=float("nan"))),
    "an array of objects": lambda: clipped(weight=np.ones(2, object)),
    "a subclass of ndarray": lambda: clipped(weight=np.ones(2).view(subclass(np.ndarray))),
    "a subclass of str": lambda: clipped(grouping=Grouping((subclass(str)("job"),))),
    "a subclass of tuple": lambda: clipped(grouping=Grouping(subclass(tuple)(["job"]))),
    "a subclass of float": lambda: replace(clipped(), clip=subclass(float)(1)),
    "a subclass of dict": lambda: Marginals(rho=ONE, grid=Grid(subclass(dict)(job=2), {}, 1), cliques=(("job",),)),
    "a callable": lambda: clipped(Total(GROUPS, print)),
    "a signed tally where counts must only rise": lambda: Top(tally=Total(selected(PAY)), spend=Spend(ONE), clip=1),
}

MALFORMED = {
    "a negative ε": lambda: replace(clipped(), spend=altered(Spend(ONE, pure=True), amount=-ONE)),
    "a clip that is NaN": lambda: altered(clipped(), clip=float("nan")),
    "a group that would be the next unit's": lambda: clipped(Presence(altered(GROUPS, weight=np.ones(1)))),
    "a group without edges": lambda: clipped(altered(Bins(GROUPS, np.ones((2, 1))), edges=np.ones((1, 1)))),
    "a call that would overwrite a column": lambda: clipped(
        Count(selected(altered(Call("abs", (PAY,)), arguments=(Constant(1), PAY))))
    ),
    "an expectation that would overflow": lambda: altered(
        Misfits(rho=ONE, grid=GRID, cliques=(("job",),), expected=np.ones(2)), expected=np.array([np.nan, 1])
    ),
    "a whole number that would fail only without any row": lambda: clipped(EstimatedCounts(GROUPS, "rows", 1, 2**70)),
    "a whole number that would fail only on a joined row": lambda: clipped(
        Count(replace(selected(PAY, tables=2), cells=ListedCells((), (_Axis(JOB, (), (("a",),), (-(2**70), 0)),))))
    ),
    "an expression that would fill the stack only on a joined row": lambda: clipped(
        Count(selected(reduce(lambda inner, _: Lookup(inner, (0.0, 1.0)), range(400), JOB), tables=2))
    ),
    "joins that would fill the stack only with a row": lambda: clipped(
        Count(replace(selected(PAY), relation=altered(Relation((0,), ()), datasets=(0,) * 500)))
    ),
    "edges that wrap round, so that one unit's bin would steer the next one's": lambda: altered(
        UnitSizes(selection=SELECTION, doublings=1, spend=Spend(ONE), clip=1), doublings=124
    ),
}


@pytest.mark.parametrize("what", [*NOT_DATA, *MALFORMED])
def test_it_is_refused_before_rows_are_opened_and_costs_nothing(what):
    measurer = TrustedMeasurer(Cost(ONE), lambda: pytest.fail("rows were opened"), UnkeptRounds(), Noise())
    request = (NOT_DATA | MALFORMED)[what]()
    with pytest.raises(TypeError if what in NOT_DATA else ValueError):
        measurer.ask(request)
    assert measurer.rho_left == 1


def test_the_copy_shares_no_memory_and_has_no_attribute_but_its_fields():
    groups = altered(GROUPS, weight=np.ones(2), digest=b"of other groups")
    copy = vet(clipped(Presence(groups))).request.tally.groups
    groups.weight[:] = 9
    assert (copy.weight.tolist(), copy.digest) == ([1, 1], GROUPS.digest)


def test_a_digest_is_the_same_in_every_version():
    """Otherwise an upgrade would strand half-finished measurements."""
    requests = (clipped(), clipped(Total(selected(Lookup(JOB, (None, 2.0)), Call("less", (PAY, Constant(1)))))))
    assert [vet(each).digest[:12] for each in requests] == ["3c98346942ed", "529fc46930a0"]


@pytest.mark.parametrize(
    "tally",
    [
        Total(selected(Lookup(PAY, (1.0,) * 10))),
        Categories(selected(PAY), 10),
    ],
)
def test_a_value_beyond_a_list_adds_nothing_to_any_unit(tally):
    beside, alone = (exact_totals(clipped(tally), next(engine(pay).shards())) for pay in ([15.0, 7.0], [7.0]))
    assert alone.any()
    assert beside.tolist() == alone.tolist()


@pytest.mark.parametrize(
    "faulty",
    [
        clipped(of_cell=np.zeros((1, 1), np.int32)),
        clipped(Count(selected(Field(1, "absent"), tables=2))),
        clipped(Count(selected(Field(2, "pay"), tables=2))),
        clipped(Count(replace(selected(PAY), cells=ListedCells.of((Code(Field(0, "absent"), ("a",)),), ())))),
        JoinCounts(relation=Relation((0, 0), (), ((JOB, Field(1, "job")),)), cells=ALL, rho=ONE, delta=ONE / 10**9),
    ],
)
def test_a_request_that_does_not_fit_the_columns_fails_without_any_row(faulty):
    with pytest.raises(ValueError, match="malformed"):
        evaluate(vet(faulty).request, engine(()), Noise())


def test_whether_a_request_fails_does_not_depend_on_what_a_shard_had_room_to_keep():
    def weighted(of_cell):
        counts = EstimatedCounts(replace(GROUPS, of_cell=of_cell), "rows", 1)
        coding = Binning(np.empty((2, 0)), np.ones((1, 1), np.int64))
        return Weighted(weighting=Weighting(counts, np.ones(2), 1), coding=coding, rho=ONE)

    rows = next(engine().shards())
    exact_totals(weighted(GROUPS.of_cell), rows)
    with pytest.raises(ValueError, match="malformed"):
        exact_totals(weighted(GROUPS.of_cell.reshape(2, 1)), rows)


def test_a_secret_sample_amplifies_one_round_only():
    network = Network(0, 1, np.zeros(1, int), np.zeros((2, 1), int), np.ones((2, 1)), 1, np.zeros(6))
    schedule = Schedule(1, 0.5, ONE, True)
    request = Descent(selection=SELECTION, start=network, schedule=schedule, width=1, clip=1, rate=1, decay=0)
    measurer = TrustedMeasurer(request.cost + request.cost, engine, UnkeptRounds(), Noise())
    measurer.ask(request)
    with pytest.raises(LedgerError, match="second time"):
        measurer.ask(request)
