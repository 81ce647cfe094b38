"""Quantiles from curves: a cell's from its own, and a roll-up's from the sum of its groups'.

An interval holds the values at which the direct count below cannot be told from the quantile's share of the whole
count (Woodruff 1952, with Fieller's allowance for the whole count). Where no value can be ruled out, it is the bounds.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from veilpress.arrays import Floats, Integers
from veilpress.intervals import Z90
from veilpress.products.tables.curves import Curves, density, smooth
from veilpress.products.tables.errors import Errors, lasting, reach
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.grid import Grid
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.losses import Losses
from veilpress.products.tables.parts import in_parts
from veilpress.products.tables.pooling import Pooling
from veilpress.products.tables.setting import Setting

# Tuned on the calibration benchmark.
_FLOOR = 0.7
"""No knot is taken to be known better than this share of the noise at the best measured edge."""
_BETWEEN_DOUBT, _SHARED_BETWEEN = 3.0, 0.25
"""The variance between measured knots is itself an estimate, so the first multiple of it is added. The second share
of that error may be in one direction in all groups."""
_STRICTER = ((0.5, 1.5), (Z90, 2.6))
"""The critical value, by the noise's reach over the share that lies beyond the quantile."""
_FAR = (0.06, 0.2)
"""The share of a cell between its median and the nearest measured knot from which that is far, in part and in full."""
_WITHIN_BIN, _HEAP = 0.7, 0.05
"""Nothing is measured inside a bin of the grid, so an interval reaches this much of one to each side, at least. It
takes in all of a bin that has more than the second share of the row, which may be a heap anywhere inside."""
_MOST_Z, _MOST_STRETCH = 2.5, 0.5
"""The lost contributions' change of scale is applied up to this z, and up to this size."""

(_BEST, _DIRECT, _NOISE, _NOISE_BY_COUNT, _SHARED_NOISE, _BIAS, _BIAS_BY_COUNT, _SHARED_BIAS, _BETWEEN) = range(9)
"""The sums that a row has at each knot. Those "by count" are a count's variance times the share below the knot."""


@dataclass(frozen=True)
class Inversion:
    setting: Setting
    grid: Grid
    curves: Curves
    pooling: Pooling
    floor: Floats
    losses: Losses
    shifts: list[tuple[Floats, Errors]]
    """Of the location and the log scale, by the lost contributions."""

    def figures(self, shares: Floats) -> list[Figures]:
        groups, first = (
            self.setting.groups,
            int(np.searchsorted(self.setting.groups.rows, self.setting.groups.cube.cells)),
        )
        found = np.empty((5, len(shares), len(groups.rows)))
        rolled = np.flatnonzero(groups.measured[first:]) + first
        members = groups.members[rolled]
        by_knot, by_row = (
            np.zeros((_BETWEEN + 1, len(rolled), len(self.grid.knots)), np.float32),
            np.zeros((5, len(rolled))),
        )

        def of_part(part: slice) -> tuple[slice, Floats, Floats]:
            terms, counts = self._terms(part)
            row = groups.row_of[groups.nodes[part]]
            own = (row >= 0) & (row < first)
            own[own] = groups.measured[row[own]]
            found[:, :, row[own]] = self._read(terms[:, own], counts[:, own], shares, self.curves.knots[part][own])
            return part, terms, counts

        for part, terms, counts in in_parts(of_part, len(groups)):
            holders = np.unique(members[:, part].indices)
            summing = members[:, part][holders]
            by_row[:, holders] += (summing @ counts.T).T
            for total, term in zip(by_knot, terms, strict=True):
                total[holders] += summing @ term

        def of_roll_ups(part: slice) -> None:
            found[:, :, rolled[part]] = self._read(by_knot[:, part].astype(np.float64), by_row[:, part], shares, None)

        others = np.flatnonzero(~groups.measured)
        expected = self.pooling.predict(groups.rows[others])

        def of_others(part: slice) -> None:
            below = ndtr(smooth(expected[:, part], self.grid.scores)[0])
            value = self.grid.value(np.stack([crossing(below, share) for share in shares]))
            low, high = (np.full(value.shape, bound) for bound in self.grid.measure.bounds)
            found[:, :, others[part]] = value, low, high, value, 0 * value

        list(in_parts(of_roll_ups, len(rolled)))
        list(in_parts(of_others, len(others)))
        found[:4].sort(axis=1)
        value = within_children(groups, found[0].clip(found[1], found[2]))
        borrowed = self.curves.posterior.variance[0] / self.curves.prior.variance[0]
        borrowed = np.where(groups.measured, groups.total(borrowed) * (groups.rows < groups.cube.cells), 1)
        borrowed[(found[1, -1] == self.grid.knots[0]) & (found[2, 0] == self.grid.knots[-1])] = 1
        lines = (np.vstack([found[:, column], borrowed]) for column in range(len(shares)))
        return [Figures(*each).at(best) for each, best in zip(lines, value, strict=True)]

    def _terms(self, part: slice) -> tuple[Floats, Floats]:
        """What each group adds to its rows' sums at each knot, and to their counts."""
        setting, growth, kept = self.setting, 1 + self.losses.growth[part], self.curves.count.mean[part]
        best, direct = self.curves.read(part, True)
        assert direct is not None
        best, count = rising(best).clip(1e-9, 1 - 1e-9), kept * growth
        z = ndtri(best)
        near = z.clip(-_MOST_Z, _MOST_Z)
        (location, at_location), (scale, at_scale) = (
            (shift[part, None], errors[part]) for shift, errors in self.shifts
        )
        z -= location + scale.clip(-_MOST_STRETCH, _MOST_STRETCH) * near
        moved, whole = ndtr(z), count[:, None]
        slope, squared = whole * density(z), near**2
        count_noise, count_bias = growth**2 * direct.count_noise, self.losses.errors.bias[part] * kept**2

        terms = np.empty((_BETWEEN + 1, *best.shape))
        terms[_BEST] = whole * moved
        terms[_DIRECT] = growth[:, None] * (direct.below + direct.count[:, None] * (moved - best))
        terms[_NOISE_BY_COUNT], terms[_BIAS_BY_COUNT] = count_noise[:, None] * moved, count_bias[:, None] * moved
        terms[_NOISE] = growth[:, None] ** 2 * (direct.noise + _BETWEEN_DOUBT * direct.between)
        terms[_NOISE] += np.broadcast_to(setting.sampling, len(self.floor))[part, None] * terms[_BEST] * (1 - moved)
        terms[_NOISE] += terms[_NOISE_BY_COUNT] * moved + slope**2 * at_location.noise[:, None]
        terms[_BIAS] = slope**2 * (at_location.bias[:, None] + at_scale.bias[:, None] * squared / 2)
        terms[_BIAS] += terms[_BIAS_BY_COUNT] * moved
        terms[_SHARED_NOISE] = slope * np.sqrt(
            at_location.shared_noise[:, None] ** 2 + at_scale.shared_noise[:, None] ** 2 * squared
        )
        shared = at_location.shared_bias[:, None] ** 2 + at_scale.shared_bias[:, None] ** 2 / 2 * squared
        terms[_SHARED_BIAS], terms[_BETWEEN] = slope * np.sqrt(shared), growth[:, None] * np.sqrt(direct.between)
        return terms, np.stack([count, growth * direct.count, count_noise, count_bias, growth**2 * self.floor[part]])

    def _read(self, terms: Floats, counts: Floats, shares: Floats, measured: Integers | None) -> Floats:
        """(Value, low, high, direct, lasting) × shares × rows. Cells have the knots at which they were `measured`."""
        shared_between = max(_SHARED_BETWEEN, self.curves.shared) if measured is None else 0.0
        count, direct_count, count_noise, count_bias, floor = counts[:, :, None]
        best, found = terms[_BEST] / count, np.empty((5, len(shares), terms.shape[1]))
        known, last = (direct_count > Z90 * np.sqrt(count_noise))[:, 0], best.shape[1] - 1
        bias = (terms[_BIAS] - 2 * best * terms[_BIAS_BY_COUNT] + best**2 * count_bias).clip(0) + terms[
            _SHARED_BIAS
        ] ** 2
        bias = (bias + (shared_between * terms[_BETWEEN]) ** 2) / count**2
        weighted = self.setting.case_weights
        shared, size = terms[_SHARED_NOISE] ** 2, np.maximum(count / (weighted.scale if weighted else 1), 2)
        direct = rising(terms[_DIRECT])
        for column, share in enumerate(shares):
            # The quantile of n values lies at rank share × (n − 1), between two of them. A weighted one is a value.
            level = share + 0 * size if weighted else (share * (size - 1) + 0.5) / size
            position = crossing(best, level[:, 0])
            at = np.rint(position).astype(np.int64)[:, None]
            noise = terms[_NOISE] - 2 * level * terms[_NOISE_BY_COUNT] + level**2 * count_noise
            noise = np.maximum(noise, _FLOOR**2 * floor) + shared
            # A bias moves z, so that it never takes the level past 0 or 1.
            z, own = ndtri(level), np.take_along_axis(bias, at, 1)
            sideways = reach(0, own) / density(ndtri(np.take_along_axis(best, at, 1).clip(level / 2, (1 + level) / 2)))
            # Beyond the last values the curve is flat, so a miss there is a gross one, and is made rarer.
            flat = Z90 * np.sqrt(np.take_along_axis(noise, at, 1)) / (count * min(share, 1 - share))
            squared = np.interp(flat, *_STRICTER) ** 2 * noise + (count / size / 2) ** 2
            gap = terms[_DIRECT] - level * direct_count
            most = gap + np.sqrt(squared + (count * (level - ndtr(z - sideways))) ** 2)
            least = gap - np.sqrt(squared + (count * (ndtr(z + sideways) - level)) ** 2)
            # A true curve never falls, so a knot that is known well bounds the others.
            low = crossing(np.minimum.accumulate(most[:, ::-1], axis=1)[:, ::-1], 0.0)
            high = crossing(np.maximum.accumulate(least, axis=1), 0.0)
            low, high = np.where(known, np.minimum(low, high), 0), np.where(known, np.maximum(low, high), last)
            middle = np.where(known, crossing(direct, (level * direct_count)[:, 0]), position).clip(low, high)
            start = np.floor(middle).astype(np.int64).clip(max=last - 1)[:, None]
            within = _WITHIN_BIN + (np.diff(np.take_along_axis(best, start + np.arange(2), 1)) > _HEAP)[:, 0]
            low = np.minimum(low, (middle - within).clip(np.floor(middle)))
            high = np.maximum(high, (middle + within).clip(0, np.ceil(middle)))
            found[:4, column] = self.grid.value(np.stack([position, low, high, middle]))
            if measured is not None:
                found[1:3, column] = self._stretched(found[1:4, column], best, measured, share)
            found[4, column] = lasting(np.take_along_axis(noise, at, 1), own * count**2)[:, 0]
        return found

    def _stretched(self, figures: Floats, below: Floats, measured: Integers, share: float) -> Floats:
        """Low and high. Far from any measured knot the curve is a guess, and may be off by as much again."""
        low, high, middle = figures
        gaps, values = np.abs(np.take_along_axis(below, measured, 1) - share), self.grid.knots[measured]
        nearest = gaps.argmin(axis=1)[:, None]
        doubt = np.interp(gaps.min(axis=1) / np.sqrt(4 * share * (1 - share)), _FAR, (0, 1))
        further = doubt * np.abs(middle - np.take_along_axis(values, nearest, 1)[:, 0])
        least = np.where(values <= low[:, None], values, self.grid.knots[0]).max(axis=1)
        most = np.where(values >= high[:, None], values, self.grid.knots[-1]).min(axis=1)
        ends = middle - np.hypot(middle - low, further), middle + np.hypot(high - middle, further)
        return np.asarray(np.clip(ends, least, most))


def rising(values: Floats) -> Floats:
    """The nearest rows that never fall, near enough."""
    from_below, from_above = np.maximum.accumulate(values, axis=1), np.minimum.accumulate(values[:, ::-1], axis=1)
    return np.asarray((from_below + from_above[:, ::-1]) / 2)


def crossing(values: Floats, level: Floats | float) -> Floats:
    """The fractional knot at which each rising row reaches the level."""
    level = np.broadcast_to(level, len(values))
    after = np.count_nonzero(values < level[:, None], axis=1).clip(1, values.shape[1] - 1)
    low, high = values[np.arange(len(values)), after - 1], values[np.arange(len(values)), after]
    return np.asarray(after - 1 + ((level - low) / np.maximum(high - low, 1e-12)).clip(0, 1))


def within_children(groups: Groups, values: Floats) -> Floats:
    """Statistics × rows, where a roll-up whose children all have rows is kept within their range."""
    cube, rows = groups.cube, groups.rows
    level_of, cells = cube.level_of[rows], cube.roll(np.ones(cube.cells))[rows]
    for level in range(1, len(cube.levels)):
        steps, own = cube.levels[level] - cube.levels, np.flatnonzero(level_of == level)
        for finer in np.flatnonzero((steps >= 0).all(axis=1) & (steps.sum(axis=1) == 1)):
            children = np.flatnonzero(level_of == finer)
            parent = np.searchsorted(rows[own], cube.holding(rows[children], level))
            whole = np.bincount(parent, cells[children], len(own))[: len(own)] == cells[own]
            for each in values if whole.any() else ():
                low, high = np.full(len(own), np.inf), np.full(len(own), -np.inf)
                np.minimum.at(low, parent, each[children])
                np.maximum.at(high, parent, each[children])
                each[own[whole]] = each[own[whole]].clip(low[whole], high[whole])
    return values
