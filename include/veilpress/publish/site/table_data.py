"""A table's values for its page. A large table is cut to what a browser takes at once; the downloads have it all."""

import json
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.formats.flags import FLAGS, flag_columns
from veilpress.publish.result import Table
from veilpress.publish.table_files import field_type, flat
from veilpress.spec.release_id import ReleaseId

MOST_VALUES = 500_000
FEWEST_ROWS = 5_000
PREVIEW_ROWS = 1_000
"""Of a table without keys, in which there is no cell to look for."""


def table_script(release: ReleaseId, table: Table) -> bytes:
    data = flat(_shown(table))
    labels, flagged = {}, flag_columns(data.column_names)
    for name in set(table.labels) & set(data.column_names):
        present = set(pc.unique(data[name]).to_pylist())
        labels[name] = {code: label for code, label in table.labels[name].items() if code in present}
    content = {
        "rows": table.data.num_rows,
        "keys": table.keys,
        "flags": {name: asdict(flag) for name, flag in FLAGS.items()},
        "columns": [
            {
                "name": name,
                "type": field_type(column.type),
                "description": table.descriptions.get(name, ""),
                "labels": list(labels.get(name, {}).items()),
                "values": _values(column),
                "flags": data[flagged[name]].to_pylist() if name in flagged else None,
            }
            for name, column in zip(data.column_names, data.columns, strict=True)
            if name not in flagged.values()
        ],
    }
    arguments = json.dumps([f"{release}/site/{table.name}.js", content], separators=(",", ":"), default=str)
    return f"veilpress.receive(...{arguments});\n".encode()


def _shown(table: Table) -> pa.Table:
    """Roll-up rows are the last to go."""
    if not table.keys:
        return table.data.slice(0, PREVIEW_ROWS)
    limit = max(FEWEST_ROWS, MOST_VALUES // table.data.num_columns)
    if table.data.num_rows <= limit:
        return table.data
    fineness = np.sum([table.data[key].is_valid().to_numpy() for key in table.keys], axis=0)
    return table.data.take(np.sort(np.argsort(fineness, kind="stable")[:limit]))


def _values(column: pa.ChunkedArray) -> list[object]:
    if field_type(column.type) == "number":
        column = column.cast(pa.float64())
        column = pc.if_else(pc.is_finite(column), column, None)
    return list(column.to_pylist())
