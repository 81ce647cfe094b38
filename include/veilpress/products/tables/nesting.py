"""Values for `distinct_units` that are no lower than any child's, and no higher than the children's sum.

Rows with the same codes are one row here, whichever tables have them. A row's family is its children along one
dimension, and only a family that is published whole has a sum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.cube import Cube, Mask

_SWEEPS = 12
"""Of each search that need not finish. Most have settled after three or four."""


@dataclass(frozen=True)
class Nesting:
    numbers: list[Integers]
    """For each table, the number of each of its rows."""
    child: Integers
    family: Integers
    """The family that each of `child` is in."""
    head: Integers
    """Each family's parent."""
    is_whole: Mask

    @classmethod
    def of(cls, tables: Sequence[tuple[Cube, Integers]]) -> "Nesting":
        """From each table's cube and its published nodes."""
        _, numbered = np.unique(np.concatenate([cube.names(rows) for cube, rows in tables]), return_inverse=True)
        numbers = np.split(numbered, np.cumsum([len(rows) for _, rows in tables])[:-1])
        none, families = np.zeros(0, np.int64), 0
        parts = [(none, none, none, np.zeros(0, np.bool_))]
        for (cube, rows), own in zip(tables, numbers, strict=True):
            for child, family, head, is_whole in _families(cube, rows):
                parts.append((own[child], families + family, own[head], is_whole))
                families += len(head)
        return cls(numbers, *map(np.concatenate, zip(*parts, strict=True)))

    def pooled(self, values: Sequence[Floats], variances: Sequence[Floats]) -> tuple[Floats, Floats]:
        """One value and one variance for each row, from each table's."""
        numbers, weight = np.concatenate(self.numbers), 1 / np.concatenate(variances)
        variance = 1 / np.bincount(numbers, weight)
        return variance * np.bincount(numbers, weight * np.concatenate(values)), variance

    def reconciled(self, value: Floats, variance: Floats) -> Floats:
        """A parent moves to its weighted mean with whatever contradicts it. Then its children are brought into line."""
        parent, weight, size = self.head[self.family], 1 / variance, len(value)
        sums, found = self._sums(value), value
        for _ in range(_SWEEPS):
            above = weight[self.child] * (value[self.child] > found[parent])
            below = self.is_whole * (sums < found[self.head]) / self._sums(variance)
            total = np.bincount(parent, above * value[self.child], size) + np.bincount(self.head, below * sums, size)
            weights = np.bincount(parent, above, size) + np.bincount(self.head, below, size)
            found = (weight * value + total) / (weight + weights)
        return self._raised(found, variance, np.zeros(size), np.full(size, np.inf), whole=False)

    def whole(self, value: Floats, variance: Floats, least: Floats, most: Floats) -> Floats:
        """Whole numbers near the values, within whole limits. If one table's cells are at both limits, all rules hold.

        The last step only lowers rows, and none below its largest cell, so it comes to an end.
        """
        least, before = least.copy(), np.full_like(least, np.nan)
        while not np.array_equal(least, before):
            before = least.copy()
            np.maximum.at(least, self.head[self.family], before[self.child])
        found = self._raised(np.rint(value), variance, least, most, whole=True)
        while True:
            lower = np.minimum(found, self._ceiling(found, most))
            np.minimum.at(lower, self.head[self.is_whole], self._sums(found)[self.is_whole])
            if np.array_equal(lower := np.maximum(lower, least), found):
                return found
            found = lower

    def _raised(self, value: Floats, variance: Floats, least: Floats, most: Floats, whole: bool) -> Floats:
        """Children under their parents, and sharing what their sum lacks in proportion to their variances."""
        for _ in range(_SWEEPS):
            ceiling = np.maximum(self._ceiling(value, most), least)
            within = value.clip(least, ceiling)
            room, rise = variance * (within < ceiling), np.zeros(len(value))
            gap = (within[self.head] - self._sums(within)).clip(0) * self.is_whole
            np.maximum.at(
                rise, self.child, room[self.child] / (self._sums(room) + 1e-100)[self.family] * gap[self.family]
            )
            before, value = value, np.minimum(within + (np.ceil(rise) if whole else rise), ceiling)
            if np.array_equal(before, value):
                break
        return value

    def _ceiling(self, value: Floats, most: Floats) -> Floats:
        found = most.copy()
        np.minimum.at(found, self.child, value[self.head[self.family]])
        return found

    def _sums(self, value: Floats) -> Floats:
        return np.asarray(np.bincount(self.family, value[self.child], len(self.head)), np.float64)


def _families(cube: Cube, rows: Integers) -> Iterator[tuple[Integers, Integers, Integers, Mask]]:
    """For each step up a level: the children's rows and families, and the families' rows and wholeness."""
    row_of = np.full(cube.nodes, -1)
    row_of[rows] = np.arange(len(rows))
    for level in np.unique(cube.level_of[rows]):
        nodes, rise = np.flatnonzero(cube.level_of == level), cube.levels - cube.levels[level]
        for above in np.flatnonzero((rise >= 0).all(axis=1) & (rise.sum(axis=1) == 1)):
            parent, child = row_of[cube.ancestors[above, cube.member[nodes]]], row_of[nodes]
            shown = (parent >= 0) & (child >= 0)
            head, family = np.unique(parent[shown], return_inverse=True)
            yield child[shown], family, head, ~np.isin(head, parent[child < 0])
