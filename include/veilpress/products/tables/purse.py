"""A part of the charge, spent round by round. Shares are exact fractions, so the parts add up to the whole."""

import math
from dataclasses import dataclass
from fractions import Fraction

from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.protocol import Measurer, Noisy
from veilpress.mechanisms.tallies import Clipped, Tally


@dataclass
class Purse:
    measurer: Measurer
    rho: Fraction

    def take(self, share: float = 1.0) -> Fraction:
        """A share of what is left. Only a share of 1 empties the purse."""
        # Six digits keep the fractions short, and hide how a processor rounded the share.
        taken = self.rho if share >= 1 else Fraction(f"{float(self.rho) * min(share, 0.999):.5e}")
        self.rho -= taken
        return taken

    def part(self, share: float) -> "Purse":
        return Purse(self.measurer, self.take(share))

    def sd(self, share: float = 1.0) -> float:
        """The noise that a share would buy, at a clip of 1."""
        return 1 / math.sqrt(2 * float(self.rho) * share)

    def share_for(self, sd: float, least: float, most: float) -> float:
        """The share that brings the noise down to `sd`, within limits."""
        return min(max((self.sd() / sd) ** 2, least), most)

    def ask(self, tally: Tally, clip: float, share: float = 1.0) -> Noisy:
        return self.measurer.ask(Clipped(tally=tally, clip=clip, spend=Spend(self.take(share))))
