"""Means, rates and sums, from each group's moments. A mean is a ratio of noisy totals, and has Fieller's interval."""

from dataclasses import dataclass, replace

import numpy as np

from veilpress.arrays import Floats
from veilpress.intervals import Z90
from veilpress.mechanisms.weighted import Scoring
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.centring import room_to_differ
from veilpress.products.tables.consistency import Limits
from veilpress.products.tables.counts import (
    ROLL_UP_TOLERANCE,
    Additive,
    additive,
    borrowed_by_row,
    count_errors,
    is_lower_bound,
    unseen_giant,
    unseen_units,
)
from veilpress.products.tables.errors import Errors, fieller, lasting, reach
from veilpress.products.tables.figures import Figures, Spread, bounded
from veilpress.products.tables.losses import Losses
from veilpress.products.tables.moments import Moments
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.shrunk_means import ShrunkMeans
from veilpress.products.tables.strategy import whole_code
from veilpress.products.tables.weights import Weights

# Tuned on the calibration benchmark.
_LOST_WINDOW = 2.5
"""In standard deviations, for the round on how the lost contributions differ."""
_UNEVEN_EXCESS = 0.5
"""How far what clamping takes from a group, or from all, may be from what is expected, as a share of that."""


@dataclass(frozen=True)
class Means:
    """Each group's estimates for the whole extract, from which rows' means and sums are made."""

    setting: Setting
    weights: Weights
    moments: Moments
    kept: Belief
    losses: Losses
    shrunk: ShrunkMeans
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
        found = ShrunkMeans.of(setting, moments.given(kept), f"means {low:.6g} {high:.6g}")
        cases, excess = np.maximum(kept.mean * (1 + losses.growth) / setting.per_case, 1), window.excess(found.mean)
        # A mean that noise put at a bound would have no spread at all.
        doubt = np.minimum(np.sqrt(moments.variance_around(found.mean)) / kept.mean, (high - low) / 2) / 2
        sd = window.sd(found.mean.clip(low + doubt, high - doubt))
        clamping = window.excess(found.mean, 2) / cases + (_UNEVEN_EXCESS * excess) ** 2
        errors = Errors(setting.odds * sd**2 / cases, 0 * sd, clamping, _UNEVEN_EXCESS * np.abs(excess))
        shift = 0 * sd
        if budget is not None:
            half = np.maximum(found.mean - window.low, window.high - found.mean)
            half = half if window.is_bounds else np.minimum(half, _LOST_WINDOW * sd)
            middle = window.centred(found.mean, half)
            coding = Scoring("value", middle - half, middle + half, whole_code(np.array([[-1.0], [1.0]])))
            response = np.average(sd / half, weights=weights.weight * kept.mean * losses.growth + 1e-100)
            [(shift, of_shift)] = losses.unlike(
                budget, weights, coding, np.array([response]), room_to_differ(1 / response)
            )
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
        top = total(growth * (moments.sum.mean + added * moments.count.mean))
        return top, total(growth * moments.count.mean), (of_top, between, of_bottom)

    def _tails(self) -> list[Floats]:
        """How much lower and higher each row's sum may be for values beyond the window that the noise hides."""
        return [self.setting.groups.total(self._count * doubt) for doubt in self.moments.window.doubt]

    def _cells(self, count: Floats) -> Floats:
        """The sum of each cell's distances from the lower bound, given its count."""
        low = self.moments.window.grid.measure.bounds[0]
        guess = self.shrunk.of_cell - low
        groups = self.setting.groups
        return groups.to_cells(groups.of_cells(count) * (self._mean - low), count * guess)

    def mean(self, count: Floats) -> tuple[Figures, Floats]:
        """The rows' figures and each cell's mean, given a positive count for each cell."""
        groups, cube, moments = self.setting.groups, self.setting.groups.cube, self.moments
        (least, most), origin = moments.window.grid.measure.bounds, moments.origin
        top, bottom, variances = self._direct(origin)
        low, high = (origin + each for each in fieller(top, bottom, variances))
        size = np.maximum(groups.total(self._count), 1e-100)
        usual = origin + groups.total(self._count * (self._mean - origin)) / size
        direct = np.where(np.isfinite(low), origin + top / np.where(bottom > 0, bottom, 1), usual)

        low, high = self._unclamped(low, np.minimum), self._unclamped(high, np.maximum)

        noise, bias = (each / size**2 for each in self.errors.times(self._count).total(groups))
        # An error in a group's count moves a roll-up's mean by as much as the two means differ.
        mixing, own_mean = (
            count_errors(self.setting, self.weights, self.kept.mean, self.losses).bias,
            self._mean - origin,
        )
        squares, products, plain = (groups.total(mixing * own_mean**power) for power in (2, 1, 0))
        bias += (squares - 2 * (usual - origin) * products + (usual - origin) ** 2 * plain).clip(0) / size**2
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
        sums = replace(figures, low=sizes * (low - least), high=sizes * (high - least))
        leeway = np.sqrt(moments.variance_around(self.shrunk.mean)) * (1 + self.losses.growth)
        limits = Limits(groups.rows, *(sizes * (each - least) for each in ends))
        fitted = additive(self.setting, sums, self._cells(count), leeway, limits, 0.0)
        return figures, (least + fitted.cells / count).clip(least, most)

    def _unclamped(self, end: Floats, further: np.ufunc) -> Floats:
        """An end of each row's mean, moved out by what clamping would have taken there. A roll-up has a mean window."""
        groups, window = self.setting.groups, self.moments.window
        if window.is_bounds:
            return end
        rows, size = groups.measured, groups.total(self._count)

        def of_rows(of_groups: Floats) -> Floats:
            return groups.total(self._count * of_groups)[rows] / size[rows]

        mean, added = of_rows(self.shrunk.mean), of_rows(window.excess(self.shrunk.mean) + self.shift)
        window = replace(window, low=of_rows(window.low), high=of_rows(window.high))
        found, clamped = end.copy(), (end[rows] - added).clip(window.low, window.high)
        found[rows] = further(end[rows], window.unclamped(clamped) + added - window.excess(mean))
        return found

    def sum(self, cells: Floats, free: bool) -> Additive:
        """From the product of each cell's count and mean. Unless it is `free` of those, it stays that product."""
        setting, groups, (least, most) = self.setting, self.setting.groups, self.moments.window.grid.measure.bounds
        direct, _, (noise, _, _) = self._direct(0.0)
        counted = count_errors(setting, self.weights, self.kept.mean, self.losses).times(self._mean)
        errors = self.errors.times(self._count) + counted
        sampling, bias = errors.total(groups)
        noise = noise + sampling
        far, above = (np.hypot(reach(noise, bias), each) for each in self._tails())
        shared, below = np.hypot(errors.shared(groups), np.maximum(*self._tails())), far
        if least >= 0:  # Nothing that was lost can make a sum lower than what was kept.
            lost = groups.total(self.kept.mean * self.losses.growth * self._mean)
            unseen = unseen_units(setting, self.weights) * np.abs(direct)
            below = np.minimum(below, lost + reach(noise, unseen**2))
        limits = (0 if least >= 0 else -np.inf, 0 if most <= 0 else np.inf)
        tolerance = ROLL_UP_TOLERANCE * np.sqrt(noise)
        allowed = Limits(groups.rows, (direct - tolerance).clip(*limits), (direct + tolerance).clip(*limits))
        lower, higher = self._saturation()
        low, high = direct - below - lower, direct + above + higher
        if giant := unseen_giant(setting, self.weights):
            window = self.moments.window
            low = direct - np.hypot(direct - low, giant * min(window.low.min(), 0))
            high = direct + np.hypot(high - direct, giant * max(window.high.max(), 0))
        shared = (shared / np.maximum(np.maximum(far, above), 1e-100)).clip(0, 1) ** 2
        spread = Spread(direct, np.maximum(far, direct - low), high - direct, shared)
        direct, low, high = bounded(direct, low, high, *limits)
        hidden = is_lower_bound(setting, self.weights, self.losses, self._count)
        high[hidden & (most > 0)], low[hidden & (least < 0)] = np.inf, -np.inf
        figures = Figures(
            direct, low, high, direct, lasting(noise, bias), borrowed_by_row(setting, self.shrunk.borrowed), spread
        )
        leeway = np.sqrt(self.moments.variance_around(0 * self._mean) * (1 + self.losses.growth) ** 2 + errors.bias)
        fitted = additive(setting, figures, cells, leeway, allowed, limits[0])
        if free:
            return fitted
        return Additive(replace(figures, value=groups.cube.roll(cells)[groups.rows]), cells, fitted.leeway)

    def _saturation(self) -> list[Floats]:
        """How much lower and higher each row's sum may be, since its mean may be at its window's end."""
        groups, moments, count = self.setting.groups, self.moments, self._count
        size, clamped = (
            np.maximum(groups.total(count), 1e-100),
            self.shrunk.mean - moments.window.excess(self.shrunk.mean),
        )
        doubt = Z90 * np.sqrt(groups.total(moments.variance_around(clamped) * (count / self.kept.mean) ** 2)) / size
        top, bottom, _ = self._direct(0.0)
        mean = np.where(bottom > size / 2, top / np.maximum(bottom, 1e-100), groups.total(count * self._mean) / size)
        low, high = mean - doubt, mean + doubt
        return [size * (low - self._unclamped(low, np.minimum)), size * (self._unclamped(high, np.maximum) - high)]
