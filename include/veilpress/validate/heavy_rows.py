"""Whether a table's figures will miss a good part of its `weight`: what is beyond the bound, or in a handful of rows.

No interval or flag can show either, since privacy hides so few rows from every round. Only the operator can be told.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from veilpress.arrays import Floats
from veilpress.spec.dataset import Spec
from veilpress.spec.products.tables import TablesSpec
from veilpress.validate.checks import Check

_HIDDEN_UNITS = 15.0
"""Over √ρ, the rows that may stay hidden. The search for outliers finds about 10 of them, and this many surely."""
_HEAVY = 4.0
"""A row is heavy beyond this many times the heaviest of the other rows, which intervals roughly allow for."""
_MATTERS = 0.25
"""Of a mean cell's weight."""
_CLAMPED = 0.02
"""Of all the weight. Totals are that much too low, which is beyond most of their intervals."""


def of_product(spec: Spec, name: str, rho: float, rows: Path) -> Iterator[Check]:
    """`rho` is the product's cost, and `rows` the snapshot."""
    product = spec.products[name]
    assert isinstance(product, TablesSpec)
    for column in sorted({table.weight for table in product.tables.values() if table.weight}):
        weights = pq.read_table(rows, columns=[column])[column].drop_null().to_numpy()
        weights = weights[weights > 0]
        kept, few = weights.clip(*spec.measures[column].bounds), math.ceil(_HIDDEN_UNITS / math.sqrt(rho))
        clamped = float(1 - np.minimum(kept, weights).sum() / weights.sum()) if len(weights) else 0.0
        yield Check(
            f'the share of "{column}" in "{name}" that is beyond its upper bound',
            clamped,
            _CLAMPED,
            f"{clamped:.1%}",
            "warning",
            f'Much of the sum of "{column}" is beyond its upper bound, so the weighted totals of "{name}" will be low.',
            f"Unless that is meant, raise columns.{column}.bounds.",
        )
        hidden = _in_heaviest(kept, few)
        yield Check(
            f'the share of "{column}" in "{name}" that a few rows have',
            hidden,
            _MATTERS / max(_cells(spec, table.by) for table in product.tables.values() if table.weight == column),
            f"{hidden:.1%} in at most {few} rows",
            "warning",
            f'A few rows have much of "{column}". Privacy may hide them, and the weighted figures of "{name}" would '
            "then describe the other rows, with no sign of that in their intervals.",
            "Check those weights. If they are right, leave their stratum out with source.where, and tell readers.",
        )


def _in_heaviest(weights: Floats, few: int) -> float:
    """The share of all the weight by which so few rows stand out from the others."""
    if len(weights) <= few:
        return 0.0
    heaviest = np.partition(weights, -few - 1)[-few - 1 :]
    return float((heaviest - _HEAVY * heaviest[0]).clip(0).sum() / weights.sum())


def _cells(spec: Spec, by: Sequence[str]) -> int:
    return math.prod(len(spec.code_lists[column].coarser(steps)) for column, steps in map(spec.level, by))
