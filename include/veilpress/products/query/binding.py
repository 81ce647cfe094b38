"""From sqlglot's expressions to typed ones, in one form for the spellings that mean the same.

A test of a code is worked out here, for each code of the list, so rows only look up the outcome.
"""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from veilpress.mechanisms.query.expressions import (
    Among,
    Call,
    Code,
    Compare,
    Constant,
    Free,
    Like,
    Lookup,
    Number,
    Text,
)
from veilpress.products.query.scope import Unit, Value, choices
from veilpress.products.query.syntax import refusal, shown

NULL, ONE = Constant(None), Constant(1.0)

_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide"}
_COMPARISONS = {"eq": "equal", "lt": "less", "lte": "less_equal", "gt": "less", "gte": "less_equal"}
_ON_TEXTS = {"equal": operator.eq, "less": operator.lt, "less_equal": operator.le}
CONDITIONS = {"and", "or", "not", "is_null", *_ON_TEXTS}


@dataclass(frozen=True)
class Binder:
    """The translator of sqlglot's expressions in one scope."""

    named: Callable[[exp.Expr], Value | None]
    """What a column stands for; in HAVING, also an aggregate."""

    def number(self, node: exp.Expr) -> Number:
        return _as_number(self.value(node), node)

    def text(self, node: exp.Expr) -> Text:
        if not isinstance(value := self.value(node), Code | Free):
            raise refusal(f"{shown(node)} is a number, and text is needed there.")
        return value

    def value(self, node: exp.Expr) -> Number | Text:
        if isinstance(found := self.named(node), Unit):
            raise refusal(
                f"{shown(node)} names the unit, so it can only be joined on, or counted with COUNT(DISTINCT)."
            )
        if found is not None:
            return found
        match node:
            case exp.Paren():
                return self.value(node.this)
            case exp.Null():
                return NULL
            case exp.Boolean():
                return Constant(float(node.this))
            case exp.Literal():
                return Code(Constant(0.0), (node.this,)) if node.is_string else _constant(node.this)
            case exp.Neg():
                inner = self.number(node.this)
                if isinstance(inner, Constant) and inner.value:
                    return Constant(-inner.value)
                return Call("subtract", (Constant(0.0), inner))
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Div():
                return Call(_ARITHMETIC[node.key], (self.number(node.this), self.number(node.expression)))
            case exp.Abs() | exp.Floor():
                return Call(node.key, (self.number(node.this),))
            case exp.Least() | exp.Greatest() | exp.Coalesce():
                return Call(node.key, tuple(map(self.number, [node.this, *node.expressions])))
            case exp.Nullif():
                return Call("if", (self._compare("equal", node.this, node.expression), NULL, self.number(node.this)))
            case exp.If():
                return self._case([(self.number(node.this), node.args["true"])], node.args.get("false"))
            case exp.Case():
                tests = [
                    self._compare("equal", node.this, each.this) if node.this else self.number(each.this)
                    for each in node.args["ifs"]
                ]
                results = (each.args["true"] for each in node.args["ifs"])
                return self._case(list(zip(tests, results, strict=True)), node.args.get("default"))
        condition = self._condition(node)
        return _negated(condition) if node.args.get("negate") else condition

    def _condition(self, node: exp.Expr) -> Number:
        match node:
            case exp.And() | exp.Or():
                return _connected(node.key, map(self.number, (node.this, node.expression)))
            case exp.Not():
                return _negated(self.number(node.this))
            case exp.NEQ():
                return _negated(self._compare("equal", node.this, node.expression))
            case exp.EQ() | exp.LT() | exp.LTE():
                return self._compare(_COMPARISONS[node.key], node.this, node.expression)
            case exp.GT() | exp.GTE():
                return self._compare(_COMPARISONS[node.key], node.expression, node.this)
            case exp.Between():
                ends = ((node.args["low"], node.this), (node.this, node.args["high"]))
                return _connected("and", (self._compare("less_equal", *pair) for pair in ends))
            case exp.In() if node.expressions:
                return _connected("or", (self._compare("equal", node.this, each) for each in node.expressions))
            case exp.Is() if isinstance(node.expression, exp.Null):
                return Call("is_null", (presence(self.value(node.this)),))
            case exp.Like() | exp.ILike():
                return _like(self.text(node.this), node.expression, isinstance(node, exp.ILike))
            case exp.AggFunc() | exp.WithinGroup():
                raise refusal(f"{shown(node)} is an aggregate, so it must be a whole column, or be divided by another.")
        raise refusal(f"{shown(node)} is not allowed there; docs/query.md lists what is.")

    def _case(self, branches: list[tuple[Number, exp.Expr]], default: exp.Expr | None) -> Number | Code:
        results = [*(self.value(result) for _, result in branches), self.value(default) if default else NULL]
        texts = tuple(dict.fromkeys(text for text in map(_literal, results) if text is not None))
        numbers: list[Number] = []
        for result in results:
            if (text := _literal(result)) is not None:
                numbers.append(Constant(float(texts.index(text))))
            elif isinstance(result, Code | Free) or (texts and result != NULL) or len(results) > 50:
                raise refusal("A CASE has at most 49 branches, whose results are all numbers or all texts in quotes.")
            else:
                numbers.append(result)
        chosen = numbers.pop()
        for (test, _), number in zip(reversed(branches), reversed(numbers), strict=True):
            chosen = Call("if", (test, number, chosen))
        return Code(chosen, texts) if texts else chosen

    def _compare(self, function: str, left: exp.Expr, right: exp.Expr) -> Number:
        a, b = self.value(left), self.value(right)
        if NULL in (a, b):
            return NULL
        if function == "equal":
            for column, other in ((a, right), (b, left)):
                if isinstance(column, Code | Free) and isinstance(other, exp.Literal | exp.Boolean):
                    return _is(column, other)
        if not (isinstance(a, Code | Free) and isinstance(b, Code | Free)):
            sides = [_as_number(a, left), _as_number(b, right)]
            return Call(function, tuple(sorted(sides, key=repr) if function == "equal" else sides))
        first, second = sorted((a, b), key=repr) if function == "equal" else (a, b)
        if isinstance(first, Code) and (text := _literal(second)) is not None:
            return _tested(first, lambda code: _ON_TEXTS[function](code, text))
        return Compare(function, (first, second))


def presence(value: Number | Text) -> Number:
    """A number that is NULL exactly where the value is."""
    if isinstance(value, Code):
        return _tested(value, lambda _: True)
    return Among(value, ()) if isinstance(value, Free) else value


def conjuncts(condition: Number) -> tuple[Number, ...]:
    return condition.arguments if isinstance(condition, Call) and condition.function == "and" else (condition,)


def _is(column: Text, literal: exp.Expr) -> Number:
    text = str(literal.this).lower() if isinstance(literal, exp.Boolean) else literal.this
    if isinstance(column, Free):
        return Among(column, (text,))
    codes = [code for code in column.values if code is not None]
    wanted = {text} & set(codes) or {code for code in codes if literal.is_number and _number(code) == _number(text)}
    if not wanted:
        raise refusal(f'"{text}" is not in the code list, so no row has it. {choices(text, codes)}')
    return _tested(column, wanted.__contains__)


def _like(text: Text, pattern: exp.Expr, any_case: bool) -> Number:
    if not pattern.is_string or len(pattern.this) > 200 or "\\" in pattern.this:
        raise refusal("LIKE needs a pattern in quotes, of at most 200 characters and without a backslash.")
    if isinstance(text, Free):
        return Like(text, pattern.this, any_case)
    matches = pc.match_like(pa.array(text.values, pa.string()), pattern.this, ignore_case=any_case)
    return Lookup(text.position, tuple(matches.cast(pa.float64()).to_pylist()))


def _tested(code: Code, test: Callable[[str], bool]) -> Lookup:
    return Lookup(code.position, tuple(None if each is None else float(test(each)) for each in code.values))


def _negated(condition: Number) -> Number:
    return Call("not", (condition,))


def _connected(function: str, conditions: Iterable[Number]) -> Number:
    flat: set[Number] = set()
    for each in conditions:
        flat.update(each.arguments if isinstance(each, Call) and each.function == function else [each])
    if function == "or":
        for text in {each.text for each in flat if isinstance(each, Among)}:
            tests = {each for each in flat if isinstance(each, Among) and each.text == text}
            flat = flat - tests | {Among(text, tuple(sorted({value for each in tests for value in each.values})))}
    return flat.pop() if len(flat) == 1 else Call(function, tuple(sorted(flat, key=repr)))


def _literal(value: Number | Text) -> str | None:
    return value.values[0] if isinstance(value, Code) and value.position == Constant(0.0) else None


def _as_number(value: Number | Text, written: exp.Expr) -> Number:
    if isinstance(value, Code) and (numbers := _codes_as_numbers(value)):
        return numbers
    if isinstance(value, Code | Free):
        raise refusal(f"{shown(written)} is text, and a number or a condition is needed there.")
    return value


def _codes_as_numbers(code: Code) -> Lookup | None:
    """Codes such as years can be reckoned with, if every one of them is a number."""
    numbers = tuple(None if each is None else _number(each) for each in code.values)
    return Lookup(code.position, numbers) if numbers.count(None) == code.values.count(None) else None


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def _constant(text: str) -> Constant:
    if (number := _number(text)) is None:
        raise refusal(f"{text[:40]} is not a number that a double can hold.")
    return Constant(number)
