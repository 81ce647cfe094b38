"""A group's count and sum, measured as two counts: its weight at each end of its window."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.weighted import Scoring
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.strategy import best_code
from veilpress.products.tables.weights import Weights
from veilpress.products.tables.window import Window

_COUNT_WEIGHT = 0.3
"""How much a group's count is wanted beside its sum, when no other round has it. Tuned on the calibration benchmark."""


@dataclass(frozen=True)
class Moments:
    """Each group's kept count and its sum of distances from `origin`, with the covariance of their noise."""

    window: Window
    origin: float
    count: Belief
    sum: Belief
    covariance: Floats

    @classmethod
    def measure(
        cls, budget: SubBudget, weights: Weights, window: Window, centre: Floats, sums: bool, share: float = 1.0
    ) -> "Moments":
        """The code serves means near `centre` and, if they are asked for, `sums`."""
        origin, width = window.grid.mean, window.high - window.low
        place = np.quantile((centre - window.low) / width, [0.25, 0.75])
        workload = [[-each, 1 - each] for each in place] + [[_COUNT_WEIGHT, _COUNT_WEIGHT]]
        ends = np.median([window.low, window.high], axis=1)
        workload += [list(ends / np.abs(ends).max())] * sums
        reading = budget.weigh(
            weights.weighting, Scoring("value", window.low, window.high, best_code(np.array(workload))), share
        )
        ends, ones, scale = np.column_stack([window.low, window.high]) - origin, np.ones(2), weights.weight**-2.0
        count = Belief(reading.counts @ ones, ones @ reading.covariance @ ones * scale)
        total = Belief((reading.counts * ends).sum(axis=1), (ends @ reading.covariance * ends).sum(axis=1) * scale)
        return cls(window, origin, count, total, ends @ reading.covariance @ ones * scale)

    def given(self, count: Belief) -> "Moments":
        """With a better estimate of the count, which also tells of the noise that the sum shares with it."""
        slope = self.covariance / self.count.variance
        variance = (self.sum.variance - slope * self.covariance).clip(0) + slope**2 * count.variance
        total = Belief(self.sum.mean + slope * (count.mean - self.count.mean), variance)
        return Moments(self.window, self.origin, count, total, slope * count.variance)

    def variance_around(self, mean: Floats) -> Floats:
        """Of the noise in the sum of distances from this mean."""
        distance = mean - self.origin
        return self.sum.variance - 2 * distance * self.covariance + distance**2 * self.count.variance
