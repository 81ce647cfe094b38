"""Means, rates and sums. A group is measured as two counts: its weight at each end of its window."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from veilpress.arrays import Floats
from veilpress.intervals import Z90
from veilpress.mechanisms.weighted import Scoring
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.consistency import Limits
from veilpress.products.tables.counts import (
    ROLL_UP_TOLERANCE,
    Additive,
    additive,
    borrowed_by_row,
    count_errors,
    is_lower_bound,
    shrink,
)
from veilpress.products.tables.errors import Errors, fieller, lasting, reach
from veilpress.products.tables.figures import Figures, bounded
from veilpress.products.tables.grid import Grid
from veilpress.products.tables.losses import Losses
from veilpress.products.tables.mixture import shrunk
from veilpress.products.tables.pooling import Belief, Pooling
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.strategy import best_code, whole_code
from veilpress.products.tables.weights import Weights
from veilpress.products.tables.window import Window

# Tuned on the calibration benchmark.
_NARROW = 0.6
"""Windows are laid if the values that can be seen reach no further than this share of the way to the bounds."""
_USUAL_WINDOW, _MARGIN = 5.0, 1.2
"""They are taken to reach at most so many standard deviations, times this margin."""
_RAREST = 30.0
"""In choosing a clip, no flag is taken to be rarer than 1 in the square of this."""
_CENTRES_SHARE = 0.1
"""What finding each group's centre takes. It is left out if a typical one would be off by a standard deviation."""
_COUNT_WEIGHT = 0.3
"""How much a group's count is wanted beside its sum, when no other round has it."""
_LOST_WINDOW = 2.5
"""In standard deviations, for the round on how the lost contributions differ."""
_UNEVEN_EXCESS = 0.5
"""How far what clamping takes from a group, or from all, may be from what is expected, as a share of that."""
_LARGEST_UNIT = 1.0
"""A large deviation in the logit of a mean's place between its bounds, at most."""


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


def noise_of_mean(grid: Grid) -> tuple[float, float]:
    """About a mean's error for each 1 of noise in a count: in standard deviations of the values, and in means."""
    low, high = grid.measure.bounds
    reach = max(high - grid.mean, grid.mean - low)
    reach = min(reach, _USUAL_WINDOW * grid.sd) if _first_window(grid) else reach
    return reach / max(grid.sd, reach / _RAREST), 1 + reach / max(abs(grid.mean), reach / _RAREST**2)


def _first_window(grid: Grid) -> tuple[float, float] | None:
    """A range for all groups, if the values that can be seen differ and are far inside the bounds."""
    (low, high), (first, last) = grid.measure.bounds, grid.seen
    far = min(max(last - grid.mean, grid.mean - first), _USUAL_WINDOW * grid.sd) * _MARGIN
    is_flag = (low, high) == (0, 1) and first in (0, 1) and last in (0, 1)
    if is_flag or far > _NARROW * max(high - grid.mean, grid.mean - low):
        return None
    return max(grid.mean - far, low), min(grid.mean + far, high)


def measure_moments(budget: SubBudget, setting: Setting, weights: Weights, grid: Grid, sums: bool) -> Moments:
    """Spend the budget. Where the bounds are far wider than the values, two rounds first lay the windows."""
    groups, first = len(setting.groups), _first_window(grid)
    centre = np.full(groups, grid.mean)
    if first is None:
        return Moments.measure(budget, weights, Window.of_bounds(grid, groups), centre, sums)

    kept = weights.size * (1 - weights.lost)
    noise = budget.sd(_CENTRES_SHARE) * weights.clip * (first[1] - first[0]) / 2 / np.median(kept * weights.weight)
    if groups > 1 and noise < grid.sd:
        ends = (np.full(groups, each) for each in first)
        rough = Moments.measure(
            budget, weights, Window(grid, *ends, np.zeros(0), np.zeros(0)), centre, False, _CENTRES_SHARE
        )
        best, _ = shrink(setting, rough.count, setting.groups.size * _ratio(rough.count, setting.groups.size))
        centre, kept = _Shrunk.of(setting, rough.given(best), "").mean, best.mean
    return Moments.measure(budget, weights, Window.around(budget, weights, grid, centre, kept), centre, sums)


@dataclass(frozen=True)
class _Shrunk:
    """The kept contributions' mean in each group, leaning on other groups and on the release before."""

    mean: Floats
    borrowed: Floats
    of_cell: Floats
    """What is expected of each cell, from other cells alone."""

    @classmethod
    def of(cls, setting: Setting, moments: Moments, topic: str) -> "_Shrunk":
        """Effects add in the logit of a mean's place between the bounds, so they multiply small rates and amounts."""
        window, count, grid = moments.window, moments.count.mean, moments.window.grid
        least, most = grid.measure.bounds
        low = 0.0 if grid.measure.scale == "log" else least
        direct, precision = (
            moments.origin + moments.sum.mean / count,
            count**2 / moments.variance_around(grid.mean + 0 * count),
        )
        overall = np.average(direct, weights=1 / (1 / precision + max(grid.sd, 1e-9 * (most - low)) ** 2 / 4))
        margin = min(max(1 / np.sqrt(precision.sum()) / 4, 1e-9 * (most - least)), (most - least) / 4)

        def place(mean: Floats) -> Floats:
            return np.asarray((np.clip(mean, least + margin, most - margin) - low) / (most - low))

        usual = place(overall)
        large = float(window.sd(low + (most - low) * usual[None])[0]) / ((most - low) * usual * (1 - usual))
        offset, unit = logit(usual), min(max(large, 1e-9), _LARGEST_UNIT)
        if topic:
            offset, unit = setting.history.constant(f"{topic}.scale", np.array([offset, unit]))

        def outward(score: Floats) -> Floats:
            return np.asarray(low + (most - low) * expit(offset + unit * score)).clip(least, most)

        scale = np.full(len(count), (most - low) * usual * (1 - usual) * unit)
        mean, _ = shrunk(direct, 1 / precision, low + (most - low) * usual, scale)
        pooling = Pooling(setting, topic, 1, related=None if topic else True)
        for _ in range(2):  # The link is made straight at the latest estimate.
            at = place(mean)
            mean, slope = low + (most - low) * at, (most - low) * at * (1 - at) * unit
            observed = direct + window.excess(mean)
            noise = moments.variance_around(mean.clip(window.low, window.high)) / count**2 + (1e-9 * slope) ** 2
            score = (logit(at) - offset) / unit + (observed - mean) / slope
            chance = np.minimum((window.sd(mean) / slope) ** 2 / np.maximum(count, 1) / 2, 4)
            prior = pooling.prior(score[None], (noise / slope**2)[None], chance[None], sweeps=4)
            gain = prior.variance[0] / (prior.variance[0] + noise / slope**2)
            expected = outward(prior.mean[0]) if setting.shrinkage or pooling.remembered else mean
            mean = (expected + gain * (observed - expected)).clip(least, most)
        if topic:
            pooling.conclude(Belief(((logit(place(mean)) - offset) / unit)[None], (gain * noise / slope**2)[None]))
        return cls(mean, 1 - gain, outward(pooling.predict(np.arange(setting.groups.cube.cells))[0]))


@dataclass(frozen=True)
class Means:
    """Each group's estimates for the whole extract, from which rows' means and sums are made."""

    setting: Setting
    weights: Weights
    moments: Moments
    kept: Belief
    losses: Losses
    shrunk: _Shrunk
    shift: Floats
    """What the lost contributions add to the mean of the kept ones."""
    errors: Errors
    """What sampling, clamping and the clip leave in the mean."""

    @classmethod
    def estimate(
        cls,
        budget: SubBudget | None,
        setting: Setting,
        weights: Weights,
        moments: Moments,
        kept: Belief,
        losses: Losses,
    ) -> "Means":
        """`kept` is the best estimate of the counts. The budget, if anything was lost, goes on how that differs."""
        window, (low, high) = moments.window, moments.window.grid.measure.bounds
        found = _Shrunk.of(setting, moments.given(kept), f"means {low:.6g} {high:.6g}")
        count, excess = np.maximum(kept.mean * (1 + losses.growth), 1), window.excess(found.mean)
        # A mean that noise put at a bound would have no spread at all.
        doubt = np.minimum(np.sqrt(moments.variance_around(found.mean)) / kept.mean, (high - low) / 2) / 2
        sd = window.sd(found.mean.clip(low + doubt, high - doubt))
        clamping = window.excess(found.mean, 2) / count + (_UNEVEN_EXCESS * excess) ** 2
        errors = Errors(setting.odds * sd**2 / count, 0 * sd, clamping, _UNEVEN_EXCESS * np.abs(excess))
        shift = 0 * sd
        if budget is not None:
            half = np.maximum(found.mean - window.low, window.high - found.mean)
            half = half if window.is_bounds else np.minimum(half, _LOST_WINDOW * sd)
            middle = window.centred(found.mean, half)
            coding = Scoring("value", middle - half, middle + half, whole_code(np.array([[-1.0], [1.0]])))
            response = np.average(sd / half, weights=weights.weight * kept.mean * losses.growth + 1e-100)
            [(shift, of_shift)] = losses.unlike(budget, weights, coding, np.array([response]))
            shift, errors = shift * sd, errors + of_shift.times(sd)
        return cls(setting, weights, moments, kept, losses, found, shift, errors)

    @property
    def _count(self) -> Floats:
        return self.kept.mean * (1 + self.losses.growth)

    @property
    def _mean(self) -> Floats:
        return np.asarray((self.shrunk.mean + self.shift).clip(*self.moments.window.grid.measure.bounds))

    def _direct(self, origin: float) -> tuple[Floats, Floats, tuple[Floats, Floats, Floats]]:
        """Each row's sum of distances from `origin` and its count, with their variances as `fieller` takes them."""
        moments, growth, total = self.moments, 1 + self.losses.growth, self.setting.groups.total
        added = moments.origin - origin + moments.window.excess(self.shrunk.mean) + self.shift
        variances = (
            moments.variance_around(moments.origin - added),
            moments.covariance + added * moments.count.variance,
            moments.count.variance,
        )
        of_top, between, of_bottom = (total(growth**2 * each) for each in variances)
        top, bottom = (
            total(growth * (moments.sum.mean + added * moments.count.mean)),
            total(growth * moments.count.mean),
        )
        return top, bottom, (of_top, between, of_bottom)

    def _tails(self) -> list[Floats]:
        """How much lower and higher each row's sum may be for values beyond the window that the noise hides."""
        return [self.setting.groups.total(self._count * doubt) for doubt in self.moments.window.doubt]

    def cells(self, count: Floats) -> Floats:
        """The sum of each cell's distances from the lower bound, given its count."""
        low = self.moments.window.grid.measure.bounds[0]
        guess = self.shrunk.of_cell - low
        groups = self.setting.groups
        return groups.to_cells(groups.of_cells(count) * (self._mean - low), count * guess)

    def mean(self, count: Floats) -> tuple[Figures, Floats]:
        """The rows' figures and each cell's mean, given a positive count for each cell."""
        groups, cube, moments, window = self.setting.groups, self.setting.groups.cube, self.moments, self.moments.window
        (least, most), origin = window.grid.measure.bounds, moments.origin
        top, bottom, variances = self._direct(origin)
        low, high = (origin + each for each in fieller(top, bottom, variances))
        size = np.maximum(groups.total(self._count), 1e-100)
        usual = origin + groups.total(self._count * (self._mean - origin)) / size
        direct = np.where(np.isfinite(low), origin + top / np.where(bottom > 0, bottom, 1), usual)

        cells = np.flatnonzero(groups.measured & (groups.rows < cube.cells))
        group, known = np.searchsorted(groups.nodes, groups.rows[cells]), window.excess(self.shrunk.mean) + self.shift
        for end, further in ((low, np.minimum), (high, np.maximum)):
            clamped = self.shrunk.mean.clip(window.low, window.high)
            clamped[group] = (end[cells] - known[group]).clip(window.low[group], window.high[group])
            end[cells] = further(end[cells], (window.unclamped(clamped) + self.shift)[group])

        noise, bias = (each / size**2 for each in self.errors.times(self._count).total(groups))
        mixing, distance = (
            count_errors(self.setting, self.weights, self.kept.mean, self.losses).bias,
            self._mean - origin,
        )
        terms = (mixing * distance**2, -2 * mixing * distance, mixing)
        bias += (
            sum(groups.total(each) * (usual - origin) ** power for power, each in enumerate(terms)).clip(0) / size**2
        )
        below, above = (np.hypot(reach(noise, bias), each / size) for each in self._tails())
        own = ((high - low).clip(max=most - least) / (2 * Z90)) ** 2
        low, high = direct - np.hypot(direct - low, below), direct + np.hypot(high - direct, above)
        direct, low, high = bounded(direct, low, high, least, most)
        figures = Figures(
            direct, low, high, direct, lasting(own + noise, bias), borrowed_by_row(self.setting, self.shrunk.borrowed)
        )

        # Moved as sums, so that a roll-up's mean stays the weighted mean of its cells'.
        sizes, tolerance = cube.roll(count)[groups.rows], Z90 * np.sqrt(own + noise)
        ends = (np.maximum(low, direct - tolerance), np.minimum(high, direct + tolerance))
        sums = Figures(
            *(sizes * (each - least) for each in (direct, low, high, direct)), figures.lasting, figures.borrowed
        )
        leeway = np.sqrt(moments.variance_around(self.shrunk.mean)) * (1 + self.losses.growth)
        limits = Limits(groups.rows, *(sizes * (each - least) for each in ends))
        fitted = additive(self.setting, sums, self.cells(count), leeway, limits, 0.0)
        return figures, (least + fitted.cells / count).clip(least, most)

    def sum(self, cells: Floats, free: bool) -> Additive:
        """From the product of each cell's count and mean. Unless it is `free` of those, it stays that product."""
        setting, groups, (least, most) = self.setting, self.setting.groups, self.moments.window.grid.measure.bounds
        direct, _, (noise, _, _) = self._direct(0.0)
        counted = count_errors(setting, self.weights, self.kept.mean, self.losses).times(self._mean)
        errors = self.errors.times(self._count) + counted
        sampling, bias = errors.total(groups)
        noise = noise + sampling
        below, above = (np.hypot(reach(noise, bias), each) for each in self._tails())
        if least >= 0:  # Nothing that was lost can make a sum lower than what was kept.
            lost = groups.total(self.kept.mean * self.losses.growth * self._mean)
            below = np.minimum(below, lost + Z90 * np.sqrt(noise))
        limits = (0 if least >= 0 else -np.inf, 0 if most <= 0 else np.inf)
        tolerance = ROLL_UP_TOLERANCE * np.sqrt(noise)
        allowed = Limits(groups.rows, (direct - tolerance).clip(*limits), (direct + tolerance).clip(*limits))
        low, high = direct - below, direct + above
        self._widen_saturated(low, high)
        direct, low, high = bounded(direct, low, high, *limits)
        hidden = is_lower_bound(setting, self.weights, self.losses, self._count)
        high[hidden & (most > 0)] = np.inf
        figures = Figures(
            direct, low, high, direct, lasting(noise, bias), borrowed_by_row(setting, self.shrunk.borrowed)
        )
        leeway = np.sqrt(self.moments.variance_around(0 * self._mean) * (1 + self.losses.growth) ** 2 + errors.bias)
        fitted = additive(setting, figures, cells, leeway, allowed, limits[0])
        return (
            fitted
            if free
            else Additive(replace(figures, value=groups.cube.roll(cells)[groups.rows]), cells, fitted.leeway)
        )

    def _widen_saturated(self, low: Floats, high: Floats) -> None:
        """A cell whose mean may be at its window's end may have a sum well beyond what was measured."""
        groups, moments, window = self.setting.groups, self.moments, self.moments.window
        rows = np.flatnonzero(groups.measured & (groups.rows < groups.cube.cells))
        group, known = np.searchsorted(groups.nodes, groups.rows[rows]), window.excess(self.shrunk.mean)
        clamped = self.shrunk.mean - known
        doubt = Z90 * np.sqrt(moments.variance_around(clamped)) / self.kept.mean
        for end, sign in ((low, -1), (high, 1)):
            mean = (clamped + sign * doubt).clip(window.low, window.high)
            end[rows] += sign * (self._count * (sign * (window.unclamped(mean) - mean - known)).clip(0))[group]


def _ratio(counted: Belief, guess: Floats) -> float:
    return float(max(counted.mean.sum(), np.sqrt(counted.variance.sum())) / guess.sum())
