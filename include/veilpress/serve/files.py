"""Forecasts for a file of rows. Its cells are read as text, so that codes keep their leading zeros."""

import csv
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from veilpress.arrays import Floats
from veilpress.errors import UsageError
from veilpress.products.model.forecaster import Forecaster, InputError
from veilpress.spec.products.model import QUANTILES

_BATCH = 50_000


def read_rows(path: str) -> pa.Table:
    """From CSV or Parquet, or from standard input for `-`."""
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"The input {path} cannot be read ({error.strerror}). Check the path.") from None
    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read() if content[:4] == b"PAR1" else _from_csv(content)
        return pa.table([column.cast(pa.string()).fill_null("") for column in table.columns], table.column_names)
    except (pa.ArrowException, OSError, UnicodeError, csv.Error):
        raise UsageError(
            f"The input {path} is not a table of plain values. Give Parquet, or CSV in UTF-8 with a header and "
            "as many fields in each line."
        ) from None


def forecast_rows(forecaster: Forecaster, rows: pa.Table) -> list[Floats]:
    """One array for each batch of rows. Every row is checked before any is written."""
    names = rows.column_names
    if lacking := [name for name in forecaster.features if names.count(name) != 1]:
        raise UsageError(f"The input needs one column for each feature. Missing or repeated: {', '.join(lacking)}.")
    if taken := [name for name in QUANTILES if name in names]:
        raise UsageError(f'The input has a column "{taken[0]}" already. Rename or remove it.')
    found = []
    for number, batch in enumerate(_batches(rows)):
        try:
            found.append(forecaster.predict({name: batch[name].to_pylist() for name in forecaster.features}))
        except InputError as error:
            raise UsageError(f"Row {number * _BATCH + error.row + 1} of the input: {error}") from None
    return found


def write_rows(rows: pa.Table, forecasts: list[Floats], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow([*rows.column_names, *QUANTILES])
    for batch, found in zip(_batches(rows), forecasts, strict=True):
        writer.writerows(zip(*(column.to_pylist() for column in batch.columns), *found.T.tolist(), strict=True))


def _batches(rows: pa.Table) -> Iterator[pa.Table]:
    return (rows.slice(start, _BATCH) for start in range(0, len(rows), _BATCH))


def _from_csv(content: bytes) -> pa.Table:
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    delimiter = max(",;\t|", key=text.readline().count)
    text.seek(0)
    names = next(csv.reader(text, delimiter=delimiter), [])
    return pyarrow.csv.read_csv(
        pa.BufferReader(content if content.endswith(b"\n") else content + b"\n"),
        parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
