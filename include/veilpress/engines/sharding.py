"""Sampling a snapshot's rows and partitioning them into shards, a batch at a time.

A row's shard follows from its unit's id alone, the same in every batch and on every machine. Bounding sees one shard
at a time, so a unit that was in two would count twice.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.measure.rows import SAMPLED, UNIT, WEIGHT, Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import UnitWeights

SHARD_ROWS = 2**19
"""About what a processor's cache holds."""

_MOST_SHARDS = 1024
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_WEIGHT = pa.field(WEIGHT, pa.uint16())

Batch = TypeVar("Batch", pa.RecordBatch, pa.Table)


def shards_for(rows: int, shard_rows: int = SHARD_ROWS) -> int:
    """It does not depend on the machine or the engine, so a retry anywhere finds the same shards and sample."""
    return min(math.ceil(rows / shard_rows), _MOST_SHARDS) or 1


def with_weights(rows: Batch, weights: UnitWeights | None, start: int = 0) -> Batch:
    """The rows with their units' weights, if the release has any. The first row's is at `start`."""
    return rows if weights is None else rows.append_column(_WEIGHT, pa.array(weights[start : start + len(rows)]))


def schema_of(snapshot: pa.Schema, columns: list[str], is_weighted: bool) -> pa.Schema:
    """That of the batches that are partitioned."""
    return pa.schema([*map(snapshot.field, columns), *[_WEIGHT] * is_weighted])


def partition(
    batch: pa.RecordBatch, start: int, shards: int, layout: Layout, sample: float, sampling_key: SamplingKey
) -> Iterator[tuple[int, bytes]]:
    """Each shard's piece of the batch that begins at row `start` of the snapshot. Rows keep their order."""
    if UNIT not in batch.column_names:
        batch = batch.append_column(UNIT, pa.array(np.arange(start, start + len(batch))))
    shard = _shard_of(batch[UNIT], shards)
    sampled = sampling_key.in_sample(sample, len(batch), start) if sample < 1 else np.ones(len(batch), np.bool_)
    if layout.needs_every_row:
        batch = batch.append_column(SAMPLED, pa.array(sampled))
    else:
        shard[~sampled] = shards
    ends = np.bincount(shard, minlength=shards)[:shards].cumsum()
    partitioned = batch.take(np.argsort(shard, kind="stable")[: ends[-1]])
    for number, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
        if first < end:
            yield number, partitioned.slice(first, end - first).serialize().to_pybytes()


def assemble(
    number: int, pieces: Iterable[bytes], schema: pa.Schema, layout: Layout, sampling_key: SamplingKey
) -> Rows:
    """One shard, from its pieces in the snapshot's order. `schema` is that of the batches that were partitioned."""
    if UNIT not in schema.names:
        schema = schema.append(pa.field(UNIT, pa.int64()))
    if layout.needs_every_row:
        schema = schema.append(pa.field(SAMPLED, pa.bool_()))
    table = pa.Table.from_batches([pa.ipc.read_record_batch(pa.py_buffer(piece), schema) for piece in pieces], schema)
    return Rows.from_arrow(table, layout, sampling_key.branch(f"shard {number}"))


def _shard_of(ids: pa.Array, shards: int) -> NDArray[np.unsignedinteger[Any]]:
    if pa.types.is_integer(ids.type):
        hashed = _mixed(ids.fill_null(0).to_numpy().astype(np.uint64))
    else:
        encoded = pc.dictionary_encode(ids.cast(pa.large_string()).fill_null(""))
        hashed = _hashed_texts(encoded.dictionary)[encoded.indices.to_numpy()]
    # A narrow type makes the stable sort a radix sort.
    return ((hashed >> np.uint64(32)) * np.uint64(shards) >> np.uint64(32)).astype(np.min_scalar_type(shards))


def _hashed_texts(texts: pa.LargeStringArray) -> NDArray[np.uint64]:
    """The sum, over a text's bytes, of a hash of the byte and its place."""
    lengths = pc.binary_length(texts).to_numpy()
    ends = lengths.cumsum()
    content = np.frombuffer(texts.buffers()[2] or b"", np.uint8, lengths.sum())
    places = np.arange(len(content)) - (ends - lengths).repeat(lengths)
    sums = np.zeros(len(content) + 1, np.uint64)
    _mixed((places * 256 + content).astype(np.uint64)).cumsum(out=sums[1:])
    return _mixed(sums[ends] - sums[ends - lengths])


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    words = words * _GOLDEN
    return (words ^ words >> np.uint64(32)) * _GOLDEN
