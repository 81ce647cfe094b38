"""Counting over joins where each row is a unit, by elastic sensitivity (Johnson, Near and Song, arXiv 1706.09479).

The paper scales continuous Laplace noise by a smooth bound that has to stay secret. Here the bound is made public
instead, so that the noise can be exact and an interval gives nothing away:

1. Elastic sensitivity depends on the rows only through each key's greatest frequency, which a unit moves by at most 1.
   Those get Gaussian noise.
2. The bound is the elastic sensitivity of the noisy frequencies at a distance k, where k covers the noise except with
   chance δ. It rises with each frequency, so it is then no less than the local sensitivity.
3. The counts get Gaussian noise for that bound.

Given any noisy frequencies but those of chance δ, step 3 is a Gaussian mechanism between these rows and any neighbour.
"""

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.measure.evaluators.joins import Columns, Link, check_expressions, frame_of, joined, table_rows
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.query.expressions import Code, Frame, Free, Number, Text, fields_of, numbered, tables_of
from veilpress.mechanisms.query.requests import JoinCounts

_MOST = 2.0**52
"""Counts stop here. Below it doubles are exact, and stopping brings no two counts further apart."""


def join_counts(request: JoinCounts, engine: Engine, noise: Noise) -> Arrays:
    frequencies, counts = _exact(request, engine)
    noisy = noise.gaussian(frequencies, request.frequency_sensitivity, request.for_bound)
    bound = request.bound(noisy.tolist())
    return {"frequencies": noisy, "counts": noise.gaussian(counts, bound, request.rho - request.for_bound)}


def _exact(request: JoinCounts, engine: Engine) -> tuple[Integers, Integers]:
    shards = list(engine.shards())
    require(shards[0].layout.row_is_unit, "elastic sensitivity protects a row, so each row must be a unit")
    check_expressions(request.relation, request.cells.expressions, shards[0].layout)
    columns = {name: np.concatenate([rows.columns[name] for rows in shards]) for name in shards[0].columns}
    size = sum(map(len, shards))
    starts = table_rows(request.relation, columns, size)
    everything = Frame(size, lambda field: columns[field.name])
    links = [_link(everything, *sides) for sides in request.relation.keys]
    frequencies = [
        [_greatest(link.theirs[starts[link.earlier]]), _greatest(link.own[starts[table]])]
        for table, link in enumerate(links, 1)
    ]
    firsts, weights = zip(*(_alike(request, columns, size, *each) for each in enumerate(starts)), strict=True)
    counts = np.zeros(request.cells.size)
    for picks in joined(request.relation, columns, firsts, links):
        cell = request.cells.index(frame_of(columns, picks))
        weight = np.prod([weights[table][picked] for table, picked in picks.items()], axis=0)
        counts += np.bincount(cell[cell >= 0], weight[cell >= 0], request.cells.size)
    return np.array(frequencies, np.int64), counts.clip(max=_MOST).astype(np.int64)


def _alike(request: JoinCounts, columns: Columns, size: int, table: int, rows: Integers) -> tuple[Integers, Floats]:
    """One row for all that the join cannot tell apart, and how many each stands for."""
    across = [each for each in request.relation.conditions if len(tables_of(each)) > 1]
    nodes: list[Number | Text] = [
        *across,
        *request.cells.expressions,
        *(key for pair in request.relation.keys for key in pair),
    ]
    likeness = np.zeros(len(rows), np.int64)
    for field in {field for node in nodes for field in fields_of(node) if field.table == table}:
        values = numbered(_values(frame_of(columns, {table: rows}), field)) + 1
        likeness = np.unique(likeness * (len(rows) + 1) + values, return_inverse=True)[1]
    _, first, times = np.unique(likeness, return_index=True, return_counts=True)
    weight = np.zeros(size)
    weight[rows[first]] = times
    return rows[first], weight


def _link(everything: Frame, theirs: Number | Text, own: Number | Text) -> Link:
    keys = numbered(pa.concat_arrays([_values(everything, theirs), _values(everything, own)]))
    return Link(min(tables_of(theirs)), keys[: everything.size], keys[everything.size :])


def _values(frame: Frame, node: Number | Text) -> pa.Array:
    return frame.texts(node) if isinstance(node, Code | Free) else pa.array(frame.numbers(node) + 0.0, from_pandas=True)


def _greatest(keys: Integers) -> int:
    return int(np.bincount(keys[keys >= 0]).max(initial=0))
