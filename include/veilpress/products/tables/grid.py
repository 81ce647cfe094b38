"""A fine grid over a measure's range, with the normal score that each knot has among all contributions together.

On that scale skew, peaks and heaps that cells have in common are gone, so a simple curve fits each of them. Knots are
round numbers, and one that many contributions share gets a bin of its own, with no width. The grid only places later
rounds: where it is wrong, their intervals are wider.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.tallies import Grouping, Overall
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.knots import above, along, below, split
from veilpress.spec.columns import Measure

# Tuned on payroll and on heaped values.
_SIGNAL_TO_NOISE, _SHARES = 25, (0.003, 0.02)
"""What is wanted in an average bin, and the least and the most that a round may take of the cost."""
_MOST_ROUNDS, _FEWEST_PARTS, _MOST_PARTS = 4, 4, 32
"""Another round is asked only if it can split some bin into the fewest parts."""
_SPLITS, _HEAP, _CLEAR = 6, 4, 4
"""In standard deviations of the noise: what each part of a split must have, a heap, and a bin that is believed."""
_NEARBY = 1.2
"""And what the average around a weaker bin must have. That is 2.5 of the average's own standard deviations."""
_MOST_DOUBT = 0.3
_FINE = 150
"""Grids of more bins than this are measured apart from the others."""
_LEAST_HEAP = 1 / 20
"""Of an average bin."""
_BY_SHARE, _SHARE_POWER = 0.3, 0.4
"""This part of the knots goes by a gap's share of contributions, and the rest by this power of it and by its width."""
_EMPTY, _ANYWHERE = 0.05, 1e-4
"""What an empty bin is taken to have, in standard deviations, and the share that is spread over all bins."""


@dataclass(frozen=True)
class Grid:
    measure: Measure
    knots: Floats
    """Bin i runs from knot i to knot i + 1. A heap's knot is there twice."""
    cuts: Floats
    """The same knots, moved by a hair so that no round number is on one."""
    scores: Floats
    mean: float
    sd: float
    seen: tuple[float, float]
    """The range of the bins that stand out from the noise, from which `mean` and `sd` are. If none does, the bounds."""
    doubt: float = 0.0
    """The variance of the Brownian bridge by which the noise bends the distribution that the scores describe."""

    @classmethod
    def of(cls, measure: Measure, points: Floats, counts: Floats, noise: float, bins: int) -> "Grid":
        """`counts` alternates between the points and the gaps between them."""
        at, between = counts[::2], counts[1::2]
        heap = at > np.maximum(_HEAP * noise, _LEAST_HEAP * counts.sum() / bins)
        between = between + np.where(heap, 0, at)[:-1] * (at[:-1] > 2 * noise)
        heaps = np.where(heap, at, 0)

        sure = between > _CLEAR * noise
        sure |= (np.convolve(sure, np.ones(3))[1:-1] > 0) & (between > 2 * noise)
        seen = (
            np.concatenate([points[heap], points[:-1][sure], points[1:][sure]]) if heap.any() or sure.any() else points
        )
        sure = np.concatenate([heaps, between * sure]) + 1e-12
        middles = np.concatenate([points, (points[1:] + points[:-1]) / 2])
        mean = np.average(middles, weights=sure)
        widths = np.concatenate([0 * points, np.diff(points)])
        sd = np.sqrt(np.average((middles - mean) ** 2 + widths**2 / 12, weights=sure))

        between = _denoised(between, noise)
        total = heaps.sum() + between.sum()
        between += total * _ANYWHERE / len(between)
        claims = _claims(measure, points, np.insert(heaps, np.arange(1, len(heaps)), between))
        fine = split(measure, points, (bins * claims).clip(1, _MOST_PARTS))
        spread = np.interp(along(measure, fine), along(measure, points), np.cumsum([0, *between]))
        knots = np.sort(np.concatenate([fine, points[heap]]))
        second = np.diff(knots, prepend=-np.inf) == 0
        cuts = np.where(second, above(measure, knots), below(measure, knots))
        reached = np.interp(knots, fine, spread) + np.cumsum([0, *heaps])[np.searchsorted(points, cuts)]
        scores = ndtri((reached / reached[-1]).clip(1e-7, 1 - 1e-7))
        doubt = min(float(len(between) * (noise / total) ** 2), _MOST_DOUBT)
        return cls(measure, knots, cuts, scores, float(mean), float(sd), (seen.min(), seen.max()), doubt)

    def value(self, position: Floats) -> Floats:
        """The value at a fractional number of knots."""
        return np.interp(position, np.arange(len(self.knots)), self.knots)


class Grids:
    """A product's grids. Tables of one measure that want about as many bins share the rounds."""

    def __init__(self, units: float) -> None:
        self._units = units
        self._measured: dict[tuple[str | None, bool, bool], tuple[Floats, Floats, float]] = {}

    def grid(self, budget: SubBudget, grouping: Grouping, measure: Measure, bins: int) -> Grid:
        key = grouping.measure, grouping.per_row, bins > _FINE
        if key not in self._measured:
            self._measured[key] = self._survey(budget, grouping, measure, bins)
        return Grid.of(measure, *self._measured[key], bins)

    def _survey(
        self, budget: SubBudget, grouping: Grouping, measure: Measure, bins: int
    ) -> tuple[Floats, Floats, float]:
        """Split the fullest bins round after round, until there are about `bins` or the noise forbids."""
        share = budget.share_for(self._units / (_SIGNAL_TO_NOISE * bins), *_SHARES)
        parts = np.clip(self._units / budget.sd(share) / _SPLITS, _FEWEST_PARTS, min(bins, 2 * _MOST_PARTS))
        points = split(measure, np.array(measure.bounds), np.array([parts]))
        for round_ in range(1, _MOST_ROUNDS + 1):
            edges = np.column_stack([below(measure, points), above(measure, points)]).ravel()[1:-1]
            answer = budget.measurer.ask(Overall(grouping=grouping, edges=edges, spend=Spend(budget.take(share))))
            counts, noise = answer.values, answer.sd
            parts = np.minimum(bins * _claims(measure, points, counts.clip(0) + 1e-9), counts[1::2] / (_SPLITS * noise))
            if parts.max() < _FEWEST_PARTS or round_ == _MOST_ROUNDS:
                break
            points = split(measure, points, parts.clip(1, _MOST_PARTS))
        return points, counts, noise


def _claims(measure: Measure, points: Floats, counts: Floats) -> Floats:
    """Each gap's share of the knots. Thin stretches get more than their counts would, since a cell may lie in one."""
    between = counts[1::2] / counts.sum()
    claim = between**_SHARE_POWER * np.diff(along(measure, points)) ** (1 - _SHARE_POWER)
    claim = _BY_SHARE * between + (1 - _BY_SHARE) * claim / claim.sum() * between.sum()
    return np.asarray(claim / (1 - _BY_SHARE + _BY_SHARE * between.sum()))


def _denoised(counts: Floats, noise: float) -> Floats:
    """Positive counts. One that the noise could have made is replaced by the average around it."""
    weak = counts < _CLEAR * noise
    window = np.array([1.0, 2, 3, 2, 1])
    total, weight = (np.convolve(each, window)[2:-2] for each in (counts * weak, weak))
    nearby = total / np.maximum(weight, 1)
    return np.where(weak, np.where(nearby > _NEARBY * noise, nearby, _EMPTY * noise), counts)
