"""The checks, as plain data: those that follow from the spec, and the spec's own.

The first kind runs over the profile, which is one row of counts however large the extract is, and whoever counted.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from veilpress.spec.dataset import Spec
from veilpress.spec.source import Expectation

_ASIDE = {
    "no_unit": ("rows with no unit", 'Fill in "{unit}", or leave such rows out with source.where.'),
    "no_period": ("rows whose period cannot be read", "Check source.period_column."),
    "no_answer": ("rows with an unreadable cell that source.where needs", "List its markers under source.missing."),
    "malformed": (
        "lines with more or fewer cells than the header",
        "Quote the cells that hold the delimiter, and remove notes below the table.",
    ),
}
_NUMBER_ARGUMENTS = {"min_value", "max_value", "value", "mostly", "threshold", "sum_total", "quantile_ranges"}
_SET_ARGUMENTS = {"value_set", "value_pairs_set"}


@dataclass(frozen=True)
class Limit:
    """A share of the rows that may not pass `validation.max_bad_rows`."""

    what: str
    advice: str
    share: float


def generated(spec: Spec, profile: Mapping[str, Any]) -> list[Limit]:
    """First the bad rows together, then each cause."""
    rows = max(profile["rows"], 1)
    limits = [Limit("bad rows", "", profile["bad"] / rows)]
    for reason, (what, advice) in _ASIDE.items():
        if profile["set_aside"][reason] or (reason == "no_unit" and spec.unit is None):
            advice = profile.get(f"{reason}_advice", advice)
            limits.append(Limit(what, advice.format(unit=spec.unit_name), profile["set_aside"][reason] / rows))
    for name, counts in profile["columns"].items():
        key, derive = f"columns.{name}", getattr(spec.columns[name], "derive", None)
        if derive and (derive.age or derive.days or getattr(derive, "date", None)):
            what, advice = (
                "values that cannot be read",
                "Check source.date_order, or list markers under source.missing.",
            )
        elif name in spec.measures:
            what, advice = "values that are not numbers", f"Check source.decimal, {key}.source and {key}.recode."
        else:
            what = "codes that are not in the code list"
            advice = f"Add them to {key}.codes, map them with {key}.recode, or set {key}.unknown to other."
        limits.append(Limit(f'{what} in "{name}"', advice, counts["unreadable"] / rows))
        advice = "Fill them in, or leave such rows out with source.where."
        limits.append(Limit(f'missing values in "{name}"', advice, counts["missing"] / rows))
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
        with suppress(ValueError):
            return int(number) if (number := float(value)).is_integer() else number
    return value


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name.replace("KL", "Kl").replace("AToBe", "A_toBe")).lower()
