"""A table's columns, with their names and descriptions."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Table
from veilpress.spec.periods import Period

_ENDS = ("", "_low", "_high")


def column_names(plan: TablePlan) -> list[str]:
    """Every column that a release of the table may have."""
    keys = [column for name, codes in plan.cube.dimensions.items() for column in (name, *codes.parents)]
    return keys + [name + change + end for name, _, _ in _shown(plan) for change in ("", "_change") for end in _ENDS]


def lay_out(
    plan: TablePlan,
    rows: Integers,
    figures: Mapping[str, Figures],
    changes: Mapping[str, Figures],
    since: Period | None,
) -> Table:
    columns, descriptions = {}, {}
    for name, (texts, position) in plan.cube.keys(rows).items():
        columns[name] = pa.array(texts, pa.string()).take(pa.array(position, mask=position < 0))
        title = plan.spec.columns[name].title if name in plan.cube.dimensions else None
        descriptions[name] = f"{title or name}. Empty where the row is a total over it."
    keys = tuple(columns)

    for suffix, of_statistic in (("", figures), ("_change", changes)):
        for shown, statistic, divisor in _shown(plan):
            if (each := of_statistic.get(statistic)) is None:
                continue
            name = shown + suffix
            for end, values in zip(_ENDS, (each.value, each.low, each.high), strict=True):
                columns[name + end] = _rounded(plan, statistic, values, divisor)
            if suffix:
                descriptions[name] = f"The change in {shown} since {since}. Empty where the row was not published then."
            else:
                descriptions[name] = (
                    _described(plan, statistic) if shown == statistic else f"{statistic} / {divisor:g}."
                )
            descriptions[f"{name}_low"] = f"The low end of the 90% interval of {name}."
            descriptions[f"{name}_high"] = f"The high end of the 90% interval of {name}."

    dimensions = plan.cube.dimensions.items()
    labels = {name: dict(zip(codes.codes, codes.labels, strict=True)) for name, codes in dimensions if codes.labels}
    return Table(plan.name, pa.table(columns), keys, plan.table.title or "", descriptions, labels)


def _shown(plan: TablePlan) -> Iterator[tuple[str, str, float]]:
    """Each column's name, its statistic, and what that is divided by."""
    yield from ((name, name, 1.0) for name in plan.statistics)
    for scale, divisor in plan.table.also_in.items():
        yield from ((f"{name}_{scale}", name, divisor) for name in plan.table.amounts)


def _rounded(plan: TablePlan, statistic: str, values: Floats, divisor: float) -> pa.Array:
    missing = np.isnan(values)
    if statistic not in plan.table.amounts:
        return pa.array(np.rint(np.where(missing, 0, values).clip(-(2**62), 2**62)).astype(np.int64), mask=missing)
    low, high = plan.measure.bounds
    finest = min((high - low) / 1e5, low / 1e3 if plan.measure.scale == "log" else math.inf) / divisor
    return pa.array(np.round(values / divisor, min(max(2, -math.floor(math.log10(finest))), 100)) + 0.0, mask=missing)


def _described(plan: TablePlan, statistic: str) -> str:
    table, unit = plan.table, plan.spec.unit_name
    if statistic == "units":
        return f"The number of units ({unit}). A total counts a unit once for each of its finest cells."
    if statistic == "rows":
        return "The number of rows."
    measure = plan.measure.title or table.measure
    votes = "rows" if table.per == "row" else f"votes (each unit's median in each of the finest cells, by {unit})"
    if statistic in plan.bins:
        low, high = plan.bins[statistic]
        reach = "to" if statistic == f"histogram_{len(plan.bins)}" else "to under"
        return f"The number of {votes} with {measure} from {low:.12g} {reach} {high:.12g}."
    name = f"Percentile {int(statistic[1:])}" if statistic in table.quantiles else f"The {statistic}"
    return f"{name} of {measure} over {votes}."
