"""The largest tables that are accepted, which are those whose release fits into 4 GB whatever the extract holds."""

import math
from collections.abc import Sequence

from veilpress.errors import UsageError
from veilpress.products.tables.plan import TablePlan

MOST_CELLS = 2_000_000
MOST_LEVELS = 256
MOST_CELL_LEVELS = 2**26
MOST_FIGURES = 30_000_000
MOST_BYTES = 3.0e9
"""For what grows with the tables. The rest of 4 GB is for the program and the extract's rows."""
MOST_LOG_RANGE = 1e15
"""Of the upper bound to the lower, on a log scale. It is the range of the numbers that a double holds whole."""
LEAST_WIDTH = 1e-30
"""Of the bounds. Contributions are kept in single precision."""

_FIGURE, _ROW, _ROLL_UP_CURVE, _CELL, _CELL_CURVE, _CELL_LEVEL = 520, 300, 1900, 150, 450, 24
"""Estimates of the bytes at the peak: for a figure, a row, a roll-up's sums for quantiles, a cell of the domain, its
curve, and each of its roll-ups."""

_FEW_ROWS = 0.02
"""The share of its rows for which a table with a minimum group size must have room."""
_KNOTS, _FEWEST_KNOTS, _MOST_KNOTS = 6000, 48, 500


def knots_for(groups: int, rows: int) -> int:
    """Time and memory grow with the number of curves times the knots on each."""
    return min(max(int(_KNOTS / max(groups, rows / 4) ** 0.5), _FEWEST_KNOTS), _MOST_KNOTS)


def most_rows(plan: TablePlan, plans: Sequence[TablePlan]) -> int:
    """The rows that a table may publish. If not all would fit, each table gets the same share of its own."""
    room = MOST_BYTES - sum(map(_domain_bytes, plans))
    return int(_nodes(plan) * min(1, room / sum(map(_rows_bytes, plans))))


def _nodes(plan: TablePlan) -> int:
    return math.prod(sum(int(group.max()) + 1 for group in groups) for groups in plan.cube.parents.values())


def _domain_bytes(plan: TablePlan) -> int:
    levels = math.prod(height + 1 for height in plan.cube.heights)
    of_measures = (_CELL + _CELL_CURVE * bool(plan.table.quantiles)) * len(plan.by_measure)
    return plan.cube.cells * (of_measures + _CELL_LEVEL * levels)


def _rows_bytes(plan: TablePlan) -> int:
    """If every row is published."""
    table, roll_ups = plan.table, (_nodes(plan) - plan.cube.cells) * plan.table.roll_ups
    figures = len(plan.statistics) + sum(len(one.also_in) for one in plan.by_measure) * len(table.amounts)
    return (plan.cube.cells + roll_ups) * (_ROW + _FIGURE * figures) + roll_ups * _ROLL_UP_CURVE * bool(table.quantiles)


def check_limits(plans: Sequence[TablePlan]) -> None:
    if (cells := sum(plan.cube.cells for plan in plans)) > MOST_CELLS:
        raise UsageError(
            f"The tables of a product may have {MOST_CELLS:,} cells, and these have {cells:,}. "
            'Use fewer columns in "by", or shorter code lists.'
        )
    for plan in plans:
        cells, levels = plan.cube.cells, math.prod(height + 1 for height in plan.cube.heights)
        if levels > (most := min(MOST_LEVELS, MOST_CELL_LEVELS // cells)):
            raise UsageError(
                f'The table "{plan.name}" can be rolled up in {levels:,} ways, and one of its size in {most} at '
                'most. Use fewer columns in "by", or fewer parents.'
            )
        if cells * len(plan.statistics) > MOST_FIGURES:
            raise UsageError(
                f'The table "{plan.name}" has more than {MOST_FIGURES:,} figures. Use fewer statistics or edges.'
            )
        if plan.table.amounts or "histogram" in plan.table.statistics:
            for one in plan.by_measure:
                _check_bounds(one)
    # A minimum group size leaves out most rows of a large table, so only the domain is sure to take room.
    needed = sum(
        _domain_bytes(plan) + _rows_bytes(plan) * (_FEW_ROWS if plan.product.min_units else 1) for plan in plans
    )
    if needed > MOST_BYTES:
        raise UsageError(
            f"These tables could need {1 + needed / 1e9:.1f} GB of memory, and a release may take 4. Ask for fewer "
            'statistics, use fewer columns in "by", or set min_units. Nothing was charged.'
        )


def _check_bounds(plan: TablePlan) -> None:
    low, high = plan.measure.bounds
    if high - low < LEAST_WIDTH or (plan.measure.scale == "log" and (high / MOST_LOG_RANGE > low or low < LEAST_WIDTH)):
        raise UsageError(
            f'The bounds of "{plan.measure_name}" are beyond what a table can resolve: on a log scale the upper may '
            f"be {MOST_LOG_RANGE:g} times the lower, and no range may be under {LEAST_WIDTH:g}. Give the lowest and "
            "highest value that you expect, or leave out scale: log."
        )
