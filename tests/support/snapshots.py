"""Snapshots and questions for comparing engines."""

import numpy as np
import pyarrow as pa

from veilpress.measure.bounding import Contributions, bounded_totals
from veilpress.measure.rows import UNIT, Layout
from veilpress.measure.sampling import SamplingKey

LAYOUT = Layout({"job": 20}, {"pay": (0.0, 100.0)})
COINS = SamplingKey(bytes(range(32)))


def snapshot(rows=20_000, ids="integer", seed=0):
    """Units of very different sizes, scattered over the file, with missing and wild values."""
    rng = np.random.default_rng(seed)
    unit = rng.zipf(1.2, rows) % 3000 - 7
    pay = rng.choice([np.nan, np.inf, -5.0, 1e9, *rng.uniform(0, 100, 60)], rows)
    columns = {"job": pa.array(rng.integers(-1, 22, rows, np.int32), mask=rng.random(rows) < 0.02), "pay": pay}
    if ids == "integer":
        columns[UNIT] = pa.array(unit, mask=rng.random(rows) < 0.01)
    elif ids == "text":
        columns[UNIT] = pa.array([f"Firma {'ü' * (each % 9)}{each}" if each else "" for each in unit])
    return pa.table(columns)


def bounded_pay(rows):
    """Large units are shrunk, so a unit that was split between shards would change the totals."""
    pay = rows.derived("pay", lambda: rows.columns["pay"] + 1)
    return bounded_totals(Contributions(rows.unit, rows.columns["job"], pay), 20, clip=150)


def sizes(rows):
    return np.array([rows.units, len(rows)])


def weights_for(table):
    """A weight for each row, which is the same for all the rows of a unit."""
    return (table[UNIT].fill_null(0).to_numpy() % 1000).astype(np.uint16)


def weighted_jobs(rows):
    """A row that was given another row's weight would lower its unit's."""
    return np.bincount(rows.columns["job"] + 1, rows.weights[rows.unit], 21).astype(np.int64)
