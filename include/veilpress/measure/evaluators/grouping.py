"""A table's rows as contributions to its cells, and those as pairs of a unit and an output group.

Each is made from one unit's rows and nothing else.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.measure.rows import Rows
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.tallies import Grouping, TableGroups, origin_of

_SIGN = np.uint32(1 << 31)


@dataclass(frozen=True, eq=False, repr=False)
class CellContributions:
    """What units contribute to a table's cells, sorted by unit, then by cell, then by value."""

    unit: Integers
    cell: Integers
    value: Floats
    rows: Integers
    """How many rows stand behind each."""


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """Each unit with each output group that it contributes to, sorted by unit and then by group."""

    unit: Integers
    group: Integers
    contribution: Integers
    """The pairs' contributions, as positions in `CellContributions`, pair after pair."""
    pair: Integers
    """The pair of each of those."""

    def total(self, of_contribution: NDArray[Any]) -> Floats:
        """For each pair, the sum over its contributions."""
        if len(self.pair) == len(self.unit):
            return np.asarray(of_contribution, np.float64)
        return np.asarray(np.bincount(self.pair, of_contribution, len(self.unit)), np.float64)


def contributions_of(grouping: Grouping, rows: Rows) -> CellContributions:
    return rows.derived(grouping, lambda: _contributions(grouping, rows))


def pairs_of(groups: TableGroups, rows: Rows) -> Pairs:
    require(groups.of_cell.shape[1] == _cells(groups.grouping, rows), "each cell of the table has a group or -1")
    if not groups.reused:
        return _pairs(groups, rows)
    return rows.derived((groups.grouping, groups.digest), lambda: _pairs(groups, rows))


def _cells(grouping: Grouping, rows: Rows) -> int:
    cells = math.prod(rows.layout.sizes[name] for name in grouping.by)
    require(cells < 2**31, "a unit and a cell fit into 64 bits")
    return cells


def _contributions(grouping: Grouping, rows: Rows) -> CellContributions:
    cells = _cells(grouping, rows)
    origin = origin_of(*rows.layout.bounds[grouping.measure]) if grouping.measure else 0.0
    value = rows.columns[grouping.measure] if grouping.measure else np.zeros(len(rows))
    pair, complete = rows.unit.astype(np.int64), ~np.isnan(value)
    for name in grouping.by:
        pair *= rows.layout.sizes[name]
        pair += rows.columns[name]
        complete &= rows.columns[name] >= 0
    if not complete.all():
        pair, value = pair[complete], value[complete]
    pair, offset = sorted_together(pair, value - origin if origin else value)
    if grouping.per_row:
        return CellContributions(
            *np.divmod(pair, cells), offset.astype(np.float64) + origin, np.ones(len(pair), np.int64)
        )
    starts = run_starts(pair)
    count = np.diff(starts, append=len(pair))
    median = (offset[starts + (count - 1) // 2].astype(np.float64) + offset[starts + count // 2]) / 2
    return CellContributions(*np.divmod(pair[starts], cells), median + origin, count)


def _pairs(groups: TableGroups, rows: Rows) -> Pairs:
    made = contributions_of(groups.grouping, rows)
    layers = []
    for layer in groups.of_cell:
        group = layer[made.cell]
        contribution = np.flatnonzero(group >= 0)
        layers.append((contribution, made.unit[contribution] * groups.size + group[contribution]))
    contribution, key = map(np.concatenate, zip(*layers, strict=True))
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        contribution, key = contribution[order], key[order]
    starts = run_starts(key)
    pair = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(key)))
    return Pairs(*np.divmod(key[starts], groups.size), contribution, pair)


def sorted_together(group: Integers, value: Floats) -> tuple[Integers, NDArray[np.float32]]:
    """Sort by group and then by value, as one 64-bit key, which is ten times faster than sorting by two.

    Values are rounded to single precision however many groups there are, so no group affects another.
    """
    names = None
    if group.max(initial=0) >= 2**32:
        names, group = np.unique(group, return_inverse=True)
    bits = value.astype(np.float32).view(np.uint32)
    bits ^= (bits.view(np.int32) >> 31).view(np.uint32) | _SIGN  # Now their order is that of the numbers.
    key = group.view(np.uint64) << np.uint64(32)
    key |= bits
    key.sort()
    bits = key.astype(np.uint32)
    bits ^= (~bits.view(np.int32) >> 31).view(np.uint32) | _SIGN
    key >>= np.uint64(32)
    return key.view(np.int64) if names is None else names[key], bits.view(np.float32)


def run_starts(ordered: NDArray[Any]) -> Integers:
    """Where each run of equal values begins."""
    begins = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    return np.flatnonzero(begins)
