"""Made-up extracts as files. They are written cell by cell, so that a row can be as malformed as a real one."""

import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq

Cell = str | int | float | None


@dataclass(frozen=True)
class Row:
    """One line of a made-up extract."""

    cells: Mapping[str, Cell]
    """By heading."""
    margin: str | None = None
    """In a workbook, a note to the left of the table."""
    beyond: tuple[Cell, ...] = ()
    """Cells to the right of the last heading."""
    rewrite: Callable[[str], str] = str
    """In a CSV file, what becomes of the finished line."""


def write_csv(path: Path, header: Sequence[str], rows: Sequence[Row]) -> None:
    """With every text in quotation marks, as R and many databases write it."""

    def line(cells: Sequence[Cell]) -> str:
        quoted = ('"' + cell.replace('"', '""') + '"' if isinstance(cell, str) else cell for cell in cells)
        return ",".join("" if cell is None else str(cell) for cell in quoted)

    lines = [line(header), *(row.rewrite(line([*map(row.cells.get, header), *row.beyond])) for row in rows)]
    path.write_text("\n".join(lines) + "\n", "utf-8", "surrogateescape", newline="")


def write_parquet(path: Path, header: Sequence[str], rows: Sequence[Row]) -> None:
    """A column in which one unit has a text is all text, as a data frame would save it."""
    columns = {}
    for name in header:
        cells = [row.cells.get(name) for row in rows]
        has_text = any(isinstance(cell, str) for cell in cells)
        columns[name] = [cell if cell is None or not has_text else str(cell) for cell in cells]
    pq.write_table(pa.table(columns), path)


_SCHEMAS = "http://schemas.openxmlformats.org"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_LINK = (
    f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="one" Type="{_LINKS}/{{}}" Target="{{}}"/></Relationships>'
)
_SHEETS = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'


def write_workbook(path: Path, header: Sequence[str], rows: Sequence[Row]) -> None:
    """The least of ECMA-376 that a reader takes. The table starts in column B, and column A is its margin."""

    def cell(value: Cell) -> str:
        if value is None:
            return "<c/>"
        if isinstance(value, str) or not math.isfinite(value):
            return f'<c t="inlineStr"><is><t xml:space="preserve">{escape(str(value))}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    lines: list[list[Cell]] = [[None, *header]]
    lines += ([row.margin, *map(row.cells.get, header), *row.beyond] for row in rows)
    sheet = "".join(f"<row>{''.join(map(cell, line))}</row>" for line in lines)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("[Content_Types].xml", f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"/>')
        book.writestr("_rels/.rels", _LINK.format("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", _LINK.format("worksheet", "worksheets/sheet1.xml"))
        book.writestr(
            "xl/workbook.xml",
            f'<workbook {_SHEETS} xmlns:r="{_LINKS}"><sheets><sheet name="Extract" sheetId="1" r:id="one"/></sheets>'
            "</workbook>",
        )
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet {_SHEETS}><sheetData>{sheet}</sheetData></worksheet>")


@dataclass(frozen=True)
class FileFormat:
    name: str
    suffix: str
    write: Callable[[Path, Sequence[str], Sequence[Row]], None]


CSV = FileFormat("CSV", ".csv", write_csv)
WORKBOOK = FileFormat("workbook", ".xlsx", write_workbook)
PARQUET = FileFormat("Parquet", ".parquet", write_parquet)
FORMATS = (CSV, WORKBOOK, PARQUET)
