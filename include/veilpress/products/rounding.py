"""Rounding an estimate so that it shows no digits far below its noise, and its interval outwards."""

import numpy as np

from veilpress.arrays import Floats, Integers

_STEPS = 20
"""A figure is rounded to the largest power of ten that fits this often into half its interval. That adds under 0.1% to
the variance of a normal error, and on average 1% to the interval's width."""
_MOST_DIGITS = 14
"""Significant digits of a figure whose interval has no width. A double's last few hold only the error of arithmetic."""
_DIGITS_WITH_NO_INTERVAL = 2
_SLACK = 8 * np.finfo(np.float64).eps
"""An end that differs from a round number by this share of itself does so only through the error of arithmetic."""


def decimal_places(value: Floats, low: Floats, high: Floats, most: int | None = None) -> Integers:
    """For each figure, the places that its noise leaves it: -2 for hundreds. An end that is not finite is open."""
    value, low, high = (np.where(np.isfinite(each), each, np.nan) for each in (value, low, high))
    half = np.where(np.isnan(high - low), np.fmax(value - low, high - value), (high - low) / 2)
    # However wide its interval, a figure that is surely positive is not rounded away.
    half = np.where(low > 0, np.fmin(half, value), half)
    size = np.nan_to_num(np.fmax(np.abs(value), np.fmax(np.abs(low), np.abs(high))))
    step = np.where(np.isnan(half), size / 10 ** (_DIGITS_WITH_NO_INTERVAL - 1), half / _STEPS)
    step = np.maximum(step, size / 10 ** (_MOST_DIGITS - 1))
    places = -np.floor(np.log10(np.where(step > 0, step, 1).clip(1e-200))).astype(np.int64)
    return np.asarray(places if most is None else np.minimum(places, most))


def nearest(values: Floats, places: Integers) -> Floats:
    return _from_steps(np.rint(_in_steps(values, places)), places)


def outwards(low: Floats, high: Floats, places: Integers) -> tuple[Floats, Floats]:
    low, high = _in_steps(low, places), _in_steps(high, places)
    lower, upper = np.floor(low * (1 + _SLACK * np.sign(low))), np.ceil(high * (1 - _SLACK * np.sign(high)))
    return _from_steps(lower, places), _from_steps(upper, places)


def rounded(value: Floats, low: Floats, high: Floats, most: int | None = None) -> tuple[Floats, Floats, Floats]:
    """With at `most` so many decimal places."""
    places = decimal_places(value, low, high, most)
    return nearest(value, places), *outwards(low, high, places)


def _in_steps(values: Floats, places: Integers) -> Floats:
    return np.asarray(values * 10.0**places)


def _from_steps(steps: Floats, places: Integers) -> Floats:
    """A double holds 100 exactly, and 0.01 not, so only whole powers of ten are used. The sum turns -0 into 0."""
    return np.asarray(steps * 10.0 ** np.maximum(-places, 0) / 10.0 ** np.maximum(places, 0) + 0.0)
