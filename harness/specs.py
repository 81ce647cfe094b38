"""A small spec, and extracts for it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SPEC = """\
version: 1
name: wages
title: Wages by job
period: quarter
source:
  path: "{period}.parquet"
columns:
  employer: {role: unit}
  job: {role: dimension, codes: [01, 02, 03]}
  pay: {role: measure, bounds: [10000, 200000], scale: log}
budget:
  account: employers
  caps:
    - {epsilon: 4.5, delta: 1.0e-6, months: 12}
    - {epsilon: 7.0, delta: 1.0e-6}
products:
  pay:
    kind: tables
    cost: {rho: 0.095}
    min_units: 10
    tables:
      by_job:
        by: [job]
        measure: pay
        per: unit
        statistics: [units, p50]
"""

ON_ALLOWANCE = (
    ("    - {epsilon: 4.5, delta: 1.0e-6, months: 12}\n", ""),
    ("  caps:", "  allowance: {rho: 0.6}\n  caps:"),
    ("rho: 0.095", "rho: 0.002, allowance: 0.08"),
)
"""The changes that put its product on an allowance."""


def write_spec(folder, *changes):
    """A small spec, with each (old, new) pair of texts replaced."""
    text = SPEC
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path = folder / "wages.yaml"
    path.write_text(text, encoding="utf-8")
    return path


def wages(seed=0, rows=3000):
    rng = np.random.default_rng(seed)
    job = rng.integers(0, 3, rows)
    return pa.table(
        {
            "employer": rng.integers(1, rows, rows),
            "job": pa.array(["01", "02", "03"]).take(job),
            "pay": np.round(30000 * (1 + job) * rng.lognormal(0, 0.2, rows), 2),
        }
    )


def write_extracts(folder, *periods):
    """An extract for the small spec for each period, each with other rows."""
    for period in periods:
        pq.write_table(wages(list(period.encode())), folder / f"{period}.parquet")
