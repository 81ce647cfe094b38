"""The evaluators of tallies, and of the requests about them.

A unit's vector must not depend on other units even in its last bit. So sums run in the order of its own contributions,
and nothing here multiplies matrices, whose rounding may vary with their size.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.measure.bounding import Contributions
from veilpress.measure.evaluators import weighted
from veilpress.measure.evaluators.grouping import (
    GroupContributions,
    bins_of,
    case_weights,
    contributions_of,
    pairs_of,
    run_starts,
    sizes_of,
    sorted_together,
    stands_for,
)
from veilpress.measure.evaluators.joins import by_unit, check_expressions
from veilpress.measure.rows import Rows
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.query.expressions import Frame
from veilpress.mechanisms.tallies import (
    Bins,
    Categories,
    Clipped,
    Count,
    Deviations,
    EstimatedCounts,
    Gaps,
    Grouping,
    GroupTally,
    Lengths,
    Overall,
    Presence,
    QueryGroups,
    Tally,
    Total,
    UnitRows,
    origin_of,
)
from veilpress.mechanisms.weighted import Lost, Spread

_GOLDEN = np.uint32(0x9E3779B1)
"""Knuth's multiplier for hashing 32 bits."""

_Entries = Callable[[Floats, Integers], Iterable[tuple[Integers | int, Floats]]]
"""From contributions' values and groups to places in a group's vector, with what each contribution adds there."""


def clipped(request: Clipped, rows: Rows) -> Contributions:
    whole = _tallied(request.tally, rows)
    if whole.own_lengths is None:  # Bounding goes by the vector's own length anyway.
        return whole.flat()
    kept = request.clip / np.maximum(whole.own_lengths, request.clip)
    return GroupContributions(whole.unit, whole.group, whole.vectors * kept[whole.unit, None]).flat()


def lengths(request: Lengths, rows: Rows) -> Contributions:
    length = _tallied(request.tally, rows).lengths(rows.units, request.spend.norm)
    if rows.weights is not None and isinstance(request.tally, EstimatedCounts):
        length = length * rows.stretch  # See `Individual`.
    unit = np.flatnonzero(length > 0)
    return Contributions(unit, np.searchsorted(request.edges, length[unit]), np.ones(len(unit)))


def overall(request: Overall, rows: Rows) -> Contributions:
    grouping = request.grouping
    origin = origin_of(*rows.layout.bounds[grouping.measure or ""])
    unit, offset = rows.derived((grouping, "by value"), lambda: _one_for_each_cell(grouping, rows, origin))
    bins = np.searchsorted(request.edges - origin, offset)
    starts = run_starts(unit * request.shape[0] + bins)
    return Contributions(unit[starts], bins[starts], np.diff(starts, append=len(unit)).astype(np.float64))


def _one_for_each_cell(grouping: Grouping, rows: Rows, origin: float) -> tuple[Integers, NDArray[np.float32]]:
    """A unit's contributions by value. Of several in one cell, one is picked by a hash of the unit's own values."""
    made = contributions_of(grouping, rows)
    unit, value = made.unit, made.value - origin
    if grouping.per_row and not rows.layout.row_is_unit and len(unit):
        starts = run_starts(unit << 32 | made.cell)
        bits = value.astype(np.float32).view(np.uint32) + made.cell.astype(np.uint32)
        hashed = (np.add.reduceat(bits, starts) + np.bincount(unit)[unit[starts]].astype(np.uint32)) * _GOLDEN
        picked = starts + (hashed.astype(np.uint32) / 2**32 * np.diff(starts, append=len(unit))).astype(np.int64)
        unit, value = unit[picked], value[picked]
    return sorted_together(unit, value)


def _tallied(tally: Tally, rows: Rows) -> GroupContributions:
    require(min(tally.shape) > 0 and tally.shape[0] * tally.shape[1] < 2**31, "a unit and a place fit into 64 bits")
    _, evaluate = TALLIES[type(tally)]
    return evaluate(tally, rows)


def _presence(tally: Presence, rows: Rows) -> GroupContributions:
    groups = tally.groups
    if isinstance(groups, QueryGroups):
        counted = _count(tally, rows)
        return GroupContributions(counted.unit, counted.group, np.ones((len(counted.unit), 1)))
    pairs = pairs_of(groups, rows)
    return GroupContributions(pairs.unit, pairs.group, groups.weight[pairs.group, None])


def _count(tally: GroupTally, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, _: [(0, np.ones(len(value)))])


def _total(tally: Total, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, _: [(0, value / tally.scale)])


def _deviations(tally: Deviations, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, _: [(0, np.ones(len(value))), (1, (value - tally.centre) / tally.spread)])


def _categories(tally: Categories, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, _: [(value.clip(-1, tally.count).astype(np.int64), np.ones(len(value)))])


def _bins(tally: Bins, rows: Rows) -> GroupContributions:
    return _summed(tally, rows, lambda value, group: [(bins_of(value, group, tally.edges), np.ones(len(value)))])


def _estimated_counts(tally: EstimatedCounts, rows: Rows) -> GroupContributions:
    pairs = pairs_of(tally.groups, rows)
    if tally.of == "distinct":
        behind = contributions_of(tally.groups.grouping, rows).rows[pairs.contribution]
        count = stands_for(pairs.total(behind), tally.sample)
    else:
        count = pairs.total(sizes_of(tally, rows)[pairs.contribution])
    return GroupContributions(pairs.unit, pairs.group, (count * tally.groups.weight[pairs.group])[:, None])


def _unit_rows(tally: UnitRows, rows: Rows) -> GroupContributions:
    sizes = None if tally.case_weight is None else np.nan_to_num(case_weights(tally.case_weight, rows)) / tally.scale
    return GroupContributions.pooled(np.bincount(rows.unit, sizes, rows.units)[:, None])


def _gaps(tally: Gaps, rows: Rows) -> GroupContributions:
    require(set(tally.columns) <= {*rows.layout.sizes, *rows.layout.bounds}, "only measured columns have gaps")
    found = np.zeros((rows.units, len(tally.columns)))
    for place, name in enumerate(tally.columns):
        values = rows.columns[name]
        found[rows.unit[values < 0 if name in rows.layout.sizes else np.isnan(values)], place] = 1
    return GroupContributions.pooled(found)


def _summed(tally: GroupTally, rows: Rows, entries: _Entries) -> GroupContributions:
    """Each unit's sum of the entries in each of a query's groups."""
    groups, width = tally.groups, tally.width
    if not isinstance(groups, QueryGroups):
        raise TypeError("a table's values are summed by a Weighted request")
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
    UnitRows: ("unit_rows", _unit_rows),
    Gaps: ("gaps", _gaps),
    Lost: ("lost", weighted.lost),
    Spread: ("spread", weighted.spread),
}
"""The closed set of tallies, each with its evaluator. Stored rounds depend on the names, so they never change."""
