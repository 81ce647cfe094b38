"""Choosing the engine for a snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from veilpress.cluster import private_store
from veilpress.engines.local import open_local
from veilpress.engines.memory import MemoryEngine
from veilpress.engines.sharding import SHARD_ROWS, with_weights
from veilpress.engines.spark import open_spark
from veilpress.ingest import parts
from veilpress.measure.rows import UNIT, Engine, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import UnitWeights
from veilpress.spec.dataset import Spec
from veilpress.stores.place import Place


class Shared(NamedTuple):
    """What a driver has in common with its executors."""

    private: Place
    folder: str
    """Its own, in the private store, for parts that it has to cut."""


@contextmanager
def open_engine(
    spec: Spec,
    snapshot: Path,
    layout: Layout,
    sample: float,
    sampling_key: SamplingKey,
    shared: Shared | None = None,
    weights: UnitWeights | None = None,
) -> Iterator[Engine]:
    """Spark is used only with `shared`, so a simulation runs locally whatever the spec says.

    A release on the allowance has `weights`: for each row of the snapshot in turn, its unit's.
    """
    columns = layout.names if spec.unit == "row" else [UNIT, *layout.names]
    shard_rows = SHARD_ROWS // layout.breadth  # A row takes memory for each cell that it is in.
    setting = (columns, layout, sample, sampling_key, shard_rows)
    if shared and (listing := parts.PartListing.read(snapshot)):
        with open_spark(listing, shared.private, *setting, weights=weights) as on_spark:
            yield on_spark
    elif shared and spec.engine == "spark":
        private = private_store(shared.private)
        try:
            listing = parts.cut(snapshot, private, shared.folder)
            with open_spark(listing, shared.private, *setting, weights=weights) as on_spark:
                yield on_spark
        finally:
            parts.delete(private, shared.folder)
    elif pq.read_metadata(snapshot).num_rows > shard_rows:
        with open_local(snapshot, *setting, weights=weights) as local:
            yield local
    else:
        with pq.ParquetFile(snapshot) as file:
            engine = MemoryEngine(with_weights(file.read(columns), weights), layout, sample, sampling_key)
        yield engine
