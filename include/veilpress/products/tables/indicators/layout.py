"""An indicator's table, and what it means in a reader's words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.indicators.operands import Operand
from veilpress.products.tables.indicators.plan import COLUMNS, IndicatorPlan, is_own_count
from veilpress.products.tables.layout import FLAG_MEANINGS, MODELLED, ROUGH, flag_column, relative_error
from veilpress.products.tables.wording import figure_of, interval_end
from veilpress.publish.result import Figure, Table
from veilpress.spec.readers import as_title, in_a_sentence


def lay_out(plan: IndicatorPlan, table: Table, rows: Integers, found: Operand, releases: Sequence[str]) -> Table:
    """Its codes are those of these `rows` of its table. `releases` are those that a year's figure adds up."""
    spec, known = plan.spec, np.isfinite(found.value)
    # The value agrees with the published figures, and the interval gives way to it, as theirs do.
    low, high = (
        end(each, np.where(known, found.value, each))
        for end, each in ((np.minimum, found.low), (np.maximum, found.high))
    )
    with np.errstate(invalid="ignore"):
        error = relative_error(Figures(found.value, low, high, found.centre, found.lasting, found.borrowed))
    at_least, limit = (found.at_least > 0) & np.isinf(high) & np.isfinite(low), spec.max_error or math.inf
    error = np.where(known & (at_least | np.isfinite(high - low)), error, np.inf)
    empty, unchecked = np.isnan(found.value) | (error > limit), found.unchecked > 0
    rough, modelled = (error > min(ROUGH, limit)) | unchecked, (found.borrowed > MODELLED) | unchecked

    whole = _adds_or_subtracts(plan) and plan.table.is_whole(spec.statistic)
    columns = [_column(np.where(empty, np.nan, each), whole) for each in (found.value, low, high)]
    columns.append(flag_column(rough, modelled, at_least, found.broken > 0, found.cut_short > 0))
    figure, keys = figure_for(plan), plan.keys
    descriptions = {
        "value": meaning(plan, releases) + " The data files hold a fraction: 0.125 is 12.5%." * figure.percent,
        "value_low": interval_end("low", "value") + " It is empty where no value is too low to be ruled out.",
        "value_high": interval_end("high", "value") + " It is empty where no value is too high to be ruled out.",
        "value_flag": f"Empty, or cautions about value. {FLAG_MEANINGS}",
    }
    return replace(
        table,
        name=plan.name,
        data=pa.table({key: table.data[key].take(rows) for key in keys} | dict(zip(COLUMNS, columns, strict=True))),
        title=spec.title or "",
        keys=tuple(keys),
        descriptions={key: table.descriptions[key] for key in keys} | descriptions,
        labels={key: each for key, each in table.labels.items() if key in keys},
        titles={key: each for key, each in table.titles.items() if key in keys},
        parents={key: each for key, each in table.parents.items() if key in keys},
        figures={"value": figure},
        period=str(plan.period.first_day.year) if spec.over else None,
    )


def figure_for(plan: IndicatorPlan) -> Figure:
    spec, given = plan.spec, _figure(plan, plan.spec.statistic)
    found = Figure(
        spec.title or as_title(plan.name), "year", given.measure, given.measure_title, given.per, given.weighted
    )
    if spec.comparison:
        found = replace(found, statistic=spec.comparison[0], percent=spec.comparison[0] == "gap")
    if _adds_or_subtracts(plan):
        found = replace(found, measured_in=given.measured_in, decimals=given.decimals, percent=given.percent)
    elif spec.population:
        found = replace(
            found, statistic="rate", measured_in=f"{given.measured_in or ''} per {_people(spec.per)}".strip()
        )
    elif spec.divided_by:
        bottom, (one, statistic) = _figure(plan, spec.divided_by), plan.table.resolve(spec.statistic)
        is_share = spec.per == 1 and is_own_count(plan.table, spec.divided_by) and given.measure is not None
        is_share = is_share and (statistic in one.bins or (statistic == "sum" and one.measure.is_share))
        measured_in = given.measured_in if spec.per == 1 and bottom.measure is None and statistic == "sum" else None
        found = replace(found, statistic="ratio", percent=is_share, measured_in=None if is_share else measured_in)
    chosen = spec.model_dump(include={"measured_in", "decimals", "percent"}, exclude_none=True)
    keys: Any = dict.fromkeys(("statistic", "ratio", "difference", "gap", "divided_by", "per", "over"), True)
    definition = spec.model_dump(mode="json", include=keys | {"standardise": {"over"}}, exclude_defaults=True)
    return replace(found, **chosen, definition=definition)


def meaning(plan: IndicatorPlan, releases: Sequence[str]) -> str:
    spec, what = plan.spec, f'"{_figure(plan, plan.spec.statistic).title}"'
    if spec.comparison:
        kind, column, codes = spec.comparison
        first, second = (_label(plan, column, code) for code in codes)
        sentence = {
            "ratio": f"{what} for {first}, divided by that for {second}.",
            "difference": f"{what} for {first}, less that for {second}.",
            "gap": f"How far {what} for {first} is below that for {second}, as a share of the latter.",
        }[kind]
    elif spec.divided_by:
        times = f", times {spec.per:,.12g}" * (spec.per != 1)
        sentence = f'{what}, divided by "{_figure(plan, spec.divided_by).title}"{times}.'
    elif spec.population:
        sentence = f"{what} per {_people(spec.per)}."
        if spec.standardise:
            over = " and ".join(in_a_sentence(plan.table.spec.title_of(name)) for name in plan.consumed)
            standard = "the whole population" if spec.standardise.standard == "pooled" else "a standard population"
            sentence = f"{sentence[:-1]}, if each group had the same mix of {over} as {standard}."
        if not plan.population.all():
            sentence += " A group has no row if the population of a part that it needs is 0."
    else:
        sentence = f"{what}."
    if spec.over:
        sentence += f" It is for all of {plan.period.first_day.year}, and adds up the releases {', '.join(releases)}."
    return sentence


def _adds_or_subtracts(plan: IndicatorPlan) -> bool:
    spec = plan.spec
    return not (spec.ratio or spec.gap or spec.divided_by or spec.population)


def _figure(plan: IndicatorPlan, column: str) -> Figure:
    return figure_of(*plan.table.resolve(column))


def _people(per: float) -> str:
    return "person" if per == 1 else f"{per:,.12g} people"


def _label(plan: IndicatorPlan, column: str, code: str) -> str:
    codes = plan.table.cube.dimensions.get(column)
    label = codes.labels[codes.codes.index(code)] if codes and codes.labels else ""
    return f'{in_a_sentence(plan.table.spec.title_of(column))} "{label or code}"'


def _column(values: Floats, whole: bool) -> pa.Array:
    missing = ~np.isfinite(values)
    values = np.where(missing, 0, values) + 0.0
    return pa.array(np.rint(values.clip(-(2**62), 2**62)).astype(np.int64) if whole else values, mask=missing)
