"""Conditions on one row. They can compare a cell with a constant and nothing else, so no row bears on another."""

import re
from collections import defaultdict
from datetime import date
from itertools import product
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from veilpress.spec.code_lists import Code
from veilpress.spec.section import Section


def _as_list(value: object) -> object:
    return value if value is None or isinstance(value, list | tuple) else [value]


Codes = Annotated[tuple[Code, ...], BeforeValidator(_as_list, json_schema_input_type=list[Code] | Code)]


def _markers(value: object) -> object:
    if isinstance(value, str) and re.search(r",(?!\d)|;", value):
        raise ValueError('write several markers in brackets, as in [-1, -9], and one with a comma as ["n/a, refused"]')
    return _as_list(value)


Markers = Annotated[tuple[Code, ...], BeforeValidator(_markers, json_schema_input_type=list[Code] | Code)]
Limit = Annotated[float | date, Field(union_mode="left_to_right")]


class Comparison(Section):
    """A cell passes if it meets every key that is given."""

    one_of: Codes | None = None
    """The cell is one of these. A bare value or list in place of the comparison means the same."""
    not_in: Codes | None = None
    """The cell is none of these."""
    starts_with: Codes | None = None
    """The cell starts with one of these."""
    min: Limit | None = None
    """The cell is this number or date, or above it."""
    max: Limit | None = None
    """The cell is this number or date, or below it."""
    above: Limit | None = None
    """The cell is above this number or date."""
    below: Limit | None = None
    """The cell is below this number or date."""
    missing: bool | None = None
    """The cell is missing, or with `false`, is not."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(value is None for _, value in self):
            raise ValueError("a comparison needs a value, a list, or keys such as min and not_in")
        if len({isinstance(limit, date) for limit in self.limits.values()}) > 1:
            raise ValueError("the limits of a comparison are all numbers or all dates")
        if () in (self.one_of, self.starts_with):
            raise ValueError("no cell is in an empty list; fill it in")
        lows, highs = ([key for key in keys if key in self.limits] for keys in (("min", "above"), ("max", "below")))
        for low, high in product(lows, highs):
            ends = self.limits[low], self.limits[high]
            if ends[0] != min(ends) or (ends[0] == ends[1] and (low, high) != ("min", "max")):
                raise ValueError(f"no cell can meet both {low} and {high}; for either, write a list of two conditions")
        return self

    @property
    def limits(self) -> dict[str, float | date]:
        return {key: limit for key in ("min", "max", "above", "below") if (limit := getattr(self, key)) is not None}


def _spelt_out(value: object) -> object:
    return value if isinstance(value, dict | Comparison) else {"one_of": value}


def _alternatives(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("a condition maps columns to what they must hold, as in {state: [CA, NY], age: {min: 18}}")
    return _as_list(value)


_Comparison = Annotated[Comparison, BeforeValidator(_spelt_out, json_schema_input_type=Comparison | list[Code] | Code)]
_All = Annotated[dict[str, _Comparison], Field(min_length=1)]

Condition = Annotated[
    tuple[_All, ...], Field(min_length=1), BeforeValidator(_alternatives, json_schema_input_type=_All | list[_All])
]
"""Columns and what each must hold. A list of such conditions holds if any of them does."""

_ANSWERS = {"true", "false", "yes", "no", "y", "n", "0", "1"}


def searches(condition: Condition) -> list[tuple[Comparison, list[str]]]:
    """Each comparison that the alternatives put to one column after another, to find a code in a list of codes.

    An empty cell there means that the list is shorter, where an empty answer to a question means that it is not known.
    A search is told by `starts_with`, or by columns that differ only in a number and codes that are no yes or no.
    """
    found: defaultdict[tuple[Comparison, str], dict[str, None]] = defaultdict(dict)
    for choice in condition:
        for name, comparison in choice.items():
            if comparison.missing is not None or list(choice.values()).count(comparison) > 1:
                continue
            if comparison.starts_with:
                found[comparison, ""][name] = None
            elif {code.lower() for code in comparison.one_of or ()} - _ANSWERS:
                found[comparison, re.sub(r"[\W\d_]", "", name.casefold())][name] = None
    return [(comparison, list(names)) for (comparison, _), names in found.items() if len(names) > 1]
