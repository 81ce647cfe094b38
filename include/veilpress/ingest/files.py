"""Opening a file by what it holds, whatever it is called."""

import errno
import gzip
import zipfile
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.errors import UnavailableError, VeilpressError
from veilpress.ingest import delimited
from veilpress.ingest.batch import ROWS, Batch, positions
from veilpress.ingest.profile import CleaningCounts
from veilpress.ingest.refusal import Refusal, named_in_report
from veilpress.spec.source import Source

MOST_BYTES = 64 << 30
MOST_WORKBOOK_BYTES = 1 << 30
"""Unpacked. A sheet is held in memory whole."""
MOST_ROWS = 2_000_000_000
MOST_EXPANSION = 500
_ANY_EXPANSION_UP_TO = 256 << 20
_MOST_NESTING = 2


class TableFile(NamedTuple):
    path: Path
    name: str
    format: Literal["Parquet", "CSV", "a workbook"]
    member: str | None = None
    """Its name in an archive of several."""


def read(
    path: Path,
    name: str,
    wanted: Sequence[str],
    source: Source,
    tally: CleaningCounts,
    scratch: Path,
    row_groups: Sequence[int] | None = None,
) -> Generator[Batch, None, None]:
    """`row_groups` are those to read, if it is a Parquet file."""
    with TemporaryDirectory(dir=scratch) as folder:
        for table in tables(path, name, Path(folder)):
            with named_in_report(table.member), damage_refused(table.name, table.format):
                if table.format == "Parquet":
                    yield from _parquet(table, wanted, row_groups)
                elif table.format == "CSV":
                    yield from delimited.read(table.path, table.name, wanted, source, tally, Path(folder))
                else:
                    from veilpress.ingest import workbook

                    yield from workbook.read(table.path, table.name, wanted, source)


def tables(path: Path, name: str, scratch: Path, depth: int = 0) -> Generator[TableFile, None, None]:
    """The file itself, or one after another the files that are packed in it."""
    with damage_refused(name, "a file"), path.open("rb") as file:
        start, size = file.read(8), path.stat().st_size
    if size == 0:
        raise Refusal(f"{name} is empty. Export it again.")
    if start.startswith(b"PAR1"):
        yield TableFile(path, name, "Parquet")
    elif size > MOST_BYTES:
        raise _too_large(name)
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        yield TableFile(path, name, "a workbook")
    elif not start.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
        if name.lower().endswith((".parquet", ".xlsx")) and not _is_text(path):
            raise Refusal(f"{name} is not what its name says, or is damaged. Copy or export it again.")
        yield TableFile(path, name, "CSV")
    elif depth == _MOST_NESTING:
        raise Refusal(f"{name} is an archive within archives. Unpack it.")
    else:
        with damage_refused(name, "an archive"):
            yield from _unpacked(path, name, scratch, depth)


@contextmanager
def damage_refused(name: str, kind: str) -> Iterator[None]:
    """A library's message may quote a row, so it goes to the report alone."""
    try:
        yield
    except (Refusal, VeilpressError, MemoryError, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in a Rust library is no Exception.
        code = getattr(error, "errno", None)
        if code in (errno.ENOSPC, errno.EDQUOT):
            raise UnavailableError(f"The disk is too full to read {name}. Make room, or move TMPDIR.") from None
        if code in (errno.EACCES, errno.EPERM):
            raise Refusal(f"{name} may not be read by this user. Change its permissions.") from None
        cause = f"{name} cannot be read as {kind}: it is truncated, damaged or locked. Copy or export it again."
        raise Refusal(cause, f"{type(error).__name__}: {error}") from None


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(4096)


def _unpacked(path: Path, name: str, scratch: Path, depth: int) -> Iterator[TableFile]:
    most = min(MOST_BYTES, max(_ANY_EXPANSION_UP_TO, MOST_EXPANSION * path.stat().st_size))
    copy = scratch / f"unpacked-{depth}"
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    if is_gzip:
        with gzip.open(path) as packed:
            _copy(packed, copy, most, name)
        yield from tables(copy, name, scratch, depth + 1)
        return
    with zipfile.ZipFile(path) as archive:
        members = sorted(filter(_is_data, archive.infolist()), key=lambda member: member.filename)
        size = sum(member.file_size for member in members)
        is_workbook = bool({"[Content_Types].xml", "content.xml"} & set(archive.namelist()))
        if size > (min(most, MOST_WORKBOOK_BYTES) if is_workbook else most):
            raise _too_large(name)
        if is_workbook:
            yield TableFile(path, name, "a workbook")
            return
        if not members:
            raise Refusal(f"{name} is empty. Export it again.")
        for number, member in enumerate(members, 1):
            with archive.open(member) as packed:
                _copy(packed, copy, most, name)
            shown, own = (f"File {number} in {name}", member.filename) if members[1:] else (name, None)
            with named_in_report(own):
                yield from (table._replace(member=own) for table in tables(copy, shown, scratch, depth + 1))


def is_hidden(name: str) -> bool:
    """What systems and programs leave beside data: .DS_Store, _SUCCESS, a spreadsheet's lock file."""
    return name.startswith((".", "_", "~$")) or name.lower() in ("thumbs.db", "desktop.ini")


def _is_data(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename)
    return not (member.is_dir() or is_hidden(path.name) or path.stem.lower() == "readme")


def _copy(packed: IO[bytes] | gzip.GzipFile, copy: Path, most: int, name: str) -> None:
    with copy.open("wb") as out:
        while block := packed.read(1 << 22):
            if out.tell() + len(block) > most:
                raise _too_large(name)
            out.write(block)


def _too_large(name: str) -> Refusal:
    return Refusal(
        f"{name} is too large. A CSV file may have {MOST_BYTES >> 30} GB, a workbook {MOST_WORKBOOK_BYTES >> 30} GB "
        f"unpacked, and an archive may grow {MOST_EXPANSION} times. Split it, unpack it, or export it as Parquet."
    )


def _parquet(table: TableFile, wanted: Sequence[str], row_groups: Sequence[int] | None) -> Iterator[Batch]:
    metadata = pq.read_metadata(table.path)
    header = metadata.schema.to_arrow_schema().names
    columns = {name: header[place] for name, place in positions(header, wanted, table.name).items()}
    if metadata.num_rows > MOST_ROWS:
        raise Refusal(f"{table.name} has more than the limit of {MOST_ROWS:,} rows.")
    chosen = list(dict.fromkeys(columns.values()))
    with (
        pq.ParquetFile(
            table.path,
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
            yield Batch(pa.record_batch({name: cells.column(heading) for name, heading in columns.items()}))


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
