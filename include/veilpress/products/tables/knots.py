"""Round numbers on a measure's scale, and cuts just beside them, since values heap on round numbers."""

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import origin_of
from veilpress.spec.columns import Measure


def below(measure: Measure, values: Floats) -> Floats:
    return values - _hair(measure, values)


def above(measure: Measure, values: Floats) -> Floats:
    return values + _hair(measure, values)


def roundest(low: Floats, high: Floats) -> Floats:
    """The number with the fewest digits in each range, its low end left out."""
    found, digits = high.copy(), np.floor(np.log10(high - low))
    for more in range(4):
        for lead in (1, 5):
            # Dividing by a power of ten gives the very double that a decimal in a file is read as.
            up, down = 10 ** (digits + more).clip(0), 10 ** (-digits - more).clip(0)
            candidate = np.floor(high * down / (lead * up) + 1e-9) * (lead * up) / down
            found = np.where(candidate > low, candidate, found)
    return found


def _hair(measure: Measure, values: Floats) -> Floats:
    """More than rounding moves a contribution."""
    low, high = measure.bounds
    return np.asarray(
        2e-7 * np.abs(values - origin_of(low, high)) + 4 * np.spacing(np.abs(values)) + 1e-30 * (high - low)
    )


def along(measure: Measure, values: Floats) -> Floats:
    return np.log(values) if measure.scale == "log" else values


def split(measure: Measure, points: Floats, parts: Floats) -> Floats:
    """The points, with round numbers added that split each gap into about so many parts."""
    whole = np.minimum(np.rint(parts), np.diff(points) / (20 * _hair(measure, points)[1:])).clip(1).astype(np.int64)
    gap = np.repeat(np.arange(len(whole)), whole - 1)
    step = np.arange(len(gap)) - np.searchsorted(gap, gap) + 1
    place = along(measure, points)
    low, high = (place[gap] + np.diff(place)[gap] * (step + side) / whole[gap] for side in (-0.5, 0.5))
    added = roundest(np.exp(low), np.exp(high)) if measure.scale == "log" else roundest(low, high)
    found = np.unique(np.concatenate([points, added]))
    crowded = np.diff(found, append=np.inf) < 3 * _hair(measure, found)
    return np.union1d(found[~crowded], points)
