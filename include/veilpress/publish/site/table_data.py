"""A table's values for its page. A large table's finer rows go into parts, which the page loads as it needs them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.formats.flags import flag_columns
from veilpress.publish.result import Figure, Table
from veilpress.publish.table_files import field_type, flat

VALUES_A_FILE = 100_000
"""About 0.7 MB, which a phone loads in a second or two."""
MOST_VALUES = 3_000_000
"""Of a table's files together: 100,000 rows of 30 columns. The downloads have the rest."""
PREVIEW_ROWS = 1_000
"""Of a table without keys, in which there is no cell to look for."""


def table_files(table: Table) -> dict[str, dict[str, Any]]:
    """The content of each file, by its name. Roll-up rows come first, and are the last to be left out."""
    name, data = f"site/{table.name}.js", table.data
    rows_a_file = max(1, VALUES_A_FILE // data.num_columns) if table.keys else PREVIEW_ROWS
    if not table.keys or data.num_rows <= rows_a_file:
        first = data.slice(0, rows_a_file)
        return {name: _first_file(table, first, first.num_rows)}

    keys_given = np.sum([data[key].is_valid().to_numpy() for key in table.keys], axis=0)
    kept = np.argsort(keys_given, kind="stable")[: MOST_VALUES // data.num_columns]
    by = max(table.keys, key=lambda key: pc.count_distinct(data[key]).as_py())
    rest = flat(data.take(kept[rows_a_file:])).sort_by(by)
    parts = {
        f"site/{table.name}.{number}.js": rest.slice(start, rows_a_file)
        for number, start in enumerate(range(0, rest.num_rows, rows_a_file), 1)
    }
    listed = {
        "by": by,
        "fewest_keys": int(keys_given[kept[rows_a_file]]),
        "files": [{"name": each, "codes": pc.unique(part[by]).to_pylist()} for each, part in parts.items()],
    }
    files = {name: _first_file(table, data.take(kept[:rows_a_file]), len(kept)) | {"parts": listed}}
    return files | {each: {"columns": _columns(part)} for each, part in parts.items()}


def as_script(key: str, content: Mapping[str, Any] | list[Any]) -> bytes:
    return (
        f"veilpress.receive({json.dumps(key)},{json.dumps(content, separators=(',', ':'), default=_plain)});\n".encode()
    )


def _first_file(table: Table, rows: pa.Table, on_page: int) -> dict[str, Any]:
    columns = _columns(flat(rows))
    for column in columns:
        name = column["name"]
        labels = table.labels.get(name, {})
        present = pc.unique(column["values"]).to_pylist() if labels else ()
        column |= {
            "type": field_type(column["values"].type),
            "description": table.descriptions.get(name, ""),
            "labels": [(code, labels[code]) for code in present if code in labels],
        }
        if figure := table.figures.get(name):
            column["estimates"] = _estimated(figure)
    return {"rows": table.data.num_rows, "on_page": on_page, "keys": table.keys, "columns": columns}


def _estimated(figure: Figure) -> dict[str, Any]:
    """A trend joins only columns that agree in each of these facts that both have, as the long CSV does."""
    facts = {key: getattr(figure, key) for key in ("measure", "per", "weighted", "edges", "divisor", "definition")}
    is_amount = figure.measure and figure.measured_in and figure.statistic != "bin"
    return facts | ({"measured_in": figure.measured_in} if is_amount else {})


def _columns(rows: pa.Table) -> list[dict[str, Any]]:
    flagged = flag_columns(rows.column_names)
    return [
        {"name": name, "values": rows[name], "flags": rows[flagged[name]] if name in flagged else None}
        for name in rows.column_names
        if name not in flagged.values()
    ]


def _plain(value: object) -> object:
    """Columns stay in Arrow until they are written, one at a time."""
    if not isinstance(value, pa.ChunkedArray):
        return str(value)
    if field_type(value.type) != "number":
        return value.to_pylist()
    numbers = value.cast(pa.float64())
    return pc.if_else(pc.is_finite(numbers), numbers, None).to_pylist()
