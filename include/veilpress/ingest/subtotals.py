"""Refusing an extract whose totals rows and real rows were not told apart, as their figures show.

It compares rows with each other, so it must never change how one is read.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats
from veilpress.tabular.refusal import Refusal
from veilpress.text.spelling import Mask

_TOLERANCE = 1e-4
"""Relative. A total of exact figures differs a little from the sum of the rounded ones that were exported."""
_ROUNDING = 5e-3
"""Relative. An average may be written with as few as three digits."""
_TERMS_IF_LABELLED, _TERMS_IF_ODD, _TERMS_IF_LAST = 2, 3, 10
"""How many figures a row must be the sum of. The less else marks it, the more it takes to rule out chance."""
_LINES_NAMED = 5
LAST_ROWS = 5
"""How many rows at the end of a batch may be a footer."""
_TERMS_IN_FOOTER = 100
"""Other than zeros, for a row that nothing marks, and that need not be the very last."""


@dataclass(frozen=True, repr=False)
class Sample:
    """A file's first rows."""

    lines: NDArray[np.int64]
    is_whole_file: bool
    numbers: Sequence[Floats]
    """The columns that are read as numbers."""
    passed_over: Mask
    is_presumed: Mask
    """Passed over for a label that the spec does not list."""
    lacks_unit: Mask
    labelled: Mask
    """With a word for a total in any cell."""
    unit_is_label: Mask | None
    """None where each row is a unit."""
    unit_is_word: Mask
    blanks: Sequence[Mask]
    """The blank cells of each column of the file."""
    unknown_codes: Sequence[Mask]


class RunningSums:
    """The sums of a file's rows so far. They show a total or an average at its end, however long it is."""

    def __init__(self) -> None:
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()
        self._zeros: Counter[str] = Counter()

    def add(self, column: str, numbers: Floats, lines: NDArray[np.int64], says_average: Mask) -> None:
        """For the kept rows of a batch. `says_average` is for the last of them, which are checked."""
        split = len(numbers) - len(says_average)
        self._count(column, numbers[:split])
        for row, is_labelled in enumerate(says_average, split):
            total, count, number = self._sums[column], self._counts[column], float(numbers[row])
            is_sum = count - self._zeros[column] >= _TERMS_IN_FOOTER and _is_near(total, number)
            is_mean = is_labelled and count >= _TERMS_IF_ODD and _is_near(total / count, number, _ROUNDING)
            if is_sum or (is_mean and number != numbers[row - 1]):
                raise _counted_as_people(lines[row : row + 1])
            self._count(column, numbers[row : row + 1])

    def _count(self, column: str, numbers: Floats) -> None:
        with np.errstate(all="ignore"):
            self._sums[column] += float(np.nansum(numbers))
        self._counts[column] += int(np.count_nonzero(~np.isnan(numbers)))
        self._zeros[column] += int(np.count_nonzero(numbers == 0))


def _is_near(exact: float, written: float, tolerance: float = _TOLERANCE) -> bool:
    return abs(exact - written) < tolerance * abs(written)


def _counted_as_people(lines: NDArray[np.int64]) -> Refusal:
    return Refusal(
        "The extract seems to have totals rows, which would count as people. Remove them.",
        _lines(lines),
        'Or list their labels under source.totals, as in [Total, "* Total"], or set it to none if they are real.',
    )


def refuse_doubtful(sample: Sample) -> None:
    kept = ~sample.passed_over & ~sample.lacks_unit
    gaps = [blank for blank in sample.blanks if _is_minority(blank, kept)]
    for rows in _kept_totals(sample, kept, gaps):
        raise _counted_as_people(sample.lines[rows])
    if (rows := _real_rows_passed_over(sample, kept, gaps)).any():
        raise Refusal(
            "The extract has rows with a label such as Total that may be totals rows or real ones.",
            _lines(sample.lines[rows]),
            "If they are real, set source.totals to none. If not, list their labels there.",
        )


def _kept_totals(sample: Sample, kept: Mask, gaps: Sequence[Mask]) -> Iterator[Mask]:
    """Each set of rows that stand out in one way, and are mostly the sums of the rows around them."""
    suspects = [
        (sample.labelled, _TERMS_IF_LABELLED),
        *((rows, _TERMS_IF_ODD) for rows in (*gaps, *sample.unknown_codes)),
    ]
    if sample.unit_is_label is not None and _is_minority(sample.unit_is_word, kept & ~sample.unit_is_label):
        suspects.append((sample.unit_is_word, _TERMS_IF_LABELLED))
        others = kept & ~sample.unit_is_label
        if (kept & sample.unit_is_label).any() and others.sum() > 1 and not (others & sample.unit_is_word).any():
            yield kept & sample.unit_is_label  # Among ids that all have digits, it is no firm's name.
    if sample.is_whole_file and kept.any():
        suspects.append((np.arange(len(kept)) == np.flatnonzero(kept)[-1], _TERMS_IF_LAST))
    for rows, least in suspects:
        if (rows := rows & kept).any():
            terms = _terms(sample, rows, kept & ~rows)
            if terms.max() >= least and np.mean(terms > 0) > 0.5:
                yield rows


def _real_rows_passed_over(sample: Sample, kept: Mask, gaps: Sequence[Mask]) -> Mask:
    """Those amid the table that have an id of their own or no gap, if they are mostly no sums."""
    is_real = ~np.logical_or.reduce([np.zeros(len(kept), bool), *gaps])
    if sample.unit_is_label is not None:
        is_real = (is_real | ~sample.unit_is_label) & ~sample.lacks_unit
    is_amid = np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
    rows: Mask = sample.is_presumed & is_real & is_amid
    return rows & (rows.any() and np.mean(_terms(sample, rows, kept) > 0) <= 0.5)


def _terms(sample: Sample, rows: Mask, parts: Mask) -> NDArray[np.int64]:
    """For each of the rows, how many of the parts it is the sum of in some column, or 0.

    A total covers the parts up to the next row that is none, above it or below it, or else all of them.
    """
    at, found = np.flatnonzero(rows), np.zeros(int(rows.sum()), np.int64)
    bounds = np.concatenate([[0], np.flatnonzero(~parts), [len(parts)]])
    above, below = bounds[np.searchsorted(bounds[1:], at)], bounds[np.searchsorted(bounds[1:], at) + 2]
    for numbers in sample.numbers:
        terms = np.where(parts, np.nan_to_num(numbers), 0)
        with np.errstate(all="ignore"):
            sums, counts = (np.concatenate([[0], np.cumsum(each)]) for each in (terms, terms != 0))
            for start, end in ((above, at), (at, below), (0, len(parts))):
                adds_up = np.abs(sums[end] - sums[start] - numbers[at]) < _TOLERANCE * np.abs(numbers[at])
                found = np.maximum(found, adds_up * (counts[end] - counts[start]))
    return found


def _is_minority(rows: Mask, among: Mask) -> bool:
    return bool(2 * np.count_nonzero(rows & among) <= np.count_nonzero(among))


def _lines(lines: NDArray[np.int64]) -> str:
    return f"For example, on these lines: {', '.join(map(str, lines[:_LINES_NAMED]))}"
