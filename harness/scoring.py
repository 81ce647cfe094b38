"""Setting up a table whose true values are known, and scoring a release against them."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.home import Home
from veilpress.ingest.reading import read_extract
from veilpress.products.tables.plan import TablePlan
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


def read_snapshot(spec: Spec, period: Period | None) -> pa.Table:
    """The extract as the pipeline cleans it."""
    with TemporaryDirectory() as scratch:
        home = Home.from_environment({"VEILPRESS_HOME": f"{scratch}/home"})
        return pq.read_table(read_extract(spec, period, None, Path(scratch), home).rows)


def plan_of(spec: Spec) -> TablePlan:
    """The one table of a spec's one product."""
    [product] = spec.products.values()
    [table] = product.tables
    return TablePlan(spec, product, table)


def varied(spec: Spec, table: dict[str, Any] | None = None, **keys: Any) -> Spec:
    """The spec with other keys for its one product, and for that product's one table."""
    [(name, product)] = spec.products.items()
    product = product.model_dump(exclude_defaults=True) | keys
    product["tables"][plan_of(spec).name] |= table or {}
    return spec.changed(products={name: product})


def errors(both: pd.DataFrame, *statistics: str) -> np.ndarray:
    """Statistics × rows: the error relative to the true value."""
    return np.array([abs(both[name] / both[f"{name}_true"] - 1) for name in statistics])


def covered(both: pd.DataFrame, *statistics: str) -> np.ndarray:
    """Statistics × rows: whether the interval holds the true value. One with no upper end holds all above its lower."""
    ends = ((both[f"{name}_low"], both[f"{name}_high"].fillna(np.inf)) for name in statistics)
    return np.array([both[f"{name}_true"].round(9).between(*each) for name, each in zip(statistics, ends, strict=True)])
