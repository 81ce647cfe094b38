"""Opening a file by what it holds, whatever it is called."""

import errno
import gzip
import re
import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Literal, NamedTuple

from veilpress.errors import UnavailableError, VeilpressError
from veilpress.scratch import scratch_folder
from veilpress.tabular import delimited, parquet, sheet_size, statistical
from veilpress.tabular.batch import Batch
from veilpress.tabular.malformed import Malformed
from veilpress.tabular.refusal import Refusal, named_in_report
from veilpress.tabular.request import Request

MOST_FILES = 10_000
MOST_BYTES = 64 << 30
MOST_WORKBOOK_BYTES = 1 << 30
"""Unpacked. A sheet is held in memory whole."""
MOST_EXPANSION = 500
_ANY_EXPANSION_UP_TO = 256 << 20
_MOST_NESTING = 2
_TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json)")


class _Table(NamedTuple):
    path: Path
    name: str
    format: Literal["Parquet", "CSV", "a workbook", "a file of SAS, Stata or SPSS"]
    member: str | None = None
    """Its name in an archive of several."""


def read(
    path: Path,
    name: str,
    request: Request,
    malformed: Malformed,
    scratch: Path | None = None,
    row_groups: Sequence[int] | None = None,
) -> Generator[Batch, None, None]:
    """`name` is for messages. `row_groups` are those to read, if it is a Parquet file."""
    with TemporaryDirectory(dir=scratch) if scratch else scratch_folder() as folder:
        for table in _tables(path, name, Path(folder)):
            with named_in_report(table.member), _damage_refused(table.name, table.format):
                if table.format == "Parquet":
                    batches = parquet.read(table.path, table.name, request, row_groups)
                elif table.format == "CSV":
                    batches = delimited.read(table.path, table.name, request, malformed, Path(folder))
                elif table.format == "a workbook":
                    from veilpress.tabular import workbook

                    batches = workbook.read(table.path, table.name, request)
                else:
                    batches = statistical.read(table.path, table.name, request)
                yield from (batch.within(table.member) for batch in batches)


def _tables(path: Path, name: str, scratch: Path, depth: int = 0, most_files: int = MOST_FILES) -> Iterator[_Table]:
    """The file itself, or one after another the files that are packed in it."""
    with _damage_refused(name, "a file"), path.open("rb") as file:
        start, size = file.read(32), path.stat().st_size
    if size == 0:
        raise Refusal(f"{name} is empty. Export it again.")
    if start.startswith(b"PAR1"):
        yield _Table(path, name, "Parquet")
    elif size > MOST_BYTES:
        raise _too_large(name)
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        yield _Table(path, name, "a workbook")
    elif statistical.reader(start):
        yield _Table(path, name, "a file of SAS, Stata or SPSS")
    elif not start.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06")):
        if name.lower().endswith((".parquet", ".xlsx")) and not _is_text(path):
            raise Refusal(f"{name} is not what its name says, or is damaged. Copy or export it again.")
        yield _Table(path, name, "CSV")
    elif depth == _MOST_NESTING:
        raise Refusal(f"{name} is an archive within archives. Unpack it.")
    else:
        with _damage_refused(name, "an archive"):
            yield from _unpacked(path, name, scratch, depth, most_files)


@contextmanager
def _damage_refused(name: str, kind: str) -> Iterator[None]:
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


def _unpacked(path: Path, name: str, scratch: Path, depth: int, most_files: int) -> Iterator[_Table]:
    most = min(MOST_BYTES, max(_ANY_EXPANSION_UP_TO, MOST_EXPANSION * path.stat().st_size))
    copy = scratch / f"unpacked-{depth}"
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    if is_gzip:
        with gzip.open(path) as packed:
            _copy(packed, copy, most, name)
        yield from _tables(copy, name, scratch, depth + 1, most_files)
        return
    with zipfile.ZipFile(path) as archive:
        members = sorted(filter(_is_data, archive.infolist()), key=lambda member: member.filename)
        size = sum(member.file_size for member in members)
        is_workbook = bool({"[Content_Types].xml", "content.xml"} & set(archive.namelist()))
        if size > (min(most, MOST_WORKBOOK_BYTES) if is_workbook else most):
            raise _too_large(name)
        if is_workbook:
            sheet_size.refuse_sparse(archive, name)
            yield _Table(path, name, "a workbook")
            return
        if any(_TABLE_LOG.search(each) for each in archive.namelist()):
            raise Refusal(f"{name} holds a Delta, Iceberg or Hudi table, whose files are not all its rows. Unpack it.")
        if not members:
            raise Refusal(f"{name} is empty. Export it again.")
        if len(members) > most_files:
            raise Refusal(f"{name} takes the archive past the limit of {MOST_FILES:,} files. Join them.")
        for number, member in enumerate(members, 1):
            with archive.open(member) as packed:
                _copy(packed, copy, most, name)
            shown, own = (f"File {number} in {name}", member.filename) if members[1:] else (name, None)
            with named_in_report(own):
                inner = _tables(copy, shown, scratch, depth + 1, most_files // len(members))
                yield from (table._replace(member=own) for table in inner)


def is_hidden(name: str) -> bool:
    """What systems and programs leave beside data: .DS_Store, _SUCCESS, a spreadsheet's lock file."""
    return name.startswith((".", "_", "~$")) or name.lower() in ("thumbs.db", "desktop.ini")


def _is_data(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename)
    is_unfinished = "_temporary" in path.parts
    return not (member.is_dir() or is_unfinished or is_hidden(path.name) or path.stem.lower() == "readme")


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
