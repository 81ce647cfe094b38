"""Calibration: how much noise a cost buys, for a given sensitivity."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from veilpress.charge.cost import Cost
from veilpress.intervals import Z90
from veilpress.mechanisms.checks import require

BOUND = 2**22
"""The integer that stands for a request's clip. With under 2**31 units in a shard, sums stay exact in a double."""

CODE_BOUND = 2**10
"""The integer that stands for a length of 1 in a code. Times `BOUND`, sums over under 2**31 units fit into 64 bits."""

Norm = Literal[1, 2]


def gaussian_scale(sensitivity: float, rho: Fraction) -> float:
    """The smallest σ with sensitivity² / 2σ² ≤ ρ (Canonne, Kamath and Steinke, arXiv 2004.00010, theorem 14)."""
    scale = sensitivity / math.sqrt(2 * rho)
    while Fraction(sensitivity) ** 2 > 2 * rho * Fraction(scale) ** 2:
        scale = math.nextafter(scale, math.inf)
    return scale


def laplace_scale(sensitivity: float, epsilon: Fraction) -> float:
    """The smallest scale with sensitivity / scale ≤ ε."""
    scale = float(Fraction(sensitivity) / epsilon)
    return scale if Fraction(sensitivity) <= epsilon * Fraction(scale) else math.nextafter(scale, math.inf)


@dataclass(frozen=True)
class Spend:
    """What one round may cost. A ρ buys Gaussian noise, and a pure ε buys Laplace noise."""

    amount: Fraction
    """ρ, or ε if it is `pure`. Either adds up over rounds."""
    pure: bool = False

    def __post_init__(self) -> None:
        require(self.amount > 0, "a cost is positive")

    def __mul__(self, share: Fraction) -> "Spend":
        return replace(self, amount=self.amount * share)

    @property
    def cost(self) -> Cost:
        """ε-DP is ε²/2-zCDP (Bun and Steinke, arXiv 1605.02065)."""
        return Cost(self.amount**2 / 2 if self.pure else self.amount)

    @property
    def norm(self) -> Norm:
        return 1 if self.pure else 2

    @property
    def sd(self) -> float:
        """Of the noise, for a sensitivity of 1."""
        return math.sqrt(2) * laplace_scale(1, self.amount) if self.pure else gaussian_scale(1, self.amount)

    @property
    def margin(self) -> float:
        """What the noise stays within 9 times in 10, for a sensitivity of 1."""
        return self.sd * (math.log(10) / math.sqrt(2) if self.pure else Z90)


def gaussian_tail(sensitivity: float, rho: Fraction, chance: Fraction) -> int:
    """A whole number that the noise reaches with at most this chance. It is rounded up, with room for float error.

    The discrete Gaussian is subgaussian: P(noise ≥ t) ≤ exp(−t² / 2σ²) (Canonne, Kamath and Steinke, arXiv 2004.00010).
    """
    return math.ceil(gaussian_scale(sensitivity, rho) * math.sqrt(-2 * math.log(chance)) * (1 + 1e-9))
