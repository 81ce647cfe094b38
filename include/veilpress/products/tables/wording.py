"""What a table's columns mean, in a reader's words."""

import re
from dataclasses import replace

from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Figure
from veilpress.spec.columns import Measure
from veilpress.spec.readers import as_title, in_a_sentence

_SHARES = {10: "a tenth", 20: "a fifth", 25: "a quarter", 50: "half", 75: "three quarters", 90: "nine tenths"}
_PARTS_OF_A_YEAR = {4: "a quarter", 12: "a month", 26: "a fortnight", 52: "a week", 2080: "an hour"}
"""2,080 hours are 52 weeks of 40, the full-time year of `annual_pay`."""
_SAMPLING_ERROR = " If these are a survey's weights, the interval does not cover its sampling error."


def figure_of(plan: TablePlan, statistic: str) -> Figure:
    unit, row = plan.spec.unit_noun, plan.spec.row_noun
    if statistic == "distinct_units":
        return Figure(f"{as_title(unit.many)}, each once", statistic, measured_in=unit.many, decimals=0)
    if statistic in ("units", "rows"):
        counted = unit if statistic == "units" else row
        return Figure(as_title(counted.many), statistic, measured_in=counted.many, decimals=0)
    table, weight = plan.table, plan.weight
    if weight and statistic == "weighted":
        title = weight.title or f"Weighted number of {row.many}"
        return Figure(title, statistic, weighted=True, measured_in=weight.measured_in, decimals=_places(weight))
    measure, each = plan.measure, row if table.per == "row" else unit
    title = plan.spec.title_of(plan.measure_name or "")
    found = Figure(title, statistic, plan.measure_name, title, table.per, weighted=weight is not None)
    if statistic in plan.bins:
        heading = f"{as_title(each.many)} with {in_a_sentence(title)} {_span(plan, statistic)}"
        found = replace(found, title=heading, statistic="bin", measured_in=each.many, decimals=0)
        if weight:
            found = replace(
                found, title=f"{heading}, weighted", measured_in=weight.measured_in, decimals=_places(weight)
            )
        return replace(found, edges=plan.bins[statistic])
    if statistic == "sum":
        decimals = _places(weight) if weight and measure.is_flag else measure.decimals_of_a_sum
        return replace(found, title=f"{title}: total", measured_in=measure.measured_in, decimals=decimals)
    found = replace(found, measured_in=measure.measured_in, decimals=measure.decimals, percent=measure.is_share)
    if statistic == "mean":
        is_rate = measure.is_share and measure.is_flag and table.per == "row"
        return replace(found, title=f"{title}: share of {each.many}" if is_rate else f"{title}: mean per {each.one}")
    rank = int(statistic[1:])
    place = f"median {each.one}" if rank == 50 else f"{_ordinal(rank)} percentile of {each.many}"
    return replace(found, title=f"{title}: {place}", statistic="quantile", level=rank / 100)


def rescaled(figure: Figure, scale: str, divisor: float) -> Figure:
    """The figure on a scale of `also_in`."""
    yearly = re.fullmatch(r"(.*) (a|per) year", figure.measured_in or "")
    if yearly and divisor in _PARTS_OF_A_YEAR:
        measured_in: str | None = f"{yearly[1]} {_PARTS_OF_A_YEAR[int(divisor)]}"
    else:
        measured_in = figure.measured_in and f"{figure.measured_in}, divided by {divisor:,.12g}"
    title = f"{figure.title}, {scale.replace('_', ' ')}"
    return replace(figure, title=title, measured_in=measured_in, decimals=None, percent=False, divisor=divisor)


def explained(plan: TablePlan, statistic: str, figure: Figure) -> str:
    """A figure's description."""
    sentences = [meaning(plan, statistic)]
    if figure.percent:
        sentences.append("The data files hold a fraction: 0.125 is 12.5%.")
    elif figure.measured_in and statistic in plan.table.amounts:
        sentences.append(f"In {figure.measured_in}.")
    elif figure.divisor:
        sentences.append(f"Divided by {figure.divisor:,.12g}.")
    return " ".join(sentences)


def meaning(plan: TablePlan, statistic: str) -> str:
    unit, row = plan.spec.unit_noun, plan.spec.row_noun
    capped = f" Each {unit.one} counts for at most {plan.max_rows:,} {row.many}." if plan.max_rows else ""
    if statistic == "units":
        again = f" A total counts each {unit.one} once for every group in which it appears."
        return f"The number of {unit.many}." + again * bool(plan.table.by and plan.spec.unit != "row")
    if statistic == "distinct_units":
        return (
            f"The number of different {unit.many}. Each counts once in a total too, so the groups do not add up to it."
        )
    if statistic == "rows":
        return f"The number of {row.many}.{capped}"
    weight = in_a_sentence(plan.spec.title_of(plan.table.weight)) if plan.table.weight else None
    if statistic == "weighted":
        return f"What the {row.many} stand for: the total of their {weight}.{capped}{_SAMPLING_ERROR}"
    title = plan.spec.title_of(plan.measure_name or "")
    measure, is_typical = in_a_sentence(title), plan.table.per == "unit" and plan.spec.unit != "row"
    if is_typical:
        many, value = unit.many, f"the {measure} of their typical {row.one}"
        note = (
            f" Each {unit.one} counts once in a group, with the median of its {row.many} there, so this can be far "
            f"from the same figure for all {row.many}."
        )
    else:
        many, value = row.many, f"the {measure}"
        note = capped or f" Each {row.one} counts once, whatever its {unit.one}." * (plan.spec.unit != "row")
    if weight:
        note = f" Each {row.one} counts as often as its {weight} says.{capped}{_SAMPLING_ERROR}"
    if statistic in plan.bins:
        return f"The number of {many} for which {value} is {_span(plan, statistic)}.{note}"
    if statistic in plan.table.quantiles:
        rank = int(statistic[1:])
        share, side = (rank, "less") if rank < 50 else (100 - rank, "more")
        return f"For {_SHARES.get(share, f'{share}%')} of {many}, {value} is this or {side}.{note}"
    if plan.measure.is_flag and not is_typical:
        return f'The {"share" if statistic == "mean" else "number"} of {many} that count as "{title}".{note}'
    return f"The {'average' if statistic == 'mean' else 'total'}, over {many}, of {value}.{note}"


def key_meaning(plan: TablePlan, dimension: str, column: str) -> str:
    """Of a dimension's own column, or of a parent's."""
    if dimension in plan.overlapping:
        return f"{plan.spec.title_of(column)}. {overlap(plan, dimension)}"
    return f"{plan.spec.title_of(column)}. A row with no code here is a total over it."


def overlap(plan: TablePlan, dimension: str) -> str:
    return (
        f"Each {plan.spec.row_noun.one} counts once under every {in_a_sentence(plan.spec.title_of(dimension))} that it "
        "has, so these groups do not add up, and there is no total over them."
    )


def interval_end(end: str, name: str) -> str:
    return (
        f"The {end} end of the 90% interval of {name}. It shows how sure that figure is, and not how much the values "
        "behind it differ."
    )


def _places(weight: Measure) -> int | None:
    """The most decimal places of a weighted count. Weights that may reach 10 are taken to count whole things."""
    return 0 if weight.decimals is None and weight.bounds[1] >= 10 else weight.decimals


def _span(plan: TablePlan, statistic: str) -> str:
    """The first and the last bin also hold the values beyond the bounds."""
    low, high = (f"{100 * edge:.12g}%" if plan.measure.is_share else f"{edge:,.12g}" for edge in plan.bins[statistic])
    names = list(plan.bins)
    if statistic == names[-1]:
        return f"{low} or more"
    return f"under {high}" if statistic == names[0] else f"from {low} to under {high}"


def _ordinal(rank: int) -> str:
    return f"{rank}{'th' if 10 < rank < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(rank % 10, 'th')}"
