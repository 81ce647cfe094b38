"""A CSV file's header. It settles the encoding and the delimiter, with the byte-order mark and the dialect."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from veilpress.tabular import headings
from veilpress.tabular.headings import MOST_COLUMNS, MOST_TITLE_LINES, Header, count_matches, fold_header
from veilpress.tabular.quoting import BREAK, Grammar, stray_quote
from veilpress.tabular.refusal import SET_ENCODING, Refusal, Undecodable
from veilpress.tabular.request import Request

_HEAD = 1 << 20
_DELIMITERS = ",;\t|"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_LEGACY = ("cp1252", "cp932", "cp949")
_LINE = re.compile(rb"(?:\xef\xbb\xbf)*([^\r\n]*)")
_NOT_CSV = {
    r"<!doctype html|<html|<table|<meta|<head|<body|<div|<style|mime-version:": "a web page (HTML)",
    r"<\?xml|<workbook": "XML",
    r'\[\s*[\[{]|\{\s*"': "JSON",
    r"%pdf-": "a PDF document",
}


class _Line(NamedTuple):
    cells: list[str]
    delimiter: str
    start: int
    end: int
    is_open: bool
    """Whether a quotation mark is left open."""


@dataclass(frozen=True, repr=False)
class CsvHeader:
    header: Header
    encoding: str
    line: _Line
    """The header's last."""
    text: bytes
    """The start of the file, in UTF-8."""

    @property
    def delimiter(self) -> str:
        return self.line.delimiter

    @property
    def end(self) -> int:
        """In characters from the start of the file, before the line break."""
        return len(self.text[: self.line.end].decode())

    @property
    def number(self) -> int:
        """Of the line on which it ends, from 1."""
        return len(BREAK.findall(self.text, 0, self.line.end)) + 1


def find(path: Path, name: str, request: Request) -> CsvHeader:
    """One that lacks columns is returned too, unless the file shows a deeper cause."""
    with path.open("rb") as file:
        head, is_cut = file.read(_HEAD), bool(file.read(1))
    marked = next((each for mark, each in _MARKS.items() if head.startswith(mark)), None)
    declared = marked or request.dialect.encoding or _wide(head)
    found = _in_encoding(head, declared or "utf-8", request)
    if found and not declared and request.columns:
        found = _earliest(head, name, found, request)
    if is_cut and (found is None or not found.header.is_complete or found.line.end == len(found.text)):
        _refuse_long_lines(head, name)
    if found is None:
        raise Refusal(f"{name} is empty. Export it again.")
    names = found.header.names
    is_unmatched = not count_matches(names, request.columns)
    if "\0" in "".join(names) or (b"\0" in head[:1024] and not declared and is_unmatched and request.columns):
        raise Refusal(f"{name} is not Parquet, CSV or a workbook, or is damaged. Export it again in one of these.")
    if not found.header.is_complete or not request.columns:
        _refuse_other_kinds(found, name, request)
        _refuse_other_encodings(head, found, name, request)
    if found.header.is_complete and request.dialect.quotes == "checked":
        line = found.line
        if line.is_open or Grammar(line.delimiter).holds_row(found.text, line.start, line.end, len(names)):
            raise stray_quote(name, found.number, found.text[line.start : line.end].decode())
    return found


def _wide(head: bytes) -> str | None:
    """UTF-16 without its mark shows in the header's first two characters."""
    if re.match(rb"[^\0]\0[^\0]\0", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"\0[^\0]\0[^\0]", head) else None


def _in_encoding(head: bytes, encoding: str, request: Request) -> CsvHeader | None:
    text, seen = head.decode(encoding, "replace").encode(errors="replace"), []

    def cells() -> Iterator[list[str]]:
        for line in _lines(text, request):
            seen.append(line)
            yield line.cells

    header = headings.find(cells(), request)
    return CsvHeader(header, encoding, seen[header.last], text) if header else None


def _earliest(head: bytes, name: str, in_utf8: CsvHeader, request: Request) -> CsvHeader:
    """A header may fit in one older encoding alone. The first line to fit wins, or a row spelt like a header would."""
    if in_utf8.header.is_complete and in_utf8.text[: in_utf8.line.start].isascii():
        return in_utf8
    others = () if head.isascii() else (_in_encoding(head, encoding, request) for encoding in _LEGACY)
    fitting = [each for each in (in_utf8, *others) if each and each.header.is_complete]
    first = [each for each in fitting if each.header.last == min(one.header.last for one in fitting)]
    if len(first) > 1 and first[0] is not in_utf8:
        raise Undecodable(f"The header of {name} is not text in utf-8.", setting=SET_ENCODING)
    return first[0] if first else in_utf8


def _lines(text: bytes, request: Request) -> Iterator[_Line]:
    """Each line that is not blank, under the delimiter that gives it the most wanted columns, or else cells."""
    dialect = request.dialect
    is_quoted = dialect.quotes != "none"
    grammars = {delimiter: Grammar(delimiter, is_quoted) for delimiter in dialect.delimiter or _DELIMITERS}
    filled = (line for line in _LINE.finditer(text) if line[1].strip(b" \t\0\x1a"))
    for line in islice(filled, MOST_TITLE_LINES + 1):
        readings = []
        for delimiter, grammar in grammars.items():
            start, closed = line.start(1), grammar.row_end(text, line.start(1))
            end = closed or line.end()
            with suppress(csv.Error):
                written = [text[start:end].decode()]
                cells = next(csv.reader(written, delimiter=delimiter, quotechar='"' if is_quoted else None), [])
                while dialect.trailing_delimiter and cells[1:] and not cells[-1].strip():
                    cells.pop()
                readings.append(_Line(cells, delimiter, start, end, closed is None))
        if readings:
            yield max(readings, key=lambda each: (count_matches(each.cells, request.columns), len(each.cells)))


def _refuse_long_lines(head: bytes, name: str) -> None:
    """The search for a header stops with the file's first megabyte."""
    lines = head.splitlines()
    if len(lines) > MOST_TITLE_LINES or b"\0" * 8 in head:
        return
    if any(lines[-1].count(delimiter.encode()) >= MOST_COLUMNS for delimiter in _DELIMITERS):
        raise headings.too_wide(name)
    if len(lines[-1]) > _HEAD // 2:
        raise Refusal(
            f"{name} starts with a line that is longer than the limit of {_HEAD >> 20} MB for a header. Export it with "
            f"a line break after each row, and at most {MOST_COLUMNS:,} columns."
        )


def _refuse_other_kinds(found: CsvHeader, name: str, request: Request) -> None:
    start = found.text[:1024].decode(errors="replace").lstrip("\ufeff \t\r\n").lower()
    for pattern, kind in _NOT_CSV.items():
        if re.match(pattern, start):
            raise Refusal(f"{name} is {kind}, whatever it is called. Save or export its table as XLSX or CSV.")
    top = [line.decode() for line in found.text.splitlines()[: MOST_TITLE_LINES + 1]]
    if request.columns:
        is_spaced = not count_matches(found.header.names, request.columns) and any(
            _is_spaced(line, request.columns) for line in top
        )
    else:
        is_spaced = len(found.header.names) == 1 and bool(re.search(r"\S  +\S", found.header.names[0]))
    if is_spaced:
        raise Refusal(
            f"{name} has columns of fixed width, or with spaces between them. Export it with commas or tabs between.",
            setting='If there is always exactly one space, set source.delimiter to " ".',
        )


def _is_spaced(line: str, wanted: Sequence[str]) -> bool:
    """Whether a line is all the wanted headings and more, with only spaces between them."""
    if any(delimiter in line for delimiter in _DELIMITERS):
        return False
    return (len(wanted) > 1 or "  " in line) and any(
        count_matches(re.split(gap, line), wanted) == len(wanted) for gap in (" +", "  +")
    )


def _refuse_other_encodings(head: bytes, found: CsvHeader, name: str, request: Request) -> None:
    written = "".join(found.header.names)
    if request.dialect.encoding and request.columns:
        in_utf8 = _in_encoding(head, "utf-8", request)
        if in_utf8 and in_utf8.header.is_complete:
            raise stale_encoding(name, found.encoding)
    if "\ufffd" in written and not (request.columns and all(fold_header(each).isascii() for each in request.columns)):
        raise Undecodable(f"The header of {name} is not text in {found.encoding}.", setting=SET_ENCODING)


def stale_encoding(name: str, encoding: str) -> Undecodable:
    fault = f"{name} has text in UTF-8, which would be garbled if it were read as {encoding}."
    return Undecodable(fault, setting="Remove source.encoding, or export all of the file in that encoding.")
