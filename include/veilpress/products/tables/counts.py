"""Counts of units or rows, in all or by the bins of a histogram."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilpress.arrays import Floats
from veilpress.intervals import Z90
from veilpress.mechanisms.weighted import Binning, Lost
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.consistency import Limits, fit
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.errors import Errors, lasting, reach
from veilpress.products.tables.figures import Figures, Spread, bounded
from veilpress.products.tables.losses import Losses
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.shrunk_counts import ShrunkCounts
from veilpress.products.tables.strategy import whole_code
from veilpress.products.tables.survey import steadied
from veilpress.products.tables.weights import Weights

# Tuned on the calibration benchmark.
ROLL_UP_TOLERANCE = 0.4
"""How many standard deviations of its noise a total may be moved from its direct estimate by shrinking its cells."""
_UNSEEN_UNITS = 0.15
"""The error of `stands_for` below a sample of a half, as a share of a count, for each 1 of −log(sample)."""
_UNLIKE_BY_BIN = 0.5
"""How far a bin's growth may be from its group's, as a share of that: in all groups, and by half as much in one."""
_GIANTS, _MATTERS = 5.0, 0.1
"""A total is only a lower bound if this many of the largest unit to be expected are more than this share of it."""


@dataclass(frozen=True)
class Additive:
    """A statistic that adds up. Its figures' values are settled last, from its cells."""

    figures: Figures
    cells: Floats
    leeway: Floats
    """How far each cell may well be off."""


def count(budget: SubBudget, weights: Weights) -> Belief:
    """Spend the budget on what each group kept."""
    reading = budget.weigh(weights.weighting, Binning(np.zeros((len(weights.weight), 0)), whole_code(np.eye(1))))
    return Belief(reading.counts[:, 0], reading.covariance[0, 0] / weights.weight**2)


def count_bins(budget: SubBudget, weights: Weights, cuts: Floats, counted: Belief | None) -> tuple[Belief, Belief]:
    """Spend the budget on what each group kept in each bin, and in all. An earlier count sharpens both."""
    reading = budget.weigh(weights.weighting, _binning(weights, cuts))
    counts, noise = reading.counts.T, reading.covariance[0, 0] / weights.weight**2
    total = Belief(counts.sum(axis=0), len(counts) * noise)
    if counted is None:
        return Belief(counts, noise), total
    gain = noise / (total.variance + counted.variance)
    return Belief(counts + gain * (counted.mean - total.mean), noise * (1 - gain)), total.combined(counted)


def total(setting: Setting, weights: Weights, counts: ShrunkCounts, losses: Losses) -> Additive:
    """The whole extract's count, from what was kept and what was lost."""
    kept, best = counts.noisy, counts.best
    groups, growth, whole = setting.groups, losses.growth, best.mean * (1 + losses.growth)
    errors = count_errors(setting, weights, best.mean, losses) + Errors.of_noise(kept.variance * (1 + growth) ** 2)
    direct, (noise, bias) = groups.total(kept.mean + best.mean * growth), errors.total(groups)
    far = reach(noise, bias)
    # Nothing that was lost can make a count lower than what was kept.
    unseen = unseen_units(setting, weights) * groups.total(whole)
    floor = groups.total(kept.mean) - reach(groups.total(kept.variance + setting.sampling * whole), unseen**2)
    low = np.maximum(direct - far, np.minimum(floor, direct - Z90 * np.sqrt(noise)))
    tolerance = ROLL_UP_TOLERANCE * np.sqrt(noise)
    recalled = groups.total(counts.recalled * (1 + growth)).clip(tolerance - far, far - tolerance)
    limits = Limits(groups.rows, (direct + recalled - tolerance).clip(0), (direct + recalled + tolerance).clip(0))
    above = np.hypot(far, unseen_giant(setting, weights))
    spread = Spread(direct, far, above, (errors.shared(groups) / np.maximum(far, 1e-100)) ** 2)
    direct, low, high = bounded(direct, low, direct + above, 0, np.inf)
    high[is_lower_bound(setting, weights, losses, whole)] = np.inf
    borrowed = np.maximum(borrowed_by_row(setting, counts.borrowed), _from_history(setting, counts, recalled, noise))
    figures = Figures(direct, low, high, direct, lasting(noise, bias), borrowed, spread)
    leeway = np.sqrt(best.variance * (1 + growth) ** 2 + errors.bias)
    return additive(setting, figures, groups.counts_by_cell(whole), leeway, limits, 0.0)


def histogram(
    budget: SubBudget | None,
    setting: Setting,
    weights: Weights,
    cuts: Floats,
    topics: Sequence[str],
    bins: Belief,
    kept: Floats,
    losses: Losses,
) -> list[Additive]:
    """A count for each bin, whose history has its topic. The budget, if anything was lost, goes on each bin's loss."""
    overall = steadied(bins.mean @ weights.weight, float(np.sqrt(bins.variance @ weights.weight**2)))
    by_bin = [
        ShrunkCounts.of(setting, Belief(each, bins.variance), kept * share).with_history(setting, topic, losses)
        for topic, each, share in zip(topics, bins.mean, overall / overall.sum(), strict=True)
    ]
    tilt, tilt_sd = np.ones(len(by_bin)), np.zeros(len(by_bin))
    if budget is not None:
        answer = budget.ask(Lost(weights.weighting, _binning(weights, cuts)), losses.high_clip)
        expected = np.array([each.best.mean @ (weights.weight * losses.growth) for each in by_bin]) + 1e-9
        expected *= losses.seen / expected.sum()
        gain = 1 / (1 + (answer.sd / (_UNLIKE_BY_BIN * expected + answer.values[0].clip(0) / 4)) ** 2)
        tilt = (1 + gain * (answer.values[0] / expected - 1)).clip(0)
        tilt_sd = np.hypot(np.sqrt(1 - gain) * _UNLIKE_BY_BIN, losses.unseen * _UNLIKE_BY_BIN)
    found = []
    for each, factor, doubt in zip(by_bin, tilt, tilt_sd, strict=True):
        # Lost units fall into few bins, so a bin's part of the loss is more uneven than its group's.
        own = losses.scatter * (1 + losses.growth) ** 2 * (kept / each.best.mean - 1).clip(0) * factor
        own += (_UNLIKE_BY_BIN / 2 * losses.growth) ** 2 * (0.25 + (factor - 1) ** 2)
        errors = losses.errors.times(factor + 0 * own) + Errors(0 * own, 0 * own, own, doubt * losses.growth)
        of_bin = Losses(losses.growth * factor, errors, own, losses.high_clip, losses.seen, losses.unseen)
        found.append(total(setting, weights, each, of_bin))
    return found


def count_errors(setting: Setting, weights: Weights, kept: Floats, losses: Losses) -> Errors:
    """What sampling and the clip leave in each group's count."""
    whole = kept * (1 + losses.growth)
    sampling = Errors(setting.sampling * whole, 0 * whole, 0 * whole, unseen_units(setting, weights) * whole)
    return losses.errors.times(kept) + sampling


def is_lower_bound(setting: Setting, weights: Weights, losses: Losses, whole: Floats) -> Mask:
    """The rows whose count of rows a unit that the noise hides could well change by much."""
    groups, giant = setting.groups, setting.giant / setting.sample
    if weights.weighting.counts.of == "units" or not setting.is_open_ended:
        return np.zeros(len(groups.rows), np.bool_)
    unseen = groups.total(whole * losses.share) * losses.unseen
    return _GIANTS * giant + 2 * unseen > _MATTERS * groups.total(whole)


def unseen_giant(setting: Setting, weights: Weights) -> float:
    """What one unit with `max_rows` rows would count for, where the sizes' heavy tail says that there may be one."""
    if weights.weighting.counts.of == "units" or not (setting.max_rows and setting.population.giant):
        return 0.0
    return setting.max_rows * float(np.max(setting.scale))


def additive(
    setting: Setting, figures: Figures, cells: Floats, leeway: Floats, limits: Limits, least: float
) -> Additive:
    """With each published cell inside its interval, and each roll-up within its limits. `leeway` is by group."""
    groups, cube = setting.groups, setting.groups.cube
    own = groups.rows < cube.cells
    low, high = np.full((2, cube.cells), [[least], [np.inf]])
    low[groups.rows[own]], high[groups.rows[own]] = figures.low[own], figures.high[own]
    by_cell = np.abs(cells)
    by_cell[groups.cells] = leeway[: len(groups.cells)]
    by_cell = np.minimum(by_cell, np.abs(cells) + by_cell / 10) if least == 0 else by_cell
    limits = Limits(limits.nodes[~own], limits.low[~own], limits.high[~own])
    cells = fit(cube, cells.clip(low, high), by_cell, limits, low, high)
    # Residual cells are measured apart, so those limits can conflict. The intervals seldom do.
    cells = fit(cube, cells, by_cell, Limits(limits.nodes, figures.low[~own], figures.high[~own]), low, high)
    return Additive(replace(figures, value=cube.roll(cells)[groups.rows]), cells, by_cell)


def borrowed_by_row(setting: Setting, borrowed: Floats) -> Floats:
    """A roll-up is held to its direct estimate, so only cells count as borrowed, and rows that were not measured."""
    groups = setting.groups
    return np.where(groups.measured, groups.total(borrowed) * (groups.rows < groups.cube.cells), 1)


def _from_history(setting: Setting, counts: ShrunkCounts, recalled: Floats, noise: Floats) -> Floats:
    """The share of each row that is from earlier releases. A roll-up borrows less than its cells do.

    The mean square by which an estimate moves is the share that it borrows times the variance of its noise. The mean
    is taken over the rows of a level.
    """
    groups, variance = setting.groups, counts.noisy.variance
    _, level = np.unique(groups.cube.level_of[groups.rows], return_inverse=True)
    moved = np.bincount(level, recalled**2 / np.maximum(noise, 1e-100)) / np.bincount(level)
    of_cells = groups.total(counts.borrowed * variance) / np.maximum(groups.total(variance), 1e-100)
    return np.minimum(moved[level], of_cells)


def _binning(weights: Weights, cuts: Floats) -> Binning:
    return Binning(np.tile(cuts, (len(weights.weight), 1)), whole_code(np.eye(len(cuts) + 1)))


def unseen_units(setting: Setting, weights: Weights) -> float:
    missed = setting.odds > 1 and setting.population.sizes is not None and weights.weighting.counts.of == "units"
    return _UNSEEN_UNITS * float(-np.log(setting.sample)) if missed else 0.0
