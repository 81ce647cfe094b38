"""FROM, JOIN and WHERE, and the cells of GROUP BY."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.arrays import Integers
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.query.expressions import Code, Field, Frame, Number, Text, fields_of, tables_of

DATASET = "query.dataset"
"""In a snapshot that holds several datasets, the dimension that says which one a row is from."""

MOST_TABLES = 4

Key = tuple[str | None, ...]


@dataclass(frozen=True)
class Relation:
    """The tables of a query, and the conditions on their joined rows."""

    datasets: tuple[int, ...]
    """Each table's position in `DATASET`."""
    conditions: tuple[Number, ...]
    keys: tuple[tuple[Number | Text, Number | Text], ...] = ()
    """For each join, an earlier table's key and the new table's. There are none if all joins are on the unit."""

    def __post_init__(self) -> None:
        require(0 < len(self.datasets) <= MOST_TABLES, "a query has a table, and few joins")
        require(len(self.keys) in (0, len(self.datasets) - 1), "each join has keys, or none has")
        for table, (theirs, own) in enumerate(self.keys, 1):
            earlier = tables_of(theirs)
            require(len(earlier) == 1 and min(earlier) < table and tables_of(own) == {table}, "a key joins two tables")


@dataclass(frozen=True)
class _Axis:
    """The keys that follow from one position, such as a dimension and its parents."""

    position: Number
    keys: tuple[Code, ...]
    labels: tuple[Key, ...]
    groups: tuple[int, ...]
    """For each position, its place in `labels`, or -1."""

    def __post_init__(self) -> None:
        require(max(self.groups, default=-1) < len(self.labels), "each position has a label")


@dataclass(frozen=True)
class ListedCells:
    """Every combination of codes that the conditions allow, whether or not a row has it."""

    keys: tuple[Code, ...]
    axes: tuple[_Axis, ...]

    @classmethod
    def of(cls, keys: tuple[Code, ...], conditions: tuple[Number, ...]) -> "ListedCells":
        positions = dict.fromkeys(key.position for key in keys)
        return cls(
            keys, tuple(_axis(tuple(key for key in keys if key.position == each), conditions) for each in positions)
        )

    @property
    def size(self) -> int:
        return math.prod(len(axis.labels) for axis in self.axes)

    @property
    def expressions(self) -> tuple[Number | Text, ...]:
        """All that a row's cell depends on."""
        return tuple(axis.position for axis in self.axes)

    def labels(self) -> list[Key]:
        order = [key for axis in self.axes for key in axis.keys]
        places = [order.index(key) for key in self.keys]
        flat = (sum(parts, ()) for parts in itertools.product(*(axis.labels for axis in self.axes)))
        return [tuple(label[place] for place in places) for label in flat]

    def index(self, frame: Frame) -> Integers:
        """Each row's cell, or -1."""
        index = np.zeros(frame.size, np.int64)
        for axis in self.axes:
            group = np.array([*axis.groups, -1])[frame.positions(axis.position, len(axis.groups))]
            index = np.where((index < 0) | (group < 0), -1, index * len(axis.labels) + group)
        return index


def _axis(keys: tuple[Code, ...], conditions: tuple[Number, ...]) -> _Axis:
    position, size = keys[0].position, len(keys[0].values)
    own = tuple(each for each in conditions if isinstance(position, Field) and set(fields_of(each)) == {position})
    allowed = Frame(size, lambda _: np.arange(size)).holds(own)
    labels = list(zip(*(key.values for key in keys), strict=True))
    kept = dict.fromkeys(label for label, passes in zip(labels, allowed, strict=True) if passes and None not in label)
    groups = {label: group for group, label in enumerate(kept)}
    return _Axis(position, keys, tuple(kept), tuple(groups.get(label, -1) for label in labels))


@dataclass(frozen=True)
class SelectedCells:
    """The combinations that private key selection let through."""

    keys: tuple[Text, ...]
    selected: tuple[Key, ...]

    def __post_init__(self) -> None:
        require(self.keys and all(len(each) == len(self.keys) for each in self.selected), "a cell has all its keys")

    @property
    def size(self) -> int:
        return len(self.selected)

    @property
    def expressions(self) -> tuple[Number | Text, ...]:
        return self.keys

    def labels(self) -> list[Key]:
        return list(self.selected)

    def index(self, frame: Frame) -> Integers:
        known = packed([pa.array(part, pa.large_string()) for part in zip(*self.selected, strict=True)])
        found = pc.index_in(packed([frame.texts(key) for key in self.keys]), known)
        return np.asarray(found.fill_null(-1).to_numpy(), np.int64)


Cells = ListedCells | SelectedCells


def packed(parts: Sequence[pa.Array]) -> pa.Array:
    """Several texts as one, each after its length, so that no two combinations are alike. NULL if any is."""
    fields = [each for part in parts for each in (pc.utf8_length(part).cast(pa.large_string()), part)]
    return pc.binary_join_element_wise(*fields, pa.scalar(":", pa.large_string()))


def unpacked(text: str) -> Key:
    parts = []
    while text:
        length, _, text = text.partition(":")
        parts.append(text[: int(length)])
        text = text[int(length) + 1 :]
    return tuple(parts)
