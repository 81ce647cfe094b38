"""A snapshot that fits in memory, as one shard."""

from collections.abc import Iterator

import pyarrow as pa

from veilpress.measure.rows import SAMPLED, Engine, Layout, Rows
from veilpress.measure.sampling import SamplingKey


class MemoryEngine(Engine):
    """One shard, in memory."""

    def __init__(self, snapshot: pa.Table, layout: Layout, sample: float, sampling_key: SamplingKey) -> None:
        if sample < 1:
            sampled = pa.array(sampling_key.in_sample(sample, len(snapshot)))
            snapshot = snapshot.append_column(SAMPLED, sampled) if layout.needs_every_row else snapshot.filter(sampled)
        self._rows = Rows.from_arrow(snapshot, layout, sampling_key.branch("shard 0"))

    def shards(self) -> Iterator[Rows]:
        yield self._rows
