"""A fine grid over a measure's range, marked with the normal scores of all votes together.

On that scale skew, peaks and heaps that cells have in common are gone, so a simple curve fits each of them. The grid
is cut at round numbers, and a round number that many votes share gets a bin of its own, with no width.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.tallies import Grouping, Overall
from veilpress.products.tables.marks import above, along, below, split
from veilpress.products.tables.purse import Purse
from veilpress.spec.columns import Measure

_MOST_ROUNDS = 4
_MOST_PARTS = 32


@dataclass(frozen=True)
class Ruler:
    measure: Measure
    marks: Floats
    """Bin i runs from mark i to mark i + 1. A heap's mark is there twice."""
    cuts: Floats
    """The same marks, moved by a hair so that no round number is on one."""
    scores: Floats
    """The normal score of each mark."""
    mean: float
    sd: float

    @classmethod
    def survey(cls, purse: Purse, ballot: Grouping, measure: Measure, units: float, bins: int) -> "Ruler":
        """Split the fullest bins round after round, until there are about `bins` or the noise forbids."""
        share = purse.share_for(units / (25 * bins), 0.003, 0.025)
        parts = np.clip(units / purse.sd(share) / 8, 4, min(bins / 2, 2 * _MOST_PARTS))
        points = split(measure, np.array(measure.bounds), np.array([parts]))
        for round_ in range(1, _MOST_ROUNDS + 1):
            edges = np.column_stack([below(measure, points), above(measure, points)]).ravel()[1:-1]
            answer = purse.measurer.ask(Overall(grouping=ballot, edges=edges, spend=Spend(purse.take(share))))
            counts, noise = answer.values, answer.sd
            parts = np.minimum(bins * _claims(measure, points, counts.clip(0) + 1e-9), counts[1::2] / (6 * noise))
            if parts.max() < 3 or round_ == _MOST_ROUNDS:
                break
            points = split(measure, points, parts.clip(1, _MOST_PARTS))
        return cls._of(measure, points, counts, noise, bins)

    @classmethod
    def _of(cls, measure: Measure, points: Floats, counts: Floats, noise: float, bins: int) -> "Ruler":
        """`counts` alternates between the points and the gaps between them."""
        at, between = counts[::2], counts[1::2]
        heap = at > np.maximum(3.5 * noise, counts.sum() / bins / 20)
        between = between + np.where(heap, 0, at)[:-1] * (at[:-1] > 2 * noise)
        heaps = np.where(heap, at, 0)

        sure = np.concatenate([heaps, np.where(between > 3 * noise, between, 0)]) + 1e-12
        middles = np.concatenate([points, (points[1:] + points[:-1]) / 2])
        mean = np.average(middles, weights=sure)
        widths = np.concatenate([0 * points, np.diff(points)])
        sd = np.sqrt(np.average((middles - mean) ** 2 + widths**2 / 12, weights=sure))

        between = _denoised(between, noise)
        total = heaps.sum() + between.sum()
        between += total * 1e-4 / len(between)
        claims = _claims(measure, points, np.insert(heaps, np.arange(1, len(heaps)), between))
        fine = split(measure, points, (bins * claims).clip(1, _MOST_PARTS))
        spread = np.interp(along(measure, fine), along(measure, points), np.cumsum([0, *between]))
        marks = np.sort(np.concatenate([fine, points[heap]]))
        second = np.diff(marks, prepend=-np.inf) == 0
        cuts = np.where(second, above(measure, marks), below(measure, marks))
        reached = np.interp(marks, fine, spread) + np.cumsum([0, *heaps])[np.searchsorted(points, cuts)]
        scores = ndtri((reached / reached[-1]).clip(1e-7, 1 - 1e-7))
        return cls(measure, marks, cuts, scores, float(mean), max(float(sd), 1e-6 * np.ptp(points)))

    def value(self, position: Floats) -> Floats:
        """The value at a fractional number of marks."""
        return np.interp(position, np.arange(len(self.marks)), self.marks)


def _claims(measure: Measure, points: Floats, counts: Floats) -> Floats:
    """Each gap's share of the marks. Thin stretches get more than their votes would, since a cell may lie in one."""
    between = counts[1::2] / counts.sum()
    width = np.diff(along(measure, points))
    claim = between**0.4 * width**0.6
    return np.asarray((0.3 * between + 0.7 * claim / claim.sum() * between.sum()) / (0.7 + 0.3 * between.sum()))


def _denoised(counts: Floats, noise: float) -> Floats:
    """Positive counts. One that the noise could have made is replaced by the average around it."""
    weak = counts < 4 * noise
    window = np.array([1.0, 2, 3, 2, 1])
    total, weight = (np.convolve(each, window)[2:-2] for each in (counts * weak, weak))
    nearby = total / np.maximum(weight, 1)
    return np.where(weak, np.where(nearby > 0.7 * noise, nearby, 0.05 * noise), counts)
