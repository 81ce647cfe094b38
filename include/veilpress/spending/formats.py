"""The two stored files of a turn, both Parquet, each with a version in its metadata.

- A record has a row for each unit, in order of pseudonym. It is read and written a stretch at a time.
- A release's weights have a row for each row of its snapshot, in the same order, and name no unit.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from veilpress.errors import UsageError
from veilpress.measure.taper import Spent, UnitWeights
from veilpress.spec.release_id import ReleaseId
from veilpress.spending.pseudonyms import Pseudonyms

FORMAT = 1

_HEADER = b"veilpress.spending"
_RECORD = pa.schema([("upper", pa.uint64()), ("lower", pa.uint64()), ("spent", pa.uint32())])
_WEIGHTS = pa.schema([("weight", pa.uint16())])
_READ_AT_ONCE = 2**16
"""Units. So many stay in the processor's cache."""


class Stretch(NamedTuple):
    """Some of a record's units, in order."""

    pseudonyms: Pseudonyms
    spent: Spent


@dataclass(frozen=True)
class SpendingRecord:
    """With no arguments, that of an allowance from which nothing has been taken."""

    covers: frozenset[ReleaseId] = frozenset()
    """The releases whose cost it includes."""
    unlisted: int = 0
    """What any unit that it does not list has spent: nothing, until a write-off. No listed unit has spent less."""
    _file: pq.ParquetFile | None = field(default=None, repr=False)

    @classmethod
    def read(cls, content: IO[bytes]) -> Self:
        file = pq.ParquetFile(content, pre_buffer=False)
        header = _header(file)
        return cls(frozenset(map(ReleaseId.from_path, header["covers"])), header["unlisted"], file)

    @property
    def units(self) -> int:
        return int(self._file.metadata.num_rows) if self._file else 0

    def stretches(self) -> Iterator[Stretch]:
        for batch in self._file.iter_batches(_READ_AT_ONCE, use_threads=False) if self._file else ():
            upper, lower, spent = (column.to_numpy() for column in batch.columns)
            yield Stretch(np.column_stack([upper, lower]), spent)

    def ranges(self, starts: NDArray[np.uint64]) -> Iterator[Stretch]:
        """One stretch for each range of pseudonyms. `starts` are the upper halves at which all but the first begin."""
        stretches, rest = self.stretches(), Stretch(np.empty((0, 2), np.uint64), np.empty(0, np.uint32))
        for end in starts:
            taken = []
            while (cut := rest.pseudonyms[:, 0].searchsorted(end)) == len(rest.spent) and (
                more := next(stretches, None)
            ):
                taken.append(rest)
                rest = more
            yield _joined([*taken, Stretch(rest.pseudonyms[:cut], rest.spent[:cut])])
            rest = Stretch(rest.pseudonyms[cut:], rest.spent[cut:])
        yield _joined([rest, *stretches])


def write_record(path: Path, covers: Iterable[ReleaseId], unlisted: int, stretches: Iterable[Stretch]) -> None:
    schema = _with_header(_RECORD, covers=sorted(release.path for release in covers), unlisted=unlisted)
    # Pseudonyms are random, and nothing makes them smaller.
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=["spent"], write_statistics=False) as writer:
        for pseudonyms, spent in stretches:
            writer.write_table(pa.table([pseudonyms[:, 0], pseudonyms[:, 1], spent], schema=schema))


def write_weights(path: Path, batches: Iterable[UnitWeights]) -> None:
    with pq.ParquetWriter(path, schema := _with_header(_WEIGHTS)) as writer:
        for weights in batches:
            writer.write_table(pa.table([weights], schema=schema))


def read_weights(content: IO[bytes]) -> UnitWeights:
    file = pq.ParquetFile(content, pre_buffer=False)
    _header(file)
    weights, start = np.zeros(file.metadata.num_rows, np.uint16), 0
    for batch in file.iter_batches(use_threads=False):
        weights[start : start + len(batch)] = batch.column(0).to_numpy()
        start += len(batch)
    return weights


def _joined(stretches: Sequence[Stretch]) -> Stretch:
    return Stretch(*map(np.concatenate, zip(*stretches, strict=True)))


def _with_header(schema: pa.Schema, **header: object) -> pa.Schema:
    return schema.with_metadata({_HEADER: json.dumps({"format": FORMAT, **header})})


def _header(file: pq.ParquetFile) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(file.schema_arrow.metadata[_HEADER])
    if header["format"] > FORMAT:
        raise UsageError("A newer Veilpress stored this account's spending record. Upgrade Veilpress to read it.")
    return header
