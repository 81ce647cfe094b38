"""Writing a snapshot. Its bytes depend on its rows and their order, and not on how they were cut into batches."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.ingest.cleaning import LIKENESS, UNIT
from veilpress.tabular.batch import ROWS

if TYPE_CHECKING:
    import duckdb


def write(batches: Iterable[pa.RecordBatch], path: Path) -> None:
    """Units are stored as integers until one is met that is none. Then all are text, with the same spelling."""
    rest = iter(batches)
    first = next(rest, None)
    if first is None:
        return
    misfits: list[pa.RecordBatch] = []

    def fitting() -> Iterator[pa.RecordBatch]:
        for batch in chain([first], rest):
            if batch.schema != first.schema and pa.types.is_string(batch.schema.field(UNIT).type):
                misfits.append(batch)
                return
            yield batch

    _write(fitting(), first.schema, path)
    if misfits:
        begun = path.replace(path.with_suffix(".begun"))
        _write(chain(_batches(begun), misfits, rest), misfits[0].schema, path)
        begun.unlink()


def database(spill: Path) -> "duckdb.DuckDBPyConnection":
    """For work on all rows at once, in bounded memory."""
    import duckdb

    settings = {"memory_limit": "1GB", "temp_directory": str(spill)}
    offline = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    return duckdb.connect(config={**settings, **offline})


def drop_duplicates(path: Path) -> int:
    """Keep the first of a unit's like rows, and say how many went. Units are compared exactly, never by a hash."""
    whole = path.replace(path.with_suffix(".whole"))
    keep = np.zeros(pq.read_metadata(whole).num_rows, bool)
    with database(path.with_suffix(".spill")) as connection:
        rows = pa.RecordBatchReader.from_batches(*_numbered(whole))
        firsts = connection.from_arrow(rows).aggregate("min(place)", f"{UNIT}, {LIKENESS}")
        for batch in firsts.to_arrow_reader(ROWS):
            keep[batch.column(0).to_numpy()] = True

    def kept() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in _batches(whole):
            yield batch.drop_columns(LIKENESS).filter(keep[start : start + len(batch)])
            start += len(batch)

    write(kept(), path)
    whole.unlink()
    return len(keep) - int(keep.sum())


def _numbered(path: Path) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    def batches() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in _batches(path, [UNIT, LIKENESS]):
            yield batch.append_column("place", pa.array(np.arange(start, start + len(batch))))
            start += len(batch)

    schema = pq.read_schema(path)
    return pa.schema([schema.field(UNIT), schema.field(LIKENESS), ("place", pa.int64())]), batches()


def _batches(path: Path, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield from file.read_row_group(group, columns).to_batches()


def _write(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> None:
    """Each row group is written in a thread, while the next is being cleaned."""
    # Delta encoding halves the file in less time than a dictionary or a compressor takes.
    packed = {field.name: "DELTA_BINARY_PACKED" for field in schema if pa.types.is_signed_integer(field.type)}
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False, "store_schema": False}
    with (
        pq.ParquetWriter(path, schema, column_encoding=packed, write_batch_size=16384, **plain) as writer,
        ThreadPoolExecutor(1) as thread,
    ):
        written = thread.submit(lambda: None)
        for group in _row_groups(batches, schema):
            written.result()
            written = thread.submit(writer.write_table, group.combine_chunks())
        written.result()


def _row_groups(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    waiting = schema.empty_table()
    for batch in batches:
        waiting = pa.Table.from_batches([*(each for each in waiting.to_batches() if len(each)), batch.cast(schema)])
        while len(waiting) >= ROWS:
            yield waiting[:ROWS]
            waiting = waiting[ROWS:]
    if len(waiting):
        yield waiting
