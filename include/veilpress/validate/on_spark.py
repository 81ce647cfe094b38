"""Running the spec's own expectations in an executor, for a snapshot that is in parts."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from veilpress.cluster import explained, guarded, private_store, spark_context
from veilpress.ingest.parts import PartListing
from veilpress.scratch import scratch_folder
from veilpress.stores.place import Place
from veilpress.validate import worker


def ask(listing: PartListing, private: Place, request: Mapping[str, Any]) -> dict[str, Any]:
    """Like `worker.ask`. An expectation may need a whole column, so one task gathers the parts."""
    if not request["own"]:
        return worker.ask(request)  # The other checks need only the profile, which executors have counted.

    def answer(_: int, __: Iterable[int]) -> Iterator[dict[str, Any]]:
        with scratch_folder() as scratch:
            rows, store = Path(scratch, "snapshot.parquet"), private_store(private)
            with pq.ParquetWriter(rows, listing.schema) as writer:
                for part in listing.parts:
                    for batch in part.open(store).iter_batches(2**18):
                        writer.write_batch(batch.cast(listing.schema))
            yield worker.ask({**request, "rows": str(rows)})

    context = spark_context()
    with explained():
        return dict(context.parallelize([0], 1).mapPartitionsWithIndex(guarded(answer)).collect()[0])
