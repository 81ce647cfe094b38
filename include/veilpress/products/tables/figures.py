"""Estimates with their intervals."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats

Z90 = 1.6448536269514722


@dataclass(frozen=True)
class Figures:
    """One statistic for each published row, with a 90% interval."""

    value: Floats
    low: Floats
    high: Floats
    echo: Floats
    """The correlation of its error with that in the release before. What the two share cancels in their difference."""

    @classmethod
    def around(cls, value: Floats, variance: Floats, limits: tuple[float, float] = (-np.inf, np.inf)) -> "Figures":
        reach = Z90 * np.sqrt(variance)
        return cls(value.clip(*limits), (value - reach).clip(*limits), (value + reach).clip(*limits), 0 * value)

    def stacked(self) -> Floats:
        return np.stack([self.value, self.low, self.high, self.echo])

    def since(self, earlier: "Figures") -> "Figures":
        def reach(now: Floats, then: Floats) -> Floats:
            return np.asarray(np.sqrt((now**2 + then**2 - 2 * self.echo * now * then).clip(0)))

        change = self.value - earlier.value
        low = change - reach(self.value - self.low, earlier.high - earlier.value)
        return Figures(change, low, change + reach(self.high - self.value, earlier.value - earlier.low), self.echo)
