"""How many units have each length, from a noisy histogram whose tail is continued where the noise hides it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.protocol import Noisy
from veilpress.mechanisms.tallies import Lengths, Tally
from veilpress.products.tables.budget import SubBudget

LENGTHS = 2.0 ** (np.arange(-16, 45) / 2)
"""The upper ends of the classes. Two classes make an octave."""
TYPICAL = LENGTHS * 2**-0.125
"""A length for each class: between its middle, and its upper end, where whole numbers often are."""

_SURE = 4.5
"""Standard deviations from which a class is believed. Noise gets there in 1 histogram in 2,500."""
_LIKELY, _NEXT_OCTAVE = 1.5, 2.5
"""The same for a class below one that is believed, or next to it, and for the octave after the last of them."""
_FALLS = np.geomspace(1e-4, 0.6, 60)
"""What an octave of the tail may have for each unit of the one before. At 0.5 each octave has as many rows."""
_STEEPENING, _FALL_SD, _ANY_FALL = 0.85, 0.35, 0.1
"""The prior of that fall: near the last visible fall times the first, give or take the second in its logarithm, and
with the third chance anywhere. Tuned on the calibration benchmark."""
_UNSEEN_FALL = 0.4
"""Assumed where no class can be seen. It is about that of employers' sizes."""
_OCTAVES = 10
_LAST_UNIT = 0.5
"""The tail ends where fewer units than this are expected beyond it."""
_UNEVEN, _SEVERAL_ROWS, _LARGE = 2.2, 2.0, 64
"""Sizes have a heavy tail if they are this uneven, and units have so many rows on average or are seen to have so many.
Tuned on hospital stays, which have about 1.6 and 1.5, against employers' staff, who have over 3 and over 2.3."""
_OUTLIER_SIGNAL, _OUTLIER_SHARE = 7.0, 0.15
"""The standard deviations by which outliers should stand out, and the most that this may take of the cost."""
_OUTLIERS_MATTER, _OUTLIERS_KEPT = 0.03, 2**-0.5
"""If they have this share of a table's count, the clip is at least the second share of their median length."""
_OUTLIER_CLASSES, _OUTLIER_ODDS = (2, 4, 6), 0.25
"""Over how many classes they may be spread, and the log odds against each class away from where they are expected."""


@dataclass(frozen=True)
class Outliers:
    """Units that are known to be far larger than the rest."""

    units: float
    most: float
    """No length of theirs is greater."""
    least: float = 0.0
    """Nor less. With 0, a tally may give them lengths like any other unit's."""

    def in_groups(self, groups: int, norm: int) -> "Outliers":
        """Their lengths where a unit counts once in each group, however many rows it has. Doubled for a sample."""
        return replace(self, most=2 * min(self.most, groups) ** (1 / norm))

    def share(self, budget: SubBudget) -> float:
        """What a round needs of the budget, to show them."""
        return budget.share_for(self.units / _OUTLIER_SIGNAL, 0, _OUTLIER_SHARE)


def histogram(budget: SubBudget, tally: Tally, ends: ArrayLike, share: float) -> Noisy:
    edges = np.asarray(ends, np.float64) * (1 + 1e-6)  # A length that is meant to be on an edge stays below it.
    return budget.measurer.ask(Lengths(tally=tally, edges=edges, spend=Spend(budget.take(share))))


@dataclass(frozen=True)
class Profile:
    units: Floats
    """For each of `LENGTHS`."""
    seen: float
    """The greatest length that stood out from the noise, or 0 if none did."""

    @classmethod
    def measure(
        cls, budget: SubBudget, tally: Tally, share: float, usual: float = 1.0, outliers: Outliers | None = None
    ) -> "Profile":
        """If the noise hides everything, the tail starts from the `usual` length."""
        if outliers:
            share = max(share, outliers.share(budget))
        answer = histogram(budget, tally, LENGTHS[:-1], share)
        found = cls.denoised(answer.values, answer.sd, usual)
        return found.with_outliers(outliers, answer.values, answer.sd) if outliers else found

    @classmethod
    def denoised(cls, counts: Floats, sd: float, usual: float = 1.0) -> "Profile":
        nearby = np.convolve(counts, np.ones(3), "same") / np.sqrt(3)
        sure = np.flatnonzero((counts > _SURE * sd) | (nearby > _SURE * sd) & (counts > _LIKELY * sd))
        units = np.zeros(len(LENGTHS))
        if not len(sure):
            top = int(np.searchsorted(LENGTHS[:-1], usual * (1 - 1e-6)))
            units[top] = sd
            return cls(_continued(units, top, sd * _UNSEEN_FALL ** np.arange(1, _OCTAVES + 1)), 0.0)
        top = sure[-1] + sure[-1] % 2  # Whole octaves, since whole numbers fill only some of the first classes.
        while top + 3 < len(counts) and counts[top + 1 : top + 3].sum() > _NEXT_OCTAVE * np.sqrt(2) * sd:
            top += 2
        believed = np.flatnonzero(nearby[: top + 1] > _LIKELY * sd)
        units[believed], units[sure] = counts[believed].clip(0), counts[sure]
        units[sure[-1] : top + 1] = counts[sure[-1] : top + 1].clip(0)
        return cls(_continued(units, top, _tail(counts, top, sd)), float(LENGTHS[top]))

    @classmethod
    def usual(cls, counts: Floats, sd: float) -> "Profile":
        """Without the units that lie beyond the first octave, above the fullest, that does not stand out."""
        found, octaves = cls.denoised(counts, sd), np.add.reduceat(counts, np.arange(1, len(counts), 2))
        fullest = int(octaves.argmax())
        end = 2 * (fullest + int((octaves[fullest:] < _NEXT_OCTAVE * np.sqrt(2) * sd).argmax())) + 1
        return cls.denoised(counts * (np.arange(len(counts)) < end + 2), sd) if found.seen > LENGTHS[end] else found

    def with_outliers(self, outliers: Outliers, counts: Floats, sd: float) -> "Profile":
        """With the outliers where they are likeliest, unless that is among the units that were seen.

        Where the noise hides them they are taken to be as long as they can be, which widens the intervals most.
        """
        if self.seen > outliers.least > 0:
            return self
        first, end = np.searchsorted(LENGTHS, [max(self.seen, outliers.least) * 1.01, outliers.most * 1.01])
        unexplained, expected = counts - self.units, first if outliers.least else end - 1
        best, place = -np.inf if outliers.least else -_OUTLIER_ODDS * _OUTLIER_CLASSES[-1], None
        for width in _OUTLIER_CLASSES:
            each = outliers.units / width
            for start in range(first, end - width + 1):
                odds = each * (unexplained[start : start + width].sum() - outliers.units / 2) / sd**2
                odds -= _OUTLIER_ODDS * abs(start + width / 2 - expected)
                if odds > best:
                    best, place = odds, slice(start, start + width)
        if place is None:
            return self
        units, shares = self.units.copy(), unexplained[place].clip(0) + sd / 2
        units[place] += outliers.units * shares / shares.sum()
        return Profile(units, float(LENGTHS[place.stop - 1]))

    def median_of(self, outliers: Outliers) -> float:
        """The median length of that many of the longest units."""
        above = np.cumsum(self.units[::-1])[::-1]
        return float(LENGTHS[max(int((above >= outliers.units / 2).sum()) - 1, 0)])

    def least_clip(self, outliers: Outliers | None, power: float) -> float:
        """Outliers are unlike other units and may all be in one group, so what a clip took of them could not be put
        back by what the groups have in common. They must be kept nearly whole, unless they count for little."""
        if outliers is None:
            return 0.0
        length = self.median_of(outliers)
        matter = outliers.units * length**power > _OUTLIERS_MATTER * self.moment(power)
        return _OUTLIERS_KEPT * length if matter else 0.0

    def excess(self, power: int = 1) -> Floats:
        """For each of `LENGTHS` as a clip: the sum over the units of what is beyond it, to this power."""
        return np.asarray((TYPICAL - LENGTHS[:, None]).clip(0) ** power @ self.units)

    def excess_at(self, clip: float, power: int = 1) -> float:
        return float((TYPICAL - clip).clip(0) ** power @ self.units)

    def kept(self, power: float) -> Floats:
        """For each of `LENGTHS` as a clip: the share that it keeps, if units contribute this power of their lengths."""
        mass = self.units * LENGTHS**power
        return np.asarray(np.minimum(1, LENGTHS[:, None] / TYPICAL) @ mass / mass.sum())

    def moment(self, power: float) -> float:
        """The sum over the units of their lengths to this power."""
        return float(LENGTHS**power @ self.units)

    @cached_property
    def largest(self) -> float:
        """The length of the largest unit that is to be expected."""
        return float(LENGTHS[np.flatnonzero(self.units)[-1]])

    @property
    def unevenness(self) -> float:
        """1 + the squared coefficient of variation of the lengths."""
        return self.moment(2) * self.moment(0) / self.moment(1) ** 2

    @property
    def mean(self) -> float:
        return self.moment(1) / self.moment(0)

    @property
    def has_heavy_tail(self) -> bool:
        """For a profile of the units' rows."""
        return self.unevenness >= _UNEVEN and (self.mean >= _SEVERAL_ROWS or self.seen >= _LARGE)

    def best(self, error: Floats) -> float:
        """The clip with the least error, given that of each of `LENGTHS`, within the lengths that units have."""
        used = np.flatnonzero(self.units)
        return float(LENGTHS[used[0] + int(error[used[0] : used[-1] + 1].argmin())])


def _tail(counts: Floats, top: int, sd: float) -> Floats:
    """The octaves after the class `top`, at the posterior median of the factor by which they fall."""
    padded = np.concatenate([np.zeros(4), counts, np.zeros(2 * _OCTAVES)])
    octaves = padded[top + 1 : top + 5 + 2 * _OCTAVES].reshape(-1, 2).sum(axis=1)
    before, last = np.maximum(octaves[:2], sd)
    fall = _STEEPENING * min(last / before, _FALLS[-1])
    prior = np.exp(-((np.log(_FALLS / fall) / _FALL_SD) ** 2) / 2)
    prior = (1 - _ANY_FALL) * prior / max(prior.sum(), 1e-100) + _ANY_FALL * _FALLS / _FALLS.sum()
    expected = last * np.cumprod(_FALLS[:, None] * _STEEPENING ** (np.arange(_OCTAVES) / 2), axis=1)
    misfit = ((expected - octaves[2:]) ** 2).sum(axis=1) / (4 * sd**2)
    posterior = prior * np.exp(misfit.min() - misfit)
    return np.asarray(expected[np.searchsorted(np.cumsum(posterior), posterior.sum() / 2)])


def _continued(units: Floats, top: int, octaves: Floats) -> Floats:
    tail = np.repeat(octaves / 2, 2)[: len(units) - top - 1]
    units[top + 1 : top + 1 + len(tail)] = np.where(np.cumsum(tail[::-1])[::-1] < _LAST_UNIT, 0, tail)
    return units
