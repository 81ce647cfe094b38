"""A large snapshot on one machine: read once into shards, which run on all cores and spill to disk."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.arrays import Integers
from veilpress.engines.sharding import SHARD_ROWS, assemble, partition, schema_of, shards_for, with_weights
from veilpress.engines.spilling import Cached, SpillCache, open_spill_cache
from veilpress.measure.rows import Engine, Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import UnitWeights

MEMORY = 2**29
"""The bytes of shards, and of what is derived from them, that stay in memory between rounds."""

_THREADS = min(os.cpu_count() or 1, 8)
_MOST_DERIVED = 2**28
"""The bytes that one shard may keep of derived values. Further ones are made again in each round."""

Item = TypeVar("Item")
T = TypeVar("T")


class _Shard:
    """Its rows, and the cache behind their `derived`."""

    def __init__(self, rows: Rows, cache: SpillCache) -> None:
        self._rows, self._cache = cache.put(rows), cache
        self._derived: dict[Hashable, Cached[object]] = {}

    def rows(self) -> Rows:
        return replace(self._rows.fetch(), _derived=self)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._derived

    def __getitem__(self, key: Hashable) -> object:
        return self._derived[key].fetch()

    def __setitem__(self, key: Hashable, value: object) -> None:
        if sum(each.size for each in self._derived.values()) < _MOST_DERIVED:
            self._derived[key] = self._cache.put(value)

    def clear(self) -> None:
        for key in list(self._derived):
            self._cache.drop(self._derived.pop(key))


class LocalEngine(Engine):
    """Shards in a spill cache, and the threads that evaluate them."""

    def __init__(self, shards: list[_Shard], pool: ThreadPoolExecutor) -> None:
        self._shards, self._pool = shards, pool

    def shards(self) -> Iterator[Rows]:
        return (shard.rows() for shard in self._shards)

    def total(self, of_shard: Callable[[Rows], Integers]) -> Integers:
        return reduce(np.add, _in_order(self._pool, lambda shard: of_shard(shard.rows()), self._shards))


@contextmanager
def open_local(
    snapshot: Path,
    columns: list[str],
    layout: Layout,
    sample: float,
    sampling_key: SamplingKey,
    shard_rows: int = SHARD_ROWS,
    memory: int = MEMORY,
    weights: UnitWeights | None = None,
) -> Iterator[LocalEngine]:
    _reuse_freed_memory()
    with open_spill_cache(memory) as cache, ThreadPoolExecutor(_THREADS) as pool:
        with pq.ParquetFile(snapshot, pre_buffer=False) as file, open_spill_cache(memory // 2) as partitioned:
            shards = shards_for(file.metadata.num_rows, shard_rows)
            schema = schema_of(file.schema_arrow, columns, weights is not None)

            def cache_pieces(placed: tuple[pa.RecordBatch, int]) -> list[tuple[int, Cached[bytes]]]:
                return [
                    (number, partitioned.put(piece))
                    for number, piece in partition(*placed, shards, layout, sample, sampling_key)
                ]

            pieces: dict[int, list[Cached[bytes]]] = {number: [] for number in range(shards)}
            for of_batch in _in_order(
                pool, cache_pieces, _placed(file.iter_batches(shard_rows, columns=columns), columns, weights)
            ):
                for number, piece in of_batch:
                    pieces[number].append(piece)

            def build(number: int) -> _Shard:
                fetched = (piece.fetch() for piece in pieces.pop(number))
                return _Shard(assemble(number, fetched, schema, layout, sampling_key), cache)

            built = list(pool.map(build, range(shards)))
        pa.default_memory_pool().release_unused()
        yield LocalEngine(built, pool)


def _reuse_freed_memory() -> None:
    """glibc hands freed arrays back to the kernel, and faulting them in again would take a fifth of each round."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for setting, megabytes in ((trim_threshold, 128), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)


def _placed(
    batches: Iterable[pa.RecordBatch], columns: list[str], weights: UnitWeights | None
) -> Iterator[tuple[pa.RecordBatch, int]]:
    start = 0
    for batch in batches:
        yield with_weights(batch.select(columns), weights, start), start
        start += len(batch)


def _in_order(pool: ThreadPoolExecutor, work: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
    """Like `pool.map`, which would hold all the items and results in memory at once."""
    running: deque[Future[T]] = deque()
    for item in items:
        running.append(pool.submit(work, item))
        if len(running) > _THREADS + 1:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
