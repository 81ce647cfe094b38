"""What each column of a published table is, as the manifest, the workbook and the pages give it."""

from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from veilpress.publish.result import Table
from veilpress.spec.periods import Period
from veilpress.spec.readers import as_title

PARTS = {
    "low": "low end of 90% interval",
    "high": "high end of 90% interval",
    "change": "change",
    "change_low": "change, low end of 90% interval",
    "change_high": "change, high end of 90% interval",
    "flag": "flags",
}
"""The columns that go with a figure, by the end of their names."""


def self_contained(table: Table, period: Period) -> Table:
    """The table with its labels and its period. They come last, for programs that count columns."""
    data, added, descriptions = table.data, dict[str, str | None](), dict(table.descriptions)
    for key in (key for key in table.keys if table.labels.get(key)):
        codes, labels = (pa.array(each, pa.string()) for each in zip(*table.labels[key].items(), strict=True))
        name = unused(f"{key}_label", data.column_names)
        own = data[key].cast(pa.string())
        data = data.append_column(name, pc.coalesce(labels.take(pc.index_in(own, codes)), own))
        added[name], descriptions[name] = key, f"What the code in {key} stands for."
    name = unused("period", data.column_names)
    data = data.append_column(name, pa.repeat(table.period or str(period), data.num_rows))
    added[name], descriptions[name] = None, "The period that the figures are for."
    return replace(table, data=data, descriptions=descriptions, added=added)


def unused(name: str, taken: list[str]) -> str:
    """A name for an added column that gives way to a column of the spec's."""
    return unused(f"release_{name}", taken) if name.lower() in map(str.lower, taken) else name


def column_facts(table: Table) -> dict[str, dict[str, Any]]:
    """By name, each column's `title` and `role`: `key`, `label`, `period`, `figure`, one of its `PARTS`, or none."""
    facts: dict[str, dict[str, Any]] = {
        name: {"title": table.titles.get(name) or as_title(name)} for name in table.data.column_names
    }
    for name in table.keys:
        facts[name] |= {"role": "key"} | ({"parent_of": table.parents[name]} if name in table.parents else {})
    for name, key in table.added.items():
        facts[name] |= (
            {"title": f"{facts[key]['title']} (label)", "role": "label", "of": key} if key else {"role": "period"}
        )
    for name, figure in table.figures.items():
        given = {key: value for key, value in asdict(figure).items() if value is not None}
        facts[name] = {"role": "figure", **given}
        for part, words in PARTS.items():
            if f"{name}_{part}" in facts:
                facts[f"{name}_{part}"] = {"title": f"{figure.title} ({words})", "role": part, "of": name}
    return facts
