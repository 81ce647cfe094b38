"""What a mechanism costs, exactly."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest

ORDERS = (*range(2, 65), 80, 96, 128, 192, 256, 384, 512, 1024)
"""The Rényi orders at which a curve is given. They are part of the ledger's format."""


@dataclass(frozen=True)
class Cost:
    """Except with probability `delta`, the Rényi divergence at order α is at most `rho` × α + `curve`(α)."""

    rho: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)
    curve: tuple[Fraction, ...] = ()
    """One value for each of `ORDERS`, or none."""
    individual: Fraction = Fraction(0)
    """The further ρ that a unit of full weight pays from the account's allowance. Caps count the allowance instead."""

    def __post_init__(self) -> None:
        if not all(isinstance(part, Fraction) and part >= 0 for part in self._parts):
            raise ValueError("a cost is made of fractions that are not negative")
        if len(self.curve) not in (0, len(ORDERS)):
            raise ValueError("a curve has one value for each order")

    def __add__(self, other: "Cost") -> "Cost":
        curve = tuple(a + b for a, b in zip_longest(self.curve, other.curve, fillvalue=Fraction(0)))
        return Cost(self.rho + other.rho, self.delta + other.delta, curve, self.individual + other.individual)

    def covers(self, other: "Cost") -> bool:
        return all(own >= theirs for own, theirs in zip_longest(self._parts, other._parts, fillvalue=0))

    @property
    def _parts(self) -> tuple[Fraction, ...]:
        return self.rho, self.delta, self.individual, *self.curve
