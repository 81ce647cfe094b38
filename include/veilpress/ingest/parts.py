"""A snapshot in parts, which executors write to the private store and read from there.

What passes from step to step is then a listing: a small Parquet file that names the parts in order. Its digest covers
the parts' own hashes, and a part is checked against its hash whenever it is read, so a charge still pins every row.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.errors import UnavailableError, UsageError
from veilpress.stores.base import Store

SUFFIX = ".part"
PART_ROWS = 2**21

_FORMAT, _MARK, _SCHEMA = 1, b"veilpress.parts", b"veilpress.parts.schema"


@dataclass(frozen=True, repr=False)
class Part:
    """A stretch of the snapshot's rows, as a Parquet file."""

    key: str
    sha256: str
    rows: int

    @classmethod
    def stored(cls, private: Store, folder: str, content: bytes) -> "Part":
        sha256 = hashlib.sha256(content).hexdigest()
        part = cls(f"{folder}{sha256}{SUFFIX}", sha256, pq.read_metadata(pa.BufferReader(content)).num_rows)
        private.create(part.key, content)
        return part

    def open(self, private: Store) -> pq.ParquetFile:
        content = private.get(self.key)
        if content is None or hashlib.sha256(content).hexdigest() != self.sha256:
            raise UnavailableError(
                "A part of the extract's copy in the private store is gone or changed. Run the release again from "
                "its first step, with the very same files."
            )
        return pq.ParquetFile(pa.BufferReader(content))


@dataclass(frozen=True, repr=False)
class PartListing:
    parts: Sequence[Part]
    schema: pa.Schema

    @classmethod
    def read(cls, snapshot: Path) -> "PartListing | None":
        """None if the file holds anything else, such as the rows themselves."""
        with suppress(pa.ArrowInvalid, OSError), pq.ParquetFile(snapshot) as file:
            marks = file.metadata.metadata or {}
            if _MARK not in marks:
                return None
            if int(marks[_MARK]) > _FORMAT:
                raise UsageError("A newer Veilpress stored this snapshot. Upgrade Veilpress to read it.")
            schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(marks[_SCHEMA].decode())))
            return cls([Part(**fields) for fields in file.read().to_pylist()], schema)
        return None

    def write(self, snapshot: Path) -> None:
        marks = {_MARK: str(_FORMAT), _SCHEMA: self.schema.serialize().hex()}
        pq.write_table(pa.Table.from_pylist([asdict(part) for part in self.parts], metadata=marks), snapshot)

    @property
    def sha256(self) -> str:
        """It leaves out where the parts are, so any copy of the same rows has the same."""
        lines = [f"{field.name} {field.type}" for field in self.schema]
        lines += [f"{part.sha256} {part.rows}" for part in self.parts]
        return hashlib.sha256("\n".join(["parts", *lines]).encode()).hexdigest()


def cut(snapshot: Path, private: Store, folder: str, part_rows: int = PART_ROWS) -> PartListing:
    """Store a snapshot that is one file as parts."""
    with pq.ParquetFile(snapshot, pre_buffer=False) as file:
        parts = [Part.stored(private, folder, _parquet(batch)) for batch in file.iter_batches(part_rows)]
        return PartListing(parts, file.schema_arrow)


def delete(private: Store, folder: str) -> None:
    for key in private.keys(folder):
        if key.endswith(SUFFIX):
            private.delete(key)


def _parquet(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(batch), sink)
    content: bytes = sink.getvalue().to_pybytes()
    return content
