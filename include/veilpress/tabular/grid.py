"""Rows of text under a header, as a CSV file and a sheet both hold them."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.tabular import headings
from veilpress.tabular.batch import Batch
from veilpress.tabular.headings import Header, fold_header
from veilpress.tabular.refusal import Refusal
from veilpress.tabular.request import Request

PADDING = " \t\xa0\ufeff\x1a"
"""Spaces, the byte-order mark of a file that was joined on, and DOS's end of file."""
_RULES = ("--", "==")
_MOSTLY = 0.7
"""The share of a line's cells that must be headings for the line to be a header."""
_MOST_SUSPECTS = 100
"""Of the rows of a batch that have a heading in a column that is read. More mean that it is an ordinary value."""


class Grid:
    def __init__(self, header: Header, request: Request, name: str, setting: str = "") -> None:
        headings.refuse_split(header, name)
        self.columns = headings.choose(header.names, request, name, setting)
        self._header, self._name, self.is_public, self._is_first = header, name, request.public, True
        self._named = [place for place, each in enumerate(header.names) if each.strip() or request.others]
        self._folded = {fold_header(each) for each in header.names} - {""}
        spelt = {each.strip(PADDING).lower() for each in chain(header.names, request.columns, *header.lines)} - {""}
        self._openings = sorted({each.replace(*swap) for each in spelt for swap in (" _", "_ ", ("_", ""))} | spelt)
        # A heading such as `A` or `2024` may as well be a value.
        telling = [name for name in request.columns if len(name) > 1 and not headings.is_value(name)]
        self._wanted = telling if len(telling) > 1 and not request.public else []

    def batch(self, whole: pa.RecordBatch, lines: NDArray[np.int64], point_is_usual: bool, sheet: str = "") -> Batch:
        """Without blank rows, rules, and the header where it comes again."""
        if len(idle := self._idle(whole, lines)):
            kept = np.delete(np.arange(len(whole)), idle)
            whole, lines = whole.take(kept), lines[kept]
        if self._wanted:
            self._refuse_moved_columns(whole, lines)
        cells = whole.select([place for _, place in self.columns]).rename_columns([name for name, _ in self.columns])
        is_first, self._is_first = self._is_first, self._is_first and not len(whole)
        return Batch(cells, lines, sheet, point_is_usual, whole.rename_columns(self._header.names), is_first)

    def is_furniture(self, cells: Sequence[str], line: int) -> bool:
        """Whether a line is a rule of dashes, or the header again. A header with other columns is refused."""
        filled = [text for cell in cells if (text := cell.strip(PADDING))]
        if all(text.startswith(_RULES) and not text.strip("-=+ ") for text in filled):
            # Alone, dashes may be a code or a missing value.
            return len(filled) > 1 or (not self.is_public and len("".join(filled)) > len(_RULES[0]))
        known = {fold_header(text) for text in filled} & self._folded
        if self.is_public or len(known) < max(2, _MOSTLY * min(len(filled), len(self._folded))):
            return False
        names = self._header.names
        if len(cells) == len(names) and all(fold_header(cells[at]) == fold_header(names[at]) for _, at in self.columns):
            return True
        raise self._second_header(line)

    def _refuse_moved_columns(self, whole: pa.RecordBatch, lines: NDArray[np.int64]) -> None:
        """A line with all the needed headings, some in other places, is a header whatever else it holds."""
        usual = pa.array([*self._header.names, *self._openings, *map(str.upper, self._openings)], pa.string())
        rows = np.zeros(len(whole), np.bool_)
        for _, place in self.columns:
            column = whole.column(place)
            if pc.ascii_is_decimal(column).false_count:
                rows |= np.asarray(pc.and_(pc.is_in(column, usual), pc.not_equal(column, "")))
        places = dict(self.columns)
        for row in np.flatnonzero(rows)[:_MOST_SUSPECTS]:
            cells = [column[row].as_py() for column in whole.columns]
            is_moved = any(fold_header(cells[places[name]]) != fold_header(name) for name in self._wanted)
            if is_moved and headings.count_matches(cells, self._wanted) == len(self._wanted):
                raise self._second_header(lines[row])

    def _second_header(self, line: int) -> Refusal:
        return Refusal(
            f"{self._name} has a second header, with other columns or in another order, as when exports are joined. "
            "Keep each export in a file of its own.",
            f"It is on line {line}.",
            "Then give their folder as source.path.",
        )

    def _idle(self, whole: pa.RecordBatch, lines: NDArray[np.int64]) -> NDArray[np.intp]:
        first = whole.column(self._named[0])
        if not pc.ascii_is_decimal(first).false_count and not any(map(str.isdecimal, self._openings)):
            return np.empty(0, np.intp)
        first = pc.dictionary_encode(first)
        opening = pc.utf8_lower(pc.utf8_trim(first.dictionary, PADDING + '"'))
        odd = reduce(pc.or_, (pc.starts_with(opening, rule) for rule in _RULES))
        odd = pc.or_(odd, pc.is_in(opening, pa.array(self._openings, pa.string())))
        furniture = [
            row
            for row in np.flatnonzero(odd.take(first.indices).to_numpy(zero_copy_only=False))
            if self.is_furniture([column[row].as_py() for column in whole.columns], lines[row])
        ]
        return np.union1d(self._blank_or_headings(whole, first), np.array(furniture, np.intp))

    def _blank_or_headings(self, whole: pa.RecordBatch, first: pa.DictionaryArray) -> NDArray[np.intp]:
        """The rows in which each named column is blank or holds its own heading."""
        rows = np.flatnonzero(self._is_idle(first.dictionary, self._named[0])[first.indices.to_numpy()])
        for place in self._named[1:]:
            if not len(rows):
                break
            rows = rows[self._is_idle(whole.column(place).take(rows), place)]
        return rows

    def _is_idle(self, cells: pa.Array, place: int) -> NDArray[np.bool_]:
        may_be_code = self.is_public and len(self._named) == 1
        own = [] if may_be_code else [line[place].strip() for line in self._header.lines if place < len(line)]
        return np.asarray(pc.is_in(pc.utf8_trim(cells, PADDING), pa.array(["", *own])))
