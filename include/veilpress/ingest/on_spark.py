"""Reading an extract in Spark's executors, which clean it as the local reader does and store it in parts.

The driver lists the files and reads their Parquet footers. It gets back each task's tally and the hashes of its parts.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.cluster import explained, guarded, spark_context
from veilpress.errors import ExtractMissingError, RefusedError, UsageError
from veilpress.home import Home
from veilpress.ingest import files, needs, origins, twins, writing
from veilpress.ingest.cleaning import UNIT, Cleaner
from veilpress.ingest.extract import Extract
from veilpress.ingest.partitions import Partition
from veilpress.ingest.parts import PART_ROWS, Part, PartListing
from veilpress.ingest.profile import CleaningCounts
from veilpress.ingest.reading import conclude, discreetly
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.stores import open_store
from veilpress.stores.place import Place
from veilpress.tabular.batch import ROWS

Item = TypeVar("Item")
T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class _Slice:
    """One task's share of the extract: a file, or some row groups of a Parquet file on a shared disk."""

    name: str
    shown: str
    partition: Partition
    row_groups: range | None = None
    bucket: Place | None = None

    def open(self) -> AbstractContextManager[Path]:
        if self.bucket:
            key = self.name.removeprefix(f"{self.bucket.url}/")
            return open_store(self.bucket.url, self.bucket.options).local(key)
        if not Path(self.name).exists():
            raise UsageError(f"Spark's executors cannot see {self.shown}. Put it on S3, or on a disk that they share.")
        return nullcontext(Path(self.name))


@dataclass(frozen=True, repr=False)
class _Cleaned:
    parts: list[Part]
    schemas: list[pa.Schema]
    tally: CleaningCounts


def can_read(spec: Spec, input: str | None) -> bool:
    """A query has one cursor, and duplicates and links need all of a unit's rows. Those are read on the driver."""
    return bool(input or spec.source.path) and not (spec.source.drop_duplicates or needs.linked(spec))


def read_extract(
    spec: Spec, period: Period | None, input: str | None, scratch: Path, home: Home, folder: str
) -> Extract:
    """Parts go under `folder` in the private store, and their listing into `scratch`."""
    key = home.secret("fingerprint")
    # Executors get the private store, and neither the ledger nor the signing key.
    private = home.places["private"]
    spec.code_lists  # noqa: B018 - once read they travel with the spec, so executors need not see their files

    def in_executors(work: Callable[[Item, Home], T], items: Sequence[Item]) -> list[T]:
        def task(_: int, own: Iterable[Item]) -> Iterator[T | RefusedError]:
            there, [item] = Home(Path(), "", {"private": private}), own
            try:
                yield discreetly(lambda: work(item, there), spec, period, there)
            except RefusedError as refusal:
                yield refusal  # Spark would try a failed task again.

        with explained():
            tasks = spark_context().parallelize(items, len(items))
            results: list[T] = tasks.mapPartitionsWithIndex(guarded(task)).collect()
        for result in results:
            if isinstance(result, RefusedError):
                raise result
        return results

    def read() -> Extract:
        slices, tally = _slices(spec, period, input, home), CleaningCounts()
        results = in_executors(lambda own, there: _cleaned(own, spec, period, key, there, folder), slices)
        for result in results:
            tally += result.tally
        extract = conclude(spec, period, input, tally, key, scratch / "snapshot.parquet")
        schemas = [schema for result in results for schema in result.schemas]
        # If any part has its units as text, all are read as text, or 7 and "7" would be two units.
        schema = max(schemas, key=lambda each: UNIT in each.names and pa.types.is_string(each.field(UNIT).type))
        parts = [part for result in results for part in result.parts]
        if twins.are_possible(spec, tally):
            in_executors(lambda own, there: twins.refuse(spec, (part.open(there.private) for part in own)), [parts])
        PartListing(parts, schema).write(extract.rows)
        return extract

    return discreetly(read, spec, period, home)


def _slices(spec: Spec, period: Period | None, input: str | None, home: Home) -> list[_Slice]:
    source = spec.source
    where = origins.location(source, period, input)
    found = origins.find(where, source, home)
    if not found:
        raise ExtractMissingError(f"There is no extract at {where}. Put it there, or name another with --input.")
    if where.startswith("s3://"):
        options = origins.connection(source.connection, home).options if source.connection and source.path else {}
        bucket = Place(f"s3://{where.split('/')[2]}", dict(options))
        return [_Slice(file.name, file.shown, file.partition, bucket=bucket) for file in found]
    return [
        _Slice(str(Path(file.name).absolute()), file.shown, file.partition, groups)
        for file in found
        for groups in _row_groups(file.name)
    ]


def _row_groups(name: str) -> list[range | None]:
    """Runs of row groups that fill about one part. Any other file is read whole, and refused there if need be."""
    with suppress(OSError, pa.ArrowException):
        metadata = pq.read_metadata(name)
        groups = range(metadata.num_row_groups)
        step = max(1, PART_ROWS * len(groups) // max(metadata.num_rows, 1))
        return [groups[start : start + step] for start in groups[::step]] or [None]
    return [None]


def _cleaned(own: _Slice, spec: Spec, period: Period | None, key: bytes, home: Home, folder: str) -> _Cleaned:
    cleaner = Cleaner(spec, period, key)
    cleaned = _Cleaned([], [], cleaner.tally)
    with (
        scratch_folder() as scratch,
    ):
        batches = files.read(
            origins.File(own.name, own.shown, own.partition, own.open),
            needs.headers(spec),
            spec.source,
            cleaner.tally,
            scratch,
            own.row_groups,
        )
        with closing(batches):
            rows, path = (each for each in map(cleaner.clean, batches) if each is not None), Path(scratch, "part")
            while some := list(islice(rows, max(PART_ROWS // ROWS, 1))):
                writing.write(some, path)
                cleaned.schemas.append(pq.read_schema(path))
                cleaned.parts.append(Part.stored(home.private, folder, path.read_bytes()))
    return cleaned
