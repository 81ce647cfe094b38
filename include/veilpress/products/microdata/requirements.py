"""k-anonymity, l-diversity and t-closeness, tested for all classes at once.

The three kinds of diversity are those of Machanavajjhala et al., "l-Diversity" (2007). The distances are the equal and
the ordered earth mover's distance of Li, Li and Venkatasubramanian, "t-Closeness" (2007).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.microdata.grouping import Flags, distinct, examples, extent, group, trails

MISSING = 0
"""The number of a missing sensitive value. It adds nothing to diversity."""

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Sensitive:
    values: Integers
    ordered: bool = False
    """Whether the values are ranks of numbers, so that near ones are alike."""


@dataclass(frozen=True)
class Records:
    """What the requirements need to know of rows. One record may stand for several equal rows."""

    weights: Integers
    units: Integers | None = None
    """None where each row is a unit."""
    sensitive: tuple[Sensitive, ...] = ()

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Integers | Flags) -> "Records":
        sensitive = tuple(replace(column, values=column.values[which]) for column in self.sensitive)
        return Records(self.weights[which], None if self.units is None else self.units[which], sensitive)

    def units_in(self, classes: Integers) -> Integers:
        if self.units is None:
            return np.bincount(classes, self.weights).astype(np.int64)
        return distinct(classes, self.units, extent(classes))


@dataclass(frozen=True)
class Requirements:
    k: int = 1
    l: int = 1  # noqa: E741
    diversity: str = "distinct"
    c: float | None = None
    t: float | None = None
    linked: bool = False
    """Whether pseudonyms tie a unit's rows together. The set of classes that it is in is then a quasi-identifier."""

    def kept(self, classes: Integers, records: Records, limit: float = np.inf) -> Flags:
        """The records that are left once all that fails is suppressed: none, if that is over `limit` rows."""
        linked = self.linked and records.units is not None
        groupings = [classes] + ([self.lookalikes(classes, records)] if linked else [])
        kept, left, is_wide = np.ones(len(records), np.bool_), records, False
        # Suppression moves the distribution that t refers to, and a linked unit's other classes shrink with it.
        while len(left) and not (is_wide and self.t is None):
            test = partial(self._far, release=left) if is_wide else self._narrow
            failing = np.any([test(view, left)[view] for view in (each[kept] for each in groupings)], axis=0)
            if is_wide and not failing.any():
                break
            if linked and left.units is not None:
                failing = np.isin(left.units, left.units[failing])
            kept[kept] = ~failing
            if records.weights @ ~kept > limit:
                return np.zeros_like(kept)
            left, is_wide = left.take(~failing), not (linked and failing.any())
        return kept

    def hopeless(self, classes: Integers, records: Records) -> Flags:
        """Records that fail here and under every finer generalisation. Only k and distinct values allow that claim."""
        groups = self.lookalikes(classes, records)
        return replace(self, diversity="distinct")._narrow(groups, records)[groups]

    def failing(self, classes: Integers, records: Records, release: Records) -> Flags:
        """For each class of some records, whether it would fail as a part of `release`."""
        return self._narrow(classes, records) | self._far(classes, records, release)

    def lookalikes(self, classes: Integers, records: Records) -> Integers:
        """The groups whose units cannot be told apart by somebody who knows all their quasi-identifiers."""
        return trails(classes, records.units) if self.linked and records.units is not None else classes

    def _narrow(self, classes: Integers, records: Records) -> Flags:
        size = extent(classes)
        failing = records.units_in(classes) < self.k
        for column in records.sensitive if self.l > 1 else ():
            known = column.values != MISSING
            within, values = classes[known], column.values[known]
            pairs = group((within, values), len(values))
            owners = within[examples(pairs)]
            failing |= np.bincount(owners, minlength=size) < self.l
            if self.diversity != "distinct":
                failing |= self._lopsided(owners, np.bincount(pairs, records.weights[known]), size)
                if records.units is not None:  # One unit's many rows must not make a class look varied.
                    voters = distinct(pairs, records.units[known], len(owners))
                    failing |= self._lopsided(owners, voters.astype(np.float64), size)
        return failing

    def _lopsided(self, owners: Integers, counts: Floats | Integers, size: int) -> Flags:
        totals = np.bincount(owners, counts, size)
        if self.c is None:
            shares = counts / totals[owners]
            return np.asarray(np.bincount(owners, -shares * np.log(shares), size) < np.log(self.l) - _ROUNDING)
        order = np.lexsort((-counts, owners))
        owners, counts = owners[order], counts[order]
        places = np.arange(len(owners)) - np.searchsorted(owners, owners)
        commonest = np.bincount(owners, counts * (places == 0), size)
        return commonest >= self.c * np.bincount(owners, counts * (places >= self.l - 1), size) * (1 - _ROUNDING)

    def _far(self, classes: Integers, records: Records, release: Records) -> Flags:
        failing = np.zeros(extent(classes), np.bool_)
        if self.t is not None:
            for column, whole in zip(records.sensitive, release.sensitive, strict=True):
                overall = np.bincount(whole.values, release.weights) / release.weights.sum()
                failing |= distances(classes, column, records.weights, overall) > self.t + _ROUNDING
        return failing


def distances(classes: Integers, column: Sensitive, weights: Integers, overall: Floats) -> Floats:
    """Each class's earth mover's distance from the shares `overall`, with no table of classes by values."""
    size, pairs = extent(classes), group((classes, column.values), len(classes))
    each = examples(pairs)
    owners, values = classes[each], column.values[each]
    counts, totals = np.bincount(pairs, weights), np.bincount(classes, weights)
    if not column.ordered:
        return np.asarray(np.bincount(owners, np.maximum(counts / totals[owners] - overall[values], 0), size), float)

    # The distance is the mean gap between two cumulative curves. A class's curve is flat from one of its values to the
    # next, and the overall curve crosses that stretch at most once.
    curve = np.cumsum(overall[overall > 0])
    area = np.concatenate(([0.0], np.cumsum(curve)))
    order = np.lexsort((values, owners))
    owners, start = owners[order], (np.cumsum(overall > 0) - 1)[values[order]]
    height = (np.cumsum(counts[order]) - (np.cumsum(totals) - totals)[owners]) / totals[owners]
    first = np.diff(owners, prepend=-1) != 0
    end = np.where(np.roll(first, -1), len(curve), np.roll(start, -1))
    cross = np.clip(np.searchsorted(curve, height), start, end)
    gaps = height * (2 * cross - start - end) + area[start] + area[end] - 2 * area[cross] + first * area[start]
    return np.bincount(owners, gaps, size) / max(len(curve) - 1, 1)
