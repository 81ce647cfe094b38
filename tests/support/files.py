"""The bytes of small files in each format, and their cells as the reader hands them on."""

import io
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.tabular import opening
from veilpress.tabular.malformed import Malformed
from veilpress.tabular.request import Dialect, Request


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(change=None, **sheets):
    """`change` is given the first sheet before it is saved."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if change:
        change(book.worksheets[0])
    book.save(saved)
    return saved.getvalue()


def parquet(table):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue().to_pybytes()


def cells_by_line(path, columns, **dialect):
    batches = opening.read(path, "It", Request(columns, Dialect(**dialect)), Malformed(), path.parent)
    return {
        int(line): tuple(row.values())
        for batch in batches
        for line, row in zip(batch.lines, batch.cells.to_pylist(), strict=True)
    }
