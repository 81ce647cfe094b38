"""Comparing an extract with those of other periods.

The thresholds are round figures, chosen to lie between what a wrong export does and what `benchmarks/changes.py` finds
in real series. A small extract varies more by chance, so a change must also be beyond its sampling error.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from veilpress.ingest.sketch import PERCENTILE_STEP
from veilpress.spec.columns import OTHER, Dimension
from veilpress.spec.dataset import Spec
from veilpress.validate.checks import Check
from veilpress.validate.summary import Distribution, Summary

_STANDARD_ERRORS = 3
_SIZE_CHANGE = 0.3
"""As a share of the larger. One month of three, or half the units, is beyond it."""
_MEDIAN_CHANGE = 0.15
"""As a share of the larger."""
_SPREAD_CHANGE = 0.5
"""As a share of the larger: a spread that halves or doubles."""
_NARROWEST_SPREAD = 0.1
"""As a share of the values. A narrower one is only a few of the sketch's bins, and jumps by whole bins."""
_RATE_CHANGE = 0.5
"""As a share of the larger: a rate that halves or doubles."""
_SHARE_CHANGE = 0.05
"""Of the rows that a rule of the spec drops or lumps together, or that have a gap or a zero."""
_CODE_SHARE_CHANGE = 0.25
"""Of the rows that one code has."""

_VANISHED_BELOW = 0.05
"""A code or a month has vanished if it has less than this share of the rows that were to be expected."""
_MISSED_FROM = ((0.01, 10), (0.001, 100))
"""A code is missed if it had one of these shares of the rows, and so many rows were to be expected. Rarer ones come and
go with single units."""
_CALENDAR = re.compile(r"(^|[\W_])(week|month|quarter|season|year|period)$", re.IGNORECASE)

_ROWS_MENDED = 2.5
"""However small an extract is, it is a copy if fewer rows than this were changed."""
_FEWEST_BUCKETS = 10
"""With fewer distinct rows, two periods can agree by chance."""
_TELLS_UNCHANGED = 0.5
"""Below this share of unchanged rows the estimate says little, since its error grows with the differences."""
_MOST_TIES = 0.5
"""As a share of a measure's percentiles. Those of a score or a few whole numbers are the same in every period."""

_CHECK_WHOLE = "Check that the export is whole, and holds no rows twice."
_CHECK_UNITS = "Check that the column means what it did, in the same units."
_CHECK_SPELLING = "Check whether the source has renamed a code, or writes a missing value in another way."


def compare(spec: Spec, now: Summary, before: Summary) -> list[Check]:
    """A column, a code or a figure that either period lacks is not compared."""
    checks = [_size("the number of rows", now.rows, before.rows)]
    if spec.unit is None and now.units and before.units:
        checks.append(_size("the number of units", now.units, before.units))
    if now.months and before.months:
        checks.append(_parts("the number of months that have rows", now.months, before.months, 0))
    if spec.source.where:
        dropped = [(each.filtered, each.filtered + each.cleaned) for each in (now, before)]
        checks.append(_share("the share of rows that source.where drops", dropped))
    # Linked columns are themselves changes, such as growth, and may well halve from one period to the next.
    compared = (name for name in spec.columns if not spec.linkage.of_column(name))
    for name in (name for name in compared if name in now.gaps and name in before.gaps):
        gaps = [(each.gaps[name], each.cleaned) for each in (now, before)]
        checks.append(_share(f'the share of rows without a value in "{name}"', gaps))
        if isinstance(column := spec.columns[name], Dimension):
            checks += _of_dimension(spec, name, column, now, before)
        elif name in now.measures and name in before.measures:
            checks += _of_measure(name, now.measures[name], before.measures[name])
    return checks


def of_linked_periods(period: str, profile: Mapping[str, Any]) -> Iterator[Check]:
    """If another period's extract is partial, stayers are taken for hires, and readmissions are missed."""
    periods = profile.get("linked_periods", {})
    for other in periods.keys() - {period}:
        size = _size(f"the number of rows beside that of {other}", periods[period]["rows"], periods[other]["rows"])
        yield replace(size, message=f"the extract of {other}, which is read too, has far more or fewer rows")


def copies(spec: Spec, now: Summary, others: Sequence[Summary]) -> Iterator[Check]:
    """Whether the extract is another period's with a few rows changed.

    The squared differences of the hash buckets add up to about the number of rows that only one of the two has (Alon,
    Matias and Szegedy 1996). Where many rows are alike, two honest periods differ by sampling error, which adds up to
    just as much as if they shared no row.
    """
    most = spec.validation.max_unchanged_rows
    for other in others:
        if other.fingerprint == now.fingerprint:  # The ledger refuses this, and has its own way to allow it.
            said = f"The extract has the very rows of {other.period}."
            yield Check(
                f"the rows of {other.period}", 1, 0, "the same", "warning", said, "Check the file and the period."
            )
        elif other.buckets and most < 1 and np.count_nonzero(now.buckets) >= _FEWEST_BUCKETS:
            differences, rows = np.subtract(now.buckets, other.buckets), now.cleaned + other.cleaned
            unchanged = max(1 - float(differences.var(ddof=1)) * len(differences) / rows, 0)
            yield Check(
                f"the rows that are unchanged from {other.period}",
                unchanged,
                min(most, 1 - 2 * _ROWS_MENDED / rows),
                f"about {unchanged:.1%}" if unchanged > _TELLS_UNCHANGED else "under half",
                "change",
                f"nearly all rows are those of {other.period}",
                "Check that it is not an old file. If so few rows really change, raise validation.max_unchanged_rows.",
            )
            if unchanged <= _TELLS_UNCHANGED and _has_same_figures(now, other):
                yield Check(
                    f"the figures of {other.period}",
                    1,
                    0,
                    "the same, from rows that are written otherwise",
                    "change",
                    f"its counts and percentiles are all those of {other.period}",
                    "Check that it is not an old file with new ids. A unit must keep its id from period to period.",
                )


def _has_same_figures(now: Summary, other: Summary) -> bool:
    """As when an export numbers the units afresh, which changes every row's hash and nothing that is counted."""
    is_telling = any(len(set(each.quantiles)) > _MOST_TIES * len(each.quantiles) for each in now.measures.values())
    return is_telling and (now.rows, now.codes, now.measures) == (other.rows, other.codes, other.measures)


def filled(rows: Mapping[str, int]) -> int:
    """How many of a period's months, or of a calendar's codes, have more than a trace of rows."""
    mean = sum(rows.values()) / max(len(rows), 1)
    return sum(count > _VANISHED_BELOW * mean for count in rows.values())


def is_enough_to_fill(rows: Mapping[str, int], parts: int) -> bool:
    """Whether so many rows, spread evenly, would leave a part empty less than one time in twenty."""
    return parts * (1 - 1 / parts) ** sum(rows.values()) < 0.05


def _of_dimension(spec: Spec, name: str, column: Dimension, now: Summary, before: Summary) -> Iterator[Check]:
    if column.unknown == "other":
        lumped = [(each.other[name], each.cleaned) for each in (now, before)]
        yield _share(f'the share of "{name}" that counts as other', lumped)
    if not (now.codes.get(name) and before.codes.get(name)):
        return
    if (column.derive and column.derive.date) or _CALENDAR.search(name):
        # Its codes move on with the period, and have ragged ends, such as stays that began in the period before.
        in_use = f'the number of codes of "{name}" that have rows'
        yield _parts(in_use, now.codes[name], before.codes[name], _SIZE_CHANGE)
        return
    current = set(spec.code_lists[name].codes) - {OTHER} - {old for old, new in column.recode.items() if old != new}
    pairs = {
        code: ((now.codes[name].get(code, 0), now.cleaned), (rows, before.cleaned))
        for code, rows in before.codes[name].items()
        if code in current
    }
    if not pairs:
        return
    gone = [code for code, pair in pairs.items() if _has_vanished(*pair)]
    yield Check(
        f'the codes of "{name}" that have rows',
        len(gone),
        0,
        f"vanished: {', '.join(gone[:20])}{', ...' * (len(gone) > 20)}" if gone else "none vanished",
        "change",
        f'a code of "{name}" has vanished',
        f"If it was renamed, map the new name with columns.{name}.recode, and look at source.where.",
    )
    code = max(pairs, key=lambda code: abs(_ratio(pairs[code][0]) - _ratio(pairs[code][1])))
    yield _share(f'the share of a code of "{name}"', pairs[code], _CODE_SHARE_CHANGE, f"{code}: ")


def _has_vanished(now: tuple[int, int], before: tuple[int, int]) -> bool:
    expected = _ratio(before) * now[1]
    missed = any(_ratio(before) >= share and min(expected, before[0]) >= rows for share, rows in _MISSED_FROM)
    return missed and now[0] < _VANISHED_BELOW * expected


def _of_measure(name: str, now: Distribution, before: Distribution) -> Iterator[Check]:
    zeros = [(each.zeros, each.count) for each in (now, before)]
    if now.is_flag and before.is_flag:
        ones = [(count - part, count) for part, count in zeros]
        rarer = min(ones, zeros, key=lambda pair: _ratio(pair[1]))
        limit = min(_RATE_CHANGE * max(map(_ratio, rarer)), _CODE_SHARE_CHANGE)
        yield _share(f'the rate of "{name}"', ones, limit)
        return
    yield _share(f'the share of zeros in "{name}"', zeros)
    # The median of a few whole numbers, or one near zero, jumps at the least cause. So each period's median must also
    # lie outside the other's middle: 5 percentiles either way, and more in a small extract.
    error = _STANDARD_ERRORS * 50 * math.sqrt(1 / now.count + 1 / before.count)
    reach = min(math.ceil(error / PERCENTILE_STEP) * PERCENTILE_STEP, 50 - PERCENTILE_STEP)
    apart = not any(
        one.percentile(50 - reach) <= other.percentile(50) <= one.percentile(50 + reach)
        for one, other in ((now, before), (before, now))
    )
    old, new = before.percentile(50), now.percentile(50)
    change, found = _relative(old, new) if apart else 0, f"{rounded(old)} to {rounded(new)}"
    yield _changed(f'the median of "{name}"', change, _MEDIAN_CHANGE, found, _CHECK_UNITS)
    yield _spread(name, now, before)


def _spread(name: str, now: Distribution, before: Distribution) -> Check:
    """From the 10th to the 90th percentile. One source in other units, or a default in every row, spares the median.

    As with the median, a jump between whole numbers is no change: the wider period must still be the wider when its
    ends are drawn in by their sampling error, and the other's are let out.
    """

    def width(of: Distribution, tail: int = 10) -> float:
        return of.percentile(100 - tail) - of.percentile(tail)

    narrow, wide = sorted((now, before), key=width)
    error = _STANDARD_ERRORS * 100 * math.sqrt(0.1 * 0.9 * (1 / now.count + 1 / before.count))
    inner = width(wide, min(10 + math.ceil(error / PERCENTILE_STEP) * PERCENTILE_STEP, 50))
    apart = inner > max(width(narrow, 5), _NARROWEST_SPREAD * abs(wide.percentile(50)))
    change = _relative(width(now), width(before)) if apart else 0
    found = f"{rounded(width(before))} to {rounded(width(now))}"
    return _changed(f'the spread of "{name}"', change, _SPREAD_CHANGE, found, _CHECK_UNITS)


def rounded(quantile: float) -> str:
    """To the three digits that a sketch's bins can nearly tell."""
    return f"{float(f'{quantile:.3g}'):,.15g}"


def _size(name: str, now: int, before: int) -> Check:
    error = _STANDARD_ERRORS * math.sqrt(now + before) / max(now, before)
    return _changed(name, _relative(now, before), max(_SIZE_CHANGE, error), f"{before:,} to {now:,}", _CHECK_WHOLE)


def _parts(name: str, now: Mapping[str, int], before: Mapping[str, int], limit: float) -> Check:
    """Only a fall counts."""
    have, had = filled(now), filled(before)
    return _changed(name, 1 - have / had if is_enough_to_fill(now, had) else 0, limit, f"{had} to {have}", _CHECK_WHOLE)


def _share(name: str, shares: Sequence[tuple[int, int]], limit: float = _SHARE_CHANGE, label: str = "") -> Check:
    """`shares` are the part and the whole, of this period and of the one before."""
    now, before = shares
    pooled = (now[0] + before[0]) / (now[1] + before[1])
    error = _STANDARD_ERRORS * math.sqrt(pooled * (1 - pooled) * (1 / now[1] + 1 / before[1]))
    found = f"{label}{_ratio(before):.1%} to {_ratio(now):.1%}"
    return _changed(name, abs(_ratio(now) - _ratio(before)), max(limit, error), found, _CHECK_SPELLING)


def _changed(name: str, value: float, limit: float, found: str, advice: str) -> Check:
    return Check(name, value, limit, found, "change", f"{name} has changed much", advice)


def _ratio(share: tuple[int, int]) -> float:
    return share[0] / share[1]


def _relative(one: float, other: float) -> float:
    return abs(one - other) / max(abs(one), abs(other))
