"""Caps, and how much of one is used. Every decision here is exact, and nothing here reads or writes.

A cap is a Rényi filter (Feldman and Zrnic, arXiv 2008.11193): it adds up divergences at one order, which was
fixed before any of them was known, and beside them the mechanisms' own δ (Whitehouse et al., arXiv 2203.05481).
Dividing by that order puts every figure on the scale of ρ.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Self

from veilpress.charge.accounting import Loss, epsilon_of, order_for, rho_at, rho_for
from veilpress.charge.cost import Cost
from veilpress.spec.budget import CapSpec
from veilpress.spec.periods import Period

Span = tuple[Period, ...]
"""The periods whose rows a charge reads, in order."""

_ROUNDING = Fraction(1, 10**10)
"""Shares are rounded down to 12 digits, so those that fill a cap leave less than this part of it."""

Scope = tuple[int | None, str | None, str | None]
"""A cap's months, product and analyst. An account has at most one cap of each scope."""

LIFETIME: Scope = (None, None, None)


@dataclass(frozen=True)
class Cap:
    epsilon: Decimal
    delta: Decimal
    delta_reserve: Decimal
    months: int | None
    product: str | None
    analyst: str | None
    order: Fraction
    rho: Fraction
    """What may be spent at `order`."""

    @classmethod
    def made(cls, spec: CapSpec) -> Self:
        target = (spec.epsilon, Fraction(spec.delta) - Fraction(spec.delta_reserve))
        scope = (spec.months, spec.product, spec.analyst)
        return cls(spec.epsilon, spec.delta, spec.delta_reserve, *scope, order_for(*target), rho_for(*target))

    @property
    def scope(self) -> Scope:
        return (self.months, self.product, self.analyst)

    @property
    def terms(self) -> tuple[Decimal, Decimal, Decimal]:
        return (self.epsilon, self.delta, self.delta_reserve)

    @property
    def name(self) -> str:
        name = f"{self.months}-month cap" if self.months else "lifetime cap"
        if self.product:
            name += f' for the product "{self.product}"'
        return f'{name} for the analyst "{self.analyst}"' if self.analyst else name

    @property
    def limit(self) -> str:
        reserve = f", δ reserve {float(self.delta_reserve):.10g}" if self.delta_reserve else ""
        return f"ε {float(self.epsilon):.10g}, δ {float(self.delta):.10g}{reserve}"

    def counts(self, product: str, analyst: str | None) -> bool:
        return self.product in (None, product) and self.analyst in (None, analyst)


@dataclass(frozen=True)
class Use:
    """How much of a cap is spent: in one window, or for all time."""

    cap: Cap
    rho: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)
    start: int | None = None
    """The window's first month."""

    @property
    def rho_left(self) -> Fraction:
        """It is 0 if only rounding has left anything. `passed` is exact."""
        left = self.cap.rho - self.rho
        return left if left > self.cap.rho * _ROUNDING else Fraction(0)

    @property
    def passed(self) -> bool:
        return self.rho > self.cap.rho or (self.delta > 0 and self.delta > Fraction(self.cap.delta_reserve))

    @property
    def window(self) -> str | None:
        if self.start is None or self.cap.months is None:
            return None
        return f"{Period(self.start, 'month')} to {Period(self.start + self.cap.months - 1, 'month')}"


def uses(cap: Cap, spent: Mapping[Span, Cost], touching: Span = ()) -> Iterator[Use]:
    """A cap's use for all time, or in each window that holds any of what was spent, in order.

    A charge counts in every window that it touches. Windows move in steps of the shortest period that they touch:
    over quarters alone, a window starts with a quarter, and one that touches a monthly charge may start in any month.
    With `touching`, the windows are only those that touch one of these periods.
    """
    if cap.months is None:
        total = sum(spent.values(), Cost())
        yield Use(cap, rho_at(total, cap.order), total.delta)
        return
    months = cap.months
    wanted = {start for period in touching for start in _starts(period, months)}
    starts = {
        start for span in spent for period in span for start in _starts(period, months) if not start % period.months
    }
    amounts = {span: (rho_at(cost, cap.order), cost.delta) for span, cost in spent.items()}
    # A sweep over the windows' starts, in whole multiples of one small fraction, which add far faster.
    scale = math.lcm(*(part.denominator for amount in amounts.values() for part in amount))
    changes: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for span, amount in amounts.items():
        rho, delta = (part.numerator * (scale // part.denominator) for part in amount)
        counted_before = _starts(span[0], months).start
        for reach in (_starts(period, months) for period in span):
            if reach.stop > counted_before:
                changes[max(reach.start, counted_before)].append((rho, delta))
                changes[reach.stop].append((-rho, -delta))
                counted_before = reach.stop
    rho = delta = 0
    for start in sorted(starts | changes.keys()):
        for more_rho, more_delta in changes.get(start, ()):
            rho, delta = rho + more_rho, delta + more_delta
        if start in starts and (start in wanted or not touching):
            yield Use(cap, Fraction(rho, scale), Fraction(delta, scale), start)


def fullest(cap: Cap, among: Iterable[Use]) -> Use:
    """A use that passes the cap, if any does, and else the one with the least left."""
    return max(among, key=lambda use: (use.passed, use.rho, use.start or 0), default=Use(cap))


def loss_of(total: Cost, caps: Sequence[Cap]) -> Loss:
    """The loss at the lifetime cap's δ, and above it by any δ that was spent before the cap was lowered."""
    cap = next(cap for cap in caps if cap.scope == LIFETIME)
    delta = Fraction(cap.delta) + max(total.delta - Fraction(cap.delta_reserve), Fraction(0))
    return Loss(float(rho_at(total, cap.order)), epsilon_of(total, delta, cap.order), float(delta))


def _starts(period: Period, months: int) -> range:
    """Where the windows of this length start that touch a period."""
    return range(period.first_month - months + 1, period.last_month + 1)


def figure(number: Fraction | float, digits: int = 4) -> str:
    return f"{float(number):.{digits}g}"


def cost_in_words(rho: Fraction | float, individual: Fraction | float) -> str:
    """What follows "ρ". The ordinary charge of a release on the allowance is never shown alone."""
    return figure(rho) + (f", and up to {figure(individual)} of each unit's allowance" if individual else "")
