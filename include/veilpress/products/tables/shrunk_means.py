"""Each group's mean, shrunk towards other groups' and towards the release before."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from veilpress.arrays import Floats
from veilpress.products.tables.mixture import shrunk
from veilpress.products.tables.moments import Moments
from veilpress.products.tables.pooling import Belief, Pooling
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.window import Window

_LARGEST_UNIT = 1.0
"""A large deviation in the logit, at most. Otherwise it is a standard deviation of the values."""
_MOST_CHANCE = 4.0
_TINY = 1e-9


@dataclass(frozen=True)
class _Link:
    """The logit of a mean's place in its range. Effects add on it, so they multiply small rates and amounts."""

    low: float
    high: float
    inner: tuple[float, float]
    """Means are kept this far from the ends, where the logit is infinite."""
    offset: float = 0.0
    unit: float = 1.0

    def score(self, mean: Floats) -> Floats:
        return np.asarray((logit(self._place(mean)) - self.offset) / self.unit)

    def mean(self, score: Floats) -> Floats:
        return np.asarray(self.low + (self.high - self.low) * expit(self.offset + self.unit * score))

    def slope(self, mean: Floats) -> Floats:
        """Of the mean, by the score."""
        place = self._place(mean)
        return np.asarray((self.high - self.low) * place * (1 - place) * self.unit)

    def _place(self, mean: Floats) -> Floats:
        return np.asarray((mean.clip(*self.inner) - self.low) / (self.high - self.low))


@dataclass(frozen=True)
class ShrunkMeans:
    """Of the kept contributions."""

    mean: Floats
    borrowed: Floats
    of_cell: Floats
    """What is expected of each cell, from other cells alone."""

    @classmethod
    def of(cls, setting: Setting, moments: Moments, topic: str) -> "ShrunkMeans":
        """`moments` must have positive counts. With no `topic` they only place a later round, and have no history."""
        window, count = moments.window, moments.count.mean
        bounds, direct = window.grid.measure.bounds, moments.origin + moments.sum.mean / count
        noise = moments.variance_around(np.full(len(count), moments.origin)) / count**2
        (link, overall), cases = _link(window, direct, noise), count / setting.per_case
        mean, _ = shrunk(direct, noise, float(overall[0]), link.slope(overall).repeat(len(count)))
        if topic:
            offset, unit = setting.history.constant(f"{topic}.scale", np.array([link.offset, link.unit]))
            link = replace(link, offset=offset, unit=unit)

        pooling = Pooling(setting, topic, 1, related=None if topic else True)
        for _ in range(2):  # The link is made straight at the latest estimate.
            mean = mean.clip(*link.inner)
            observed, slope = direct + window.excess(mean), link.slope(mean)
            noise = moments.variance_around(mean.clip(window.low, window.high)) / (count * slope) ** 2 + _TINY**2
            chance = np.minimum((window.sd(mean) / slope) ** 2 / np.maximum(cases, 1) / 2, _MOST_CHANCE)
            score = link.score(mean) + (observed - mean) / slope
            prior = pooling.prior(score[None], noise[None], chance[None], sweeps=4)
            gain = prior.variance[0] / (prior.variance[0] + noise)
            expected = link.mean(prior.mean[0]) if setting.shrinkage or pooling.remembered else mean
            mean = (expected + gain * (observed - expected)).clip(*bounds)
        if topic:
            pooling.conclude(Belief(link.score(mean)[None], (gain * noise)[None]))
        return cls(mean, 1 - gain, link.mean(pooling.predict(np.arange(setting.groups.cube.cells))[0]).clip(*bounds))


def _link(window: Window, direct: Floats, noise: Floats) -> tuple[_Link, Floats]:
    """A link that is 0 at the typical group's mean, and that mean."""
    grid, (least, most) = window.grid, window.grid.measure.bounds
    margin = float(np.clip((1 / noise).sum() ** -0.5 / 4, _TINY * (most - least), (most - least) / 4))
    link = _Link(0.0 if grid.measure.scale == "log" else least, most, (least + margin, most - margin))
    overall = np.average(direct, weights=1 / (noise + grid.sd**2 / 4), keepdims=True).clip(*link.inner)
    unit = float(np.clip(window.sd(overall) / link.slope(overall), _TINY, _LARGEST_UNIT)[0])
    return replace(link, offset=float(link.score(overall)[0]), unit=unit), overall
