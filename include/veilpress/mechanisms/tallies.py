"""Tallies, and the requests about them. Tables and queries share this one family.

A tally says what vector each unit would add to each output group if nothing bounded it. The groups come from a
table's cells or from a query's GROUP BY. `Clipped`, `Lengths` and `Top` ask about any tally. `weighted.py` has two
more, which go with a table's weights.

A new tally is a dataclass here, and a function and a line of `TALLIES` in `measure/evaluators/tallies.py`.
"""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.checks import check_clip, check_edges, require
from veilpress.mechanisms.protocol import BoundedSum, Request
from veilpress.mechanisms.query.expressions import Number
from veilpress.mechanisms.query.relation import Cells, Relation


@dataclass(frozen=True)
class Grouping:
    """How rows become contributions to a table's cells. A row that lacks one of these columns makes none."""

    by: tuple[str, ...]
    measure: str | None = None
    per_row: bool = False
    """Each row is a contribution. Otherwise a unit makes one to each of its cells: the median of its rows there."""
    case_weight: str | None = None
    """The column that says how much each row stands for."""
    required: tuple[str, ...] = ()
    """Further measures that a row must have."""
    merged: tuple[tuple[int, ...], ...] = ()
    """For each of `by`, each code's position in the table, such as its parent's. Empty where codes keep their own."""

    def __post_init__(self) -> None:
        require(len(self.merged) in (0, len(self.by)), "codes are merged dimension by dimension")
        require(all(min(each, default=0) >= 0 for each in self.merged), "no position is negative")

    @property
    def dimensions(self) -> list[tuple[str, tuple[int, ...]]]:
        return list(zip(self.by, self.merged or ((),) * len(self.by), strict=True))


def origin_of(low: float, high: float) -> float:
    """The value from which a contribution keeps seven digits of distance. It matters for narrow bounds far from 0."""
    return low if high - low < min(abs(low), abs(high)) else 0.0


@dataclass(frozen=True, eq=False)
class TableGroups:
    """Output groups that are public sets of a table's cells."""

    grouping: Grouping
    of_cell: NDArray[np.int32]
    """Layers × cells: a cell's group in each layer, or -1. Layers let a cell be in several groups."""
    weight: Floats
    """What a contribution counts for in each group. Light groups leave more of a unit's bound to the others."""
    reused: bool = False
    """Several rounds will ask about these groups, so their unit and group pairs are worth keeping."""

    def __post_init__(self) -> None:
        require(self.of_cell.ndim == 2 and self.weight.ndim == 1, "groups have layers of cells, and one weight each")
        require(self.size < 2**31, "a unit and a group fit into 64 bits")
        require(self.of_cell.max(initial=-1) < self.size, "each cell's group has a weight")

    @property
    def size(self) -> int:
        return len(self.weight)

    @cached_property
    def digest(self) -> tuple[object, ...]:
        return self.of_cell.shape, hashlib.sha256(self.of_cell.tobytes()).digest()


@dataclass(frozen=True, eq=False)
class QueryGroups:
    """Output groups that are a query's cells. Each joined row contributes its `value`, unless that is NULL."""

    relation: Relation
    cells: Cells
    value: Number

    @property
    def size(self) -> int:
        return self.cells.size


Groups = TableGroups | QueryGroups


class Tally(ABC):
    """The unbounded vectors that units would add to output groups. It is part of a request, and draws nothing."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Groups × the width of a group's vector."""


@dataclass(frozen=True, eq=False)
class GroupTally(Tally):
    """A tally that is made straight from the contributions to its groups."""

    groups: Groups

    @property
    def width(self) -> int:
        return 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.groups.size, self.width


@dataclass(frozen=True, eq=False)
class Presence(GroupTally):
    """From a unit to each group that it is in, exactly the group's weight, which in a query is 1.

    So a total is never above that weight times the group's number of units.
    """


@dataclass(frozen=True, eq=False)
class Count(GroupTally):
    """The number of contributions."""


@dataclass(frozen=True, eq=False)
class Total(GroupTally):
    """The sum of the contributions, in multiples of `scale`."""

    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Deviations(GroupTally):
    """A count beside a sum, so that a unit that is shrunk loses the same share of both.

    Each contribution adds 1, and its distance from `centre` in `spread`s.
    """

    centre: float
    spread: float

    @property
    def width(self) -> int:
        return 2


@dataclass(frozen=True, eq=False)
class Bins(GroupTally):
    """A histogram for each group. A value on an edge is in the bin below."""

    edges: Floats
    """Groups × the rising edges between bins."""

    def __post_init__(self) -> None:
        require(self.edges.ndim == 2 and len(self.edges) == self.groups.size, "each group has edges")

    @property
    def width(self) -> int:
        return int(self.edges.shape[1] + 1)


@dataclass(frozen=True, eq=False)
class Categories(GroupTally):
    """How many contributions are each of the numbers from 0 to `count` - 1."""

    groups: QueryGroups
    count: int

    @property
    def width(self) -> int:
        return self.count


@dataclass(frozen=True, eq=False)
class EstimatedCounts(GroupTally):
    """The whole extract's rows, their case weights, its units once in each cell, or its distinct units.

    Each is estimated from the sample.
    """

    groups: TableGroups
    of: Literal["rows", "weighted", "units", "distinct"]
    sample: float
    max_rows: int | None = None
    """A unit with more rows in the table counts as this many, spread over its cells as its rows are."""

    def __post_init__(self) -> None:
        require(
            0 < self.sample <= 1 and (self.max_rows is None or self.max_rows > 0), "a sample and a cap are positive"
        )
        require(self.of != "weighted" or self.groups.grouping.case_weight is not None, "weighted rows have a weight")


@dataclass(frozen=True, eq=False)
class UnitRows(Tally):
    """A unit's rows, whatever they hold, or the sum of their case weights in multiples of `scale`."""

    case_weight: str | None = None
    scale: float = 1.0

    def __post_init__(self) -> None:
        require(0 < self.scale < np.inf, "a scale is positive")

    @property
    def shape(self) -> tuple[int, int]:
        return 1, 1


@dataclass(frozen=True, eq=False)
class Gaps(Tally):
    """For each of these columns, 1 from a unit that has a row without it."""

    columns: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.columns)


@dataclass(frozen=True, eq=False, kw_only=True)
class Clipped(BoundedSum):
    """A tally's sum, with each unit that is longer than `clip` scaled down to it."""

    tally: Tally

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tally.shape


@dataclass(frozen=True, eq=False, kw_only=True)
class _Histogram(BoundedSum):
    edges: Floats
    """The rising edges between bins. A value on an edge is in the bin below."""
    clip: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_edges(self.edges)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.edges) + 1,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lengths(_Histogram):
    """A histogram of the units' lengths in a tally, from which a planner chooses its clip."""

    tally: Tally


@dataclass(frozen=True, eq=False, kw_only=True)
class Overall(_Histogram):
    """One fine histogram over all cells, with one contribution from each unit in each of its cells."""

    grouping: Grouping


@dataclass(frozen=True, eq=False, kw_only=True)
class Top(Request[Integers]):
    """Each group's most common category. Counts only rise when a unit is added, as the mechanism requires."""

    tally: Categories
    spend: Spend
    clip: float

    def __post_init__(self) -> None:
        check_clip(self.clip)

    @property
    def cost(self) -> Cost:
        return self.spend.cost

    def read(self, drawn: Arrays) -> Integers:
        return drawn["picked"]
