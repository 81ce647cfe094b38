"""A snapshot on a Spark cluster. Executors run the same code on the same shards as the local engine does.

A task is a pure function of hashed parts and the release's sampling key, and draws no noise. So a partition that is
lost and computed again holds the same sample, and adds the same integers. Only sums of totals come back to the driver.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from veilpress.arrays import Integers
from veilpress.cluster import explained, guarded, private_store, spark_context
from veilpress.engines.sharding import SHARD_ROWS, assemble, partition, schema_of, shards_for, with_weights
from veilpress.errors import VeilpressError
from veilpress.ingest.parts import Part, PartListing
from veilpress.measure.rows import Engine, Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import UnitWeights
from veilpress.stores.place import Place

_SHARDS_A_TASK = 4

Piece = tuple[int, tuple[int, bytes]]
"""The shard that it belongs to, then the row at which its batch began, and its rows."""


class SparkEngine(Engine):
    """Shards that stay on a cluster's executors."""

    def __init__(self, shards: Any) -> None:
        self.rdd = shards
        """Of `Rows`, kept in the executors' memory or on their disks."""

    def shards(self) -> Iterator[Rows]:
        raise TypeError("rows stay on the cluster: ask for a total")

    def total(self, of_shard: Callable[[Rows], Integers]) -> Integers:
        def add_up(_: int, shards: Iterable[Rows]) -> Iterator[Integers]:
            yield reduce(np.add, map(of_shard, shards))

        with explained():
            totals: Integers = self.rdd.mapPartitionsWithIndex(guarded(add_up)).treeReduce(np.add)
        return totals


@contextmanager
def open_spark(
    listing: PartListing,
    private: Place,
    columns: list[str],
    layout: Layout,
    sample: float,
    sampling_key: SamplingKey,
    shard_rows: int = SHARD_ROWS,
    weights: UnitWeights | None = None,
) -> Iterator[SparkEngine]:
    context = spark_context()
    from pyspark import StorageLevel

    *starts, rows = accumulate((part.rows for part in listing.parts), initial=0)
    shards = shards_for(rows, shard_rows)
    tasks = max(math.ceil(shards / _SHARDS_A_TASK), min(shards, context.defaultParallelism))
    stored, schema = schema_of(listing.schema, columns, False), schema_of(listing.schema, columns, weights is not None)
    # Each task is sent its own rows' weights and no others. They take few values, so they pack well.
    placed_parts = [
        (part, start, None if weights is None else zlib.compress(weights[start : start + part.rows].data, 1))
        for part, start in zip(listing.parts, starts, strict=True)
    ]

    def split(_: int, placed: Iterable[tuple[Part, int, bytes | None]]) -> Iterator[Piece]:
        for part, first, packed in placed:
            start, own_weights = first, None if packed is None else np.frombuffer(zlib.decompress(packed), np.uint16)
            for batch in part.open(private_store(private)).iter_batches(4 * shard_rows, columns=columns):
                chosen = with_weights(batch.select(columns).cast(stored), own_weights, start - first)
                for number, piece in partition(chosen, start, shards, layout, sample, sampling_key):
                    yield number, (start, piece)
                start += len(batch)

    def build(task: int, pieces: Iterable[Piece]) -> Iterator[Rows]:
        arrived = defaultdict(list)
        for number, piece in pieces:
            arrived[number].append(piece)
        for number in range(task, shards, tasks):
            # A shuffle delivers in any order, and a row's place in its shard decides which random numbers it gets.
            yield assemble(
                number, (piece for _, piece in sorted(arrived.pop(number, []))), schema, layout, sampling_key
            )

    with explained():
        built = (
            context.parallelize(placed_parts, len(starts) or 1)
            .mapPartitionsWithIndex(guarded(split))
            .partitionBy(tasks, int)
            .mapPartitionsWithIndex(guarded(build))
            .persist(StorageLevel.MEMORY_AND_DISK)
        )
    try:
        yield SparkEngine(built)
    finally:
        with suppress(VeilpressError), explained():
            built.unpersist(blocking=True)
            built._jrdd.rdd().cleanShuffleDependencies(True)
