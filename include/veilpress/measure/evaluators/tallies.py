"""The evaluators of tallies, and of the requests about them.

A unit's vector must not depend on other units even in its last bit. So sums run in the order of its own contributions,
and nothing here multiplies matrices, whose rounding may vary with their size.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.measure.bounding import Contributions
from veilpress.measure.evaluators.grouping import contributions_of, pairs_of, run_starts, sorted_together
from veilpress.measure.evaluators.joins import by_unit, check_expressions
from veilpress.measure.rows import Rows
from veilpress.mechanisms.calibration import Norm
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.query.expressions import Frame
from veilpress.mechanisms.tallies import (
    Bins,
    Categories,
    Clipped,
    Count,
    Deviations,
    EstimatedCounts,
    GroupTally,
    Lengths,
    Overall,
    Presence,
    QueryGroups,
    Remainder,
    Tally,
    Total,
    origin_of,
)

_Entries = Callable[[Floats, Integers], Iterable[tuple[Integers | int, Floats]]]
"""From contributions' values and groups to places in a group's vector, with what each contribution adds there."""


@dataclass(frozen=True, eq=False, repr=False)
class GroupContributions:
    """A tally's vector for each unit and output group, sorted by both.

    A query's are sparse: each place of a group's vector counts as a group of width 1.
    """

    unit: Integers
    group: Integers
    vectors: Floats
    own_lengths: Floats | None = None
    """For each unit, a length to compare with a clip in place of its vector's."""

    def lengths(self, units: int, norm: Norm = 2) -> Floats:
        if self.own_lengths is not None:
            return self.own_lengths
        powers = sum(column * column if norm == 2 else np.abs(column) for column in self.vectors.T)
        return np.asarray(np.bincount(self.unit, powers, units) ** (1 / norm), np.float64)

    def flat(self) -> Contributions:
        width = self.vectors.shape[1]
        index = (self.group * width)[:, None] + np.arange(width)
        return Contributions(np.repeat(self.unit, width), index.ravel(), self.vectors.ravel())


def clipped(request: Clipped, rows: Rows) -> Contributions:
    whole = _tallied(request.tally, rows)
    if whole.own_lengths is None:  # Bounding goes by the vector's own length anyway.
        return whole.flat()
    kept = request.clip / np.maximum(whole.own_lengths, request.clip)
    return GroupContributions(whole.unit, whole.group, whole.vectors * kept[whole.unit, None]).flat()


def lengths(request: Lengths, rows: Rows) -> Contributions:
    length = _tallied(request.tally, rows).lengths(rows.units, request.spend.norm)
    unit = np.flatnonzero(length > 0)
    return Contributions(unit, np.searchsorted(request.edges, length[unit]), np.ones(len(unit)))


def overall(request: Overall, rows: Rows) -> Contributions:
    grouping = request.grouping
    made, origin = contributions_of(grouping, rows), origin_of(*rows.layout.bounds[grouping.measure or ""])
    unit, offset = rows.derived((grouping, "by value"), lambda: sorted_together(made.unit, made.value - origin))
    bins = np.searchsorted(request.edges - origin, offset)
    starts = run_starts(unit * request.shape[0] + bins)
    return Contributions(unit[starts], bins[starts], np.diff(starts, append=len(unit)).astype(np.float64))


def _tallied(tally: Tally, rows: Rows) -> GroupContributions:
    require(min(tally.shape) > 0 and tally.shape[0] * tally.shape[1] < 2**31, "a unit and a place fit into 64 bits")
    _, evaluate = TALLIES[type(tally)]
    return evaluate(tally, rows)


def _presence(tally: Presence, rows: Rows) -> GroupContributions:
    groups = tally.groups
    pairs = _count(tally, rows) if isinstance(groups, QueryGroups) else pairs_of(groups, rows)
    return GroupContributions(pairs.unit, pairs.group, np.ones((len(pairs.unit), 1)))


def _count(tally: GroupTally, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, _: [(0, np.ones(len(value)))])


def _total(tally: Total, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, _: [(0, value / tally.scale)])


def _deviations(tally: Deviations, rows: Rows) -> GroupContributions:
    centre, spread = (np.broadcast_to(each, tally.groups.size) for each in (tally.centre, tally.spread))
    return _summed(
        tally,
        rows,
        lambda value, group: [(0, np.full(len(value), tally.height)), (1, (value - centre[group]) / spread[group])],
    )


def _categories(tally: Categories, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, _: [(value.clip(-1, tally.count).astype(np.int64), np.ones(len(value)))])


def _bins(tally: Bins, rows: Rows) -> GroupContributions:
    def bin_of(value: Floats, group: Integers) -> NDArray[Any]:
        bins = np.zeros(len(value), np.min_scalar_type(tally.edges.shape[1]))
        for edge in np.ascontiguousarray(tally.edges.T):
            bins += value > edge[group]
        return bins

    if isinstance(groups := tally.groups, QueryGroups):
        return _summed(tally, rows, lambda value, group: [(bin_of(value, group), np.ones(len(value)))])
    pairs, code = pairs_of(groups, rows), np.eye(tally.width) if tally.code is None else tally.code
    bins = bin_of(contributions_of(groups.grouping, rows).value[pairs.contribution], pairs.group[pairs.pair])
    if len(bins) == len(pairs.unit):
        vectors = code.take(bins, axis=0)
    else:
        vectors = np.column_stack([pairs.total(of_bin[bins]) for of_bin in code.T])
    weight = groups.weight[pairs.group]
    vectors *= weight[:, None]
    # As if all of a pair's contributions were in one bin, so that a unit weighs the same whatever the edges.
    count = pairs.total(np.ones(len(bins))) * weight
    return GroupContributions(pairs.unit, pairs.group, vectors, np.sqrt(np.bincount(pairs.unit, count**2, rows.units)))


def _estimated_counts(tally: EstimatedCounts, rows: Rows) -> GroupContributions:
    pairs = pairs_of(tally.groups, rows)
    behind = contributions_of(tally.groups.grouping, rows).rows[pairs.contribution]
    if tally.of == "rows":
        count = pairs.total(behind) / tally.sample
    elif tally.of == "units":
        count = pairs.total(_stands_for(behind, tally.sample))
    else:
        count = _stands_for(pairs.total(behind), tally.sample)
    return GroupContributions(pairs.unit, pairs.group, (count * tally.groups.weight[pairs.group])[:, None])


def _stands_for(sampled: NDArray[Any], sample: float) -> Floats:
    """The units that one with so many sampled rows stands for, counting those that the sample missed.

    Good and Toulmin's series 1 − (−odds)^rows is unbiased. Below a sample of a half it diverges and is cut short.
    """
    odds = 1 / sample - 1
    series = 1 - (-odds) ** np.arange(256.0) if odds < 1 else np.array([0, 1 + odds, 0, 1])
    return np.asarray(series.take(sampled.astype(np.int64), mode="clip"))


def _remainder(tally: Remainder, rows: Rows) -> GroupContributions:
    whole = _tallied(tally.tally, rows)
    lost = (1 - tally.clip / np.maximum(whole.lengths(rows.units), tally.clip))[whole.unit]
    cut = np.flatnonzero(lost > 1e-9)
    places = tally.shape[1] // whole.vectors.shape[1]  # More than 1 where the tally is sparse.
    group, place = np.divmod(whole.group[cut], places)
    key = (whole.unit[cut] * tally.shape[0] + tally.pool[group]) * places + place
    order = np.argsort(key, kind="stable")
    cut, key = cut[order], key[order]
    starts = run_starts(key)
    vectors = np.add.reduceat(whole.vectors.take(cut, axis=0) * lost[cut, None], starts)
    unit, pool = np.divmod(key[starts], tally.shape[0] * places)
    return GroupContributions(unit, pool, vectors)


def _summed(tally: GroupTally, rows: Rows, entries: _Entries) -> GroupContributions:
    """Each unit's sum of the entries in each group. For a table's groups, they must fill each place in turn."""
    if isinstance(groups := tally.groups, QueryGroups):
        return _summed_in_pieces(groups, tally.width, rows, entries)
    pairs = pairs_of(groups, rows)
    value = contributions_of(groups.grouping, rows).value[pairs.contribution]
    vectors = np.column_stack([pairs.total(added) for _, added in entries(value, pairs.group[pairs.pair])])
    return GroupContributions(pairs.unit, pairs.group, vectors * groups.weight[pairs.group, None])


def _summed_in_pieces(groups: QueryGroups, width: int, rows: Rows, entries: _Entries) -> GroupContributions:
    check_expressions(groups.relation, [groups.value, *groups.cells.expressions], rows.layout)
    groups.cells.index(Frame(0, lambda field: rows.columns[field.name][:0]))  # Faulty cells fail without any row too.
    size, keys, sums = groups.size * width, np.empty(0, np.int64), np.empty(0)
    for unit, frame in by_unit(groups.relation, rows):
        group, value = groups.cells.index(frame), frame.numbers(groups.value)
        counted = (group >= 0) & ~np.isnan(value)
        unit, group, value = unit[counted], group[counted], value[counted]
        for place, added in entries(value, group):
            # A place beyond the width would land in another group's vector, or in another unit's.
            kept = (place >= 0) & (place < width) & ~np.isnan(added)
            new = (unit * size + group * width + place)[kept]
            keys, which = np.unique(np.concatenate([keys, new]), return_inverse=True)
            # One by one onto the sum so far, so that rounding does not depend on where other units cut a piece.
            sums = np.bincount(which, np.concatenate([sums, added[kept]])).astype(np.float64)
    return GroupContributions(*np.divmod(keys, size), sums[:, None])


TALLIES: Mapping[type, tuple[str, Callable[[Any, Rows], GroupContributions]]] = {
    Presence: ("presence", _presence),
    Count: ("count", _count),
    Total: ("total", _total),
    Deviations: ("deviations", _deviations),
    Categories: ("categories", _categories),
    Bins: ("bins", _bins),
    EstimatedCounts: ("estimated_counts", _estimated_counts),
    Remainder: ("remainder", _remainder),
}
"""The closed set of tallies, each with its evaluator. Stored rounds depend on the names, so they never change."""
