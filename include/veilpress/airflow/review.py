"""A frozen release as an approver may see it: noisy tables, and never rows."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from veilpress.airflow import markdown
from veilpress.charge.caps import cost_in_words
from veilpress.charge.events import Charge
from veilpress.formats.flags import FLAGS, flag_columns, flags_in
from veilpress.publish.frozen import frozen_tables, read_frozen
from veilpress.publish.result import Table
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.base import Store


@dataclass(frozen=True)
class ShownTable:
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    length: int
    """Of the whole table, of which `rows` may be a part."""
    labels: int
    """How many of the first columns say which cell a row is about."""
    cautions: list[str]
    """A sentence for each flag in the whole table, since an approver may not read every row."""


@dataclass(frozen=True)
class Review:
    summary: str
    audience: str
    tables: list[ShownTable]


def review(private: Store, release: ReleaseId, rows: slice) -> Review:
    """What is not bound for the public store has no tables here: microdata is rows, and Airflow must not hold any."""
    frozen = read_frozen(private, release)
    tables = frozen_tables(private, release) if frozen.audience == "public" else ()
    return Review(frozen.summary, frozen.audience, [_shown(table, rows) for table in tables])


def _shown(table: Table, rows: slice) -> ShownTable:
    """Each figure with its interval and its flags beside it, and each code with its label."""
    names = table.data.column_names
    flagged = flag_columns(names)
    beside = {f"{name}_{end}" for name in names for end in ("low", "high")} | set(flagged.values())
    header = [*table.keys, *(name for name in names if name not in table.keys and name not in beside)]

    def text(row: dict[str, Any], name: str) -> str:
        value = row[name]
        if name in table.keys:
            label = table.labels.get(name, {}).get(str(value), "")
            return "all" if value is None else f"{value} {label}".strip()
        flags = [FLAGS[flag].words for flag in flags_in(row[flagged[name]])] if name in flagged else []
        figure = "not published" if value is None and flags else _figure(value)
        return ", ".join([figure + _interval(row.get(f"{name}_low"), row.get(f"{name}_high")), *flags])

    shown = [[text(row, name) for name in header] for row in table.data[rows].to_pylist()]
    title, cautions = table.title or table.name, _cautions(table, list(flagged.values()))
    return ShownTable(table.name, title, header, shown, table.data.num_rows, len(table.keys), cautions)


def _cautions(table: Table, columns: list[str]) -> list[str]:
    counts = Counter[str]()
    for column in columns:
        for each in table.data[column].value_counts().to_pylist():
            counts.update(dict.fromkeys(flags_in(each["values"]), each["counts"]))
    figures = table.data.num_rows * len(columns)
    return [
        f"{flag.words.capitalize()} ({counts[name]:,} of {figures:,} figures): {flag.meaning}"
        for name, flag in FLAGS.items()
        if counts[name]
    ]


def _interval(low: float | None, high: float | None) -> str:
    if low is None:
        return ""
    return f" ({_figure(low)} or more)" if high in (None, math.inf) else f" ({_figure(low)} to {_figure(high)})"


def _figure(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cost_for_approvers(charge: Charge) -> str:
    """In Markdown."""
    if charge.outside_promise:
        return "These rows are **not differentially private**. They go to the restricted store, and are not shown here."
    counting = ", with the whole allowance counted" if charge.cost.individual else ""
    return (
        f"It cost **ρ {cost_in_words(charge.rho, charge.cost.individual)}**, which brought the account "
        f"{markdown.plain(charge.account)} to ε {charge.loss.epsilon:.3g} at δ {charge.loss.delta:g}{counting}. "
        "Rejecting it refunds nothing."
    )
