"""A few units that are far larger than the rest, such as dialysis patients, or a survey's thinly sampled stratum.

They can have much of a table's rows, and yet be too few to stand out in a histogram that has a small part of the cost.
One count of all units beyond the usual sizes looks for them. If it finds any, every later histogram of lengths is
given enough of the cost to show them, and is read knowing that they exist.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from veilpress.mechanisms.protocol import Noisy
from veilpress.mechanisms.tallies import Tally, UnitRows
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.profile import LENGTHS, Outliers, Profile, histogram

BEYOND = 2.0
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
_ON_ALLOWANCE = 2.0
"""Outliers are often in every release, and so have the least weight. With this many times the share, they are found as
surely as they would be if the same budget were split evenly."""
_FURTHEST = 2.0**10
"""Outliers are looked for up to this many times the usual sizes."""
_APART = 8.0
"""Up to this many times the usual sizes, the largest units of a heavy tail are part of that tail. Further out, noise
in any of many classes could pass for them, so another count checks that they are there."""
_CHECK_SIGNAL, _CHECK_SHARE = 5.0, 0.08
"""The standard deviations by which they should stand out in that count, and the most that it may take of the cost."""


Histogram = Callable[[ArrayLike, float], Noisy]
"""Measures the units in the classes that have these upper ends, for this share of the cost."""


def measure_sizes(budget: SubBudget, share: float) -> tuple[Profile, Outliers | None]:
    """The units by their rows, from a histogram that takes this share, and the outliers among them."""
    ask = partial(histogram, budget, UnitRows())
    answer = ask(LENGTHS[:-1], share)
    usual = Profile.usual(answer.values, answer.sd)
    if not (found := find_outliers(budget, ask, usual)):
        return Profile.denoised(answer.values, answer.sd), None
    sizes, outliers = found
    # Keeping the end of a heavy tail whole would drown every cell, and the intervals allow for such a tail anyway.
    in_tail = usual.has_heavy_tail and sizes.median_of(outliers) <= _APART * usual.seen
    return sizes, None if in_tail else outliers


def measure_weighted(
    budget: SubBudget, tally: Tally, share: float, known: Outliers | None
) -> tuple[Profile, Outliers | None]:
    """The same by their lengths in a weighted table, given those that are `known` to have many rows.

    A stratum of heavy rows is no sign that there are no others, so fewer and yet longer ones are looked for too.
    """
    ask = partial(histogram, budget, tally)
    answer = ask(LENGTHS[:-1], max(share, known.share(budget)) if known else share)
    if found := find_outliers(budget, ask, Profile.usual(answer.values, answer.sd)):
        return find_outliers(budget, ask, found[0]) or found
    profile = Profile.denoised(answer.values, answer.sd)
    return (profile.with_outliers(known, answer.values, answer.sd) if known else profile), known


def find_outliers(budget: SubBudget, ask: Histogram, usual: Profile) -> tuple[Profile, Outliers] | None:
    """If there are units far beyond the `usual` ones: a profile that has them too, and what is known of them."""
    if not usual.seen:
        return None
    edge, share = BEYOND * usual.seen, budget.share_for(usual.moment(0) / _UNITS, *_SHARES)
    share *= _ON_ALLOWANCE if budget.ordinary else 1
    expected = _TAIL_DOUBT * float(usual.units[edge * 1.01 < LENGTHS].sum())
    first = ask([edge], share)
    if first.values[1] - expected <= _SUSPECTED * first.sd:
        return None
    second = ask([edge], _SECOND_COUNT * share)
    variance = 1 / (first.sd**-2 + second.sd**-2)
    count = float(first.values[1] / first.sd**2 + second.values[1] / second.sd**2) * variance
    if count - expected <= _CONFIRMED * variance**0.5:
        return None
    suspected = Outliers(count - expected / _TAIL_DOUBT, edge * _FURTHEST, edge)
    answer = ask(LENGTHS[:-1], max(share, suspected.share(budget)))
    visible = Profile.denoised(answer.values, answer.sd)
    found = visible.with_outliers(suspected, answer.values, answer.sd)
    if (median := found.median_of(suspected)) > max(_APART * usual.seen, visible.seen):
        check = ask([median / 2], budget.share_for(suspected.units / _CHECK_SIGNAL, 0, _CHECK_SHARE))
        if check.values[1] < suspected.units / 3:  # Half or more of them would be there.
            found = visible.with_outliers(replace(suspected, most=median / 2), answer.values, answer.sd)
    return found, Outliers(suspected.units, found.seen)
