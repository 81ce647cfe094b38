"""What a recipient learns by laying a new release over the earlier ones.

The attacker knows a unit's quasi-identifiers and which releases it is in, and so its classes in each. The candidates
are the units in just those classes of those releases. The unit is exposed if they are fewer than the largest k of the
releases, or if in any one release they have fewer distinct values of a sensitive column than its l. This is the
composition attack of Ganta, Kasiviswanathan and Smith (2008), by an attacker who can also match rows between releases.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Integers
from veilpress.errors import ExtractError
from veilpress.products.microdata.footprints import VALUES, Footprint, Marks, Terms
from veilpress.products.microdata.grouping import Flags, distinct, examples, group, trails
from veilpress.products.microdata.requirements import MISSING

_ABSENT = -1
_RECURRING = 0.9
"""Rows with no id are the same units as those of another dataset or period if this share of the earlier ones recur."""


@dataclass(frozen=True)
class View:
    """The rows of one release that are about units of the new extract."""

    terms: Terms
    units: Integers
    """Numbered as in the new extract."""
    classes: Integers
    sensitive: Integers

    def places(self, units: int) -> Integers:
        """For each unit, a number for the classes that it is in."""
        found = np.full(units, _ABSENT)
        found[self.units] = trails(self.classes, self.units)
        return found


def view_of(earlier: Footprint, new: Terms, marks: Marks, units: Integers) -> View | None:
    """An earlier release as it bears on the new extract, whose rows belong to `units`. None if it does not."""
    same_extract = new.is_of_same_extract(earlier.terms)
    for mark, theirs in zip(earlier.terms.marks, earlier.tokens, strict=True):
        if (ours := marks.tokens(mark)) is None:
            continue
        order = np.argsort(ours)
        rows = order[np.searchsorted(ours[order], theirs).clip(max=len(ours) - 1)]
        shared = ours[rows] == theirs
        if not shared.any() or (mark[0] == VALUES and not same_extract and shared.mean() < _RECURRING):
            return None
        _check_roles(earlier.terms, new)
        return View(earlier.terms, units[rows[shared]], earlier.classes[shared], earlier.sensitive[:, shared])
    if same_extract:
        needed = ", ".join(earlier.terms.marks[-1][1:]) or "the unit"
        raise ExtractError(
            f"These rows cannot be matched with those of {earlier.terms.release}, which the recipient has, so the two "
            f"cannot be checked together. Nothing was released. Keep these under the spec's columns: {needed}."
        )
    return None


def exposed(new: View, earlier: Sequence[View], units: int) -> Flags:
    """For each unit, whether the releases together break k or l for it."""
    own = new.places(units)
    others = [(view, places) for view in earlier if not _alike(own, places := view.places(units))]
    views, places = [new, *(view for view, _ in others)], np.array([own, *(places for _, places in others)])
    present = (places != _ABSENT) & (own != _ABSENT)
    patterns = group(present.astype(np.int64), units)
    repeats = np.array([False, *(_repeats(new, own, view, theirs) for view, theirs in others)])

    found = np.zeros(units, np.bool_)
    for pattern, unit in enumerate(examples(patterns)):
        releases = np.flatnonzero(present[:, unit])
        if len(releases) > 1:
            pool = np.flatnonzero(present[releases].all(axis=0))
            candidates = np.full(units, _ABSENT)
            candidates[pool] = group(places[np.ix_(releases, pool)], len(pool))
            binding = releases[1:] if repeats[releases].any() else releases
            narrow = _narrow(candidates, [views[release] for release in binding])
            found[pool] |= narrow[candidates[pool]] & (patterns[pool] == pattern)
    return found


def _narrow(candidates: Integers, views: Sequence[View]) -> Flags:
    narrow = np.bincount(candidates[candidates != _ABSENT]) < max(view.terms.k for view in views)
    for view in views:
        groups = candidates[view.units]
        for values in view.sensitive if view.terms.l > 1 else ():
            known = (groups != _ABSENT) & (values != MISSING)
            narrow |= distinct(groups[known], values[known], len(narrow)) < view.terms.l
    return narrow


def _alike(ours: Integers, theirs: Integers) -> bool:
    """Whether two releases sort the same units into the same groups, so that neither narrows the other."""
    return np.array_equal(ours == _ABSENT, theirs == _ABSENT) and _within(ours, theirs) and _within(theirs, ours)


def _repeats(new: View, ours: Integers, earlier: View, theirs: Integers) -> bool:
    """Whether a release only repeats an earlier one more coarsely. A higher k or l in it then binds nothing."""
    terms, before = new.terms, earlier.terms
    same_columns = {*terms.exact} <= {*before.exact} and {*terms.generalised} <= {*before.generalised}
    return terms.is_of_same_extract(before) and same_columns and _within(theirs, ours)


def _within(finer: Integers, coarser: Integers) -> bool:
    shared = (finer != _ABSENT) & (coarser != _ABSENT)
    return bool((distinct(finer[shared], coarser[shared], 0) <= 1).all())


def _check_roles(earlier: Terms, new: Terms) -> None:
    for one, other in ((earlier, new), (new, earlier)):
        if (undone := sorted(set(one.generalised) & set(other.exact))) and max(one.k, one.l) > 1:
            raise ExtractError(
                f'"{undone[0]}" is a quasi-identifier in {one.release} and exact in {other.release}, for the same '
                "recipient and units, which undoes its generalisation. Nothing was released. Leave the column out, or "
                "give it its earlier role."
            )
