"""Rebuilding a planner's request out of plain data, so that none of the planner's code or memory gets near rows.

Each value must have exactly the type that its field declares: a subclass could override a method, and an array of
objects could hold anything. The copy shares nothing that can change, and has no attribute but its fields. Types are
compared with `is`, since a metaclass can answer `==`.

Whole numbers and nesting are limited here for all requests. NumPy takes a longer integer in some arrays and not in
others, and a join evaluates expressions further down the stack once it has a row. Either would fail on some rows only.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from fractions import Fraction
from functools import cache
from inspect import isabstract
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.measure.evaluators.table import EVALUATORS
from veilpress.measure.evaluators.tallies import TALLIES
from veilpress.mechanisms.checks import MOST_LEVELS, require
from veilpress.mechanisms.protocol import Request

_ARRAYS: Mapping[Any, str] = {Floats: "<f8", Integers: "<i8", NDArray[np.int32]: "<i4", NDArray[np.bool_]: "?"}
_WHOLE = (int, np.int64, np.int32)
_SCALARS: Mapping[Any, tuple[type, ...]] = {
    NoneType: (NoneType,),
    str: (str,),
    bool: (bool, np.bool_),
    int: _WHOLE,
    float: (float, np.float64, np.float32, *_WHOLE),
}
"""For each declared type, the types that are converted to it."""


@dataclass(frozen=True, eq=False)
class Vetted:
    """The measurer's own copy of a request, and what identifies it in a replay."""

    request: Request[Any]
    name: str
    digest: str
    """Of all that is exact in it: structure, shapes, integers, fractions and texts. It holds no class's name."""
    floats: Floats
    """All the rest, in order."""


def vet(request: object) -> Vetted:
    """Raise a TypeError for anything but plain data, and a ValueError for parameters that do not fit together."""
    copier = _Copier()
    copy = copier.copy(request, Request)
    digest = hashlib.sha256(json.dumps(copier.exact).encode()).hexdigest()
    return Vetted(copy, EVALUATORS[type(copy)][0], digest, np.concatenate([copier.scalars, *copier.arrays]))


class _Copier:
    def __init__(self) -> None:
        self.exact: list[object] = []
        self.scalars: list[float] = []
        self.arrays: list[Floats] = []
        self._level = 0

    def copy(self, value: Any, declared: Any) -> Any:
        hint = self._choose(value, declared)
        if hint is int:
            _check_whole([value])
        if hint in _SCALARS:
            return self._scalar(value, hint)
        if hint in _ARRAYS:
            return self._array(value, _ARRAYS[hint])
        if hint is Fraction:
            return Fraction(*(self._scalar(part, self._choose(part, int)) for part in value.as_integer_ratio()))
        if isinstance(hint, type) and is_dataclass(hint):
            parts, self._level = {}, self._level + 1
            require(self._level <= MOST_LEVELS, "its parts are not nested too deeply")
            for name, part in _declared(hint):
                parts[name] = self.copy(getattr(value, name), part)
            self._level -= 1
            return hint(**parts)
        origin, inner = get_origin(hint), get_args(hint)
        if origin is Literal:
            return text if (text := self.copy(value, str)) in inner else _refuse(declared)
        items = tuple(value.items()) if origin is Mapping else value
        self.exact.append(len(items))
        if origin is Mapping:
            return {self.copy(key, inner[0]): self.copy(item, inner[1]) for key, item in items}
        if inner[0] is int and inner[-1] is ... and all(type(item) is int for item in items):
            _check_whole(items)
            self.exact.append(items)  # A feature's levels may be many.
            return items
        hints = inner[:1] * len(items) if inner[-1] is ... else inner
        return tuple(map(self.copy, items, hints)) if len(hints) == len(items) else _refuse(declared)

    def _choose(self, value: object, declared: Any) -> Any:
        """The one of the declared alternatives that the value is."""
        for label, hint, types in _alternatives(declared):
            if any(type(value) is each for each in types):
                self.exact.append(label)
                return hint
        return _refuse(declared)

    def _scalar(self, value: Any, hint: type) -> Any:
        plain = None if value is None else hint(value)
        (self.scalars if hint is float else self.exact).append(plain)  # type: ignore[arg-type]
        return plain

    def _array(self, value: NDArray[Any], dtype: str) -> NDArray[Any]:
        copy = np.empty(value.shape, dtype)
        np.copyto(copy, value, casting="same_kind")  # It refuses objects, texts and records.
        self.exact.append(copy.shape)
        if copy.dtype.kind == "f":
            self.arrays.append(copy.ravel())
        else:
            self.exact.append(hashlib.sha256(copy.tobytes()).hexdigest())
        return copy


def _check_whole(numbers: Iterable[int]) -> None:
    require(all(-(2**63) <= each < 2**63 for each in numbers), "a whole number fits into 64 bits")


@cache
def _declared(kind: Any) -> tuple[tuple[str, Any], ...]:
    hints = get_type_hints(kind)
    return tuple((each.name, hints[each.name]) for each in fields(kind))


def _alternatives(declared: Any) -> Iterable[tuple[object, Any, tuple[type, ...]]]:
    """Each with its label in the digest, and the exact types that pass for it."""
    if get_origin(declared) in (Union, UnionType) and declared not in _ARRAYS:
        return [(place, hint, _types(hint)) for place, hint in enumerate(get_args(declared))]
    if isabstract(declared):
        closed: dict[type, tuple[str, object]] = {**EVALUATORS, **TALLIES}
        return [(name, kind, (kind,)) for kind, (name, _) in closed.items() if issubclass(kind, declared)]
    return [(0, declared, _types(declared))]


@cache
def _types(hint: Any) -> tuple[type, ...]:
    if hint in _ARRAYS:
        return (np.ndarray,)
    containers: dict[Any, type] = {Literal: str, Mapping: dict, tuple: tuple}
    return _SCALARS.get(hint) or (containers.get(get_origin(hint), hint),)


def _refuse(declared: Any) -> Any:
    raise TypeError(f"A request holds something that is not exactly a {declared}, so it is kept away from the rows.")
