"""A table's rows as contributions to its cells, and those as pairs of a unit and an output group.

Each is made from one unit's rows and nothing else.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers, quotient_and_rest
from veilpress.measure.bounding import Contributions
from veilpress.measure.evaluators.cells import complete_rows, placed, shape_of
from veilpress.measure.rows import Rows
from veilpress.mechanisms.calibration import Norm
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.tallies import EstimatedCounts, Grouping, TableGroups, origin_of

_SIGN = np.uint32(1 << 31)


@dataclass(frozen=True, eq=False, repr=False)
class CellContributions:
    """What units contribute to a table's cells, sorted by unit, then by cell, then by value."""

    unit: Integers
    cell: Integers
    value: Floats
    rows: Integers
    """How many sampled rows stand behind each. A median is of all the rows."""
    case_weight: Floats | None = None
    """The sum of those rows' case weights, if they have any."""

    @property
    def weighted(self) -> Floats:
        assert self.case_weight is not None
        return self.case_weight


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

    def spread(self, of_pair: NDArray[Any]) -> NDArray[Any]:
        """For each contribution, its pair's value."""
        return of_pair if len(self.pair) == len(self.unit) else of_pair[self.pair]


@dataclass(frozen=True, eq=False, repr=False)
class GroupContributions:
    """A tally's vector for each unit and output group, sorted by both.

    A sparse tally has each place of a group's vector as a group of width 1.
    """

    unit: Integers
    group: Integers
    vectors: Floats
    own_lengths: Floats | None = None
    """For each unit, a length to compare with a clip in place of its vector's."""

    @classmethod
    def pooled(cls, vectors: NDArray[Any], own_lengths: Floats | None = None) -> "GroupContributions":
        """For a tally of one group, from a vector for every unit."""
        unit = np.flatnonzero(vectors.any(axis=1))
        return cls(unit, np.zeros(len(unit), np.int64), vectors[unit].astype(np.float64), own_lengths)

    def lengths(self, units: int, norm: Norm = 2) -> Floats:
        if self.own_lengths is not None:
            return self.own_lengths
        powers = sum(column * column if norm == 2 else np.abs(column) for column in self.vectors.T)
        return np.asarray(np.bincount(self.unit, powers, units) ** (1 / norm), np.float64)

    def flat(self) -> Contributions:
        width = self.vectors.shape[1]
        if width == 1:
            return Contributions(self.unit, self.group, self.vectors[:, 0])
        index = (self.group * width)[:, None] + np.arange(width)
        return Contributions(np.repeat(self.unit, width), index.ravel(), self.vectors.ravel())


def contributions_of(grouping: Grouping, rows: Rows) -> CellContributions:
    rows.turn_to((grouping.by, grouping.merged, grouping.measure))
    return rows.derived(grouping, lambda: _contributions(grouping, rows))


def pairs_of(groups: TableGroups, rows: Rows) -> Pairs:
    require(groups.of_cell.shape[1] == _cells(groups.grouping, rows), "each cell of the table has a group or -1")
    if not groups.reused:
        return _pairs(groups, rows)
    return rows.derived((groups.grouping, groups.digest), lambda: _pairs(groups, rows))


def sizes_of(counts: EstimatedCounts, rows: Rows) -> Floats:
    """How many of the whole extract's rows or units each contribution stands for."""
    made = contributions_of(counts.groups.grouping, rows)
    if counts.of not in ("rows", "weighted"):
        return stands_for(made.rows, counts.sample)
    sizes = made.rows / counts.sample
    if counts.max_rows is not None:
        in_sample = np.bincount(rows.unit, complete_rows(counts.groups.grouping, rows))
        in_table = in_sample / (counts.sample if rows.left_out is None else 1)
        sizes *= (counts.max_rows / np.maximum(in_table, counts.max_rows))[made.unit]
    return sizes if counts.of == "rows" else sizes * (made.weighted / made.rows)


def case_weights(column: str, rows: Rows) -> Floats:
    """Each row's, above 0 and within its bounds, or else NaN."""
    require(column in rows.layout.case_weights, "a case weight has the role weight")
    return rows.columns[column]


def stands_for(sampled: NDArray[Any], sample: float) -> Floats:
    """The units that one with so many sampled rows stands for, counting those that the sample missed.

    Good and Toulmin's series 1 − (−odds)^rows is unbiased. Below a sample of a half it diverges and is cut short.
    """
    odds = 1 / sample - 1
    series = 1 - (-odds) ** np.arange(256.0) if odds <= 1 else np.array([0, 1 + odds, 0, 1])
    return np.asarray(series.take(sampled.astype(np.int64, copy=False), mode="clip"))


def bins_of(value: Floats, group: Integers, edges: Floats) -> Integers:
    """Each value's bin among its group's edges, by a binary search of its own. One on an edge is in the bin below."""
    depth = edges.shape[1].bit_length()
    padded = np.full((len(edges), 2**depth), np.inf)
    padded[:, : edges.shape[1]] = edges
    flat, place = padded.ravel(), group << depth
    for level in reversed(range(depth)):
        place += (value > flat[2**level - 1 :].take(place)) * 2**level
    return np.asarray(place & (2**depth - 1), np.int64)


def _cells(grouping: Grouping, rows: Rows) -> int:
    return math.prod(shape_of(grouping, rows.layout))


def _contributions(grouping: Grouping, rows: Rows) -> CellContributions:
    cells = _cells(grouping, rows)
    origin = origin_of(*rows.layout.bounds[grouping.measure]) if grouping.measure else 0.0
    weights = None if grouping.case_weight is None else case_weights(grouping.case_weight, rows)
    pair, row = placed(grouping, rows)
    value = rows.columns[grouping.measure][row] if grouping.measure else np.zeros(len(pair))
    case_weight = None if weights is None else weights[row].copy()  # It is sorted in place.
    missed = np.zeros(len(pair), np.bool_) if rows.left_out is None else rows.left_out[row]
    if grouping.per_row and missed.any():
        pair, value, case_weight = pair[~missed], value[~missed], None if case_weight is None else case_weight[~missed]
    elif case_weight is not None:
        case_weight[missed] = 0
    missed_pairs = pair[:0] if grouping.per_row else np.sort(pair[missed])
    pair, offset = sorted_together(pair, value - origin if origin else value, case_weight)
    if grouping.per_row:
        value, ones = offset.astype(np.float64) + origin, np.ones(len(pair), np.int64)
        return CellContributions(*quotient_and_rest(pair, cells), value, ones, case_weight)
    starts = run_starts(pair)
    count, pair = np.diff(starts, append=len(pair)), pair[starts]
    sampled = count - np.bincount(np.searchsorted(pair, missed_pairs), minlength=len(pair))
    kept = sampled > 0 if len(missed_pairs) else slice(None)
    if case_weight is not None:
        case_weight = np.bincount(np.arange(len(starts)).repeat(count), case_weight).astype(np.float64)[kept]
    starts, count = starts[kept], count[kept]
    median = (offset[starts + (count - 1) // 2].astype(np.float64) + offset[starts + count // 2]) / 2
    return CellContributions(*quotient_and_rest(pair[kept], cells), median + origin, sampled[kept], case_weight)


def _pairs(groups: TableGroups, rows: Rows) -> Pairs:
    made = contributions_of(groups.grouping, rows)
    layers = []
    for layer in groups.of_cell:
        group = layer.take(made.cell)
        contribution = np.flatnonzero(group >= 0)
        unit = made.unit
        if len(contribution) < len(group):
            unit, group = unit.take(contribution), group.take(contribution)
        layers.append((contribution, unit << 32 | group))
    contribution, key = layers[0] if len(layers) == 1 else map(np.concatenate, zip(*layers, strict=True))
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        contribution, key = contribution.take(order), key.take(order)
    begins = _run_begins(key)
    key = key if begins.all() else key[begins]
    return Pairs(key >> 32, key & 0xFFFF_FFFF, contribution, np.cumsum(begins) - 1)


def sorted_together(
    group: Integers, value: Floats, beside: Floats | None = None
) -> tuple[Integers, NDArray[np.float32]]:
    """Sort by group and then by value, as one 64-bit key, which is ten times faster than sorting by two.

    Values are rounded to single precision however many groups there are, so no group affects another. What is
    `beside` them is put into the same order in place, and ties keep the order of their own rows.
    """
    names = None
    if group.max(initial=0) >= 2**32:
        names, group = np.unique(group, return_inverse=True)
    bits = value.astype(np.float32).view(np.uint32)
    bits ^= (bits.view(np.int32) >> 31).view(np.uint32) | _SIGN  # Now their order is that of the numbers.
    key = group.view(np.uint64) << np.uint64(32)
    key |= bits
    if beside is None:
        key.sort()
    else:
        order = np.argsort(key, kind="stable")
        key, beside[:] = key[order], beside[order]
    bits = key.astype(np.uint32)
    bits ^= (~bits.view(np.int32) >> 31).view(np.uint32) | _SIGN
    key >>= np.uint64(32)
    return key.view(np.int64) if names is None else names[key], bits.view(np.float32)


def run_starts(ordered: NDArray[Any]) -> Integers:
    """Where each run of equal values begins."""
    return np.flatnonzero(_run_begins(ordered))


def _run_begins(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    begins = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    return begins
