"""A product's final figures, in which a row that two tables both have is one number.

Such a row gets the tables' estimates' weighted mean, and each table's cells are made to add up to it. Each table keeps
its own interval, stretched where it would leave that number out.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.consistency import Limits, fit, whole
from veilpress.products.tables.counts import Additive
from veilpress.products.tables.distinct_values import DistinctValues
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.table import Estimates

T = TypeVar("T")

_EXACT_SWEEPS = 200
_ROUNDING = 0.25
"""A count's interval is rounded inwards, as the count is whole, unless its end is within this of the next number."""


def agreed(tables: Sequence[Estimates], gaps: frozenset[str]) -> dict[str, dict[str, Figures]]:
    """Each table's figures, by column. `tables` has one entry for each measure. Some rows lack the columns `gaps`."""
    found: dict[str, dict[str, Figures]] = {table.plan.name: {} for table in tables}
    cells: dict[tuple[str, str], Floats] = {}
    tables = sorted(tables, key=lambda table: -table.plan.cube.cells)  # The finest decide, since the others follow.

    def alike(of_table: Callable[[Estimates], Mapping[str, T]]) -> list[list[tuple[Estimates, str, T]]]:
        sets: defaultdict[Hashable, list[tuple[Estimates, str, T]]] = defaultdict(list)
        for table in tables:
            for name, each in of_table(table).items():
                sets[table.plan.estimand(name, gaps)].append((table, name, each))
        return list(sets.values())

    def add_up(of_table: Callable[[Estimates], Mapping[str, Additive]]) -> None:
        for members in alike(of_table):
            shared = _Shared([(table, each.figures) for table, _, each in members])
            for place, (table, name, each) in enumerate(members):
                least = _least(table, name, cells.get((table.plan.name, "units")))
                column = table.plan.column(name)
                cells[table.plan.name, column], values = shared.add_up(place, table, each, least)
                found[table.plan.name][column] = _finished(table, name, each.figures, values)

    same_rows: defaultdict[Hashable, list[Estimates]] = defaultdict(list)
    for table in (each for each in tables if "units" in each.counts):
        same_rows[table.plan.columns & gaps].append(table)
    nested = [(members, DistinctValues(members)) for members in same_rows.values() if any(t.distinct for t in members)]
    add_up(_units)
    for members, distinct in nested:
        settled = distinct.settled({table.plan.name: cells[table.plan.name, "units"] for table in members})
        for table in (each for each in members if each.distinct):
            figures = table.distinct_units(table.counts["units"].figures)
            found[table.plan.name]["distinct_units"] = _finished(table, "units", figures, settled[table.plan.name])
    add_up(lambda table: {name: each for name, each in table.counts.items() if name in ("rows", "weighted")})
    add_up(lambda table: _bins(table, cells.get((table.plan.name, table.plan.contributions))))

    sums: dict[tuple[str, str], Additive] = {}
    for table in tables:
        name, asked = table.plan.name, table.plan.table.statistics
        found[name] |= {table.plan.column(quantile): each for quantile, each in table.quantiles.items()}
        if table.means is not None and table.contributions is not None:
            counted = cells.get((name, table.plan.contributions))
            count = table.contributions if counted is None else counted + 1e-6 * table.contributions
            figures, mean = table.means.mean(count)
            rolled = table.plan.cube.roll(count * (mean - mean.min())) / table.plan.cube.roll(count) + mean.min()
            found[name][table.plan.column("mean")] = figures.at(rolled[table.groups.rows])
            if "sum" in asked:
                free = counted is None or "mean" not in asked
                sums[name, table.plan.column("sum")] = table.means.sum(count * mean, free)
    add_up(lambda table: {"sum": each} if (each := sums.get((table.plan.name, table.plan.column("sum")))) else {})

    for same in alike(lambda table: {n: found[table.plan.name][table.plan.column(n)] for n in table.plan.averages}):
        shared = _Shared([(table, each) for table, _, each in same])
        for place, (table, name, each) in enumerate(same):
            found[table.plan.name][table.plan.column(name)] = each.at(shared.best(place))
    for table in tables:
        if units := (own := found[table.plan.name]).get("units"):
            own.setdefault("distinct_units", units)  # Where no unit can be in two cells of a row.
            own |= {"rows": units} if table.plan.spec.unit == "row" else {}
    return found


class _Shared:
    """The rows of several tables that estimate the same things."""

    def __init__(self, members: Sequence[tuple[Estimates, Figures]]) -> None:
        names = [
            table.plan.cube.names(table.groups.rows) if len(members) > 1 else table.groups.rows for table, _ in members
        ]
        _, numbers, tables = np.unique(np.concatenate(names), return_inverse=True, return_counts=True)
        self._numbers: list[Integers] = np.split(numbers, np.cumsum([len(each) for each in names])[:-1])
        self._is_shared, self._fixed = tables > 1, np.full(len(tables), np.nan)
        self._figures = [figures for _, figures in members]
        width = np.concatenate(
            [
                np.minimum(each.high - each.low, 2 * (each.direct - each.low) + (each.direct == each.low) * 1e100)
                for each in self._figures
            ]
        )
        self._weight = 1 / (width.clip(0, 1e100) ** 2 + 1e-100)
        self._pooled = self._mean(numbers, np.concatenate([each.value for each in self._figures]))

    def _mean(self, numbers: Integers, values: Floats) -> Floats:
        return np.bincount(numbers, self._weight * values) / np.bincount(numbers, self._weight)

    def best(self, place: int) -> Floats:
        numbers = self._numbers[place]
        return np.where(self._is_shared[numbers], self._pooled[numbers], self._figures[place].value)

    def add_up(self, place: int, table: Estimates, own: Additive, least: Floats | None) -> tuple[Floats, Floats]:
        """The table's cells and its rows' values. With the `least` that each cell may have, they are whole numbers."""
        cube, rows, numbers, cells = table.plan.cube, table.groups.rows, self._numbers[place], own.cells
        shared, fixed = self._is_shared[numbers], ~np.isnan(self._fixed[numbers])
        wanted = np.where(fixed, self._fixed[numbers], self._pooled[numbers])
        floor: Floats | float = least if least is not None else (0.0 if (own.figures.low >= 0).all() else -np.inf)
        cells, leeway = np.maximum(cells, floor), own.leeway + 1e-9
        exact = Limits(rows[fixed], wanted[fixed], wanted[fixed])
        cells = fit(cube, cells, leeway, Limits(rows[shared], wanted[shared], wanted[shared]), floor, np.inf)
        cells = fit(cube, cells, leeway, exact, floor, np.inf, _EXACT_SWEEPS)
        if least is not None:
            cells = whole(cube, cells, own.leeway, exact, least)
        self._fixed[numbers] = values = np.where(fixed, wanted, cube.roll(cells)[rows])
        return cells, values


def _units(table: Estimates) -> dict[str, Additive]:
    """Where noise gives a cell more units than rows, the units give way as far as they are the less certain."""
    units, rows = table.counts.get("units"), table.counts.get("rows")
    if units is not None and rows is not None:
        excess = (units.cells - rows.cells).clip(0) * units.leeway**2 / (units.leeway**2 + rows.leeway**2 + 1e-100)
        units = replace(units, cells=units.cells - excess)
    return {"units": units} if units else {}


def _bins(table: Estimates, count: Floats | None) -> dict[str, Additive]:
    """The bins, made to add up to each cell's count if the table has one. Unless they are weighted they are whole."""
    bins = {name: table.counts[name] for name in table.plan.bins}
    if count is None or not bins:
        return bins
    cells, leeway = (np.array([getattr(each, part) for each in bins.values()]) for part in ("cells", "leeway"))
    cells = (cells + leeway / (leeway.sum(axis=0) + 1e-100) * (count - cells.sum(axis=0))).clip(0) + 1e-9
    reached = np.cumsum(cells, axis=0)
    reached = reached / reached[-1] * count
    # Small cells round at staggered points, or all of them would put their one contribution into the middle bin.
    stagger = np.where(leeway.max(axis=0) < 0.05, 0.5, (0.5 + np.arange(len(count)) * (np.sqrt(5) - 1) / 2) % 1)
    cells = np.diff(reached if table.plan.weight else np.floor(reached + stagger), axis=0, prepend=0)
    return {name: replace(each, cells=own) for (name, each), own in zip(bins.items(), cells, strict=True)}


def _least(table: Estimates, name: str, units: Floats | None) -> Floats | None:
    """What each cell of a count is known to have. What is no whole number has nothing here."""
    if not table.plan.is_whole(name):
        return None
    found, groups = np.zeros(table.plan.cube.cells), table.groups
    if name in ("units", "rows"):
        found[groups.rows[groups.rows < len(found)]] = table.plan.surely_has
    return np.maximum(found, units) if name == "rows" and units is not None else found


def _finished(table: Estimates, name: str, figures: Figures, values: Floats) -> Figures:
    if table.plan.is_whole(name):
        least = table.plan.surely_has if name in ("units", "rows") else 0
        low, high = np.rint(figures.low + _ROUNDING).clip(least), np.rint(figures.high - _ROUNDING).clip(least)
        figures = replace(figures, low=low, high=high, direct=figures.direct.clip(low, high))
    return figures.at(values)
