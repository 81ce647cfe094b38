"""Writing sheets that a screen reader can follow, and in which no text can run as a formula.

The rules are those of the UK Government Analysis Function's "Releasing statistics in spreadsheets": a title in A1,
sentences below it, then one marked-up table with one row of headings, and no merged cells, filters or frozen panes.
"""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import xlsxwriter

MOST_COLUMNS = 16_384
LONGEST_SHEET_NAME = 31
_LONGEST_HEADING = 255
"""These three are Excel's limits."""

_FONT = {"font_name": "Arial", "font_size": 12}
_LINE_HEIGHT = 16
"""In points, of that font."""
_NARROWEST, _WIDEST, _PROSE = 16, 70, 110
"""Widths of columns, in characters."""


@dataclass(frozen=True)
class Column:
    heading: str
    values: Sequence[str | float | None]
    number_formats: Sequence[str] | None = None
    """One for each value, in a column of numbers."""
    links_to_sheets: bool = False


def distinct(wanted: Iterable[str], longest: int, taken: Iterable[str] = ()) -> list[str]:
    """The names, cut to a length and numbered where they would otherwise be the same to Excel, which ignores case."""
    found, seen = [], {name.lower() for name in taken}
    for name in wanted:
        given, number = name[:longest], 1
        while given.lower() in seen:
            number += 1
            given = f"{name[: longest - len(str(number)) - 1]}_{number}"
        seen.add(given.lower())
        found.append(given)
    return found


def headings(wanted: Iterable[str]) -> list[str]:
    """A table's headings are stored twice, and Excel "repairs" the file where its escapes make the two differ."""
    plain = (re.sub(r"[\s\x00-\x1f\ufffe\uffff]+|_(?=x[0-9A-Fa-f]{4}_)", " ", each).strip() for each in wanted)
    return distinct(plain, _LONGEST_HEADING)


class Book:
    def __init__(self, properties: Mapping[str, Any]) -> None:
        """With a `created` among the properties, the same calls give the same bytes."""
        self._content = io.BytesIO()
        self._book = xlsxwriter.Workbook(self._content, {"in_memory": True, "default_format_properties": _FONT})
        self._book.set_properties(dict(properties))
        self._styles: dict[tuple[tuple[str, object], ...], Any] = {}

    def add_prose(self, name: str, title: str, sections: Mapping[str, Sequence[str]]) -> None:
        sheet, row = self._sheet(name, title), 1
        sheet.set_column(0, 0, _PROSE)
        for heading, paragraphs in sections.items():
            sheet.set_row(row, 2 * _LINE_HEIGHT)
            sheet.write_string(row, 0, heading, self._style(bold=True, font_size=14))
            for row, paragraph in enumerate(paragraphs, row + 1):  # noqa: B020
                sheet.write_string(row, 0, paragraph, self._style(text_wrap=True, valign="top"))
            row += 1

    def add_table(self, name: str, title: str, sentences: Sequence[str], columns: Sequence[Column]) -> None:
        sheet, top = self._sheet(name, title), len(sentences) + 1
        for row, sentence in enumerate(sentences, 1):
            sheet.write_string(row, 0, sentence)
        marked_up, lines = [], 1
        for place, (heading, column) in enumerate(
            zip(headings(each.heading for each in columns), columns, strict=True)
        ):
            side = "left" if column.number_formats is None else "right"
            style = self._style(bold=True, text_wrap=True, bottom=1, align=side)
            marked_up.append({"header": heading, "header_format": style})
            width = _width(column)
            sheet.set_column(place, place, width)
            lines = max(lines, 1 + len(heading) * 4 // (3 * width))  # Words seldom fill a line.
            self._fill(sheet, top + 1, place, column)
        sheet.set_row(top, (lines + 1) * _LINE_HEIGHT)
        bottom = top + max(len(columns[0].values), 1)
        options = {"name": f"table_{name.lower()}", "columns": marked_up, "style": None, "autofilter": False}
        sheet.add_table(top, 0, bottom, len(columns) - 1, options)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.repeat_rows(top)

    def close(self) -> bytes:
        self._book.close()
        return self._content.getvalue()

    def _sheet(self, name: str, title: str) -> Any:
        sheet = self._book.add_worksheet(name)
        sheet.write_string(0, 0, title, self._style(bold=True, font_size=16))
        return sheet

    def _fill(self, sheet: Any, top: int, place: int, column: Column) -> None:
        if column.number_formats is not None:
            styles = {
                each: self._style(num_format=each, align="right") for each in dict.fromkeys(column.number_formats)
            }
            for row, (value, form) in enumerate(zip(column.values, column.number_formats, strict=True), top):
                write = sheet.write_string if isinstance(value, str) else sheet.write_number
                write(row, place, value, styles[form])
            return
        text = self._style(text_wrap=True, quote_prefix=True)  # So it stays text even when a reader edits the cell.
        for row, value in enumerate(column.values, top):
            if column.links_to_sheets:
                sheet.write_url(row, place, f"internal:'{value}'!A1", string=value)
            elif value not in (None, ""):
                sheet.write_string(row, place, value, text)

    def _style(self, **properties: object) -> Any:
        key = tuple(properties.items())
        if key not in self._styles:
            self._styles[key] = self._book.add_format(properties)
        return self._styles[key]


def _width(column: Column) -> int:
    """A number that does not fit shows as ####, so there is room for its commas, sign and decimals."""
    if column.number_formats is None:
        longest = max((len(str(value)) for value in set(column.values)), default=0)
    else:
        largest = max((abs(value) for value in column.values if isinstance(value, int | float)), default=0)
        longest = len(f"{largest:,.0f}") + max(map(len, set(column.number_formats)), default=0) - len("#,##0")
    return min(max(longest + 3, _NARROWEST), _WIDEST)
