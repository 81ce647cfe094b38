"""Spreadsheets. Their cells are handed on as the text that a CSV file would hold.

A sheet's used range starts at its leftmost cell, which any row may move. So columns are found by their headings alone.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from veilpress.tabular import headings
from veilpress.tabular.batch import Batch
from veilpress.tabular.grid import Grid
from veilpress.tabular.headings import MOST_TITLE_LINES, Header, count_matches
from veilpress.tabular.refusal import Refusal
from veilpress.tabular.request import Request

_CELLS = 1 << 21
"""In a batch."""
_FULL_SHEETS = (1 << 16, 1 << 20)
"""The rows of a sheet in XLS and in XLSX."""
_ROWS_COMPARED = 20


class _Table(NamedTuple):
    sheet: CalamineSheet
    header: Header


def read(path: Path, name: str, request: Request) -> Iterator[Batch]:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    for table in _tables(book, name, request):
        grid = Grid(table.header, request, name)
        read = {place for _, place in grid.columns}
        _refuse_merged(table, grid, name)
        rows, width = _filled_rows(table), len(table.header.names)
        while block := list(islice(rows, _CELLS // width)):
            lines, cells = zip(*block, strict=True)
            typed = list(zip(*cells, strict=True))
            columns = [
                [cell_text(cell, request.dialect.decimal) for cell in column] if place in read else _labels(column)
                for place, column in enumerate(typed)
            ]
            whole = pa.record_batch({str(at): pa.array(each, pa.string()) for at, each in enumerate(columns)})
            batch = grid.batch(whole, np.array(lines), True, f"sheet {table.sheet.name}")
            yield replace(batch, text_cells={heading: _texts_with_point(typed[at]) for heading, at in grid.columns})


def cell_text(cell: object, decimal: str | None = None) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        if abs(cell) >= 1e15:  # A spreadsheet keeps 15 digits, and the exponent shows that the rest are lost.
            return f"{cell:.16e}".replace(".", decimal or ".")
        return str(int(cell)) if float(cell).is_integer() else repr(cell).replace(".", decimal or ".")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, date) else str(cell)


def _filled_rows(table: _Table) -> Iterator[tuple[int, list[Any]]]:
    """The rows under the header with their numbers, as far to the right as the header goes."""
    width = len(table.header.names)
    for number, row in islice(enumerate(table.sheet.iter_rows(), 1), table.header.last + 1, None):
        if (cells := row[:width]).count("") < width:
            yield number, cells


def _texts_with_point(column: Sequence[object]) -> pa.Array:
    return pa.array([cell for cell in column if isinstance(cell, str) and "." in cell], pa.string())


def _labels(column: Sequence[object]) -> list[str]:
    """Of a column that is not read, only the words matter, and whether a cell is filled."""
    return [cell if isinstance(cell, str) else "0" for cell in column]


def _tables(book: CalamineWorkbook, name: str, request: Request) -> list[_Table]:
    """The sheets that the dialect names, or else the one visible sheet that has the columns."""
    named = request.dialect.sheets
    for title in named:
        if title not in book.sheet_names:
            raise Refusal(f'{name} has no sheet "{title}".', f"It has: {book.sheet_names}", "Correct source.sheet.")
    shown = [
        each.name
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    found = [table for title in named or shown if (table := _table(book.get_sheet_by_name(title), request))]
    if not found:
        raise Refusal(f"{name} is empty. Export it again.")
    if named:
        if _is_full(found[-1].sheet) and not set(shown[-1:]) <= set(named):
            raise _runs_on(name, found[-1].sheet)
        return found
    fitting = [table for table in found if table.header.is_complete]
    if request.columns and fitting[1:]:
        raise Refusal(
            f"Several sheets of {name} have the columns that are read.",
            f"They are: {[table.sheet.name for table in fitting]}",
            "Set source.sheet to the right one, or to a list of them if the rows run on from one to the next.",
        )
    best = max(found, key=lambda each: (each.header.is_split, count_matches(each.header.names, request.columns)))
    if not fitting:
        return [best]
    table = fitting[0]
    for other in found[found.index(table) + 1 :][:1]:
        if request.columns and (_is_full(table.sheet) or _continues(other.sheet, table)):
            raise _runs_on(name, table.sheet)
    return [table]


def _table(sheet: CalamineSheet, request: Request) -> _Table | None:
    rows = islice(sheet.iter_rows(), MOST_TITLE_LINES + 1) if sheet.height else ()
    header = headings.find((["" if cell == "" else cell_text(cell) for cell in row] for row in rows), request)
    if header is None:
        return None
    width = max(place for place, name in enumerate(header.names, 1) if name.strip())
    return _Table(sheet, replace(header, names=header.names[:width]))


def _is_full(sheet: CalamineSheet) -> bool:
    return sheet.end is not None and sheet.end[0] + 1 in _FULL_SHEETS


def _continues(sheet: CalamineSheet, table: _Table) -> bool:
    """Whether a sheet has no header, and under any title a row like the table's last ones."""
    named = [place for place, each in enumerate(table.header.names) if each.strip()]
    rows = islice(sheet.iter_rows(), MOST_TITLE_LINES + 1)
    first = next((row for row in rows if len(row) - row.count("") > 1), [])
    if not len(named) > 1 or len(first) != named[-1] - named[0] + 1:
        return False
    last = deque(_filled_rows(table), _ROWS_COMPARED)
    return any(_is_like(first, row[named[0] :]) for _, row in last)


def _is_like(row: Sequence[Any], other: Sequence[Any]) -> bool:
    """Whether two rows have their numbers and dates in the same columns or, if they have none, share a word."""
    pairs = [(one, two) for one, two in zip(row, other, strict=True) if one != "" and two != ""]
    if len(pairs) < 2 or any(isinstance(one, str) != isinstance(two, str) for one, two in pairs):
        return False
    return any(not isinstance(one, str) or one == two for one, two in pairs)


def _runs_on(name: str, sheet: CalamineSheet) -> Refusal:
    return Refusal(
        f"The rows of {name} seem to run on in another sheet. Give each sheet the header.",
        f"They start in the sheet {sheet.name}.",
        "List the sheets under source.sheet, or name the one alone if the rows do end there.",
    )


def _refuse_merged(table: _Table, grid: Grid, name: str) -> None:
    """Only the top row of a merged cell has its value, and no row may take a value from another."""
    assert table.sheet.start is not None
    read = {table.sheet.start[1] + place: heading for heading, place in grid.columns}
    for (top, left), (bottom, right) in table.sheet.merged_cell_ranges or ():
        if table.header.last < top < bottom and left == right and left in read:
            raise Refusal(
                f'The column "{read[left]}" of {name} has cells that are merged over several rows. Unmerge them, and '
                "fill in the value in each row.",
                f"For example, rows {top + 1} to {bottom + 1} of the sheet {table.sheet.name}.",
            )
