"""Refusing an XLSX workbook whose sheet is small on disk and vast in memory, before it is opened.

The reader sets aside 32 bytes for every cell of the rectangle round a sheet's values, however few they are.
"""

import re
import zipfile
from functools import partial

from veilpress.tabular.refusal import Refusal

_ANY_AREA_UP_TO = 4_000_000
"""In cells. A larger sheet needs a byte of XML for each, which it has if one cell in thirty is filled."""
_FILLED_CELL = re.compile(rb"""r=["']([A-Z]{1,3})(\d{1,9})["'][^>/]*>\s*<(?!/)""")
_BLOCK, _LONGEST_TAG = 1 << 22, 256


def refuse_sparse(archive: zipfile.ZipFile, name: str) -> None:
    for member in archive.infolist():
        if member.filename.lower().endswith(".xml") and "sheet" in member.filename.lower():
            letters, rows = _corner(archive, member)
            columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
            if columns * rows > max(_ANY_AREA_UP_TO, member.file_size):
                raise Refusal(
                    f"A sheet of {name} has a stray cell far from its table, which makes it too large to read. Delete "
                    "the rows and columns beyond the table (Ctrl+End finds the last), or save the table as CSV.",
                    f"The values of {member.filename} reach to column {letters.decode()} and row {rows}.",
                )


def _corner(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[bytes, int]:
    """The last column and row that hold a value. The sheet's own `dimension` counts cells that are only formatted."""
    columns, rows, tail = {b""}, 0, b""
    with archive.open(member) as file:
        for block in iter(partial(file.read, _BLOCK), b""):
            if cells := _FILLED_CELL.findall(tail + block):
                letters, numbers = zip(*cells, strict=True)
                columns.update(letters)
                rows = max(rows, *map(int, set(numbers)))
            tail = block[-_LONGEST_TAG:]
    return max(columns, key=lambda each: (len(each), each)), rows
