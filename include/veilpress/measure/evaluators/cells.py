"""Which of a table's cells each row is in. That follows from the row's own codes and the request alone."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Integers
from veilpress.measure.rows import Layout, Rows
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.tallies import Grouping


def shape_of(grouping: Grouping, layout: Layout) -> list[int]:
    """The number of positions in each dimension."""
    shape = []
    for name, merged in grouping.dimensions:
        require(not merged or len(merged) == layout.sizes[name], "each code of a merged dimension has a position")
        shape.append(max(merged) + 1 if merged else layout.sizes[name])
    require(math.prod(shape) < 2**31, "a unit and a cell fit into 64 bits")
    breadth = math.prod(len(layout.columns_of(name)) for name in grouping.by)
    require(breadth <= layout.breadth, "a row is in no more cells than its shard has room for")
    return shape


def complete_rows(grouping: Grouping, rows: Rows) -> NDArray[np.bool_]:
    """The rows that have all the table's columns."""
    found = np.ones(len(rows), np.bool_)
    for name in filter(None, {grouping.measure, grouping.case_weight, *grouping.required}):
        found &= ~np.isnan(rows.columns[name])
    for name in grouping.by:
        found &= np.logical_or.reduce([rows.columns[each] >= 0 for each in rows.layout.columns_of(name)])
    return found


def placed(grouping: Grouping, rows: Rows) -> tuple[Integers, Integers | slice]:
    """For each time that a row is in a cell: its unit × the number of cells + that cell, and which row it is.

    A row with several codes in a dimension is in a cell for each different position that they have.
    """
    shape, pair, several = shape_of(grouping, rows.layout), rows.unit.astype(np.int64), []
    for axis, (name, merged) in enumerate(grouping.dimensions):
        positions = [_positions(rows.columns[each], merged) for each in rows.layout.columns_of(name)]
        pair *= shape[axis]
        if len(positions) == 1:
            pair += positions[0]
        else:
            several.append((np.sort(np.column_stack(positions)), math.prod(shape[axis + 1 :])))
    complete = complete_rows(grouping, rows)
    if not several and complete.all():
        return pair, slice(None)
    row = np.flatnonzero(complete)
    pair = pair[row]
    for of_row, stride in several:
        rising = of_row[row]
        new = np.diff(rising, prepend=np.int32(-1)) > 0  # So neither missing nor repeated.
        times = new.sum(axis=1)
        row, pair = row.repeat(times), pair.repeat(times) + rising[new].astype(np.int64) * stride
    return pair, row


def _positions(codes: NDArray[Any], merged: tuple[int, ...]) -> NDArray[Any]:
    """A missing code, which is -1, stays so."""
    return np.array([*merged, -1], np.int32)[codes] if merged else codes
