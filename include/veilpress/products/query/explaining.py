"""The error to expect, from the spec and the query alone."""

import math
from collections.abc import Iterator

from veilpress.intervals import Z90
from veilpress.mechanisms.query.relation import SelectedCells
from veilpress.mechanisms.query.requests import MOST_KEYS
from veilpress.products.query.kind import Query
from veilpress.products.query.statement import Statement
from veilpress.products.query.statistics import BINS, FOR_FIRST_BINS, Statistic

_ROWS = (1, 10, 100)
_FREQUENCIES = (1, 100, 10_000)


def explained(query: Query) -> Iterator[str]:
    measured, cells = query.measured, query.measured.cells
    if query.spend.pure:
        yield f"The answer is ε-differentially private at ε {float(query.spend.amount):g}, which is charged as ε² / 2."
    if measured.needs_delta:
        yield f"It takes δ {float(query.product.delta):g} of the delta_reserve, for {measured.needs_delta}."
    if cells:
        yield f"Groups: {cells.size:,}."
    else:
        yield f"Groups: those with more than about {query.selection.units_needed:,.0f} units."
    yield "Expected error from noise, 9 times in 10:"
    if measured.relation.keys:
        for most in _FREQUENCIES:
            margin = Z90 * query.join_counts.sd([[most, most]] * len(measured.relation.keys))
            yield f"  ±{_figure(margin)} if the most common value of each join key is in {most:,} rows"
        return
    planned = query.statistics(cells or SelectedCells((), ((),) * MOST_KEYS))
    statistics = {measured.stored[each.aggregate]: each for each in planned}
    for heading, name in _measured_columns(query.statement):
        if (statistic := statistics.get(name)) is None:
            continue
        if statistic.fixed_clip:
            yield f"  {heading}: {_error(statistic, statistic.fixed_clip)}"
        else:
            for rows in _ROWS:
                bound = f"{rows} row{'s' * (rows > 1)} a unit"
                yield f"  {heading}: {_error(statistic, statistic.clip_for(rows))}, at a bound of {bound}"
    if not all(statistic.fixed_clip for statistic in planned):
        yield "The bound is chosen privately when the query runs, or by --max-rows. Larger units are scaled down to it."


def _measured_columns(statement: Statement) -> Iterator[tuple[str, str]]:
    """Each stored column's name for the analyst, and its own. A quotient's error depends on the values."""
    for heading in statement.outputs:
        names = statement.stored_for(heading)
        yield from zip([heading] if len(names) == 1 else [f"the top of {heading}", "its bottom"], names, strict=True)


def _error(statistic: Statistic, clip: float) -> str:
    aggregate, margin = statistic.aggregate, statistic.main.margin * clip
    match aggregate.function:
        case "sum":
            return f"±{_figure(margin * statistic.scale)}"
        case "avg":
            low, high = aggregate.bounds
            return f"up to ±{_figure(margin * (high - low) / math.sqrt(2) / 1000)} in a group of 1,000 rows"
        case "quantile":
            margin = (statistic.main * (1 - FOR_FIRST_BINS)).margin * clip
            return f"±{_figure(margin * math.sqrt(BINS * aggregate.share * (1 - aggregate.share)))} rows in rank"
        case "mode":
            scale = clip * statistic.main.sd / (math.sqrt(2) if statistic.main.pure else 2)
            return f"within {_figure(scale * math.log(10 * len(aggregate.categories)))} rows of the top category"
    return f"±{_figure(margin)}"


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
