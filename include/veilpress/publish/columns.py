"""What each column of a published table is, as the manifest, the workbook and the pages give it."""

from dataclasses import asdict
from typing import Any

from veilpress.publish.result import Table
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


def column_facts(table: Table) -> dict[str, dict[str, Any]]:
    """By name, each column's `title` and, if it is a key, a figure or one of a figure's `PARTS`, that as its `role`."""
    facts: dict[str, dict[str, Any]] = {
        name: {"title": table.titles.get(name) or as_title(name)} for name in table.data.column_names
    }
    for name in table.keys:
        facts[name] |= {"role": "key"} | ({"parent_of": table.parents[name]} if name in table.parents else {})
    for name, figure in table.figures.items():
        given = {key: value for key, value in asdict(figure).items() if value is not None}
        facts[name] = {"role": "figure", **given}
        for part, words in PARTS.items():
            if f"{name}_{part}" in facts:
                facts[f"{name}_{part}"] = {"title": f"{figure.title} ({words})", "role": part, "of": name}
    return facts
