"""A query, understood: what it measures, and apart from that how the answer is shown, which is free."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from sqlglot import exp

from veilpress.mechanisms.query.expressions import (
    Among,
    Call,
    Code,
    Constant,
    Field,
    Free,
    Lookup,
    Number,
    Text,
    fields_of,
)
from veilpress.mechanisms.query.relation import ListedCells, Relation
from veilpress.products.query.binding import CONDITIONS, ONE, Binder, presence
from veilpress.products.query.bounds import Bounds, bounds_of
from veilpress.products.query.joining import FromClause
from veilpress.products.query.scope import Dataset, Unit, Value
from veilpress.products.query.syntax import refusal, shown
from veilpress.spec.columns import Measure

_MOST_COLUMNS = 32


@dataclass(frozen=True)
class Aggregate:
    """An aggregate function of an expression, with the expression's public bounds."""

    function: Literal["count", "units", "sum", "avg", "quantile", "mode"]
    value: Number = ONE
    bounds: Bounds = (0.0, 1.0)
    share: float = 0.0
    """Of a quantile."""
    log: bool = False
    categories: tuple[str, ...] = ()
    """Of a mode. Its `value` is a position here."""


@dataclass(frozen=True)
class Quotient:
    """One aggregate divided by another. It is worked out from their noisy values, and so costs nothing more."""

    top: Aggregate
    bottom: Aggregate
    factor: float


@dataclass(frozen=True)
class Measured:
    """The part of a query that costs budget. Its `repr` is hashed into the plan, so names in it never change."""

    relation: Relation
    keys: tuple[Text, ...]
    aggregates: tuple[Aggregate, ...]

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()

    @cached_property
    def cells(self) -> ListedCells | None:
        """None where a key has no code list, so that the groups have to be selected."""
        listed = tuple(key for key in self.keys if isinstance(key, Code))
        return ListedCells.of(listed, self.relation.conditions) if listed == self.keys else None

    @property
    def needs_delta(self) -> str | None:
        """The mechanism that has a δ of its own, if there is one."""
        return "elastic sensitivity" if self.relation.keys else None if self.cells else "private key selection"

    @property
    def columns(self) -> tuple[str, ...]:
        nodes: list[Number | Text] = [*self.relation.conditions, *self.keys, *(each.value for each in self.aggregates)]
        return tuple(sorted({field.name for node in nodes for field in fields_of(node)}))

    @cached_property
    def stored(self) -> dict[Text | Aggregate, str]:
        """The name of each column in the stored answer."""
        keys: dict[Text | Aggregate, str] = {key: f"key_{number}" for number, key in enumerate(self.keys, 1)}
        return keys | {each: f"value_{number}" for number, each in enumerate(self.aggregates, 1)}


@dataclass(frozen=True)
class Statement:
    """A whole query: what is measured, and how the answer is presented."""

    measured: Measured
    outputs: Mapping[str, str]
    """Each column's heading, and its name in the stored answer."""
    having: tuple[Number, ...]
    order: tuple[tuple[str, Literal["ascending", "descending"]], ...]
    limit: int | None
    quotients: Mapping[str, Quotient]
    """By the name that each has beside the stored answer's columns."""

    def stored_for(self, heading: str) -> list[str]:
        """The stored columns that one of the answer's is made from."""
        if quotient := self.quotients.get(name := self.outputs[heading]):
            return [self.measured.stored[each] for each in (quotient.top, quotient.bottom)]
        return [name]


def understand(select: exp.Select, datasets: Sequence[Dataset]) -> Statement:
    reader = _Reader(select, datasets)
    items = [reader.column(each.unalias()) for each in select.expressions]
    quotients = {item: f"quotient_{number}" for number, item in enumerate(items, 1) if isinstance(item, Quotient)}
    aggregates = {item for item in items if isinstance(item, Aggregate)}
    aggregates |= {part for each in quotients for part in (each.top, each.bottom)}
    keys = reader.keys(items)
    if not aggregates or max(len(items), len(aggregates)) > _MOST_COLUMNS:
        raise refusal(
            f"A query returns no rows. Select an aggregate such as COUNT(*), in up to {_MOST_COLUMNS} columns."
        )
    for node, item in zip(select.expressions, items, strict=True):
        if not isinstance(item, Aggregate | Quotient) and item not in keys:
            raise refusal(f"{shown(node)} must be in GROUP BY or inside an aggregate.")
    measured = Measured(reader.tables.relation, tuple(sorted(keys, key=repr)), tuple(sorted(aggregates, key=repr)))
    if measured.relation.keys and (aggregates != {Aggregate("count")} or not measured.cells):
        raise refusal("A join by elastic sensitivity allows only COUNT(*), in groups that have a code list.")

    headings = [_heading(node, item) for node, item in zip(select.expressions, items, strict=True)]
    with_intervals = [name + end for name in headings for end in ("", "_low", "_high")]
    if len(set(with_intervals)) < len(with_intervals):
        twice = next(name for name in with_intervals if with_intervals.count(name) > 1)
        raise refusal(f'Two columns of the answer would be called "{twice}". Name one with AS.')

    names: dict[object, str] = dict([*measured.stored.items(), *quotients.items()])

    @cache  # HAVING and ORDER BY may name one long expression many times.
    def answered(selected: exp.Expr) -> Field | Free:
        item = reader.column(selected)
        if item not in names:
            raise refusal(f"{shown(selected)} is not in the answer. Select it or group by it too.")
        is_number = isinstance(item, Quotient) or (isinstance(item, Aggregate) and item.function != "mode")
        return Field(0, names[item]) if is_number else Free(0, names[item], False)

    def in_answer(node: exp.Expr) -> Value | None:
        return answered(reader.selected(node)) if isinstance(node, exp.Column | exp.AggFunc | exp.WithinGroup) else None

    having, order, limit = map(select.args.get, ("having", "order", "limit"))
    if limit and not (limit.expression.is_int and 0 <= limit.expression.to_py() < 2**31):
        raise refusal("LIMIT needs a whole number.")
    return Statement(
        measured,
        {heading: names[item] for heading, item in zip(headings, items, strict=True)},
        (Binder(in_answer).number(having.this),) if having else (),
        tuple(
            (answered(reader.selected(each.this)).name, "descending" if each.args.get("desc") else "ascending")
            for each in (order.expressions if order else ())
        ),
        limit.expression.to_py() if limit else None,
        {name: each for each, name in quotients.items()},
    )


class _Reader:
    def __init__(self, select: exp.Select, datasets: Sequence[Dataset]) -> None:
        if any(each.is_star for each in select.expressions):
            raise refusal("SELECT * is not allowed in a query: it returns aggregates, and never rows.")
        self.tables = FromClause(select, datasets)
        self._select, self._binder = select, self.tables.binder
        self._measures: dict[str, Measure] = {name: each for one in datasets for name, each in one.measures.items()}

    def selected(self, node: exp.Expr) -> exp.Expr:
        """What a column's number or alias stands for."""
        columns: list[exp.Expr] = self._select.expressions
        if node.is_int:
            if not 1 <= node.to_py() <= len(columns):
                raise refusal(f"The SELECT has no column {shown(node)}.")
            return columns[int(node.name) - 1].unalias()
        if isinstance(node, exp.Column) and not node.table:
            return next((each.unalias() for each in columns if each.alias.lower() == node.name.lower()), node)
        return node

    def keys(self, items: list[Text | Aggregate | Quotient]) -> set[Text]:
        group = self._select.args.get("group")
        if group and group.args.get("all"):
            return {item for item in items if not isinstance(item, Aggregate | Quotient)}
        return set(map(self._key, dict.fromkeys(map(self.selected, group.expressions if group else ()))))

    def column(self, node: exp.Expr) -> Text | Aggregate | Quotient:
        if not (isinstance(node.unnest(), exp.Mul | exp.Div) and node.find(exp.AggFunc)):
            return self.item(node)
        factor, parts = 1.0, dict[bool, list[Aggregate]]({True: [], False: []})
        for each, on_top in _factors(node, True):
            if each.is_number and 1e-30 < float(each.to_py()) < 1e30:
                factor *= float(each.to_py()) ** (1 if on_top else -1)
            elif isinstance(part := self.item(each) if each.find(exp.AggFunc) else None, Aggregate):
                parts[on_top].append(part)
            else:
                factor = 0.0
        found = [part for side in parts.values() if len(side) == 1 for part in side if part.function != "mode"]
        if len(set(found)) != 2 or not 1e-30 < factor < 1e30:
            raise refusal(
                f"{shown(node)} is not allowed. One aggregate may be divided by another, and scaled by a positive "
                "number, as in 100 * SUM(a) / SUM(b)."
            )
        return Quotient(found[0], found[1], factor)

    def item(self, node: exp.Expr) -> Text | Aggregate:
        node = node.unnest()
        argument, share = node.this, node.args.get("quantile") or node.args.get("expression")
        if isinstance(node, exp.WithinGroup):
            (ordered, *more), node = node.expression.expressions, node.this
            if (
                more
                or ordered.args.get("desc")
                or not isinstance(node, exp.PercentileCont | exp.PercentileDisc | exp.Mode)
            ):
                raise refusal("WITHIN GROUP is for a percentile or MODE, with one ascending expression.")
            argument, share = ordered.this, node.this
        if isinstance(node, exp.Count):
            return self._count(argument)
        if not isinstance(node, exp.AggFunc):
            return self._key(node)
        if argument is None:
            raise refusal(f"{shown(node)} needs a column.")
        if isinstance(node, exp.Mode):
            return self._mode(argument)
        value = self._binder.number(argument)
        low, high = bounds_of(value, self._measures)
        if not -1e30 < low <= high < 1e30:
            raise refusal(f"{shown(argument)} has no public bounds. Give it some with LEAST(GREATEST(..., 0), 100).")
        bounds = (low, high if high - low > 1e-30 else low + max(abs(low), 1))
        log = low > 0 and any(self._is_log(field.name) for field in fields_of(value))
        if isinstance(node, exp.Sum | exp.Avg):
            return Aggregate("sum" if isinstance(node, exp.Sum) else "avg", value, bounds, log=log)
        level = Constant(0.5) if isinstance(node, exp.Median) else share and self._binder.number(share)
        if not (isinstance(level, Constant) and level.value and 0 < level.value < 1):
            raise refusal(f"The quantile in {shown(node)} must be a number above 0 and below 1.")
        return Aggregate("quantile", value, bounds, level.value, log)

    def _is_log(self, name: str) -> bool:
        return name in self._measures and self._measures[name].scale == "log"

    def _count(self, argument: exp.Expr | None) -> Aggregate:
        if isinstance(argument, exp.Distinct):
            if not all(isinstance(self.tables.column(each), Unit) for each in argument.expressions):
                raise refusal("COUNT(DISTINCT) is allowed only for the unit's column. GROUP BY shows another's values.")
            return Aggregate("units")
        if argument is None or argument.is_star or isinstance(self.tables.column(argument), Unit):
            return Aggregate("count")
        return Aggregate("count", presence(self._binder.value(argument)))

    def _mode(self, argument: exp.Expr) -> Aggregate:
        if not isinstance(code := self._binder.value(argument), Code):
            raise refusal(f"MODE needs a column with a code list, and {shown(argument)} has none.")
        (axis,) = ListedCells.of((code,), self.tables.relation.conditions).axes
        if not axis.labels:
            raise refusal(f"No code of {shown(argument)} passes the WHERE.")
        groups = tuple(None if group < 0 else float(group) for group in axis.groups)
        return Aggregate("mode", Lookup(code.position, groups), categories=tuple(str(each) for (each,) in axis.labels))

    def _key(self, node: exp.Expr) -> Text:
        key = self._binder.value(node)
        if isinstance(key, Code | Free):
            return key
        if (
            isinstance(node.unnest(), exp.Predicate)
            or isinstance(key, Among)
            or (isinstance(key, Call) and key.function in CONDITIONS)
        ):
            return Code(key, ("false", "true"))
        raise refusal(
            f"{shown(node)} is a number, so it must be inside an aggregate. To group by it, name its bands: "
            "CASE WHEN ... THEN 'low' ELSE 'high' END."
        )


def _factors(node: exp.Expr, on_top: bool) -> Iterator[tuple[exp.Expr, bool]]:
    """The terms of a product, and whether each multiplies. A divisor's NULLIF(x, 0) is what dividing does anyway."""
    node = node.unnest()
    if isinstance(node, exp.Mul | exp.Div):
        yield from _factors(node.this, on_top)
        yield from _factors(node.expression, on_top == isinstance(node, exp.Mul))
    elif isinstance(node, exp.Nullif) and not on_top and node.expression.is_number and not node.expression.to_py():
        yield from _factors(node.this, on_top)
    else:
        yield node, on_top


def _heading(node: exp.Expr, item: Text | Aggregate | Quotient) -> str:
    if isinstance(node, exp.Alias | exp.Column):
        return node.alias_or_name
    if isinstance(item, Quotient):
        sides = {on_top: each for each, on_top in _factors(node, True) if not each.is_number}
        return f"{_heading(sides[True], item.top)}_per_{_heading(sides[False], item.bottom)}"
    if not isinstance(item, Aggregate):
        return "_".join(re.findall(r"\w+", shown(node).lower()))
    if item.function == "units":
        return "units"
    name = f"p{np.format_float_positional(item.share * 100, 6, trim='-')}" if item.share else item.function
    return "_".join([name, *dict.fromkeys(column.name for column in node.find_all(exp.Column))])
