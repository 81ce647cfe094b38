"""CSV files. The dialect comes from the byte-order mark, the header and the request, and never from the rows."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from veilpress.tabular import csv_header, labels
from veilpress.tabular.batch import Batch, numbered
from veilpress.tabular.csv_body import Body
from veilpress.tabular.csv_header import CsvHeader
from veilpress.tabular.grid import PADDING, Grid
from veilpress.tabular.headings import count_matches
from veilpress.tabular.malformed import ADVICE, Malformed
from veilpress.tabular.quoting import BREAK, Grammar, stray_quote, unopened_quote
from veilpress.tabular.refusal import SET_ENCODING, Refusal, masked
from veilpress.tabular.request import Request

_BLOCK = 4 << 20
"""Also the length beyond which a row may be refused."""
_MOST_MALFORMED = 100_000
_EXAMPLES, _LONGEST_EXAMPLE = 3, 200


def read(path: Path, name: str, request: Request, malformed: Malformed, scratch: Path) -> Iterator[Batch]:
    found, dialect = csv_header.find(path, name, request), request.dialect
    names, delimiter = found.header.names, found.delimiter
    setting = "" if count_matches(names, request.columns) else "If it has a header, set source.delimiter."
    grid = Grid(found.header, request, name, SET_ENCODING if "\ufffd" in "".join(names) else setting)
    body = Body(path, name, found, scratch)
    if body.is_blank:
        return
    is_quoted = body.has_quotes and dialect.quotes != "none"
    grammar = Grammar(delimiter, is_quoted, dialect.trailing_delimiter)
    if dialect.trailing_delimiter:
        body.cut_trailing(grammar, len(names))
    is_unchecked = is_quoted and dialect.quotes == "checked"
    ends_open = grammar.row_end(body.last_line.encode(), 0) is None
    lines = _Lines(found.number)
    checked = grammar if is_unchecked and not request.public else None
    ragged = _Ragged(name, found, grid, body.last_line, lines, malformed, is_quoted, checked)
    try:
        for whole in _parsed(body, len(names), delimiter, is_quoted, ragged):
            breaks = _breaks(whole) if is_quoted else None
            if is_unchecked and (breaks is not None or ends_open or _has_closing_mark(whole)):
                _refuse_stray_quotes(body, grammar, found, name, request.public)
                is_unchecked = False
            batch = grid.batch(whole, lines.take(len(whole), breaks), point_is_usual=delimiter == ",")
            body.refuse_garbled(batch.cells)
            yield batch
    except pa.ArrowInvalid as error:
        raise ragged.refusal or _too_long(name, is_quoted, error) from None


def _parsed(body: Body, width: int, delimiter: str, is_quoted: bool, ragged: "_Ragged") -> Iterator[pa.RecordBatch]:
    """Empty lines are kept, so that rows can be numbered. The line that is skipped is the end of the header's."""
    columns = [str(place) for place in range(width)]
    with pa.OSFile(str(body.path)) as file:
        file.seek(body.start)
        yield from arrow_csv.open_csv(
            file,
            arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=columns, skip_rows=1),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char=is_quoted and '"',
                newlines_in_values=is_quoted,
                ignore_empty_lines=False,
                invalid_row_handler=ragged,
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(columns, pa.string())),
        )


def _too_long(name: str, is_quoted: bool, error: Exception) -> Refusal:
    limit = f"a row is longer than the limit of {_BLOCK >> 20} MB"
    if not is_quoted:
        return Refusal(f"In {name}, {limit}. Export it with a line break after each row.", masked(str(error)))
    fault = f"In {name}, a quotation mark is never closed, or {limit}."
    return Refusal(fault, masked(str(error)), "If its cells are not quoted, set source.quotes to none.")


def _breaks(whole: pa.RecordBatch) -> NDArray[np.int64] | None:
    """The line breaks within each row's cells. None if there are none."""
    counts = []
    for column in whole.columns:
        content = (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if b"\n" in content or b"\r" in content:
            counts.append(pc.count_substring_regex(column, BREAK.pattern.decode()).to_numpy())
    return np.sum(counts, axis=0, dtype=np.int64) if counts else None


def _has_closing_mark(whole: pa.RecordBatch) -> bool:
    return any(pc.ends_with(column, '"').true_count for column in whole.columns)


def _refuse_stray_quotes(body: Body, grammar: Grammar, found: CsvHeader, name: str, is_public: bool) -> None:
    """A pass over the whole file, needed only once a cell has reached the end of a line or ends with a quote."""
    cells = len(found.header.names)
    with body.mapped() as text:
        for start, end in grammar.doubtful_rows(text, body.start):
            if end is None or (not is_public and grammar.holds_row(text, start, end, cells)):
                refusal = stray_quote
            elif not is_public and grammar.is_closing_line(text, start, cells):
                refusal = unopened_quote
            else:
                continue
            line = found.number + sum(1 for _ in BREAK.finditer(text, body.start, start))
            raise refusal(name, line, text[start : start + _LONGEST_EXAMPLE].decode(errors="replace"))


class _Lines:
    """Gives rows their line numbers. Arrow counts rows, of which some are set aside and some run over lines."""

    def __init__(self, header_line: int) -> None:
        self._before, self._rows = header_line, 0
        self._aside: list[int] = []
        """For each line that was set aside, the number of rows before it that were not."""

    def set_aside(self, number: int) -> int:
        """From Arrow's number for a row, which counts the header as 1. It misses line breaks in the rows just above."""
        self._aside.append(number - 2 - len(self._aside))
        return self._before + number - 1

    def take(self, rows: int, breaks: NDArray[np.int64] | None) -> NDArray[np.int64]:
        lines = numbered(self._before + self._rows, rows)
        if self._aside:
            passed = bisect_right(self._aside, self._rows)
            lines += passed + np.searchsorted(self._aside[passed:], np.arange(rows) + self._rows, side="right")
        if breaks is not None:
            lines += np.cumsum(breaks) - breaks
            self._before += int(breaks.sum())
        self._rows += rows
        return lines


class _Ragged:
    """Decides about each line that has more or fewer cells than the header."""

    def __init__(
        self,
        name: str,
        found: CsvHeader,
        grid: Grid,
        last: str,
        lines: _Lines,
        malformed: Malformed,
        is_quoted: bool,
        checked: Grammar | None,
    ) -> None:
        """`checked` is the file's grammar, where its quotation marks are to be checked."""
        self._checked = checked
        self._name, self._names, self._delimiter, self._grid = name, found.header.names, found.delimiter, grid
        self._last_line, self._lines, self._malformed, self._is_quoted = last, lines, malformed, is_quoted
        self.refusal: Refusal | None = None

    def __call__(self, row: arrow_csv.InvalidRow) -> str:
        try:
            self._set_aside(row.text, self._lines.set_aside(row.number))
        except Refusal as refusal:  # Arrow would print an exception, and with it the row.
            self.refusal = refusal
        return "error" if self.refusal else "skip"

    def _set_aside(self, text: str, line: int) -> None:
        if "\n" in text or "\r" in text.rstrip("\r"):
            raise stray_quote(self._name, line, text)
        if self._checked and self._checked.could_close(text.encode()):
            raise unopened_quote(self._name, line, text)
        cells = self._cells(text)
        filled = [cell.casefold() for cell in cells if cell]
        if not filled or _is_total_or_note(filled, self._grid.is_public) or self._grid.is_furniture(cells, line):
            return
        fault, shape = self._fault(cells), f"line {line}: {masked(text[:_LONGEST_EXAMPLE])}"
        if text == self._last_line and fault in ("fewer", "alone") and not self._malformed.faults[fault]:
            note = ", or with a note under the table. Remove the note, or copy" if fault == "alone" else ". Copy"
            raise Refusal(f"{self._name} is truncated: it ends within a row{note} it again.", shape)
        self._malformed.faults[fault] += 1
        if len(self._malformed.examples) < _EXAMPLES:
            self._malformed.examples.append(shape)
        if self._malformed.faults[fault] > _MOST_MALFORMED:
            too_many = f"Too many lines of {self._name} have more or fewer cells than its header."
            raise Refusal(too_many, shape, ADVICE[fault])

    def _cells(self, text: str) -> list[str]:
        cells = text.split(self._delimiter)
        if self._is_quoted and '"' in text:
            with suppress(csv.Error):
                cells = next(csv.reader([text], delimiter=self._delimiter))
        return [cell.strip(PADDING) for cell in cells]

    def _fault(self, cells: list[str]) -> str:
        if len(cells) > len(self._names):
            return "more" if any(cells[len(self._names) :]) else "trailing"
        if not "".join(self._names[len(cells) :]).strip():
            return "trailing_header"
        return "alone" if len(cells) == 1 else "fewer"


def _is_total_or_note(filled: list[str], is_public: bool) -> bool:
    if is_public:  # A code that is passed over would be lost from every table.
        return bool(re.search(labels.WORDED_NOTE, filled[0]))
    is_prose = len(filled) == 1 and re.search(labels.PROSE, filled[0])
    return bool(is_prose or re.search(labels.TOTAL, filled[0]) or re.search(labels.NOTE, filled[0]))
