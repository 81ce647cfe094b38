"""The interval of one estimate divided by another, from their two intervals."""

from typing import NamedTuple

import numpy as np

from veilpress.arrays import Floats


class Interval(NamedTuple):
    centre: Floats
    low: Floats
    high: Floats
    """Either end may be infinite."""


def quotient(top: Interval, bottom: Interval, correlation: Floats | float = 0.0) -> Interval:
    """The r for which the interval of top − r × bottom holds 0. Where both are symmetric, that is Fieller's interval.

    Each interval's reach to the side in question stands for its error: the method of variance estimates recovery.
    A bottom that may be 0 leaves one end open, or both if either sign is in doubt. The centre is NaN at a bottom of 0.
    """
    flipped = bottom.high <= 0
    top, bottom = (Interval(*np.where(flipped, _negated(each), each)) for each in (top, bottom))
    with np.errstate(all="ignore"):
        low, high = _lower_end(top, bottom, correlation), -_lower_end(_negated(top), bottom, -correlation)
        centre = np.where(bottom.centre == 0, np.nan, top.centre / bottom.centre)
    unknown = ~(bottom.low >= 0) | (bottom.high == 0)
    return Interval(centre, np.where(unknown, -np.inf, low), np.where(unknown, np.inf, high))


def _negated(interval: Interval) -> Interval:
    return Interval(-interval.centre, -interval.high, -interval.low)


def _lower_end(top: Interval, bottom: Interval, correlation: Floats | float) -> Floats:
    """A root of (a − r b)² = Δa² − 2 r × correlation × Δa Δb + r² Δb², for a bottom of 0 or more."""
    positive = top.low >= 0
    of_top, of_bottom = (
        top.centre - top.low,
        np.where(positive, bottom.high - bottom.centre, bottom.centre - bottom.low),
    )
    square, constant = bottom.centre**2 - of_bottom**2, top.centre**2 - of_top**2
    linear = top.centre * bottom.centre - correlation * of_top * of_bottom
    root = np.sqrt((linear**2 - square * constant).clip(0))
    above_0 = np.where((top.low > 0) & np.isfinite(of_bottom), constant / (linear + root), 0)
    below_0 = np.where((bottom.low > 0) & np.isfinite(of_top), (linear - root) / square, -np.inf)
    return np.where(positive, above_0, below_0)
