"""What a noisy histogram shows of a table's `weight` column: how large the case weights are, and how uneven.

A row with a case weight is that many contributions, so a heavy row is clipped, and its loss made good, just as a large
unit is. Counts are then in the column's own units. Only the bounds are public, and they may be far too wide.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.protocol import Noisy
from veilpress.mechanisms.tallies import Grouping, Overall, UnitRows
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.outliers import BEYOND, find_outliers
from veilpress.products.tables.profile import LENGTHS, TYPICAL, Outliers, Profile

_CLASSES = 81
"""Of half an octave each, down from the upper bound. They reach a million millionth of it."""
_ONE = int(np.searchsorted(LENGTHS, 1.0))
_PROFILE_UNITS, _PROFILE_SHARES = 2000, (0.005, 0.025)
"""The noise that is wanted in a class, as one in so many units, and the least and the most that it may take."""
_SECOND_LOOK = 0.15
"""What one more histogram takes, if the noise hid all of the first. Nothing can be measured well without it."""
_LONG_TAIL = 4.0
"""A tail is long if it is seen up to this many times the case weight that has half of all the weight below it."""


@dataclass(frozen=True)
class CaseWeights:
    scale: float
    """A power of √2 times the upper bound, near the mean case weight. If the noise hides them all, that bound."""
    rows: Profile
    """One row of each unit, by its case weight in multiples of `scale`, up to an octave beyond what was seen."""
    units: Profile
    """The units, by the sum of their rows' case weights in multiples of `scale`."""
    most: float
    """The upper bound."""
    hidden: float
    """The heaviest row to be expected, if a long tail fades into the noise, and otherwise 0."""
    outliers: Outliers | None
    """Rows that are far heavier than the rest."""

    @classmethod
    def survey(cls, budget: SubBudget, column: str, most: float, units: float, row_is_unit: bool) -> "CaseWeights":
        tops = most * 2.0 ** (np.arange(1 - _CLASSES, 1) / 2)
        share = budget.share_for(units / _PROFILE_UNITS, *_PROFILE_SHARES)

        def ask(ends: Floats, spent: float) -> Noisy:
            edges, spend = ends * (1 + 1e-6), Spend(budget.take(spent))
            return budget.measurer.ask(Overall(grouping=Grouping((), column, True), edges=edges, spend=spend))

        for spent in (share, _SECOND_LOOK):
            answer = ask(tops[:-1], spent)
            peak = int(np.convolve(answer.values, [1, 2, 1], "same").argmax())
            if (rows := _around(peak, answer.values, answer.sd)).seen:
                break
        one = _CLASSES - 1
        if rows.seen:
            one = int(np.clip(peak + round(2 * np.log2(np.average(TYPICAL, weights=rows.units))), 0, one))
        scale, rows = float(tops[one]), _around(one, answer.values, answer.sd)
        usual, outliers = _bounded(Profile.usual(_shifted(one, answer.values), answer.sd), one), None
        if BEYOND * usual.seen * scale < most and (
            found := find_outliers(budget, lambda ends, spent: ask(scale * np.asarray(ends), spent), usual)
        ):
            rows, outliers = _bounded(found[0], one), found[1]
        # The tail is cut short, or its squares would be mostly guesswork.
        believed = _up_to(rows, int(np.searchsorted(LENGTHS, 2 * rows.seen))) if rows.seen else rows
        sums = believed if row_is_unit else Profile.measure(budget, UnitRows(column, scale), share, 1.0, outliers)
        mass = np.cumsum(LENGTHS * rows.units * (rows.seen >= LENGTHS))
        is_long = rows.seen >= _LONG_TAIL * LENGTHS[np.searchsorted(mass, mass[-1] / 2)]
        return cls(scale, believed, sums, most, min(rows.largest * scale, most) * bool(is_long), outliers)

    @property
    def per_case(self) -> float:
        """Σw² / Σw. A weighted count over this is Kish's effective number of rows."""
        return min(self.scale * float(np.average(TYPICAL, weights=TYPICAL * self.rows.units)), self.most)


def _around(one: int, counts: Floats, sd: float) -> Profile:
    """The profile in which the class `one` has the length 1."""
    return _bounded(Profile.denoised(_shifted(one, counts), sd), one)


def _bounded(found: Profile, one: int) -> Profile:
    """With no row beyond the upper bound."""
    return _up_to(found, _ONE + _CLASSES - 1 - one)


def _shifted(one: int, counts: Floats) -> Floats:
    place = np.arange(_CLASSES) - one + _ONE
    inside, shifted = (place >= 0) & (place < len(LENGTHS)), np.zeros(len(LENGTHS))
    shifted[place[inside]] = counts[inside]
    return shifted


def _up_to(found: Profile, last: int) -> Profile:
    """With all longer units in the class `last`."""
    classes = np.minimum(np.arange(len(LENGTHS)), last)
    return Profile(np.bincount(classes, found.units, len(LENGTHS)).astype(np.float64), found.seen)
