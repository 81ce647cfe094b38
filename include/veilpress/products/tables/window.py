"""The range to which each group's values are clamped for its mean, and what lies beyond it.

A mean's noise grows with that range, and a measure's bounds are often far wider than its values. So a window is laid
around each group's expected mean, wide enough that little is beyond it. One histogram of the
distances from those centres chooses the width, and says what the clamping takes away.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.intervals import Z90
from veilpress.mechanisms.weighted import Spread
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.grid import Grid
from veilpress.products.tables.profile import LENGTHS, Profile
from veilpress.products.tables.weights import Weights

_DISTANCES = LENGTHS * 2**-0.25
"""The middle of each class of distances."""
_FIRST = int(np.searchsorted(LENGTHS, 2**-4))
"""Nearer distances are all in this class."""
_HALVINGS = 40
_SLIGHT = 0.005
"""An excess of up to this share of a window is added back as it is, with no search."""

# Tuned on the calibration benchmark.
_SIGNAL_TO_NOISE, _SHARES = 3000, (0.02, 0.1)
"""What is wanted of the histogram's whole count, and the least and the most that it may take of the cost."""
_HIDDEN_AT_BOUND = 0.5
"""The width is chosen as if this many standard deviations of the histogram's noise were values at each bound."""
_MOST_CLAMPED = 0.01
"""However noisy a group, its window leaves out no more than this share of the values."""
_INNER = 0.6
"""The correction of an estimate is that of a mean no further than this share of the way to the window's end."""
_RARE_VALUES = 4.0
"""The width is chosen as if the variance of what is beyond it were this many times that in all groups together."""
_GATHERED, _MOST_GATHERED = 2.0, 0.5
"""And as if all that is beyond it were in a few groups, each with a share of the first over √groups, up to the second
for each of its contributions. No round could show that, so the width has to allow for it."""
_STRETCH = (0.25, 8.0)
"""Limits to how much a group's spread is taken to grow with its mean, on a linear scale."""


def spread_at(grid: Grid, mean: Floats) -> Floats:
    """The standard deviation that values with this mean are expected to have."""
    low, high = grid.measure.bounds
    sd = max(grid.sd, 1e-6 * min(high - low, abs(grid.mean) or high - low))
    if grid.measure.scale == "log":
        return sd * mean / grid.mean
    return np.asarray(sd * np.sqrt((mean - low).clip(0) / max(grid.mean - low, sd / 100)).clip(*_STRETCH))


@dataclass(frozen=True)
class Window:
    grid: Grid
    low: Floats
    high: Floats
    distances: Floats
    """Rising, in `spread_at` the centre."""
    shares: Floats
    """Of all that was kept, at each of them. There are none where the window is the measure's bounds."""
    doubt: tuple[Floats | float, Floats | float] = (0.0, 0.0)
    """How much more than `excess` the values below and above the window may take from a mean, or add to it."""

    @classmethod
    def of_bounds(cls, grid: Grid, groups: int) -> "Window":
        low, high = (np.full(groups, bound) for bound in grid.measure.bounds)
        return cls(grid, low, high, np.zeros(0), np.zeros(0))

    @classmethod
    def around(cls, budget: SubBudget, weights: Weights, grid: Grid, centre: Floats, kept: Floats) -> "Window":
        scale, (least, most) = spread_at(grid, centre), grid.measure.bounds
        rooms = [float(np.median(each / scale)) for each in (centre - least, most - centre)]
        sides = [max(int(np.searchsorted(LENGTHS[:-1], room)), _FIRST) + 1 for room in rooms]
        edges = np.concatenate([-LENGTHS[_FIRST : sides[0] - 1][::-1], [0], LENGTHS[_FIRST : sides[1] - 1]])
        mass = float((kept / weights.weighting.typical).sum())
        share = budget.share_for(mass / _SIGNAL_TO_NOISE, *_SHARES)
        answer = budget.ask(Spread(weights.weighting, centre, scale, edges), 1.0, share)
        counts, sd = np.zeros((2, len(LENGTHS))), answer.sd
        below, above = np.split(answer.values[0], [sides[0] - _FIRST])
        counts[0, _FIRST : sides[0]], counts[1, _FIRST : sides[1]] = below[::-1], above
        profiles = [Profile.denoised(each, sd) for each in counts]
        if not all(each.seen for each in profiles):  # The values that make up the mean may all be hidden.
            return cls.of_bounds(grid, len(centre))

        total = sum(each.moment(0) for each in profiles)
        shares = np.array([each.units / total for each in profiles])
        beyond = (np.minimum(_DISTANCES, np.array(rooms)[:, None, None]) - LENGTHS[:, None]).clip(0)
        excess, squares = (np.einsum("sld,sd->l", beyond**power, shares) for power in (1, 2))
        squares += _HIDDEN_AT_BOUND * sd * min(1, sd) ** 2 / total * (beyond[:, :, -1] ** 2).sum(axis=0)
        # As errors of each group's sum.
        noise = budget.sd() * weights.clip * np.minimum(LENGTHS, max(rooms)) / weights.weight[:, None]
        gathered = np.minimum(_GATHERED * excess * kept.sum() / np.sqrt(len(kept)), kept[:, None] * _MOST_GATHERED)
        error = noise**2 + _RARE_VALUES * squares * kept[:, None] + gathered**2
        first = max(_FIRST, int(np.argmax(np.einsum("sld,sd->l", beyond > 0, shares) <= _MOST_CLAMPED)))
        best = first + error[:, first:].argmin(axis=1)

        raw, expected = (np.einsum("sld,sd->sl", beyond, each) for each in (counts / total, shares))
        raw_sd = [sd / total * np.linalg.norm(beyond[side, :, : sides[side]], axis=1) for side in (0, 1)]
        doubt = (raw - expected + Z90 * np.array(raw_sd)).clip(0)[:, best] * scale
        low, high = np.maximum(centre - LENGTHS[best] * scale, least), np.minimum(centre + LENGTHS[best] * scale, most)
        distances, shares = (
            np.concatenate([-_DISTANCES[::-1], _DISTANCES]),
            np.concatenate([shares[0, ::-1], shares[1]]),
        )
        return cls(grid, low, high, distances[shares > 0], shares[shares > 0], (doubt[0], doubt[1]))

    @property
    def is_bounds(self) -> bool:
        return not len(self.shares)

    def excess(self, mean: Floats, power: int = 1) -> Floats:
        """What to add back to groups with about these means. Noise in one near an end must not grow without limit."""
        (least, most), margin = self.grid.measure.bounds, (1 - _INNER) * (self.high - self.low) / 2
        return self._excess(
            mean.clip(self.low + margin * (self.low > least), self.high - margin * (self.high < most)), power
        )

    def _excess(self, mean: Floats, power: int = 1) -> Floats:
        """For groups with these true means: what clamping takes from the mean, or the mean square of what it takes."""
        if self.is_bounds:
            return 0 * mean
        values = self._values(mean)
        return np.asarray((values - values.clip(self.low[:, None], self.high[:, None])) ** power @ self.shares)

    def _values(self, mean: Floats) -> Floats:
        """Groups × `distances`: the values of groups with these means."""
        distances = self.distances - self.distances @ self.shares
        return np.asarray(mean[:, None] + spread_at(self.grid, mean)[:, None] * distances).clip(
            *self.grid.measure.bounds
        )

    def unclamped(self, clamped: Floats) -> Floats:
        """The true means that would give these clamped ones. One at the window's end may be anywhere beyond it."""
        if self.is_bounds:
            return clamped
        start = clamped.clip(*self.grid.measure.bounds)
        excess = self._excess(start)
        found, open_ = clamped + excess, np.abs(excess) > _SLIGHT * (self.high - self.low)
        part = Window(self.grid, self.low[open_], self.high[open_], self.distances, self.shares)
        # Where the bounds cut the shape, its values do not average its mean, and the search allows for that.
        wanted = (clamped - start + self._values(start) @ self.shares)[open_]
        low, high = (np.full(len(wanted), bound) for bound in self.grid.measure.bounds)
        for _ in range(_HALVINGS if open_.any() else 0):
            middle = (low + high) / 2
            too_low = part._values(middle).clip(part.low[:, None], part.high[:, None]) @ self.shares < wanted
            low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
        found[open_] = (low + high) / 2
        least, most = self.grid.measure.bounds
        return np.where(clamped <= self.low, least, np.where(clamped >= self.high, most, found))

    def centred(self, mean: Floats, half: Floats) -> Floats:
        """About where a range of this half width must be for the values, clamped to it, to average its middle."""
        if self.is_bounds:
            return mean
        return np.asarray(mean + (self._values(mean) - mean[:, None]).clip(-half[:, None], half[:, None]) @ self.shares)

    def sd(self, mean: Floats) -> Floats:
        """About the standard deviation of values with this mean. Where they may be rare, it is the most possible."""
        low, high = self.grid.measure.bounds
        most: Floats = np.sqrt((mean - low) * (high - mean)).clip(0)
        if not self.is_bounds:
            return np.minimum(spread_at(self.grid, mean) * float(np.sqrt(self.distances**2 @ self.shares)), most)
        usual = np.sqrt(max((self.grid.mean - low) * (high - self.grid.mean), 1e-300))
        seen = self.grid.seen[0] < self.grid.seen[1]
        return most * (min(self.grid.sd / float(usual), 1) if seen else 1)
