"""A table's columns, with their names, flags and descriptions."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from veilpress.arrays import Floats, Integers
from veilpress.formats.flags import FLAGS
from veilpress.products.rounding import rounded
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.wording import explained, figure_of, interval_end, key_meaning, rescaled
from veilpress.publish.result import Table

ROUGH = 0.25
"""A figure is `rough` if half its interval is more than this share of it: a coefficient of variation of 15%."""
MODELLED = 0.5
"""A figure is `modelled` if more than this share of it is borrowed."""

_ENDS = ("", "_low", "_high")
_FLAG_TEXTS = [
    " ".join(flag for bit, flag in enumerate(FLAGS) if number >> bit & 1) for number in range(2 ** len(FLAGS))
]
FLAG_MEANINGS = " ".join(f"{name}: {flag.meaning}" for name, flag in FLAGS.items())


@dataclass(frozen=True)
class Before:
    """The release that changes are against."""

    name: str
    figures: Callable[[str], Figures | None]
    """A statistic's figures then, for today's rows, with NaN where it had none."""
    broken: Callable[[str], Mask]
    """The rows in which a statistic meant something else then."""


def column_names(plan: TablePlan) -> list[str]:
    """Every column that a release of the table may have."""
    keys = [column for name, codes in plan.cube.dimensions.items() for column in (name, *codes.parents)]
    ends = [change + end for change in ("", "_change") for end in _ENDS]
    return keys + [name + end for name, _, _ in _shown(plan) for end in (*ends, "_flag")]


def lay_out(
    plan: TablePlan, rows: Integers, figures: Mapping[str, Figures], before: Before | None, unchecked: bool
) -> Table:
    """Figures that are `unchecked` are all flagged. Flags come last, for programs that count columns."""
    columns, descriptions, dimensions = {}, {}, plan.cube.dimensions.items()
    parents = {parent: name for name, codes in dimensions for parent in codes.parents}
    for name, (texts, position) in plan.cube.keys(rows).items():
        columns[name] = pa.array(texts, pa.string()).take(pa.array(position, mask=position < 0))
        descriptions[name] = key_meaning(plan, parents.get(name, name), name)
    keys = tuple(columns)

    def add(name: str, statistic: str, each: Figures, divisor: float, empty: Mask, description: str) -> None:
        for end, values in zip(_ENDS, (each.value, each.low, each.high), strict=True):
            columns[name + end] = _resolved(*plan.resolve(statistic), np.where(empty, np.nan, values), divisor, end)
        descriptions[name] = description
        descriptions[f"{name}_low"] = interval_end("low", name)
        descriptions[f"{name}_high"] = interval_end("high", name)

    limit, about = plan.table.max_error or math.inf, {}
    for shown, statistic, divisor in _shown(plan):
        about[shown] = figure_of(*plan.resolve(statistic))
        if shown != statistic:
            about[shown] = rescaled(about[shown], shown.removeprefix(f"{statistic}_"), divisor)
        description = explained(*plan.resolve(statistic), about[shown])
        add(shown, statistic, figures[statistic], divisor, relative_error(figures[statistic]) > limit, description)
    for shown, statistic, divisor in _shown(plan) if before else ():
        if before and (then := before.figures(statistic)):
            too_rough = (relative_error(figures[statistic]) > limit) | (relative_error(then) > limit)
            empty = before.broken(statistic) | too_rough
            description = f"The change in {shown} since {before.name}. Empty where the two cannot be compared."
            add(f"{shown}_change", statistic, figures[statistic].since(then), divisor, empty, description)
    for shown, statistic, _ in _shown(plan):
        each = figures[statistic]
        error, broken = relative_error(each), before.broken(statistic) if before else False
        flags = (
            (error > min(ROUGH, limit)) | unchecked,
            (each.borrowed > MODELLED) | unchecked,
            np.isinf(each.high) & np.isfinite(each.low),
            broken,
            plan.linked.is_cut_short,
        )
        columns[f"{shown}_flag"] = flag_column(*flags)
        descriptions[f"{shown}_flag"] = f"Empty, or cautions about {shown}. {FLAG_MEANINGS}"

    labels = {name: dict(zip(codes.codes, codes.labels, strict=True)) for name, codes in dimensions if codes.labels}
    labels |= {parent: dict(own) for _, codes in dimensions for parent, own in codes.parent_labels.items()}
    titles = {name: plan.spec.title_of(name) for name in keys}
    title = plan.table.title or ""
    return Table(plan.name, pa.table(columns), keys, title, descriptions, labels, about, titles, parents)


def flag_column(*flags: Mask | bool) -> pa.Array:
    """From the rows that have each of `FLAGS`, in order."""
    number = sum(np.asarray(flag, np.int64) << bit for bit, flag in enumerate(flags))
    return pa.array(_FLAG_TEXTS, pa.string()).take(number)


def relative_error(figures: Figures) -> Floats:
    """Half the interval as a share of the figure, as they are rounded. One with no upper end goes by its lower half."""
    value, low, high = rounded(figures.value, figures.low, figures.high)
    half = np.where(np.isinf(high), value - low, (high - low) / 2)
    return np.asarray(half / np.maximum(np.abs(value), 1e-200))


def _shown(plan: TablePlan) -> Iterator[tuple[str, str, float]]:
    """Each column's name, its statistic, and what that is divided by."""
    yield from ((name, name, 1.0) for name in plan.statistics)
    for one in plan.by_measure:
        for scale, divisor in one.also_in.items():
            yield from ((f"{name}_{scale}", name, divisor) for name in map(one.column, one.amounts))


def _resolved(plan: TablePlan, statistic: str, values: Floats, divisor: float, end: str) -> pa.Array:
    """To what the measure's bounds resolve, with an interval's ends outwards. `rounding` then goes by the noise."""
    missing = ~np.isfinite(values)
    values = np.where(missing, 0, values)
    if plan.is_whole(statistic):
        return pa.array(np.rint(values.clip(-(2**62), 2**62)).astype(np.int64), mask=missing)
    measure = plan.weight if plan.weight and statistic not in plan.amounts else plan.measure
    low, high = measure.bounds
    finest = min((high - low) / 1e5, low / 1e3 if measure.scale == "log" else math.inf) / divisor
    if plan.weight and statistic not in plan.averages:  # Case weights may be far below their upper bound.
        finest = min(finest, (np.abs(values).max(initial=0) or math.inf) / 1e7)
    decimals = min(max(2, -math.floor(math.log10(finest))), 100)
    outwards = {"": 0, "_low": -0.499, "_high": 0.499}[end] * 10.0**-decimals
    return pa.array(np.round(values / divisor + outwards, decimals) + 0.0, mask=missing)
