"""A query as it was asked: its text, its datasets and its settings, each within its limits."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from veilpress.errors import UsageError
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

Amount = Decimal | float | str

_LIMITS = {"rho": ("1e-9", "1e6"), "epsilon": ("1e-4", "1000"), "delta": ("1e-100", "0.001")}
_LONGEST_NUMBER = 40
_MOST_ROWS = 999_999


@dataclass(frozen=True)
class QuerySource:
    spec: Spec
    period: Period
    input: str | None = None


@dataclass(frozen=True)
class Asked:
    sql: str
    source: QuerySource
    others: Sequence[QuerySource]
    rho: Decimal | None
    epsilon: Decimal | None
    delta: Decimal | None
    max_rows: int | None
    analyst: str | None
    revision: int | None
    """Which of this question's answers is meant, from 1. Without it, the latest."""

    @classmethod
    def of(
        cls,
        spec: Spec,
        sql: str,
        period: str,
        rho: Amount | None = None,
        epsilon: Amount | None = None,
        delta: Amount | None = None,
        max_rows: int | None = None,
        analyst: str | None = None,
        revision: int | None = None,
        others: Sequence[tuple[Spec, str | None]] = (),
        input: str | None = None,
    ) -> "Asked":
        if (rho is None) == (epsilon is None):
            raise UsageError("Give the query's cost as either rho or epsilon.")
        if max_rows is not None and not 1 <= max_rows <= _MOST_ROWS:
            raise UsageError(f"The most rows of a unit is a whole number from 1 to {_MOST_ROWS}.")
        if analyst is not None and not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", analyst):
            raise UsageError("An analyst's name has lower-case letters, digits and underscores.")
        if revision is not None and revision < 1:
            raise UsageError("Revisions are numbered from 1.")
        own = QuerySource(spec, Period.parse(period, spec.period), input)
        joined = [
            QuerySource(other, Period.parse(named, other.period) if named else _holding(own.period, other))
            for other, named in others
        ]
        cost = _amount("rho", rho), _amount("epsilon", epsilon), _amount("delta", delta)
        return cls(sql, own, joined, *cost, max_rows, analyst, revision)


def _amount(name: str, given: Amount | None) -> Decimal | None:
    """By way of its text, so that the float 0.1 is the same cost, and so the same query, as `--rho 0.1`."""
    if given is None:
        return None
    text, (low, high) = str(given), _LIMITS[name]
    with suppress(InvalidOperation):
        if len(text) <= _LONGEST_NUMBER and Decimal(low) <= Decimal(text) <= Decimal(high):
            return Decimal(text)
    raise UsageError(f"Give {name} as a number from {low} to {high}.")


def _holding(period: Period, other: Spec) -> Period:
    found = Period.containing(period.first_day, other.period)
    if found.last_month < period.last_month:
        raise UsageError(f"{period} has more than one {other.period}. Say which to join: --with SPEC@{found}.")
    return found
