"""A roster: the units of a snapshot, by pseudonym, and their join with a spending record.

Pseudonyms are spread evenly, so ranges of them are of like size, and the join holds one range in memory at a time.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from veilpress.arrays import Integers
from veilpress.cluster import explained, guarded, private_store, spark_context
from veilpress.engines.spilling import Cached, SpillCache, open_spill_cache
from veilpress.ingest.parts import Part, PartListing
from veilpress.measure.rows import UNIT
from veilpress.measure.taper import Spent, UnitWeights
from veilpress.spec.release_id import ReleaseId
from veilpress.spending.formats import SpendingRecord, Stretch, write_record, write_weights
from veilpress.spending.pseudonyms import Pseudonyms, pseudonyms_of
from veilpress.stores.place import Place

BATCH_ROWS = 2**18
RANGE_UNITS = 2**18
"""About so many units of the snapshot, and as many of the record, are joined at once."""

_MOST_RANGES = 1024
"""Each batch is cut into a piece for each range, and every piece takes a little memory."""
_MEMORY = 2**26
"""The bytes of a roster that stay in memory. The rest goes to disk."""

Tapering = Callable[[Spent], tuple[UnitWeights, Spent]]
"""`taper`, with one release's public values."""


class _Batch(NamedTuple):
    """Consecutive rows of a snapshot."""

    units: Pseudonyms
    """Each once, by their upper halves. A unit may be in other batches too."""
    unit_of_row: NDArray[np.int32]


@dataclass(repr=False)
class Overlap:
    """Exact counts of units. They may decide whether the whole extract is refused, and nothing else."""

    in_extract: int = 0
    in_record: int = 0
    in_both: int = 0


class _Joined(NamedTuple):
    """One range's units, from the record and the snapshot together."""

    stretch: Stretch
    in_extract: NDArray[np.bool_]
    places: list[Integers]
    """For each batch, where its units of this range are in the stretch."""


class Roster:
    def __init__(self, batches: Iterable[_Batch], ranges: int, cache: SpillCache) -> None:
        self._starts = np.array([2**64 * number // ranges for number in range(1, ranges)], np.uint64)
        self._pieces: list[list[Cached[Pseudonyms]]] = [[] for _ in range(ranges)]
        self._unit_of_row: list[Cached[NDArray[np.int32]]] = []
        for units, unit_of_row in batches:
            self._unit_of_row.append(cache.put(unit_of_row))
            for pieces, piece in zip(
                self._pieces, np.split(units, units[:, 0].searchsorted(self._starts)), strict=True
            ):
                pieces.append(cache.put(piece.copy()))  # A view would keep its whole batch in memory.

    def overlap(self, record: SpendingRecord) -> Overlap:
        overlap = Overlap()
        for _ in self._join(record, overlap):
            pass
        return overlap

    def charge(
        self, record: SpendingRecord, release: ReleaseId, tapering: Tapering, after: Path, weights: Path
    ) -> Overlap:
        """Write the record as it is `after` a release, and the `weights` that its units pay for."""
        overlap = Overlap()
        of_batches: list[list[UnitWeights]] = [[] for _ in self._unit_of_row]

        def charged() -> Iterator[Stretch]:
            for stretch, in_extract, places in self._join(record, overlap):
                of_unit = np.zeros(len(in_extract), np.uint16)
                of_unit[in_extract], stretch.spent[in_extract] = tapering(stretch.spent[in_extract])
                for of_batch, place in zip(of_batches, places, strict=True):
                    of_batch.append(of_unit[place])
                yield stretch

        write_record(after, {*record.covers, release}, record.unlisted, charged())
        batches = zip(of_batches, self._unit_of_row, strict=True)
        write_weights(weights, (np.concatenate(of_batch)[unit_of_row.fetch()] for of_batch, unit_of_row in batches))
        return overlap

    def _join(self, record: SpendingRecord, overlap: Overlap) -> Iterator[_Joined]:
        """It adds each range's counts to `overlap`."""
        for cached, recorded in zip(self._pieces, record.ranges(self._starts), strict=True):
            pieces = [piece.fetch() for piece in cached]
            units, place = _distinct(np.concatenate([recorded.pseudonyms, *pieces]))
            listed = len(recorded.spent)
            spent, in_extract = np.full(len(units), record.unlisted, np.uint32), np.zeros(len(units), np.bool_)
            spent[place[:listed]], in_extract[place[listed:]] = recorded.spent, True
            overlap.in_record += listed
            overlap.in_extract += int(np.count_nonzero(in_extract))
            overlap.in_both += int(np.count_nonzero(in_extract[place[:listed]]))
            ends = np.cumsum([listed, *map(len, pieces)])
            yield _Joined(Stretch(units, spent), in_extract, [place[start:end] for start, end in pairwise(ends)])


@contextmanager
def open_roster(snapshot: Path, private: Place, key: bytes, recorded_units: int) -> Iterator[Roster]:
    """`recorded_units` says roughly how large a record it will be joined with."""
    if listing := PartListing.read(snapshot):
        rows, batches = sum(part.rows for part in listing.parts), _batches_on_spark(listing, private, key)
    else:
        rows, batches = pq.read_metadata(snapshot).num_rows, _batches(pq.ParquetFile(snapshot, pre_buffer=False), key)
    ranges = min(math.ceil(max(rows, recorded_units, 1) / RANGE_UNITS), _MOST_RANGES)
    with open_spill_cache(_MEMORY) as cache:
        yield Roster(batches, ranges, cache)


def _batches(file: pq.ParquetFile, key: bytes, rows: int | None = None) -> Iterator[_Batch]:
    with file:
        for batch in file.iter_batches(rows or BATCH_ROWS, columns=[UNIT]):
            encoded = pc.dictionary_encode(batch.column(0), null_encoding="encode")
            units = pseudonyms_of(encoded.dictionary, key)
            order = units[:, 0].argsort()
            place = np.empty(len(order), np.int32)
            place[order] = np.arange(len(order))
            yield _Batch(units.take(order, axis=0), place[encoded.indices.to_numpy()])


def _batches_on_spark(listing: PartListing, private: Place, key: bytes) -> Iterator[_Batch]:
    """Executors read the ids. The driver gets their pseudonyms, a part at a time."""

    def read(_: int, parts: Iterable[Part]) -> Iterator[_Batch]:
        for part in parts:
            yield from _batches(part.open(private_store(private)), key, part.rows)

    with explained():
        parts = spark_context().parallelize(listing.parts, len(listing.parts) or 1)
        yield from parts.mapPartitionsWithIndex(guarded(read)).toLocalIterator(prefetchPartitions=True)


def _distinct(pseudonyms: Pseudonyms) -> tuple[Pseudonyms, Integers]:
    """Each once and in order, and where each of the given ones is among those."""
    order = pseudonyms[:, 0].argsort()
    upper, lower = (ordered := pseudonyms.take(order, axis=0)).T
    if ((upper[1:] == upper[:-1]) & (lower[1:] != lower[:-1])).any():  # Rare, and sorting by both halves is slow.
        order = np.lexsort(pseudonyms.T[::-1])
        upper, lower = (ordered := pseudonyms.take(order, axis=0)).T
    is_first = np.ones(len(order), np.bool_)
    is_first[1:] = (upper[1:] != upper[:-1]) | (lower[1:] != lower[:-1])
    place = np.empty(len(order), np.int64)
    place[order] = is_first.cumsum() - 1
    return ordered.compress(is_first, axis=0), place
