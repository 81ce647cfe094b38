"""The values of `distinct_units`, and of cells' `units`, which are the same thing, in tables of the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.consistency import Limits, fit
from veilpress.products.tables.nesting import Nesting
from veilpress.products.tables.table import Estimates

_LEAST_WIDTH = 1e-3


class DistinctValues:
    """Made before the tables' `units` are added up, whose cells it moves. Afterwards the roll-ups are `settled`."""

    def __init__(self, tables: Sequence[Estimates]) -> None:
        self._tables, self._nesting = tables, Nesting.of([(each.plan.cube, _rows(each)) for each in tables])
        figures = [each.distinct_units(each.counts["units"].figures) for each in tables]
        widths = [np.maximum(each.high - each.low, _LEAST_WIDTH) for each in figures]
        value, self._variance = self._nesting.pooled([each.value for each in figures], [each**2 for each in widths])
        self._value = self._nesting.reconciled(value, self._variance)
        for table, numbers in zip(tables, self._nesting.numbers, strict=True):
            _move_cells(table, self._value[numbers])

    def settled(self, units: Mapping[str, Floats]) -> dict[str, Floats]:
        """Each table's values, given its cells' whole `units`. Where tables conflict, each keeps to its own cells."""
        nesting, found = self._nesting, {}
        limits = [_limits(table, units[table.plan.name]) for table in self._tables]
        least, most = np.full((2, len(self._value)), [[0.0], [np.inf]])
        for numbers, (low, high) in zip(nesting.numbers, limits, strict=True):
            least[numbers], most[numbers] = np.maximum(least[numbers], low), np.minimum(most[numbers], high)
        value = nesting.whole(self._value, self._variance, least, most)
        for table, numbers, (low, high) in zip(self._tables, nesting.numbers, limits, strict=True):
            own = Nesting.of([(table.plan.cube, _rows(table))])
            order = np.argsort(own.numbers[0])
            arrays = (each[order] for each in (value[numbers], self._variance[numbers], low, high))
            found[table.plan.name] = own.whole(*arrays)[own.numbers[0]]
        return found


def _rows(table: Estimates) -> Integers:
    """Those whose distinct units were measured."""
    rows = table.groups.rows
    return rows if table.distinct else rows[rows < table.plan.cube.cells]


def _move_cells(table: Estimates, values: Floats) -> None:
    """Published cells take their values. The others grow where a roll-up's `units` would be under its value."""
    cube, rows, units = table.plan.cube, _rows(table), table.counts["units"]
    own, cells, leeway = rows < cube.cells, units.cells.copy(), units.leeway.copy()
    cells[rows[own]], leeway[rows[own]] = values[own], 0
    cells = fit(cube, cells, leeway, Limits(rows[~own], values[~own], values[~own] + np.inf), 0.0, np.inf)
    figures = replace(units.figures, value=cube.roll(cells)[table.groups.rows])
    table.counts["units"] = replace(units, figures=figures, cells=cells)


def _limits(table: Estimates, units: Floats) -> tuple[Floats, Floats]:
    """A cell has its `units`, and a roll-up has no more than its own."""
    cube, rows = table.plan.cube, _rows(table)
    most = cube.roll(units)[rows]
    return np.where(rows < cube.cells, most, table.plan.surely_has), most
