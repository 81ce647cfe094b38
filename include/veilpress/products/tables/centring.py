"""The rounds of a mean: a rough one for each group's centre, the windows around those, and then the moments."""

import numpy as np

from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.grid import Grid
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.moments import Moments
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.shrunk_means import ShrunkMeans
from veilpress.products.tables.weights import Weights
from veilpress.products.tables.window import Window

# Tuned on the calibration benchmark.
_NARROW = 0.6
"""Windows are laid if the values that can be seen reach no further than this share of the way to the bounds."""
_USUAL_WINDOW, _MARGIN = 5.0, 1.2
"""They are taken to reach at most so many standard deviations, times this margin."""
_RAREST = 30.0
"""In choosing a clip, no flag is taken to be rarer than 1 in the square of this."""
_USUAL_REACH = 2.5
"""In standard deviations: values that reach no further have only the usual room. Tuned on Medicare's readmissions."""
_CENTRES_SHARE = 0.1
"""What finding each group's centre takes. It is left out if a typical one would be off by a standard deviation."""


def noise_of_mean(grid: Grid) -> tuple[float, float]:
    """About a mean's error for each 1 of noise in a count: in standard deviations of the values, and in means."""
    low, high = grid.measure.bounds
    reach = max(high - grid.mean, grid.mean - low)
    reach = min(reach, _USUAL_WINDOW * grid.sd) if _first_window(grid) else reach
    return reach / max(grid.sd, reach / _RAREST), 1 + reach / max(abs(grid.mean), reach / _RAREST**2)


def room_of(grid: Grid) -> float:
    """`room_to_differ`, as it seems before the mean is measured."""
    return 1.0 if _first_window(grid) else room_to_differ(noise_of_mean(grid)[0])


def room_to_differ(reach: float) -> float:
    """How much more than is usual the lost contributions may differ, if values reach so many standard deviations.

    A rare flag has a small standard deviation, and yet may be common in just what is lost: a readmission is a second
    stay, which is what the clip cuts.
    """
    return max(min(reach, _RAREST) / _USUAL_REACH, 1.0)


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
        shared = Window(grid, np.full(groups, first[0]), np.full(groups, first[1]), np.zeros(0), np.zeros(0))
        rough = Moments.measure(budget, weights, shared, centre, False, _CENTRES_SHARE)
        best = Belief(*settled(rough.count.mean, rough.count.variance, kept))
        centre, kept = ShrunkMeans.of(setting, rough.given(best), "").mean, best.mean
    return Moments.measure(budget, weights, Window.around(budget, weights, grid, centre, kept), centre, sums)
