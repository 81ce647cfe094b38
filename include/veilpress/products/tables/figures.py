"""Estimates with their intervals and flags."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from veilpress.arrays import Floats

_BIAS_CORRELATION = 0.5
"""Between two periods' biases. Most units stay, and the clip is chosen afresh. Tuned on the calibration benchmark."""


class Spread(NamedTuple):
    """What it takes to add figures up: each one's direct estimate and its reach, before any limit or rounding."""

    centre: Floats
    below: Floats
    above: Floats
    shared: Floats
    """The share of the squared reach that is there for errors that other rows have too."""

    def packed(self, direct: Floats) -> Floats:
        """In single precision, which is ample for distances."""
        return np.array(self._replace(centre=self.centre - direct), np.float32)

    @classmethod
    def unpacked(cls, stored: Floats, direct: Floats) -> "Spread":
        return cls(stored[0] + direct, *stored[1:].astype(np.float64))


@dataclass(frozen=True)
class Figures:
    """One statistic for each published row."""

    value: Floats
    low: Floats
    high: Floats
    """The 90% interval. An end is infinite where a unit that the noise hides could move the figure any distance."""
    direct: Floats
    """The estimate from the row's own noisy totals, around which the interval was made."""
    lasting: Floats
    """The share of the interval's squared reach that is there for bias, and not for noise."""
    borrowed: Floats
    """The share of `value` that comes from other cells and earlier releases."""
    spread: Spread | None = None
    """Of a statistic that adds up."""

    def stacked(self) -> Floats:
        return np.stack([self.value, self.low, self.high, self.direct, self.lasting, self.borrowed])

    def at(self, value: Floats) -> "Figures":
        """With these values, and intervals that are stretched where they would leave one out."""
        return replace(self, value=value, low=np.minimum(self.low, value), high=np.maximum(self.high, value))

    def since(self, earlier: "Figures") -> "Figures":
        """The change, with an interval made from the two intervals (Zou and Donner 2008). NaN where it is unknown."""
        correlation = _BIAS_CORRELATION * np.sqrt(self.lasting * earlier.lasting)
        known = np.isfinite(self.high - self.low + earlier.high - earlier.low)
        ups = [np.where(known, each.high - each.direct, np.nan) for each in (self, earlier)]
        downs = [np.where(known, each.direct - each.low, np.nan) for each in (self, earlier)]

        def reach(now: Floats, then: Floats) -> Floats:
            return np.asarray(np.sqrt(now**2 + then**2 - 2 * correlation * now * then))

        direct = np.where(known, self.direct - earlier.direct, np.nan)
        low, high = direct - reach(downs[0], ups[1]), direct + reach(ups[0], downs[1])
        found = Figures(direct, low, high, direct, self.lasting, self.borrowed)
        return found.at(np.where(known, self.value - earlier.value, np.nan))


def bounded(direct: Floats, low: Floats, high: Floats, least: float, most: float) -> tuple[Floats, Floats, Floats]:
    """An estimate and its interval within limits. One that noise took past a limit keeps half its reach inside."""
    with np.errstate(invalid="ignore"):
        low, high = np.fmin(low, most - (direct - low) / 2), np.fmax(high, least + (high - direct) / 2)
    return direct.clip(least, most), low.clip(least, most), high.clip(least, most)
