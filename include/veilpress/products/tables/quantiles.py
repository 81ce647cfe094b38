"""Measuring quantiles: a few bins for each group, placed where earlier rounds expect the quantiles to be."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.weighted import Binning
from veilpress.products.tables.budget import Reading, SubBudget
from veilpress.products.tables.curves import VAGUE, Curves, density
from veilpress.products.tables.errors import Errors
from veilpress.products.tables.grid import Grid
from veilpress.products.tables.inversion import crossing, rising
from veilpress.products.tables.losses import Losses
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.parts import in_parts, joined
from veilpress.products.tables.pooling import Belief, Pooling
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.strategy import best_code, whole_code
from veilpress.products.tables.weights import Weights

# Tuned on payroll and on the calibration benchmark.
_ROUNDS = ((0, (0.18, 1.0)), (60, (0.1, 0.25, 1.0)), (300, (0.04, 0.1, 0.25, 1.0)))
"""From each signal-to-noise ratio of a fairly large group on: each round's share of what is left."""
_FIRST_EDGES, _FIRST_WIDTH = 5, 1.2
"""The first round looks at the whole distribution, with its edges this much further apart in z than even ones."""
_SAVED_BY_HISTORY = 0.55
"""Of that round's share, where every group has a history. It still ignores the history, which may no longer hold."""
_FEWEST_EDGES, _MOST_EDGES, _MOST_LEVELS = 3, 15, 19
_DRAWS = 10_000
"""A round has more than the fewest edges only within about so many draws of noise."""
_BRACKET = 1.2
"""A round with edges to spare also cuts this many standard deviations to each side of a quantile."""
_COUNT_WEIGHT = 0.15
"""How much a group's count is wanted beside its shares."""
_FIRST_STEPS, _STEPS = 4, 2
_COUNTED_TWICE = 3
"""The fit reads the counts again from the same rounds, so their prior variance is taken this many times over."""

_QUARTILES = ndtri([0.25, 0.5, 0.75])
_LOSS_CODE = np.array([[-0.92, 0.39], [-0.34, -0.39], [0.34, -0.39], [0.92, 0.39]])
"""For each quarter of a distribution, a score for location and one for scale: its mean z and z², scaled to length 1."""


@dataclass(frozen=True)
class Fitted:
    """The curves of the kept contributions."""

    curves: Curves
    pooling: Pooling
    floor: Floats
    """For each group, the variance of the noise at the last round's best measured edge."""


def measure_curves(
    budget: SubBudget, setting: Setting, weights: Weights, grid: Grid, shares: Floats, counted: Belief | None
) -> Fitted:
    """Spend the budget on the quantiles that have these rising shares of contributions below them."""
    size, weight = weights.size * (1 - weights.lost), weights.weight
    pooling = Pooling(setting, "quantiles", len(VAGUE))
    curves = Curves(grid.scores, weight, Belief(0 * VAGUE * size, VAGUE + 0 * size), Belief(size, size**2), grid.doubt)
    if counted is not None:
        covariance = np.median(counted.variance * weight**2).reshape(1, 1)
        curves.add(np.zeros((len(size), 0), np.int64), Reading(counted.mean[:, None], covariance))
    signal = float(np.quantile(size * weight, 0.75)) / (budget.sd() * weights.clip)
    edges = int(np.clip(min(np.sqrt(signal) * 2, _DRAWS / len(size)), _FEWEST_EDGES, _MOST_EDGES))
    for number, share in enumerate(next(rounds for least, rounds in reversed(_ROUNDS) if signal >= least)):
        levels, knots = _place(curves, grid, shares, edges) if number else _place_first(len(size), grid, edges)
        share *= 1 - _SAVED_BY_HISTORY * pooling.remembered * (number == 0)
        reading = budget.weigh(weights.weighting, Binning(grid.cuts[knots], _code(levels)), share)
        curves.add(knots, reading)
        counts = curves.counted()
        count, variance = settled(counts.mean, counts.variance, size)
        chance = 1 / np.maximum(count / weights.weighting.typical, 1)
        curves.expect(Belief(count, _COUNTED_TWICE * variance + (count / 20) ** 2), chance)
        curves.fit(curves.prior, _STEPS if number else _FIRST_STEPS)
        for _ in range(2):
            curves.fit(pooling.prior(*curves.evidence(), curves.by_chance(), sweeps=3), _STEPS)
    pooling.conclude(curves.posterior)
    contrasts = _contrasts(levels)
    return Fitted(curves, pooling, (contrasts @ reading.covariance * contrasts).sum(axis=1).min() / weight**2)


def measure_shifts(
    budget: SubBudget, weights: Weights, grid: Grid, curves: Curves, losses: Losses
) -> list[tuple[Floats, Errors]]:
    """Spend the budget on how far the lost contributions move each group's location, and its log scale."""

    def quartiles(part: slice) -> tuple[Floats, Floats]:
        below, _ = curves.read(part, False)
        knots = _knots(below, ndtr(_QUARTILES))
        return grid.cuts[knots], np.take_along_axis(below, knots, 1)

    # A knot is seldom just at a quartile, and at a heap it is far off, so the code is centred on what was kept.
    edges, kept = joined(quartiles, len(weights.weight))
    location, scale = np.diff(_LOSS_CODE, axis=0).T * density(_QUARTILES)
    expected = np.diff(kept.clip(0, 1), prepend=0, append=1) @ _LOSS_CODE
    usual = np.average(expected, axis=0, weights=weights.weight * curves.count.mean * losses.growth + 1e-100)
    code = _LOSS_CODE - usual
    length = np.linalg.norm(code, axis=1).max()
    response = np.array([location.sum(), scale @ _QUARTILES]) / length
    return losses.unlike(budget, weights, Binning(edges, whole_code(code / length)), response)


def _place_first(groups: int, grid: Grid, edges: int) -> tuple[Floats, Integers]:
    """The share that each edge is meant to have below it, and its knot in each group."""
    edges = max(edges, _FIRST_EDGES)
    levels = ndtr(_FIRST_WIDTH * ndtri(np.arange(1, edges + 1) / (edges + 1)))
    return levels, _knots(ndtr(grid.scores)[None], levels).repeat(groups, axis=0)


def _place(curves: Curves, grid: Grid, shares: Floats, edges: int) -> tuple[Floats, Integers]:
    """The same for a later round, which cuts at each quantile and, with edges to spare, to each side of it."""
    levels = shares if len(shares) <= _MOST_LEVELS else np.linspace(shares[0], shares[-1], _MOST_LEVELS)
    bracket = edges >= 3 * len(levels)

    def of_part(part: slice) -> Integers:
        best, direct = curves.read(part, bracket)
        found = _knots(best, levels)
        if direct is not None:
            reach = _BRACKET * np.sqrt(direct.noise) / curves.count.mean[part, None]
            least = _knots(np.minimum.accumulate((best + reach)[:, ::-1], axis=1)[:, ::-1], levels)
            most = _knots(np.maximum.accumulate(best - reach, axis=1), levels)
            found = np.sort(np.hstack([np.minimum(least, found - 1), found, np.maximum(most, found + 1)]), axis=1)
        return found.clip(1, len(grid.scores) - 2)

    knots = np.vstack(list(in_parts(of_part, len(curves.count.mean))))
    return (np.sort(ndtr(ndtri(levels)[:, None] + [-0.1, 0, 0.1]).ravel()) if bracket else levels), knots


def _knots(below: Floats, levels: Floats) -> Integers:
    below = rising(below)
    found = np.rint(np.column_stack([crossing(below, level) for level in levels]))
    return found.astype(np.int64).clip(1, below.shape[1] - 2)


def _contrasts(levels: Floats) -> Floats:
    """Edges × bins: the count below an edge, less its level's share of the whole count."""
    return np.tri(len(levels), len(levels) + 1) - levels[:, None]


def _code(levels: Floats) -> Integers:
    """Neighbouring bins get similar rows, which leaves a third less variance than plain counts do with four bins."""
    wanted = _contrasts(levels) / np.sqrt(density(ndtri(levels)))[:, None]
    location = wanted.sum(axis=0) / np.sqrt(len(levels))
    return best_code(np.vstack([wanted, location, np.full(len(levels) + 1, _COUNT_WEIGHT)]))
