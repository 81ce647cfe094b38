"""Arithmetic on estimates, with intervals that allow for the errors that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.quotients import Interval, quotient
from veilpress.products.rounding import decimal_places, nearest
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.figures import bounded

Range = tuple[float, float]
"""The least and the most that a figure can be, whatever the rows."""


@dataclass(frozen=True)
class Operand:
    """One figure for each of some rows."""

    value: Floats
    """NaN where the figure is left empty."""
    low: Floats
    high: Floats
    centre: Floats
    """The direct estimate. Noise may have taken it past a limit, and only as it is does it add up without bias."""
    below: Floats
    above: Floats
    """How far the interval reached from there before any limit."""
    lasting: Floats
    """The share of the squared reach that is there for bias."""
    shared: Floats
    """The share of it that is there for errors that other rows have too."""
    borrowed: Floats
    at_least: Floats
    """Above 0 where a part of it has that flag."""
    broken: Floats
    """Above 0 where a code has changed its meaning."""
    unchecked: Floats
    """Above 0 where version 0.1.0 measured a part of it."""
    cut_short: Floats
    """Above 0 where a part of it has that flag."""

    @classmethod
    def joined(cls, parts: Sequence["Operand"]) -> "Operand":
        return cls(*np.hstack([each.stacked() for each in parts]))

    def stacked(self) -> Floats:
        return np.stack([getattr(self, each.name) for each in fields(self)])

    def __getitem__(self, rows: Integers) -> "Operand":
        return Operand(*(getattr(self, each.name)[rows] for each in fields(self)))

    @property
    def interval(self) -> Interval:
        return Interval(self.centre.clip(self.low, self.high), self.low, self.high)

    def times(self, factor: Floats | float) -> "Operand":
        """The factor is above 0."""
        scaled = ("value", "low", "high", "centre", "below", "above")
        return replace(self, **{name: getattr(self, name) * factor for name in scaled})

    def having(self, value: Floats, interval: Interval) -> "Operand":
        centre, low, high = interval
        return replace(self, value=value, low=low, high=high, centre=centre, below=centre - low, above=high - centre)


def added(terms: Operand, sum_of: Integers, common: Floats, limits: Range) -> Operand:
    """Each term goes into the sum with the number in `sum_of`. The `common` share of its error is in the others too."""

    def total(values: Floats | Mask) -> Floats:
        return np.bincount(sum_of, values).astype(np.float64)

    def reach(of_term: Floats) -> Floats:
        return np.sqrt(total(of_term**2 * (1 - common)) + total(of_term * np.sqrt(common)) ** 2)

    centre, below, above = total(terms.centre), reach(terms.below), reach(terms.above)
    _, low, high = bounded(centre, centre - below, centre + above, *limits)
    # The ends' own sum takes every error to be common, and knows what is certain or open. But once a limit has cut
    # some of them off, it would miss whenever any one term does.
    least, most = total(terms.low), total(terms.high)
    low = np.where(np.isinf(least), least, np.where(total(terms.low <= limits[0]), low, np.maximum(low, least)))
    high = np.where(np.isinf(most), most, np.where(total(terms.high >= limits[1]), high, np.minimum(high, most)))
    low, high = np.minimum(low, high), np.maximum(low, high)
    squared, size = np.maximum(above**2, 1e-300), np.abs(terms.value)
    return Operand(
        total(terms.value),
        low,
        high,
        centre,
        below,
        above,
        (total(terms.above * np.sqrt(terms.lasting)) ** 2 / squared).clip(0, 1),
        (total(terms.above * np.sqrt(terms.shared)) ** 2 / squared).clip(0, 1),
        total(terms.borrowed * (size + 1e-100)) / total(size + 1e-100),
        total(terms.at_least),
        total(terms.broken),
        total(terms.unchecked),
        total(terms.cut_short),
    )


def subtracted(first: Operand, second: Operand, correlation: Floats) -> Operand:
    """By the method of variance estimates recovery."""

    def reach(one: Floats, other: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            found = np.sqrt(one**2 + other**2 - 2 * correlation * one * other)
        return np.where(np.isinf(one + other), np.inf, found)

    one, other = first.interval, second.interval
    centre = one.centre - other.centre
    low = centre - reach(one.centre - one.low, other.high - other.centre)
    high = centre + reach(one.high - one.centre, other.centre - other.low)
    return cautions(first, second).having(first.value - second.value, Interval(centre, low, high))


def divided(top: Operand, bottom: Operand, correlation: Floats | float) -> Operand:
    """The value is infinite where the bottom's rounds to 0. An empty cell's sum is seldom exactly that."""
    with np.errstate(all="ignore"):
        shown = nearest(bottom.value, decimal_places(bottom.value, bottom.low, bottom.high))
        value = np.where(shown == 0, np.inf + top.value, top.value / bottom.value)
        return cautions(top, bottom).having(value, quotient(top.interval, bottom.interval, correlation))


def cautions(first: Operand, second: Operand) -> Operand:
    """The first, with whatever calls for a flag in either."""
    carried = ("lasting", "borrowed", "at_least", "broken", "unchecked", "cut_short")
    return replace(first, **{name: np.maximum(getattr(first, name), getattr(second, name)) for name in carried})
