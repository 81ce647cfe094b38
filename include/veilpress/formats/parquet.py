"""A published table as Parquet, which holds the values as they are."""

import pyarrow as pa
import pyarrow.parquet


def as_parquet(data: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(data.replace_schema_metadata(), sink, compression="zstd")
    return bytes(sink.getvalue())


def from_parquet(content: bytes) -> pa.Table:
    return pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
