"""The largest tables that are accepted, which are those whose release fits into 4 GB whatever the extract holds."""

import math
from collections.abc import Sequence

from veilpress.errors import UsageError
from veilpress.products.tables.plan import TablePlan

MOST_CELLS = 2_000_000
MOST_LEVELS = 256
MOST_CELL_LEVELS = 2**26
MOST_FIGURES = 30_000_000
MOST_LOG_RANGE = 1e15
"""Of the upper bound to the lower, on a log scale. It is the range of the numbers that a double holds whole."""
LEAST_WIDTH = 1e-30
"""Of the bounds. Contributions are kept in single precision."""

_KNOTS, _FEWEST_KNOTS, _MOST_KNOTS = 6000, 48, 500


def knots_for(groups: int, rows: int) -> int:
    """Time and memory grow with the number of curves times the knots on each."""
    return min(max(int(_KNOTS / max(groups, rows / 4) ** 0.5), _FEWEST_KNOTS), _MOST_KNOTS)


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
            _check_bounds(plan)


def _check_bounds(plan: TablePlan) -> None:
    low, high = plan.measure.bounds
    if high - low < LEAST_WIDTH or (plan.measure.scale == "log" and (high / MOST_LOG_RANGE > low or low < LEAST_WIDTH)):
        raise UsageError(
            f'The bounds of "{plan.table.measure}" are beyond what a table can resolve: on a log scale the upper may '
            f"be {MOST_LOG_RANGE:g} times the lower, and no range may be under {LEAST_WIDTH:g}. Give the lowest and "
            "highest value that you expect, or leave out scale: log."
        )
