"""A part of the charge, spent round by round. Shares are exact fractions, so the parts add up to the whole."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import CODE_BOUND, Spend
from veilpress.mechanisms.individual import OnAllowance
from veilpress.mechanisms.protocol import Measurer, Noisy
from veilpress.mechanisms.tallies import Clipped, Tally
from veilpress.mechanisms.weighted import Coding, Weighted, Weighting

Key = TypeVar("Key")


@dataclass(frozen=True)
class Reading:
    """A weighted round, decoded into the count that each group has in each row of the code."""

    counts: Floats
    """Groups × rows of the code."""
    covariance: Floats
    """Of the noise in a group's counts, if its weight is 1. It grows as 1 / weight²."""


@dataclass
class SubBudget:
    measurer: Measurer
    rho: Fraction
    ordinary: "SubBudget | None" = None
    """Where `rho` is from the allowance: the same part of the ordinary charge, whose rounds see every unit whole."""

    @classmethod
    def whole(cls, measurer: Measurer) -> "SubBudget":
        charged = cls(measurer, measurer.rho_left)
        return cls(OnAllowance(measurer), measurer.individual_left, charged) if measurer.individual_left else charged

    def take(self, share: float = 1.0) -> Fraction:
        """A share of what is left. Only a share of 1 leaves nothing."""
        # Six digits keep the fractions short, and hide how a processor rounded the share.
        taken = self.rho if share >= 1 else Fraction(f"{float(self.rho) * min(share, 0.999):.5e}")
        self.rho -= taken
        return taken

    def part(self, share: float) -> "SubBudget":
        return SubBudget(self.measurer, self.take(share), self.ordinary and self.ordinary.part(share))

    def divide(self, weights: Mapping[Key, float]) -> dict[Key, "SubBudget"]:
        """All that is left, in proportion to the allocation weights."""
        claims = list(weights.values())
        return {key: self.part(claims[place] / sum(claims[place:])) for place, key in enumerate(weights)}

    def sd(self, share: float = 1.0) -> float:
        """The noise that a share would buy, at a clip of 1."""
        return 1 / math.sqrt(2 * float(self.rho) * share)

    def share_for(self, sd: float, least: float, most: float) -> float:
        """The share that brings the noise down to `sd`, within limits."""
        return min(max((self.sd() / sd) ** 2, least), most)

    def ask(self, tally: Tally, clip: float, share: float = 1.0) -> Noisy:
        return self.measurer.ask(Clipped(tally=tally, clip=clip, spend=Spend(self.take(share))))

    def weigh(self, weighting: Weighting, coding: Coding, share: float = 1.0) -> Reading:
        answer = self.measurer.ask(Weighted(weighting=weighting, coding=coding, rho=self.take(share)))
        decoder = np.linalg.pinv(coding.code / CODE_BOUND)
        counts = answer.values @ decoder / weighting.counts.groups.weight[:, None]
        return Reading(counts, answer.sd**2 * decoder.T @ decoder)
