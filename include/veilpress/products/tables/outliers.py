"""A few units that are far larger than the rest, such as dialysis patients among those who stay once.

They can have much of a table's rows, and yet be too few to stand out in a histogram that has a small part of the cost.
One count of all units beyond the usual sizes looks for them. If it finds any, every later histogram of lengths is
given enough of the cost to show them, and is read knowing that they exist.
"""

from veilpress.mechanisms.tallies import UnitRows
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.profile import LENGTHS, Outliers, Profile, histogram

_BEYOND = 2.0
"""An outlier has more than this many times the rows of the largest units that were seen."""
_TAIL_DOUBT = 2.0
"""The continued tail may have this many times the units that it expects, before they count as outliers."""
_SUSPECTED, _CONFIRMED = 1.3, 2.8
"""In standard deviations. Noise alone brings a second count in 1 release in 10, and is confirmed in 1 in 400."""

# Tuned on the calibration benchmark.
_UNITS, _SHARES = 4000, (0.002, 0.03)
"""The noise that is wanted in the first count, as one in so many units, and the least and most that it may take."""
_SECOND_COUNT = 2.0
"""The second count takes this many times the share of the first."""
_FURTHEST = 2.0**10
"""Outliers are looked for up to this many times the usual sizes."""


def measure_sizes(budget: SubBudget, share: float) -> tuple[Profile, Outliers | None]:
    """The units by their rows, from a histogram that takes this share, and the outliers among them."""
    answer = histogram(budget, UnitRows(), LENGTHS[:-1], share)
    sizes, usual = Profile.denoised(answer.values, answer.sd), Profile.usual(answer.values, answer.sd)
    if not usual.seen:
        return sizes, None
    edge, share = _BEYOND * usual.seen, budget.share_for(usual.moment(0) / _UNITS, *_SHARES)
    expected = _TAIL_DOUBT * float(usual.units[edge * 1.01 < LENGTHS].sum())
    first = histogram(budget, UnitRows(), [edge], share)
    if first.values[1] - expected > _SUSPECTED * first.sd:
        second = histogram(budget, UnitRows(), [edge], _SECOND_COUNT * share)
        variance = 1 / (first.sd**-2 + second.sd**-2)
        count = float(first.values[1] / first.sd**2 + second.values[1] / second.sd**2) * variance
        if count - expected > _CONFIRMED * variance**0.5:
            suspected = Outliers(count - expected / _TAIL_DOUBT, edge * _FURTHEST, edge)
            sizes = Profile.measure(budget, UnitRows(), share, outliers=suspected)
            return sizes, Outliers(suspected.units, sizes.seen)
    return sizes, None
