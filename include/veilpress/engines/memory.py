"""A snapshot that fits in memory, as one shard."""

from collections.abc import Iterator

import pyarrow as pa

from veilpress.measure.rows import Engine, Layout, Rows
from veilpress.measure.sampling import SamplingKey


class MemoryEngine(Engine):
    def __init__(self, snapshot: pa.Table, layout: Layout, sample: float, coins: SamplingKey) -> None:
        if sample < 1:
            snapshot = snapshot.filter(coins.in_sample(sample, len(snapshot)))
        self._rows = Rows.from_arrow(snapshot, layout, coins.branch("shard 0"))

    def shards(self) -> Iterator[Rows]:
        yield self._rows
