"""A table's columns as a sheet shows them: labels beside codes, each figure with its interval and flags, no gaps."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.publish.columns import PARTS, column_facts
from veilpress.publish.result import Figure, Table
from veilpress.publish.table_files import field_type, flat
from veilpress.publish.workbook.sheets import Column

TOTAL = "All"
NOT_AVAILABLE = "[x]"
"""The Analysis Function's shorthand."""
_MOST_PLACES = 15


def sheet_columns(table: Table, rows: int) -> dict[str, Column]:
    """By their names in the CSV file. Of a table that has more `rows`, the finest are left out."""
    data, facts = flat(_coarsest(table, rows)), column_facts(table)
    columns, formats = {}, dict[tuple[str, bool], list[str]]()
    for name in _in_reading_order(facts):
        role, heading = facts[name].get("role"), facts[name]["title"]
        if field_type(data[name].type) not in ("integer", "number"):
            texts = data[name].cast(pa.string())
            if role in ("key", "label"):
                texts = pc.if_else(data[facts[name].get("of", name)].is_null(), TOTAL, texts)
            columns[name] = Column(heading, texts.to_pylist())
            continue
        owner = facts[name].get("of", name)
        figure = table.figures.get(owner) or Figure(heading, "")
        is_change = str(role).startswith("change")
        if (owner, is_change) not in formats:
            start = f"{owner}_change" if is_change else owner
            ends = [each for each in (start, f"{start}_low", f"{start}_high") if each in facts]
            formats[owner, is_change] = _number_formats(data.select(ends), figure)
        if figure.percent:
            heading += " (percentage points)" if is_change or figure.statistic == "difference" else " (%)"
        elif figure.measured_in and figure.measured_in.lower() not in heading.lower():
            heading += f" ({figure.measured_in})"
        values = [each if each is not None and each - each == 0 else NOT_AVAILABLE for each in data[name].to_pylist()]
        columns[name] = Column(heading, values, formats[owner, is_change])
    return columns


def _in_reading_order(facts: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    parts: dict[str, dict[str, str]] = {}
    for name, own in facts.items():
        if "of" in own:
            parts.setdefault(own["of"], {})[own["role"]] = name
    order = dict.fromkeys(("label", "low", "high", "flag", *PARTS))
    for name, own in facts.items():
        if "of" not in own and own.get("role") != "period":
            yield name
            yield from (parts[name][role] for role in order if role in parts.get(name, ()))


def _coarsest(table: Table, rows: int) -> pa.Table:
    if table.data.num_rows <= rows or not table.keys:
        return table.data.slice(0, rows)
    fineness = np.sum([table.data[key].is_valid().to_numpy() for key in table.keys], axis=0)
    return table.data.take(np.sort(np.argsort(fineness, kind="stable")[:rows]))


def _number_formats(ends: pa.Table, figure: Figure) -> list[str]:
    """For each row: the figure's `decimals`, or else as many places as it and its interval were rounded to."""
    places = np.full(ends.num_rows, figure.decimals or 0)
    if figure.decimals is None:
        values = np.array([each.cast(pa.float64(), safe=False).to_numpy() for each in ends.columns])
        values = np.where(np.isfinite(values), values, 0) * (100 if figure.percent else 1)
        for fewer in range(_MOST_PLACES):
            places += (np.abs(values - values.round(fewer)) > 1e-13 * np.abs(values)).any(axis=0)
    formats = [f"#,##0.{'0' * each}".removesuffix(".") + "%" * figure.percent for each in range(_MOST_PLACES + 1)]
    return [formats[each] for each in places]
