"""Aggregates that are bounded by unit: what each unit proposes, and the three ways to ask about it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.engines.base import Engine
from veilpress.measure.bounding import BOUND, Contributions, bounded_totals
from veilpress.measure.noise import Noise
from veilpress.measure.questions.base import Noisy, Question
from veilpress.measure.questions.query.expressions import Frame, Number
from veilpress.measure.questions.query.relation import Cells, Link, Relation, frame_of
from veilpress.measure.questions.query.spending import Spend
from veilpress.measure.rows import Rows

LENGTHS = 2.0 ** np.arange(-8, 21)
"""The upper ends of the classes in which `Lengths` counts units."""

Entries = Iterator[tuple[NDArray[Any] | int, Floats]]
"""For each row, a place within its cell and what it adds there. NaN adds nothing."""


def by_unit(relation: Relation, rows: Rows) -> Iterator[tuple[Integers, Frame]]:
    """The joined rows and their units. Only rows of one unit are ever joined, so no unit bears on another's."""
    if relation.keys:
        raise ValueError("a join that is not on the unit cannot be bounded by unit")
    unit = rows.unit.astype(np.int64)
    links = [Link(0, unit, unit)] * (len(relation.datasets) - 1)
    for picks in relation.joined(rows.columns, relation.starts(rows.columns, len(rows)), links):
        yield unit[picks[0]], frame_of(rows.columns, picks)


@dataclass(frozen=True, eq=False)
class Tally(ABC):
    relation: Relation
    cells: Cells
    value: Number

    @property
    def width(self) -> int:
        """The places in a cell."""
        return 1

    @property
    def size(self) -> int:
        return self.cells.size * self.width

    @abstractmethod
    def entries(self, values: Floats, cell: Integers) -> Entries: ...

    def contributions(self, rows: Rows) -> Contributions:
        pairs, sums = np.empty(0, np.int64), np.empty(0)
        for unit, frame in by_unit(self.relation, rows):
            cell = self.cells.index(frame)
            for place, added in self.entries(frame.numbers(self.value), cell):
                kept = (cell >= 0) & ~np.isnan(added)
                new = (unit * self.size + cell * self.width + place)[kept]
                pairs, which = np.unique(np.concatenate([pairs, new]), return_inverse=True)
                # One by one onto the sum so far, so that rounding does not depend on where other units cut a piece.
                sums = np.bincount(which, np.concatenate([sums, added[kept]])).astype(np.float64)
        return Contributions(*np.divmod(pairs, self.size), sums)


@dataclass(frozen=True, eq=False)
class Total(Tally):
    scale: float = 1.0

    def entries(self, values: Floats, cell: Integers) -> Entries:
        yield 0, values / self.scale


@dataclass(frozen=True, eq=False)
class Count(Tally):
    def entries(self, values: Floats, cell: Integers) -> Entries:
        yield 0, values * 0 + 1


@dataclass(frozen=True, eq=False)
class Presence(Count):
    """1 in each cell where a unit has rows."""

    def contributions(self, rows: Rows) -> Contributions:
        counted = super().contributions(rows)
        return Contributions(counted.unit, counted.index, np.ones_like(counted.value))


@dataclass(frozen=True, eq=False)
class Mean(Tally):
    """A count beside a sum, so that a unit that is shrunk loses the same share of both."""

    centre: float
    radius: float

    @property
    def width(self) -> int:
        return 2

    def entries(self, values: Floats, cell: Integers) -> Entries:
        yield 0, values * 0 + 1
        yield 1, (values - self.centre) / self.radius


@dataclass(frozen=True, eq=False)
class Categories(Tally):
    """`value` is a category's number."""

    count: int

    @property
    def width(self) -> int:
        return self.count

    def entries(self, values: Floats, cell: Integers) -> Entries:
        yield np.nan_to_num(values).astype(np.int64), values * 0 + 1


@dataclass(frozen=True, eq=False)
class Bins(Tally):
    edges: Floats
    """For each cell, the rising edges between its bins."""

    @property
    def width(self) -> int:
        return int(self.edges.shape[1]) + 1

    def entries(self, values: Floats, cell: Integers) -> Entries:
        place = np.zeros(len(values), np.int64)
        for edge in self.edges.T:
            place += values >= edge[cell]
        yield place, values * 0 + 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Totals(Question[Noisy]):
    """The sum of the units' vectors, each shrunk to a length of at most `clip`."""

    tally: Tally
    spend: Spend
    clip: float

    @property
    def cost(self) -> Cost:
        return self.spend.cost

    def totals(self, rows: Rows) -> Integers:
        return bounded_totals(self.tally.contributions(rows), self.tally.size, self.clip, self.spend.norm)

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        return {"totals": self.spend.add(noise, engine.total(self.totals), BOUND)}

    def read(self, drawn: Arrays) -> Noisy:
        return Noisy(drawn["totals"].reshape(-1, self.tally.width), self.clip / BOUND, self.spend.sd * self.clip)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lengths(Question[Noisy]):
    """How many units' vectors have a length in each class of `LENGTHS`, for choosing a clip."""

    tally: Tally
    spend: Spend

    @property
    def cost(self) -> Cost:
        return self.spend.cost

    def totals(self, rows: Rows) -> Integers:
        proposed, norm = self.tally.contributions(rows), self.spend.norm
        length = np.bincount(proposed.unit, np.abs(proposed.value) ** norm) ** (1 / norm)
        units = np.flatnonzero(length)
        classes = np.searchsorted(LENGTHS[:-1], length[units])
        return bounded_totals(Contributions(units, classes, np.ones(len(units))), len(LENGTHS), 1, norm)

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        return {"totals": self.spend.add(noise, engine.total(self.totals), BOUND)}

    def read(self, drawn: Arrays) -> Noisy:
        return Noisy(drawn["totals"], 1 / BOUND, self.spend.sd)


@dataclass(frozen=True, eq=False, kw_only=True)
class Top(Question[Integers]):
    """Each cell's most common category. Counts only rise when a unit is added, as the mechanism requires."""

    tally: Categories
    spend: Spend
    clip: float

    @property
    def cost(self) -> Cost:
        return self.spend.cost

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        scores = engine.total(Totals(tally=self.tally, spend=self.spend, clip=self.clip).totals)
        return {"picked": self.spend.pick(noise, scores.reshape(-1, self.tally.width), BOUND)}

    def read(self, drawn: Arrays) -> Integers:
        return drawn["picked"]
