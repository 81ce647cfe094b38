"""Private key selection, for groups that have no code list.

Each unit adds to at most `MOST_KEYS` keys, with a vector of length at most `BOUND`. For the keys that two neighbours
share this is the Gaussian mechanism. A key that only the extra unit has totals at most `BOUND`, and the threshold lets
any of them through with a chance of at most δ in all. Nothing is kept of the keys that fail.
"""

import json
from collections import Counter

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays
from veilpress.measure.bounding import Contributions, bounded_totals
from veilpress.measure.evaluators.joins import by_unit, check_expressions
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine, Rows
from veilpress.mechanisms.calibration import BOUND
from veilpress.mechanisms.query.expressions import numbered
from veilpress.mechanisms.query.relation import packed
from veilpress.mechanisms.query.requests import MOST_KEYS, KeySelection


def key_selection(request: KeySelection, engine: Engine, noise: Noise) -> Arrays:
    totals = key_totals(request, engine)
    noisy = noise.gaussian(np.array(list(totals.values()), np.int64), BOUND, request.rho)
    passed = (noisy >= request.threshold).tolist()
    return {"keys": np.array(json.dumps([key for key, passes in zip(totals, passed, strict=True) if passes]))}


def key_totals(request: KeySelection, engine: Engine) -> dict[str, int]:
    """Each key's exact total, sorted by key. The order in which they were met would tell of the rows."""
    totals: Counter[str] = Counter()
    for rows in engine.shards():
        totals.update(_of_shard(request, rows))
    return dict(sorted(totals.items()))


def _of_shard(request: KeySelection, rows: Rows) -> dict[str, int]:
    """A unit contributes to the keys that most of its rows have. Ties go by the keys' text."""
    check_expressions(request.relation, request.keys, rows.layout)
    held = pa.table({"unit": pa.array([], pa.int64()), "key": pa.array([], pa.large_string()), "rows": np.empty(0)})
    for unit, frame in by_unit(request.relation, rows):
        key = packed([frame.texts(each) for each in request.keys])
        piece = pa.table({"unit": unit, "key": key, "rows": np.ones(len(unit))}).drop_null()
        summed = pa.concat_tables([held, piece]).group_by(["unit", "key"]).aggregate([("rows", "sum")])
        held = summed.select(["unit", "key", "rows_sum"]).rename_columns(held.column_names)
    held = held.sort_by([("unit", "ascending"), ("rows", "descending"), ("key", "ascending")])
    unit = held["unit"].to_numpy()
    chosen = np.flatnonzero(np.arange(len(unit)) - np.searchsorted(unit, unit) < MOST_KEYS)
    keys = held["key"].combine_chunks().take(chosen)
    names = keys.unique().to_pylist()
    totals = bounded_totals(Contributions(unit[chosen], numbered(keys), np.ones(len(chosen))), len(names), 1)
    return dict(zip(names, totals.tolist(), strict=True))
