"""The checks, as plain data: those that follow from the spec, and the spec's own.

The first kind runs over the profile, which is one row of counts however large the extract is, and whoever counted.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from veilpress.errors import UsageError
from veilpress.spec.dataset import Spec
from veilpress.spec.section import may_be_thousands, thousands_or_decimals
from veilpress.spec.source import Expectation
from veilpress.validate import advice

_NUMBER_ARGUMENTS = {"min_value", "max_value", "value", "mostly", "threshold", "sum_total", "quantile_ranges"}
_SET_ARGUMENTS = {"value_set", "value_pairs_set"}


@dataclass(frozen=True)
class Limit:
    """A share of the rows that may not pass `validation.max_bad_rows`."""

    what: str
    advice: str
    share: float
    places: Sequence[Sequence[Any]] = ()
    """The file and line of the first such rows."""


def generated(spec: Spec, profile: Mapping[str, Any]) -> list[Limit]:
    """First the bad rows together, then each cause."""
    rows, places = max(profile["rows"], 1), profile.get("places", {})
    limits = [Limit(*advice.ALL_BAD_ROWS, profile["bad"] / rows)]
    for reason, (what, usual) in advice.set_aside(spec).items():
        if (count := profile["set_aside"][reason]) or (reason == "no_unit" and spec.unit is None):
            limits.append(Limit(what, profile.get(f"{reason}_advice", usual), count / rows, places.get(reason, ())))
    for name, counts in profile["columns"].items():
        for fault, cause in (("unreadable", advice.unreadable), ("missing", advice.missing)):
            limits.append(Limit(*cause(spec, name), counts[fault] / rows, places.get(f"{fault} {name}", ())))
    return limits


def own(spec: Spec) -> list[dict[str, Any]]:
    """The spec's expectations, with arguments typed to suit their columns: a spec leaves 1e6 and 0.50 as text."""
    return [
        {"type": _snake_case(each.type), "kwargs": _arguments(spec, each), "columns": each.columns}
        for each in spec.validation.expectations
    ]


def _arguments(spec: Spec, expectation: Expectation) -> dict[str, Any]:
    numeric = all(name in spec.measures for name in expectation.columns)
    typed = dict(expectation.kwargs)
    for key, value in typed.items():
        if key in _NUMBER_ARGUMENTS or (key in _SET_ARGUMENTS and numeric):
            typed[key] = _each(value, _number)
        elif key in _SET_ARGUMENTS or key in ("regex", "regex_list"):
            typed[key] = _each(value, lambda code: code if isinstance(code, str) else str(code).lower())
    return typed


def _each(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_each(each, change) for each in value]
    return None if value is None else change(value)


def _number(value: object) -> object:
    if isinstance(value, str):
        if may_be_thousands(value):
            raise UsageError(f"validation.expectations: {thousands_or_decimals(value)}.")
        with suppress(ValueError):
            return int(number) if (number := float(value)).is_integer() else number
    return value


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name.replace("KL", "Kl").replace("AToBe", "A_toBe")).lower()
