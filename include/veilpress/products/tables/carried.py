"""The figures that a release of tables stores and passes on, as named arrays."""

from dataclasses import replace

import numpy as np

from veilpress.arrays import Arrays, Floats
from veilpress.errors import UsageError
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.plan import TablePlan

FORMAT = 2
"""Of a measurement, and of what is carried. Format 1 had no direct estimates, and a measurement of it has no number."""
_FORMAT_1_WIDENING = 2.0
"""Format 1's intervals held the truth in as few as 59% of rows. Doubled, they would have held it in 90%."""
PARTS = ("figures", "spread", "mean")
"""What a statistic may have: its `Figures`, the `Spread` of one that adds up, and the mean behind a sum."""


def stored(plan: TablePlan, figures: dict[str, Figures]) -> Arrays:
    """A table's figures for its measurement. It empties `figures` as it goes, for the sake of memory."""
    found = {}
    for column in plan.statistics:
        one, statistic = plan.resolve(column)
        if statistic == "sum":
            found[f"mean.{column}"] = figures[one.column("mean")].stacked()
    for column in plan.statistics:
        each = figures.pop(column)
        found[f"figures.{column}"] = each.stacked()
        if each.spread is not None:
            found[f"spread.{column}"] = each.spread.packed(each.direct)
    return found


def carried_as(plan: TablePlan, column: str, part: str = "figures") -> str:
    """A bin goes by its edges, so that it is never compared with another that once had its number."""
    one, name = plan.resolve(column)
    return f"{part}.{one.column(str(one.bins.get(name, name)))}"


def of_table(carried: Arrays, plan: TablePlan) -> Arrays:
    """What the table passed on, or else one that meant the same under a name that is gone."""
    if carried.get("format", 0) > FORMAT:
        raise UsageError("A newer Veilpress made a release before this one. Upgrade Veilpress to follow it.")
    alike = under(carried, plan.meaning)
    renamed = sorted({key.partition(".")[0] for key in alike} - set(plan.product.tables))
    return under(alike, plan.name) or (under(alike, renamed[0]) if renamed else {})


def is_format_1(lines: Floats) -> bool:
    return len(lines) == 4


def figures_of(lines: Floats, later: Figures | None = None) -> Figures:
    """Beside `later` figures, format 1's intervals are widened, and are no narrower than those."""
    if not is_format_1(lines):
        return Figures(*lines)
    value, low, high, _ = lines
    found = Figures(value, low, high, value, 0 * value, 0 * value)
    if later is None:
        return found
    below = np.maximum(_FORMAT_1_WIDENING * (value - low), later.direct - later.low)
    above = np.maximum(_FORMAT_1_WIDENING * (high - value), later.high - later.direct)
    return replace(found, low=value - below, high=value + above)


def under(arrays: Arrays, prefix: str) -> Arrays:
    return {name[len(prefix) + 1 :]: values for name, values in arrays.items() if name.startswith(f"{prefix}.")}
