"""Rounds that are paid from the account's allowance, where each unit pays by its own weight (`measure/taper.py`)."""

from dataclasses import dataclass
from fractions import Fraction
from typing import cast

from veilpress.arrays import Arrays
from veilpress.charge.cost import Cost
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.protocol import Answer, Measurer, Noisy, Request
from veilpress.mechanisms.tallies import Clipped, Lengths, Overall
from veilpress.mechanisms.weighted import Weighted

LEAST_WEIGHT = Fraction(13, 32)
"""No unit's weight is lower while the allowance lasts, so each still shows in every round, and what the lower weights
take away can be measured cell by cell. Tuned on simulated hospital stays and Medicare's."""

Taperable = Clipped | Lengths | Overall | Weighted


@dataclass(frozen=True, eq=False, kw_only=True)
class Individual(Request[Noisy]):
    """A request in which each unit's bound is scaled by its weight. The noise is that of the full bound.

    A unit of weight w is cut to w times the clip. So in a histogram of the lengths of a table's counts it counts as w,
    at its length / w: that is the clip which would keep it whole, and the histogram still adds up to all that it has.
    """

    request: Taperable

    def __post_init__(self) -> None:
        require(isinstance(self.request, Weighted) or not self.request.spend.pure, "an allowance buys Gaussian noise")

    @property
    def cost(self) -> Cost:
        return Cost(individual=self.request.cost.rho)

    def read(self, drawn: Arrays) -> Noisy:
        return self.request.read(drawn)


@dataclass(frozen=True)
class OnAllowance:
    """A measurer that pays for every request from the allowance."""

    measurer: Measurer

    @property
    def rho_left(self) -> Fraction:
        return self.measurer.individual_left

    @property
    def individual_left(self) -> Fraction:
        return self.measurer.individual_left

    def ask(self, request: Request[Answer], /) -> Answer:
        return cast(Answer, self.measurer.ask(Individual(request=cast(Taperable, request))))
