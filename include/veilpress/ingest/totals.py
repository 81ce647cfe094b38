"""The rows of a sheet or CSV file that are totals or notes, and nobody's.

Invariant: whether a row is passed over depends on its own cells and the spec alone. `subtotals` looks at the rows
together, and can only refuse the extract.
"""

import re
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.ingest import needs, subtotals
from veilpress.ingest.cells import Cells
from veilpress.ingest.profile import CleaningCounts
from veilpress.ingest.rules import Rules
from veilpress.ingest.values import UNKNOWN, Values
from veilpress.spec.columns import Dimension
from veilpress.spec.dataset import Spec
from veilpress.tabular import labels
from veilpress.tabular.batch import Batch
from veilpress.text.spelling import Mask, Spelt, fold, strings, trim

_MAYBE_LABEL = "|".join((labels.TOTAL_AMONG_WORDS, labels.NOTE, labels.PROSE))
_SAMPLE_CELLS = 100_000
"""How much of a file's start is searched for totals that the labels did not settle."""


class Totals:
    def __init__(self, spec: Spec, rules: Rules) -> None:
        self._spec, self._rules = spec, rules
        read = needs.fingerprinted(spec)
        self._unit = [name for name, _ in needs.of_columns(spec, [spec.unit_name] if spec.unit is None else [])]
        self._coded = [name for name, form in read if form == "code"]
        self._numeric = [name for name, form in read if form == "number"]
        self._has_markers = any(each.missing for each in (spec.source, *spec.columns.values()))
        self._reads_text = any(column.role == "text" for column in spec.columns.values())
        self._sums = subtotals.RunningSums()

    def find(self, cells: Cells) -> Mask:
        batch, listed = cells.batch, self._spec.source.totals
        if isinstance(listed, tuple):
            found = _matching(map(_words, (batch.whole or batch.cells).columns), _pattern(listed), len(cells))
        else:
            found = np.zeros(len(cells), bool)
        if batch.whole is None:
            return found
        lead = _first_filled(batch.whole)
        texts = [name for name in (*self._unit, *self._coded) if not _is_all_digits(batch.cells.column(name))]
        places = [cells.spelt(name).map(fold) for name in texts]
        is_searched = not self._has_markers and any(lead.equals(batch.cells.column(name)) for name in texts)
        if not is_searched and not _is_all_digits(lead):
            places.append(_words(lead))
        rows = np.flatnonzero(_matching(places, _MAYBE_LABEL, len(cells)))
        if len(rows):
            chosen = self._taken(batch, rows)
            found[rows] |= self._is_note(chosen) | (self._is_total(chosen) if listed is None else False)
        if batch.is_first and len(cells) and listed != "none":
            size = min(len(cells), max(_SAMPLE_CELLS // batch.whole.num_columns, 1))
            subtotals.refuse_doubtful(self._sample(self._taken(batch, np.arange(size)), found[:size], len(cells)))
        if listed != "none" and self._numeric:
            self._refuse_footer(batch, np.flatnonzero(~found), lead)
        return found

    def _refuse_footer(self, batch: Batch, kept: NDArray[np.intp], lead: pa.Array) -> None:
        if batch.is_first:
            self._sums = subtotals.RunningSums()
        last = kept[-subtotals.LAST_ROWS :]
        is_nobody = self._lacks_unit(self._taken(batch, last))  # Such a row is set aside later.
        kept, last = np.concatenate([kept[: -subtotals.LAST_ROWS], last[~is_nobody]]), last[~is_nobody]
        says_average = _matching([_words(lead.take(last))], labels.AVERAGE, len(last))
        apart = Cells(batch, self._spec, CleaningCounts())
        assert batch.lines is not None
        for name in self._numeric:
            self._sums.add(name, apart.numbers(name)[kept], batch.lines[kept], says_average)

    def _is_note(self, cells: Cells) -> Mask:
        whole = _whole(cells)
        is_alone = (~_blank(pa.concat_arrays(whole.columns))).reshape(whole.num_columns, -1).sum(axis=0) == 1
        pattern = labels.NOTE if self._reads_text else f"{labels.NOTE}|{labels.PROSE}"
        has_others = sum(bool(name.strip()) for name in whole.schema.names) > 1  # Any row can add a nameless column.
        return np.asarray(is_alone & has_others & _matching([_words(_first_filled(whole))], pattern, len(cells)))

    def _is_total(self, cells: Cells) -> Mask:
        """A totals row has a label, and lacks something that a real row has: a firm that is called Total stays."""
        rows, lead = len(cells), _words(_first_filled(_whole(cells)))
        unit = [cells.spelt(name).map(fold) for name in self._unit]
        coded = {name: cells.spelt(name).map(fold) for name in self._coded}
        places = [lead, *unit, *coded.values()]
        found = _matching(unit, labels.SUMMARY, rows)
        found |= _matching(places, labels.TOTAL_AMONG_WORDS, rows) & self._lacks_unit(cells)
        labelled = _matching(places, labels.TOTAL, rows)
        if not labelled.any():
            return found
        if all(map(self._spec.linkage.of_column, self._spec.code_lists)):
            return found | (_matching(unit, labels.TOTAL, rows) if unit else labelled)
        values = Values(self._taken(cells.batch, np.flatnonzero(labelled)), self._rules)
        for name, column in self._spec.columns.items():
            if isinstance(column, Dimension) and not self._spec.linkage.of_column(name):
                spelt, codes = values.codes(name)
                lacking = spelt.spread(codes < 0)
                if column.unknown == "other":
                    own = (coded[each] for each, _ in needs.of_columns(self._spec, [name]) if each in coded)
                    lacking &= spelt.spread(codes != UNKNOWN) | _matching(own, labels.TOTAL, rows)[labelled]
                found[labelled] |= lacking
        return found

    def _sample(self, cells: Cells, passed_over: Mask, rows_in_batch: int) -> subtotals.Sample:
        rows, whole, values = len(cells), _whole(cells), Values(cells, self._rules)
        every, shape = pa.concat_arrays(whole.columns), (whole.num_columns, rows)
        unit = [cells.spelt(name).map(fold) for name in self._unit]
        codes = (values.codes(name) for name in self._spec.code_lists if self._spec.written_codes(name))
        labelled = _matching([_words(every)], labels.TOTAL_AMONG_WORDS, len(every))
        assert cells.batch.lines is not None
        return subtotals.Sample(
            lines=cells.batch.lines,
            is_whole_file=rows == rows_in_batch,
            numbers=[cells.numbers(name) for name in self._numeric],
            passed_over=passed_over,
            is_presumed=passed_over & ~self._is_note(cells) & (self._spec.source.totals is None),
            lacks_unit=self._lacks_unit(cells),
            labelled=np.asarray(labelled.reshape(shape).any(axis=0)),
            unit_is_label=_matching(unit, labels.TOTAL, rows) if unit else None,
            unit_is_word=~_matching(unit, r"\d", rows),
            blanks=[blank for blank in _blank(every).reshape(shape) if blank.any()],
            unknown_codes=[spelt.spread(places == UNKNOWN) for spelt, places in codes],
        )

    def _lacks_unit(self, cells: Cells) -> Mask:
        return reduce(np.logical_or, map(cells.missing, self._unit), np.zeros(len(cells), bool))

    def _taken(self, batch: Batch, rows: NDArray[np.intp]) -> Cells:
        """Some rows, read apart so that nothing is counted twice."""
        return Cells(batch.take(rows), self._spec, CleaningCounts())


def _whole(cells: Cells) -> pa.RecordBatch:
    assert cells.batch.whole is not None
    return cells.batch.whole


def _first_filled(whole: pa.RecordBatch) -> pa.Array:
    """Each row's own first cell, wherever the sheet's other rows begin."""
    lead = whole.column(0)
    for place in range(1, whole.num_columns):
        blank = _blank(lead)
        if not blank.any():
            break
        lead = pc.if_else(blank, whole.column(place), lead)
    return lead


def _blank(column: pa.Array) -> Mask:
    return np.asarray(pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column)))


def _is_all_digits(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) and not pc.ascii_is_decimal(column).false_count


def _words(column: pa.Array) -> Spelt:
    if pa.types.is_string(column.type):
        column = pc.if_else(pc.ascii_is_decimal(column), "", column)
    return Spelt.of(column).map(trim).map(fold)


def _matching(columns: Iterable[Spelt], pattern: str, rows: int) -> Mask:
    """The rows in which any of the columns matches."""
    found = (each.spread(pc.match_substring_regex(each.texts, pattern)) for each in columns)
    return reduce(np.logical_or, found, np.zeros(rows, bool))


def _pattern(listed: Sequence[str]) -> str:
    """`*` stands for any text."""
    folded = fold(strings([label.strip() for label in listed])).to_pylist()
    return "^(?:" + "|".join(".*".join(map(re.escape, label.split("*"))) for label in folded) + ")$"
