"""Whether the minimum group size would leave a product's tables empty, or nearly so.

These true counts decide a warning or the refusal of the whole extract. Which cells are published is decided from
noisy counts alone, later and elsewhere.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.arrays import Integers
from veilpress.ingest.cleaning import UNIT
from veilpress.spec.dataset import Spec
from veilpress.spec.levels import Level
from veilpress.spec.products.tables import TablesSpec
from veilpress.validate.checks import Check
from veilpress.validate.summary import Summary

_STRICT_DEVIATIONS = 3.7
"""The normal quantile of 1 in 10,000: `strict` asks at least so many deviations of noise beyond `min_units`."""
_MOST_LEFT_OUT = 0.9
"""A table is nearly empty if the cells that are too small hold more than this share of its units."""

# Counting units by cell takes about 0.1 s for a million rows. So a large extract is counted only if its mean cell is
# small, and one that would not fit in memory is judged by its summary.
_ALWAYS_COUNTED, _NEVER_COUNTED = 500_000, 5_000_000


def of_product(spec: Spec, name: str, rho: float, summary: Summary, rows: Path | None) -> Iterator[Check]:
    """`rho` is the product's cost. `rows` is the snapshot, where it is one file."""
    product = spec.products[name]
    if not isinstance(product, TablesSpec) or not product.min_units or summary.units is None:
        return
    # No measurement of a count has less noise than one that takes the whole cost.
    margin = _STRICT_DEVIATIONS / math.sqrt(2 * rho) if product.min_units_rule == "strict" else 0
    needed = product.min_units + margin
    groupings = {table.by for table in product.tables.values()}
    cells = {by: _units_by_cell(spec, by, needed, summary, rows) for by in groupings}
    largest = max(
        summary.units if table.roll_ups else int(cells[table.by].max(initial=0)) for table in product.tables.values()
    )
    yield Check(
        f'the units that a row of "{name}" could have',
        product.min_units - largest,
        0,
        f"{largest:,} at most",
        "refusal",
        f'No table of "{name}" could have a row, so the release would be empty: no cell has min_units units.',
        f"Check that the extract is whole and the unit is the right column, or lower products.{name}.min_units.",
    )
    if largest < product.min_units:
        return
    for title, table in product.tables.items():
        units = cells[table.by]
        left_out = 1 - int(units[units >= needed].sum()) / max(int(units.sum()), 1)
        yield Check(
            f'the units in cells of "{name}.{title}" that are too small',
            left_out,
            _MOST_LEFT_OUT,
            f"at least {left_out:.0%}",
            "warning",
            f'The table "{title}" of "{name}" will be nearly empty: its cells have too few units for min_units.',
            'Group by fewer or coarser codes. "veilpress plan" shows what a cost buys.',
        )


def _units_by_cell(spec: Spec, by: Sequence[str], needed: float, summary: Summary, rows: Path | None) -> Integers:
    """The units of each cell that has any. Where they are not counted, the most that one cell could have."""
    assert summary.units is not None
    levels = [spec.level(name) for name in by]
    codes, by = [_rows_by_code(spec, level, summary) for level in levels], [level.column for level in levels]
    is_sparse = summary.rows < needed * math.prod(map(len, codes))
    if (
        rows is None
        or not by
        or spec.several.keys() & by
        or summary.rows > (_NEVER_COUNTED if is_sparse else _ALWAYS_COUNTED)
    ):
        return np.array([min([summary.units, *(max(counts, default=0) for counts in codes)])])
    counted = (UNIT, "count_distinct") if spec.unit is None else ([], "count_all")
    with pq.ParquetFile(rows) as file:
        table = file.read([*by, UNIT] if spec.unit is None else list(by)).drop_null()
    for place, (column, steps) in enumerate(levels):
        if steps:
            table = table.set_column(
                place, column, pa.array(spec.code_lists[column].positions(steps)).take(table[column])
            )
    return np.asarray(table.group_by(list(by), use_threads=False).aggregate([counted]).column(len(by)))


def _rows_by_code(spec: Spec, level: Level, summary: Summary) -> list[int]:
    """Of each code or parent that has any."""
    codes, found = spec.code_lists[level.column], Counter[int]()
    for code, position in zip(codes.codes, codes.positions(level.steps), strict=True):
        found[position] += summary.codes[level.column].get(code, 0)
    return [rows for rows in found.values() if rows]
