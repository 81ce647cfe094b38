"""Rounding a product's tables to their noise, without undoing what ties their figures together.

Each figure has its own number of places. Where that would put two out of order, the rougher gets more: quantiles rise,
a roll-up's mean or quantile stays between its children's, and a total is no less than its largest part. A number that
two rows share stays one number. Counts are whole already, and are left as they are, so that they add up.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.arrays import Floats, Integers
from veilpress.products.rounding import decimal_places, nearest, outwards
from veilpress.publish.result import Figure, Table

_AVERAGES = ("mean", "quantile")
_TOTALS = ("sum", "weighted", "bin", "year")
_STATISTIC = attrgetter("statistic", "measure", "level", "edges", "divisor", "decimals", "percent")
_MOST_REFINEMENTS = 12

Order = tuple["_Column", Integers, "_Column", Integers]
"""Rows of one column whose values are no higher than those of these rows of another."""


@dataclass(eq=False)
class _Column:
    name: str
    figure: Figure
    value: Floats
    low: Floats
    high: Floats
    places: Integers
    """Of the value. The interval's ends keep those that the noise gave."""

    @classmethod
    def of(cls, table: Table, name: str, figure: Figure) -> "_Column":
        value, low, high = (table.data[name + end].to_numpy() for end in ("", "_low", "_high"))
        most = None if figure.decimals is None else figure.decimals + 2 * figure.percent
        places = decimal_places(value, low, high, most)
        return cls(name, figure, value, *outwards(low, high, places), places)


def rounded_tables(tables: Sequence[Table]) -> tuple[Table, ...]:
    columns = [_columns(table, "") for table in tables]
    orders = [order for table, own in zip(tables, columns, strict=True) for order in _orders(table, own)]
    for _ in range(_MOST_REFINEMENTS):
        _share_places([column for own in columns for column in own])
        if not sum(map(_refine, orders)):
            break
    return tuple(_written(table, own + _columns(table, "_change")) for table, own in zip(tables, columns, strict=True))


def _columns(table: Table, end: str) -> list[_Column]:
    amounts = {field.name for field in table.data.schema if pa.types.is_floating(field.type)}
    return [_Column.of(table, name + end, figure) for name, figure in table.figures.items() if name + end in amounts]


def _written(table: Table, columns: Sequence[_Column]) -> Table:
    data = dict(zip(table.data.column_names, table.data.columns, strict=True))
    for each in columns:
        for end, values in (("", nearest(each.value, each.places)), ("_low", each.low), ("_high", each.high)):
            data[each.name + end] = pa.array(values, from_pandas=True)
    return replace(table, data=pa.table(data))


def _share_places(columns: Sequence[_Column]) -> None:
    """Equal values of one statistic get the most places that any of them has."""
    alike = defaultdict(list)
    for each in columns:
        alike[_STATISTIC(each.figure)].append(each)
    for members in alike.values():
        distinct, number = np.unique(np.concatenate([each.value for each in members]), return_inverse=True)
        most = np.full(len(distinct), np.iinfo(np.int64).min)
        np.maximum.at(most, number, np.concatenate([each.places for each in members]))
        for each, own in zip(members, np.split(number, np.cumsum([len(each.value) for each in members])), strict=False):
            each.places = most[own]


def _refine(order: Order) -> int:
    """Give one more place to the rougher of each pair that rounding has swapped, and count those."""
    lower, rows, upper, others = order
    swapped = nearest(lower.value[rows], lower.places[rows]) > nearest(upper.value[others], upper.places[others])
    swapped &= lower.value[rows] <= upper.value[others]
    rows, others = rows[swapped], others[swapped]
    is_rougher = lower.places[rows] < upper.places[others]
    lower.places[rows[is_rougher]] += 1
    upper.places[others[~is_rougher]] += 1
    return len(rows)


def _orders(table: Table, columns: Sequence[_Column]) -> Iterator[Order]:
    every, quantiles = np.arange(table.data.num_rows), defaultdict(list)
    for each in sorted(columns, key=lambda each: each.figure.level or 0):
        if each.figure.statistic == "quantile":
            quantiles[each.figure.measure, each.figure.divisor].append(each)
    yield from ((lower, every, upper, every) for own in quantiles.values() for lower, upper in pairwise(own))
    for children, parents in _families(table) if columns else ():
        for each in columns:
            least, most = np.full(len(every), np.inf), np.full(len(every), -np.inf)
            np.fmin.at(least, parents, each.value[children])
            np.fmax.at(most, parents, each.value[children])
            is_least, is_most = (each.value[children] == end[parents] for end in (least, most))
            if each.figure.statistic in _AVERAGES:
                yield each, children[is_least], each, parents[is_least]
                yield each, parents[is_most], each, children[is_most]
            elif each.figure.statistic in _TOTALS:
                yield each, children[is_most], each, parents[is_most]


def _families(table: Table) -> Iterator[tuple[Integers, Integers]]:
    """For each key column: rows, and the rows that differ from them only in being totals over it."""
    # A row goes by the sum of a random number for each of its codes, with 0 for a total.
    generator, parts = np.random.default_rng(0), []
    for key in table.keys:
        codes = pc.index_in(table.data[key], pc.unique(table.data[key]), skip_nulls=True).fill_null(-1).to_numpy()
        numbers = generator.integers(1, 2**64, codes.max(initial=0) + 1, np.uint64)
        parts.append(np.where(codes < 0, np.uint64(0), numbers[codes]))
    if not parts or not table.data.num_rows:
        return
    names = np.asarray(np.sum(parts, axis=0, dtype=np.uint64))
    order = np.argsort(names)
    for part in parts:
        parents = order[np.searchsorted(names, names - part, sorter=order) % len(order)]
        children = np.flatnonzero((part > 0) & (names[parents] == names - part))
        yield children, parents[children]
