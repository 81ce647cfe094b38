"""The optimal search: the level of each hierarchy that loses least, within a limit on suppression.

A choice of levels loses the mean of its cells' losses, and a suppressed row loses 1 in each cell. So a choice's loss
before suppression is a lower bound that needs no grouping. Choices are tried in order of that bound, until it reaches
the best loss so far. One that must suppress too much rules out all finer ones, so the search first climbs from it to a
coarser choice that fails as well.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from veilpress.arrays import Integers
from veilpress.products.microdata.grouping import Flags, examples, group
from veilpress.products.microdata.hierarchy import QuasiIdentifier
from veilpress.products.microdata.requirements import Records, Requirements

Levels = tuple[int, ...]

MOST_CHOICES = 5_000_000


def search(
    columns: Sequence[QuasiIdentifier], records: Records, requirements: Requirements, limit: int
) -> Levels | None:
    """The best levels that suppress at most `limit` rows and not all of them, if there are any."""
    return _Search(columns, records, requirements, min(limit, len(records) - 1)).best()


class _Search:
    """Equal rows are merged into records, and records with equal quasi-identifiers into cells."""

    def __init__(self, columns: Sequence[QuasiIdentifier], rows: Records, requirements: Requirements, limit: int):
        self._requirements, self._limit = requirements, limit
        cells = group((column.leaves for column in columns), len(rows))
        units = () if rows.units is None else (rows.units,)
        merged = group((cells, *units, *(column.values for column in rows.sensitive)), len(rows))
        taken = rows.take(examples(merged))
        self._records = Records(np.bincount(merged), taken.units, taken.sensitive)
        self._cells, self._weights = cells[examples(merged)], np.bincount(cells)

        trees = [(column.hierarchy, column.leaves[examples(cells)]) for column in columns]
        self._nodes = [tree.nodes.take(leaves, axis=1) for tree, leaves in trees]
        self._losses = [tree.losses.take(leaves, axis=1) for tree, leaves in trees]
        self._bounds = reduce(np.add.outer, [losses @ self._weights for losses in self._losses])
        self._ruled_out = np.zeros(self._bounds.shape, np.bool_)
        self._possible = np.zeros(self._bounds.shape, np.bool_)

    def best(self) -> Levels | None:
        best, least = None, np.inf
        bounds, ruled_out = self._bounds.ravel(), self._ruled_out.ravel()
        for choice in np.argsort(bounds, kind="stable"):
            if bounds[choice] >= least:
                break
            if ruled_out[choice]:
                continue
            levels = tuple(map(int, np.unravel_index(choice, self._bounds.shape)))
            if not self._is_possible(levels):
                self._climb(levels)
            elif (loss := self._loss(levels, least)) < least:
                best, least = levels, loss
        return best

    def _classes(self, levels: Levels) -> Integers:
        return group((nodes[level] for nodes, level in zip(self._nodes, levels, strict=True)), len(self._weights))

    def _small(self, classes: Integers) -> Flags:
        """Cells whose class has too few rows to have enough units or values. It is the cheapest test."""
        return np.asarray(np.bincount(classes, self._weights) < max(self._requirements.k, self._requirements.l))[
            classes
        ]

    def _is_possible(self, levels: Levels) -> bool:
        if not (self._possible[levels] or self._ruled_out[levels]):
            classes = self._classes(levels)
            if (
                self._weights @ self._small(classes) > self._limit
                or self._records.weights @ self._requirements.hopeless(classes[self._cells], self._records)
                > self._limit
            ):
                self._ruled_out[tuple(slice(level + 1) for level in levels)] = True
            else:
                self._possible[tuple(slice(level, None) for level in levels)] = True
        return bool(self._possible[levels])

    def _climb(self, levels: Levels) -> None:
        """Raise one column after another, the cheapest step first, for as long as the choice stays impossible."""
        rising = set(range(len(levels)))
        while steps := {
            column: (*levels[:column], levels[column] + 1, *levels[column + 1 :])
            for column in sorted(rising)
            if levels[column] + 1 < self._bounds.shape[column]
        }:
            column = min(steps, key=lambda column: self._bounds[steps[column]])
            if self._is_possible(steps[column]):
                rising.remove(column)
            else:
                levels = steps[column]

    def _loss(self, levels: Levels, least: float) -> float:
        """The loss summed over cells, or infinity if the choice fails or cannot beat `least`."""

        def suppressing(cells: Integers, weights: Integers) -> float:
            left = sum(1 - losses[level, cells] for losses, level in zip(self._losses, levels, strict=True))
            return float(self._bounds[levels] + np.dot(left, weights))

        classes = self._classes(levels)
        small = np.flatnonzero(self._small(classes))
        if suppressing(small, self._weights[small]) >= least:
            return np.inf
        dropped = ~self._requirements.kept(classes[self._cells], self._records, self._limit)
        return np.inf if dropped.all() else suppressing(self._cells[dropped], self._records.weights[dropped])
