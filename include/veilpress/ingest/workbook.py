"""Spreadsheets. Their cells are handed on as the text that a CSV file would hold."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from veilpress.ingest.batch import MOST_TITLE_LINES, ROWS, Batch, count_matches, header_line, positions
from veilpress.ingest.refusal import Refusal
from veilpress.spec.source import Source
from veilpress.text.spelling import strings


def read(path: Path, name: str, wanted: Sequence[str], source: Source) -> Iterator[Batch]:
    header, rows = find_header(path, name, wanted, source)
    places = positions(header, wanted, name)
    filled = (row for row in rows if row.count("") < len(row) and row != header)
    while block := list(islice(filled, ROWS)):
        columns = list(zip(*block, strict=True))
        texts = {
            place: strings([cell_text(cell, source.decimal) for cell in columns[place]])
            for place in {0, *places.values()}
        }
        yield Batch(pa.record_batch({each: texts[place] for each, place in places.items()}), texts[0])


def find_header(path: Path, name: str, wanted: Sequence[str], source: Source) -> tuple[list[str], Iterator[list[Any]]]:
    """The first row that has all the wanted columns, or failing that, the most; and the rows under it."""
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    if source.sheet is not None and source.sheet not in book.sheet_names:
        raise Refusal(f'{name} has no sheet "{source.sheet}". Correct source.sheet.', f"It has: {book.sheet_names}")
    shown = [
        each.name
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    found = []
    for title in shown if source.sheet is None else [source.sheet]:
        sheet = book.get_sheet_by_name(title)
        if sheet.height:
            top = [[cell_text(cell) for cell in row] for row in islice(sheet.iter_rows(), MOST_TITLE_LINES + 1)]
            line = header_line(top, wanted)
            found.append((count_matches(top[line], wanted), top[line], islice(sheet.iter_rows(), line + 1, None)))
    if not found:
        raise Refusal(f"{name} is empty. Export it again.")
    if wanted and sum(score == len(wanted) for score, _, _ in found) > 1:
        raise Refusal(f"Several sheets of {name} have the spec's columns. Set source.sheet.", f"It has: {shown}")
    _, header, rows = max(found, key=lambda each: each[0])
    return header, rows


def cell_text(cell: object, decimal: str | None = None) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        if abs(cell) >= 1e15:  # A spreadsheet keeps 15 digits, and the exponent shows that the rest are lost.
            return f"{cell:.16e}".replace(".", decimal or ".")
        return str(int(cell)) if float(cell).is_integer() else repr(cell).replace(".", decimal or ".")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, date) else str(cell)
