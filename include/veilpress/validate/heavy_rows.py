"""Whether a handful of rows have so much of a table's `weight` that its figures will miss a good part of it.

Privacy hides so few rows from every round, so no interval or flag can show them. Only the operator can be told.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from veilpress.spec.dataset import Spec
from veilpress.spec.products.tables import TablesSpec
from veilpress.validate.checks import Check

_HIDDEN_UNITS = 15.0
"""Over √ρ, the rows that may stay hidden. The search for outliers finds about 10 of them, and this many surely."""
_HEAVY = 4.0
"""A row is heavy beyond this many times the heaviest of the other rows, which intervals roughly allow for."""
_MATTERS = 0.25
"""Of a mean cell's weight."""


def of_product(spec: Spec, name: str, rho: float, rows: Path) -> Iterator[Check]:
    """`rho` is the product's cost, and `rows` the snapshot."""
    product = spec.products[name]
    assert isinstance(product, TablesSpec)
    few = math.ceil(_HIDDEN_UNITS / math.sqrt(rho))
    for title, table in product.tables.items():
        if not table.weight:
            continue
        weights = pq.read_table(rows, columns=[table.weight])[table.weight].drop_null().to_numpy()
        weights = weights[weights > 0].clip(*spec.measures[table.weight].bounds)
        share = 0.0
        if len(weights) > few:
            heaviest = np.partition(weights, -few - 1)[-few - 1 :]
            share = float((heaviest - _HEAVY * heaviest[0]).clip(0).sum() / weights.sum())
        cells = math.prod(len(spec.code_lists[column].coarser(steps)) for column, steps in map(spec.level, table.by))
        yield Check(
            f'the weight that a few rows have in "{name}.{title}"',
            share,
            _MATTERS / cells,
            f"{share:.1%} in at most {few} rows",
            "warning",
            f'A few rows have much of "{table.weight}". Privacy may hide them, and the table "{title}" of "{name}" '
            "would then describe the other rows, with no sign of that in its intervals.",
            f"Check those weights. If they are right, leave their stratum out with source.where, or trim them with "
            f"columns.{table.weight}.bounds, and tell readers.",
        )
