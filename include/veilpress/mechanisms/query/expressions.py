"""Expressions over one row. Every function here is total: no value can make it fail or warn.

A number is a double, with NaN for NULL. A condition is the number 1, 0 or NULL. Whatever is not finite, such as a
division by zero or an overflow, is NULL.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.arrays import Floats
from veilpress.mechanisms.checks import require
from veilpress.text.units import canonical


@dataclass(frozen=True)
class Constant:
    """A number, or NULL."""

    value: float | None


@dataclass(frozen=True)
class Field:
    """A measure, or a dimension's position in its code list, in the query's `table`-th table."""

    table: int
    name: str


@dataclass(frozen=True)
class Call:
    """One of `_FUNCTIONS`, applied to numbers."""

    function: str
    arguments: tuple["Number", ...]

    def __post_init__(self) -> None:
        count = len(self.arguments)
        require(self.function in _FUNCTIONS and count == _ARITY.get(self.function, max(count, 1)), "a call is known")


@dataclass(frozen=True)
class Lookup:
    """A number out of a public list."""

    position: "Number"
    values: tuple[float | None, ...]


@dataclass(frozen=True)
class Code:
    """A text out of a public list."""

    position: "Number"
    values: tuple[str | None, ...]


@dataclass(frozen=True)
class Free:
    """A text that has no code list."""

    table: int
    name: str
    is_id: bool


@dataclass(frozen=True)
class Among:
    """SQL's IN, for a text that has no code list."""

    text: Free
    values: tuple[str, ...]


@dataclass(frozen=True)
class Like:
    """SQL's LIKE or ILIKE, for a text that has no code list."""

    text: Free
    pattern: str
    any_case: bool


@dataclass(frozen=True)
class Compare:
    """A comparison of two texts."""

    function: str
    """`equal`, `less` or `less_equal`."""
    arguments: tuple["Text", "Text"]

    def __post_init__(self) -> None:
        require(self.function in ("equal", "less", "less_equal"), "texts are compared for equality or order")


Number = Constant | Field | Call | Lookup | Among | Like | Compare
Text = Code | Free


def _strict(function: Callable[[Floats, Floats], NDArray[Any]]) -> Callable[[Floats, Floats], Floats]:
    return lambda left, right: np.where(np.isnan(left) | np.isnan(right), np.nan, function(left, right))


def _flag(number: Floats) -> Floats:
    """As a condition, any number but 0 is true."""
    return np.abs(np.sign(number))


_FUNCTIONS: dict[str, Callable[..., NDArray[Any]]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "abs": np.abs,
    "floor": np.floor,
    "least": lambda *each: reduce(np.fmin, each),
    "greatest": lambda *each: reduce(np.fmax, each),
    "coalesce": lambda *each: reduce(lambda a, b: np.where(np.isnan(a), b, a), each),
    "if": lambda condition, then, otherwise: np.choose(_flag(condition) == 1, (otherwise, then)),
    "equal": _strict(np.equal),
    "less": _strict(np.less),
    "less_equal": _strict(np.less_equal),
    "is_null": np.isnan,
    "not": lambda condition: 1 - _flag(condition),
    "and": lambda *each: reduce(lambda a, b: np.where((a == 0) | (b == 0), 0, a * b), map(_flag, each)),
    "or": lambda *each: reduce(lambda a, b: np.where((a == 1) | (b == 1), 1, a + b), map(_flag, each)),
}
_ARITY = {
    **dict.fromkeys(("abs", "floor", "is_null", "not"), 1),
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "equal", "less", "less_equal"), 2),
    "if": 3,
}
"""The other functions take any number of arguments. NumPy would take a spare one for a column to overwrite."""


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """Rows to evaluate expressions on."""

    size: int
    column: Callable[[Field | Free], NDArray[Any]]
    """As in `Rows`."""

    def numbers(self, node: Number) -> Floats:
        match node:
            case Constant(value):
                return np.full(self.size, np.nan if value is None else value)
            case Field():
                held = self.column(node)
                return held if held.dtype.kind == "f" else np.where(held < 0, np.nan, held)
            case Lookup(position, values):
                return np.array([*values, None], np.float64)[self.positions(position, len(values))]
            case Call(function, arguments):
                with np.errstate(all="ignore"):
                    result = np.asarray(_FUNCTIONS[function](*map(self.numbers, arguments)), np.float64)
                return np.where(np.isfinite(result), result + 0.0, np.nan)  # Adding 0 leaves one zero of the two.
            case Among(text, values):
                texts = self.texts(text)
                return _truth(pc.if_else(pc.is_valid(texts), pc.is_in(texts, _spelt(values, text.is_id)), None))
            case Like(text, pattern, any_case):
                return _truth(pc.match_like(self.texts(text), pattern, ignore_case=any_case or text.is_id))
            case Compare(function, sides):
                return _truth(getattr(pc, function)(*map(self.texts, sides)))

    def texts(self, node: Text) -> pa.Array:
        if isinstance(node, Free):
            return pa.array(self.column(node), pa.large_string(), from_pandas=True)
        values = pa.array([*node.values, None], pa.large_string())
        return values.take(self.positions(node.position, len(node.values)))

    def positions(self, node: Number, size: int) -> NDArray[np.int64]:
        """Places in a list of this size. NULL, and whatever is outside the list, is `size`."""
        numbers = self.numbers(node)
        return np.where((numbers >= 0) & (numbers < size), numbers, size).astype(np.int64)

    def holds(self, conditions: tuple[Number, ...]) -> NDArray[np.bool_]:
        return reduce(np.logical_and, (_flag(self.numbers(each)) == 1 for each in conditions), np.ones(self.size, bool))


def fields_of(node: Number | Text) -> Iterator[Field | Free]:
    match node:
        case Field() | Free():
            yield node
        case Call(_, arguments) | Compare(_, arguments):
            for argument in arguments:
                yield from fields_of(argument)
        case Lookup(inner) | Code(inner) | Among(inner) | Like(inner):
            yield from fields_of(inner)


def tables_of(node: Number | Text) -> set[int]:
    return {field.table for field in fields_of(node)}


def numbered(values: pa.Array) -> NDArray[np.int64]:
    """One number for each distinct value, and -1 for NULL."""
    return np.asarray(pc.dictionary_encode(values).indices.fill_null(-1).to_numpy(), np.int64)


def _truth(flags: pa.Array) -> Floats:
    return np.asarray(flags.cast(pa.float64()).fill_null(np.nan).to_numpy(), np.float64)


def _spelt(values: tuple[str, ...], as_ids: bool) -> pa.Array:
    """Ids have one spelling in a snapshot, so those that a query names get the same."""
    texts = pa.array(values, pa.string())
    return (canonical(texts) if as_ids else texts).cast(pa.large_string())
