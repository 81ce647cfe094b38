"""Each group's count, shrunk towards the table's margins and towards the release before."""

from dataclasses import dataclass, replace

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.losses import Losses
from veilpress.products.tables.pooling import Belief, Effects, Pooling
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.survey import steadied

_RENEWED = 0.1
"""The least variance that a period adds to a count, for each 1 counted. More is learnt. Tuned on payroll and stays."""
_SWEEPS = 4
_INDEX = "counts"


@dataclass(frozen=True)
class ShrunkCounts:
    """Of what each group kept."""

    best: Belief
    """Its means are positive."""
    borrowed: Floats
    """The share that comes from other groups and from earlier releases."""
    noisy: Belief
    """The direct estimates."""
    prior: Belief | None = None
    """What the margins say, if they were asked."""
    recalled: Floats | float = 0.0
    """How far history has moved each count."""

    @classmethod
    def of(cls, setting: Setting, counted: Belief, guess: Floats | None = None) -> "ShrunkCounts":
        """They lean on the table's margins, or on a guess."""
        groups, cube, noise = setting.groups, setting.groups.cube, counted.variance
        if not setting.shrinkage or (guess is None and len(cube.margins) < 2):
            return cls(_positive(counted, noise), np.zeros(len(noise)), counted)
        if guess is None:
            cells, variance = groups.counts_by_cell(counted.mean.clip(0)), np.zeros(cube.cells)
            own = slice(len(groups.cells))
            cells[groups.cells], variance[groups.cells] = counted.mean[own], noise[own]
            sd = np.sqrt(cube.roll(variance) + noise.min())
            margins = np.maximum(cube.roll(cells), steadied(0 * sd, sd))
            guess = groups.of_cells(cube.independent(margins, margins[-1]))
        observed, relative = counted.mean / guess - 1, noise / guess**2
        found = Pooling(setting, "", 1).prior(observed[None], relative[None], (setting.per_case / guess)[None])
        prior = Belief(guess * (1 + found.mean[0]), guess**2 * found.variance[0])
        best = _positive(prior.given(counted.mean, noise), noise)
        return cls(best, noise / (prior.variance + noise), counted, prior)

    def with_history(self, setting: Setting, topic: str, losses: Losses) -> "ShrunkCounts":
        """They lean on the release before too. What is passed on has the loss added, since each clip is new."""
        cells, whole, found = setting.groups.cells, 1 + losses.growth, self
        noisy = Belief(self.noisy.mean, self.noisy.variance + losses.errors.noise * (self.best.mean / whole) ** 2)
        mean, variance = (self.best if self.prior else noisy).mean.copy(), noisy.variance * (1 - self.borrowed)
        if memory := setting.history.recall(topic, cells, _INDEX):
            known = np.flatnonzero(~np.isnan(memory.mean[0]))
            then = Belief(memory.mean[0, known] / whole[known], memory.variance[0, known] / whole[known] ** 2)
            now = noisy[known]
            forecast = _forecast(setting, known, then, now)
            prior, trust = forecast.intersected(self.prior[known], now) if self.prior else (forecast, 1.0)
            posterior, share = prior.given(now.mean, now.variance), now.variance / (prior.variance + now.variance)
            borrowed, unsure, recalled = self.borrowed.copy(), self.best.variance.copy(), np.zeros(len(mean))
            mean[known], variance[known], unsure[known] = posterior.mean, share * prior.variance, posterior.variance
            borrowed[known], recalled[known] = share, share * trust * (forecast.mean - now.mean)
            best = _positive(Belief(mean, unsure), self.noisy.variance)
            found = replace(self, best=best, borrowed=borrowed, recalled=recalled)
        mean, variance = (each[None, : len(cells)] for each in (mean * whole, variance * whole**2))
        setting.history.keep(topic, cells, mean, variance, _INDEX)
        return found


def _positive(counts: Belief, noise: Floats) -> Belief:
    return Belief(np.maximum(counts.mean, np.sqrt(noise) / 100), counts.variance)


def _forecast(setting: Setting, known: Integers, then: Belief, now: Belief) -> Belief:
    """Each count as it was, changed as groups like it have changed. So a season gets through, as a jump does."""
    per_case = np.broadcast_to(setting.per_case, len(setting.groups))[known]
    size = np.maximum(then.mean, 0) + np.sqrt(then.variance) + per_case
    change, noise = (now.mean - then.mean) / size, now.variance / size**2
    unsure = then.variance / size**2 + _RENEWED * per_case / size
    found = Effects(setting.groups, known, 1, setting.shrinkage).fit(change[None], noise[None], unsure[None], _SWEEPS)
    return Belief(then.mean + size * found.mean[0], size**2 * found.variance[0])
