"""CSV files. The dialect comes from the byte-order mark, the header and the spec, and never from the rows."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from veilpress.ingest.batch import MOST_TITLE_LINES, Batch, count_matches, header_line, positions
from veilpress.ingest.profile import CleaningCounts
from veilpress.ingest.refusal import Refusal, Undecodable
from veilpress.spec.source import Source
from veilpress.text.spelling import TOTALS

_BLOCK = 4 << 20
"""Also the length beyond which a row may be refused."""
_HEAD = 1 << 20
_MOST_MALFORMED = 100_000
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_LINE = re.compile(r"[^\r\n]+(?:\r*\n|\r|$)")
_WRAPPED_LINE = re.compile(r'(?:"[^"]{0,200}"|[^"\r\n])+(?:\r*\n|\r|$)')
"""A header in which a quoted heading runs over lines."""
_LEGACY = ("cp1252", "cp932", "cp949")
_SET_ENCODING = "Set source.encoding, for example to windows-1252, shift-jis or cp949."


@dataclass(frozen=True)
class Header:
    encoding: str
    delimiter: str
    names: list[str]
    end: int
    """In characters from the start of the file."""


def read(
    path: Path, name: str, wanted: Sequence[str], source: Source, tally: CleaningCounts, scratch: Path
) -> Iterator[Batch]:
    header = find_header(path, name, wanted, source)
    advice = "" if count_matches(header.names, wanted) else " If it has a header, set source.delimiter."
    places = positions(header.names, wanted, name, f" {_SET_ENCODING}" if "\ufffd" in "".join(header.names) else advice)
    body = _Body(path, header, scratch / "body.csv")
    ragged = _Ragged(name, header, body.last_line)
    if body.is_blank:
        return
    quoted = body.has_quotes and source.quotes != "none"
    with pa.OSFile(str(body.path)) as file:
        file.seek(body.start)
        columns = [str(place) for place in range(len(header.names))]
        try:
            for cells in arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=columns),
                arrow_csv.ParseOptions(
                    delimiter=header.delimiter,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    invalid_row_handler=ragged,
                ),
                arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(columns, pa.string())),
            ):
                if quoted and source.quotes == "checked":
                    _refuse_swallowed_rows(cells, header, name)
                cells = _without_blanks_and_headers(cells, header)
                chosen = pa.record_batch({each: cells.column(place) for each, place in places.items()})
                if body.is_damaged:
                    _refuse_damage(chosen, name, header.encoding)
                yield Batch(chosen, cells.column(0), point_is_usual=header.delimiter == ",")
        except pa.ArrowInvalid as error:
            raise ragged.refusal or Refusal(
                f"{name} cannot be read as CSV: a quotation mark is never closed, or a row is longer than 4 MB. "
                "If its cells are not quoted, set source.quotes to none.",
                error,
            ) from None
    tally.rows["malformed"] += ragged.count
    tally.examples[""].update(ragged.examples)


def find_header(path: Path, name: str, wanted: Sequence[str], source: Source) -> Header:
    """The first line that has all the wanted columns, or failing that, the most."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
    declared = next((each for mark, each in _MARKS.items() if head.startswith(mark)), source.encoding or _wide(head))
    found = _best_line(head, declared or "utf-8", wanted, source)
    if found is None:
        raise Refusal(f"{name} is empty. Export it again.")
    if not declared and count_matches(found.names, wanted) < len(wanted):
        others = (_best_line(head, encoding, wanted, source) for encoding in _LEGACY)
        fitting = [each for each in others if each and count_matches(each.names, wanted) == len(wanted)]
        if len(fitting) == 1:
            return fitting[0]
    if "\0" in "".join(found.names) or (
        b"\0" in head[:1024] and not declared and not count_matches(found.names, wanted)
    ):
        raise Refusal(f"{name} is not Parquet, CSV or a workbook, or is damaged. Export it again in one of these.")
    return found


def _wide(head: bytes) -> str | None:
    """UTF-16 without its mark shows in the header's first two characters."""
    if re.match(rb"[^\0]\0[^\0]\0", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"\0[^\0]\0[^\0]", head) else None


def _best_line(head: bytes, encoding: str, wanted: Sequence[str], source: Source) -> Header | None:
    text, quoted = head.decode(encoding, "replace"), source.quotes != "none"
    found = []
    for line in islice(_LINE.finditer(text), MOST_TITLE_LINES + 1):
        if line[0].count('"') % 2 and quoted:
            line = _WRAPPED_LINE.match(text, line.start()) or line
        whole, readings = line[0].strip("\ufeff\r\n"), []
        for delimiter in source.delimiter or ",;\t|":
            with suppress(csv.Error):
                names = next(csv.reader([whole], delimiter=delimiter, quotechar='"' if quoted else None), [])
                readings.append(Header(encoding, delimiter, names, line.end()))
        if readings and whole.strip():
            found.append(max(readings, key=lambda each: (count_matches(each.names, wanted), len(each.names))))
            if wanted and count_matches(found[-1].names, wanted) == len(wanted):
                return found[-1]
    return found[header_line([each.names for each in found], wanted)] if found else None


class _Body:
    """The lines under the header, in valid UTF-8. A file that is so already is read where it is."""

    def __init__(self, path: Path, header: Header, copy: Path) -> None:
        self.path, self.is_damaged = path, False
        try:
            if header.encoding == "utf-8":
                self._survey(header.end)
                return
            self._transcode(path, header, copy, "strict")
        except UnicodeError:
            self.is_damaged = True
            self._transcode(path, header, copy, "replace")
        self._survey(0)

    def _transcode(self, path: Path, header: Header, copy: Path, errors: str) -> None:
        self.path = copy
        with path.open(encoding=header.encoding, errors=errors, newline="") as text, copy.open("wb") as out:
            text.read(header.end)
            out.writelines(block.encode() for block in iter(partial(text.read, _BLOCK), ""))

    def _survey(self, skipped: int) -> None:
        with self.path.open(encoding="utf-8", newline="") as text:
            self.start = len(text.read(skipped).encode())
        self.has_quotes, self.is_blank, tail = False, True, b""
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.path.open("rb") as file:
            file.seek(self.start)
            for block in iter(partial(file.read, _BLOCK), b""):
                decoder.decode(block)
                self.has_quotes |= b'"' in block
                self.is_blank &= block.isspace()
                tail = (tail + block[-_HEAD:])[-_HEAD:]
        decoder.decode(b"", final=True)
        self.last_line = tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :].decode(errors="replace")
        """Empty if the file ends with a line break."""


class _Ragged:
    """Decides about each line that has more or fewer cells than the header."""

    def __init__(self, name: str, header: Header, last_line: str) -> None:
        self._name, self._delimiter, self._last_line = name, header.delimiter, last_line
        self.count = 0
        self.examples: list[str] = []
        self.refusal: Refusal | None = None

    def __call__(self, row: arrow_csv.InvalidRow) -> str:
        cells = [cell.strip(' \t"\x1a').lower() for cell in row.text.split(self._delimiter)]
        if "\n" in row.text or "\r" in row.text.rstrip("\r"):
            self.refusal = _stray_quote(self._name, row.text)
        elif not any(cells) or re.match(TOTALS, next(filter(None, cells))):
            return "skip"
        elif row.text == self._last_line and row.actual_columns < row.expected_columns:
            self.refusal = Refusal(f"{self._name} is truncated: it ends within a row. Copy it again.", row.text)
        elif self.count == _MOST_MALFORMED:
            self.refusal = Refusal(
                f"Too many lines of {self._name} have more or fewer cells than its header. Quote the cells that hold "
                "the delimiter, or set source.delimiter.",
                row.text,
            )
        self.count += 1
        if len(self.examples) < 3:
            self.examples.append(row.text[:200])
        return "error" if self.refusal else "skip"


def _stray_quote(name: str, text: str) -> Refusal:
    return Refusal(
        f"In {name}, a quotation mark seems to have drawn several rows into one cell. Mend the row, or set "
        "source.quotes: none if cells are not quoted, trusted if a cell really holds such lines.",
        text[:1000],
    )


def _refuse_swallowed_rows(cells: pa.RecordBatch, header: Header, name: str) -> None:
    """Cells that span the end of one row and the start of another hold a row's worth of delimiters between them."""
    for column in cells.columns:
        content = (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if b"\n" in content or b"\r" in content:
            broken = column.filter(pc.match_substring_regex(column, r"[\r\n]"))
            rows = broken.filter(pc.greater_equal(pc.count_substring(broken, header.delimiter), len(header.names) - 1))
            if len(rows):
                raise _stray_quote(name, rows[0].as_py())


def _without_blanks_and_headers(cells: pa.RecordBatch, header: Header) -> pa.RecordBatch:
    """A header comes again where files were joined end to end."""
    rows, suspects = np.arange(len(cells)), cells
    for place, heading in enumerate(header.names):
        trimmed = pc.utf8_trim(suspects.column(place), " \t\ufeff")
        idle = reduce(pc.or_, (pc.equal(trimmed, text) for text in ("", heading.strip())))
        if not idle.true_count:
            return cells
        rows, suspects = rows[idle.to_numpy(zero_copy_only=False)], suspects.filter(idle)
    return cells.take(np.delete(np.arange(len(cells)), rows))


def _refuse_damage(cells: pa.RecordBatch, name: str, encoding: str) -> None:
    for heading, column in zip(cells.schema.names, cells.columns, strict=True):
        damaged = column.filter(pc.match_substring(column, "\ufffd"))
        if len(damaged):
            raise Undecodable(
                f'The column "{heading}" of {name} is not text in {encoding}. {_SET_ENCODING}',
                f"For example: {damaged[0].as_py()!r}",
            )
