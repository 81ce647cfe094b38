"""Converting between Rényi divergences and (ε, δ).

One inequality does all the work: Canonne, Kamath and Steinke (arXiv 2004.00010). A mechanism whose divergence
at one order α > 1 is at most α × ρ is (ε, δ)-private for

    ε = α × ρ + ln(1 − 1/α) − (ln δ + ln α) / (α − 1).

It holds at every order, so floats may choose the order. The value is then worked out to 60 digits and rounded against
the release at 12.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from veilpress.charge.cost import ORDERS, Cost
from veilpress.errors import LedgerError

Number = Decimal | Fraction | float
"""A float stands for the decimal that it prints as."""

_PRECISE = Context(prec=60)
_MARGIN = Fraction(1, 10**40)
"""More than the error of the logarithms."""


@dataclass(frozen=True)
class Loss:
    """What was spent, for people to read. The cap is the guarantee."""

    rho: float
    epsilon: float
    delta: float


@lru_cache(maxsize=256, typed=True)
def order_for(epsilon: Number, delta: Number) -> Fraction:
    """The order at which (ε, δ) allows the largest ρ. A cap fixes this order when it is made."""
    target, log_delta = float(epsilon), _float_ln(_exact(delta))

    def epsilon_at(gap: float) -> float:
        return (1 + gap) * _rho_that_suits(gap, log_delta) + _float_offset(gap, log_delta)

    return _order_where(epsilon_at, target, log_delta)


@lru_cache(maxsize=256, typed=True)
def rho_for(epsilon: Number, delta: Number) -> Fraction:
    """The largest ρ of zCDP that meets (ε, δ)."""
    order = order_for(epsilon, delta)
    return rounded(max(Fraction(0), (_exact(epsilon) - _offset(order, _exact(delta))) / order), ROUND_FLOOR)


def rho_at(cost: Cost, order: Fraction) -> Fraction:
    """The ρ of zCDP that costs as much at this order."""
    if not any(cost.curve):
        return cost.rho
    if order > ORDERS[-1]:
        raise LedgerError(
            f"A cap with so small an ε needs a Rényi order above {ORDERS[-1]}, where a model's cost is not known. "
            'Raise the cap with "veilpress budget amend".'
        )
    above = bisect_left(ORDERS, order)
    if above == 0:  # A divergence grows with its order.
        return cost.rho + cost.curve[0] / order
    # (α − 1) × divergence is convex in α, so it lies under its chord.
    low, high = ORDERS[above - 1], ORDERS[above]
    chord = (high - order) * (low - 1) * cost.curve[above - 1] + (order - low) * (high - 1) * cost.curve[above]
    return cost.rho + chord / ((high - low) * (order - 1) * order)


def fits(cost: Cost, epsilon: Number, delta: Number, times: int = 1) -> bool:
    """Whether a cap of (ε, δ) takes this many charges of a cost, given just the `delta_reserve` that they need."""
    rest = _exact(delta) - times * cost.delta
    if rest <= 0:
        return False
    order = order_for(epsilon, rest)
    if any(cost.curve) and order > ORDERS[-1]:
        return False
    return times * rho_at(cost, order) <= rho_for(epsilon, rest)


def epsilon_of(cost: Cost, delta: Number, order: Fraction | None = None) -> float:
    """The smallest ε that a cost is shown to meet at this δ, of which its own δ is a part. `order` is tried too."""
    rest = _exact(delta) - cost.delta
    if rest <= 0:
        return math.inf
    if not cost.rho and not any(cost.curve):
        return 0.0
    log_delta = _float_ln(rest)
    if any(cost.curve):
        orders = [Fraction(each) for each in ORDERS]
    else:
        orders = [_order_where(lambda gap: _rho_that_suits(gap, log_delta), float(cost.rho), log_delta)]
    best = min(orders, key=lambda each: float(each * rho_at(cost, each)) + _float_offset(float(each - 1), log_delta))
    epsilon = min(each * rho_at(cost, each) + _offset(each, rest) for each in (best, order or best))
    return float(rounded(max(epsilon, Fraction(0)), ROUND_CEILING))


def _offset(order: Fraction, delta: Fraction) -> Fraction:
    """An upper bound on ε − α × ρ."""
    return _ln(1 - 1 / order) - _ln(delta * order) / (order - 1) + _MARGIN


def _float_offset(gap: float, log_delta: float) -> float:
    """`_offset` at the order 1 + `gap`, roughly."""
    return -math.log1p(1 / gap) - (log_delta + math.log1p(gap)) / gap


def _rho_that_suits(gap: float, log_delta: float) -> float:
    """The ρ for which 1 + `gap` is the best order: there the derivative of ε in α is zero."""
    return -(log_delta + math.log1p(gap)) / gap / gap


def _order_where(falling: Callable[[float], float], target: float, log_delta: float) -> Fraction:
    """The order below 1/δ at which a falling function of α − 1 meets a target, to six digits."""
    low, high = math.log(1e-9), math.log(max(math.expm1(min(-log_delta, 300)), 1e-9))
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if falling(math.exp(middle)) > target else (low, middle)
    return 1 + Fraction(f"{math.exp(low):.6g}")


def _exact(number: Number) -> Fraction:
    return Fraction(str(number)) if isinstance(number, float) else Fraction(number)


def _ln(number: Fraction) -> Fraction:
    return Fraction(_PRECISE.ln(_PRECISE.divide(number.numerator, number.denominator)))


def _float_ln(number: Fraction) -> float:
    return math.log(number.numerator) - math.log(number.denominator)


def rounded(number: Fraction, direction: str) -> Fraction:
    """To 12 significant digits."""
    return Fraction(Context(prec=12, rounding=direction).divide(number.numerator, number.denominator))
