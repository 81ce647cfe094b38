"""Parquet files."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.tabular import headings
from veilpress.tabular.batch import ROWS, Batch, numbered
from veilpress.tabular.refusal import Refusal
from veilpress.tabular.request import Request

MOST_ROWS = 2_000_000_000


def read(path: Path, name: str, request: Request, row_groups: Sequence[int] | None) -> Iterator[Batch]:
    metadata = pq.read_metadata(path)
    if metadata.num_columns > headings.MOST_COLUMNS:
        raise headings.too_wide(name)
    if metadata.num_rows > MOST_ROWS:
        raise Refusal(f"{name} has more than the limit of {MOST_ROWS:,} rows.")
    header = metadata.schema.to_arrow_schema().names
    columns = {each: header[place] for each, place in headings.choose(header, request, name)}
    chosen = list(dict.fromkeys(columns.values()))
    before = sum(metadata.row_group(group).num_rows for group in range(row_groups[0])) if row_groups else 0
    with (
        pq.ParquetFile(
            path,
            metadata=metadata,
            read_dictionary=_repetitive(metadata, chosen),
            pre_buffer=False,
            buffer_size=1 << 20,
            page_checksum_verification=True,
        ) as file,
        ThreadPoolExecutor(1) as thread,
    ):
        batches = file.iter_batches(ROWS, row_groups, columns=chosen, use_threads=False)
        coming = thread.submit(next, batches, None)
        while (cells := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            renamed = pa.record_batch({each: cells.column(heading) for each, heading in columns.items()})
            yield Batch(renamed, numbered(before, len(cells)))
            before += len(cells)


def _repetitive(metadata: pq.FileMetaData, columns: Sequence[str]) -> list[str]:
    """Text columns that are small enough to be all dictionary. Reading them so is faster, and changes no value."""
    if not metadata.num_row_groups:
        return []
    group = metadata.row_group(0)
    return [
        chunk.path_in_schema
        for chunk in map(group.column, range(group.num_columns))
        if chunk.path_in_schema in columns
        and chunk.physical_type == "BYTE_ARRAY"
        and chunk.total_uncompressed_size < 3 * group.num_rows
    ]
