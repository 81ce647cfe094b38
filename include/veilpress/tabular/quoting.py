"""The grammar of a CSV file's rows, for what Arrow's parser does not tell: where a row ends, and whether it might not.

A row starts on a line of its own. One row can change how another is read only by leaving a quotation mark open, so
that the other's first line falls within its cell. So a file is refused if a row could start within a quoted cell.

The last line of a quoted address, such as `Leeds, LS1",A,100`, could be a row too, with a stray quotation mark. Only
one of the two readings may be allowed. Such a *closing line* is never a row: where it stands as one, the file is
refused. The exception is a mark that reads as inches, as in `12"`. That line is a row, and may close no cell.
A line with too few or too many cells is refused if it could close a cell, since an open mark would make a row of it.
"""

import re
from collections.abc import Iterator
from mmap import mmap

from veilpress.tabular.refusal import Refusal, masked

Bytes = bytes | mmap

BREAK = re.compile(rb"\r\n|\r|\n")
_END = rb"(?![^\r\n])"
_NOT_INCHES = rb"(?<!\W\d)(?<!\W\d\d)"
_QUOTED_IN_REPORT = 1000


class Grammar:
    """As in Arrow, a quotation mark opens a cell only at its start, and is doubled within it."""

    def __init__(self, delimiter: str, is_quoted: bool = True, may_trail: bool = False) -> None:
        self._delimiter = re.escape(delimiter.encode())
        plain = rb"[^\r\n%b]*+" % self._delimiter
        self._on_one_line = rb'(?>"(?:[^"\r\n]++|"")*+"%b|(?!")%b)' % (plain, plain) if is_quoted else plain
        self._closed = rb'(?>%b|"(?:[^"]++|"")*+" *+)' % self._on_one_line
        self._any = rb'(?>(?:"(?:[^"]++|"")*+"?)?%b)' % plain if is_quoted else plain
        self._trailing = rb"(?:%b *+)*+" % self._delimiter if may_trail else b""
        self._closing = rb'[^"\r\n]++(?<!%b)%b"(?:%b|%b)' % (self._delimiter, _NOT_INCHES, self._delimiter, _END)
        self._closed_row = re.compile(self._row(self._closed) + _END)

    def row_end(self, text: Bytes, start: int) -> int | None:
        """Where the row that starts here ends. None if a cell that runs over lines is not closed before a delimiter."""
        found = self._closed_row.match(text, start)
        return found.end() if found else None

    def holds_row(self, text: Bytes, start: int, end: int, cells: int) -> bool:
        """Whether a row of so many cells could start on a later line of this one."""
        row = re.compile(rb"(?!%b)%b" % (self._closing, self._whole_row(cells)))
        return any(row.match(text, each.end()) for each in BREAK.finditer(text, start, end))

    def is_closing_line(self, text: Bytes, start: int, cells: int) -> bool:
        """Whether a row of so many cells starts here, and could as well be the end of a quoted cell."""
        return bool(re.compile(rb"(?=%b)%b" % (self._closing, self._whole_row(cells))).match(text, start))

    def could_close(self, line: bytes) -> bool:
        """Whether a line would end a quoted cell that was left open above it."""
        return bool(re.match(rb'(?:[^"]++|"")*+" *+(?:%b|%b)' % (self._delimiter, _END), line))

    def doubtful_rows(self, text: Bytes, start: int) -> Iterator[tuple[int, int | None]]:
        """The start and end of each row that runs over lines or is a closing line, up to the first that has no end."""
        simple = re.compile(rb"(?:(?!%b)%b(?:[\r\n]++|\Z))*+" % (self._closing, self._row(self._on_one_line)))
        position: int | None = start
        while position is not None and (skipped := simple.match(text, position)) and skipped.end() < len(text):
            position = self.row_end(text, skipped.end())
            yield skipped.end(), position

    def without_trailing(self, text: Bytes, start: int, cells: int) -> Iterator[bytes]:
        """The rows, without the empty cells that any has after so many."""
        fitting = rb"(%b)%b" % (self._row(self._any, cells), self._trailing)
        rows = re.compile(rb"(?:%b|(%b))(\r\n|\r|\n|\Z)" % (fitting, self._row(self._any)))
        return (b"".join(row.groups(b"")) for row in rows.finditer(text, start))

    def _whole_row(self, cells: int) -> bytes:
        return self._row(self._closed, cells) + self._trailing + _END

    def _row(self, cell: bytes, cells: int | None = None) -> bytes:
        times = b"*+" if cells is None else b"{%d}" % (cells - 1)
        return b"%b(?:%b%b)%b" % (cell, self._delimiter, cell, times)


def unopened_quote(name: str, line: int, text: str) -> Refusal:
    return Refusal(
        f"In {name}, a cell ends with a quotation mark that was never opened. Mend the row.",
        f"Line {line}: {masked(text[:_QUOTED_IN_REPORT])}",
        "Or set source.quotes to trusted if the mark belongs to the cell.",
    )


def stray_quote(name: str, line: int, text: str) -> Refusal:
    return Refusal(
        f"In {name}, a quotation mark seems to have drawn several rows into one cell. Mend the row.",
        f"Line {line}: {masked(text[:_QUOTED_IN_REPORT])}",
        "Or set source.quotes: none if cells are not quoted, trusted if a cell really holds such lines.",
    )
