"""A table as CSV and as Parquet, and its Table Schema.

Text that a spreadsheet would run as a formula gets a leading apostrophe
(https://owasp.org/www-community/attacks/CSV_Injection). Numbers, and text that is only a number, do not.
"""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from veilpress.publish.columns import column_facts
from veilpress.publish.result import Table

_FORMULA = r"^([\t\r\n]|[\s\pZ]*[-=+@\x{FF0D}\x{FF1D}\x{FF0B}\x{FF20}])"
_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"
_TYPES = {
    "integer": pa.types.is_integer,
    "number": lambda type: pa.types.is_floating(type) or pa.types.is_decimal(type),
    "boolean": pa.types.is_boolean,
    "date": pa.types.is_date,
}


def as_csv(data: pa.Table, with_header: bool = True) -> bytes:
    columns = [_inert(each) if field_type(each.type) == "string" else _in_full(each) for each in flat(data).columns]
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        pa.table(columns, names=_header(data)), sink, pyarrow.csv.WriteOptions(include_header=with_header)
    )
    return bytes(sink.getvalue())


def annotated(table: Table) -> pa.Table:
    """The data with what its Table Schema says of each column, which Parquet keeps as the column's metadata."""
    fields = [
        field.with_metadata({"veilpress": json.dumps(described)})
        for field, described in zip(table.data.schema, schema(table)["fields"], strict=True)
    ]
    return pa.table(table.data.columns, schema=pa.schema(fields))


def schema(table: Table) -> dict[str, Any]:
    """It names no primary key, because Frictionless refuses the empty keys of roll-up rows."""
    fields, facts = [], column_facts(table)
    for shown, field in zip(_header(table.data), table.data.schema, strict=True):
        described: dict[str, Any]
        described = {"description": table.descriptions[field.name]} if field.name in table.descriptions else {}
        own = facts[field.name]
        described = {"title": own.pop("title"), **described, **({"veilpress": own} if own else {})}
        fields.append({"name": shown, "type": field_type(field.type), **described})
    return {"fields": fields, "missingValues": [""]}


def field_type(type: pa.DataType) -> str:
    values = type.value_type if pa.types.is_dictionary(type) else type
    return next((name for name, matches in _TYPES.items() if matches(values)), "string")


def flat(data: pa.Table) -> pa.Table:
    """The table with only numbers, booleans, dates and plain text."""
    return pa.table([_flat(column) for column in data.columns], names=data.column_names)


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        texts = [None if value is None else json.dumps(value) for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.string()) if field_type(column.type) == "string" else column


def _in_full(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers as such, since Arrow would write a total of 12,300,000,000 as 1.23e+10."""
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column


def _header(data: pa.Table) -> list[str]:
    return list(_inert(pa.chunked_array([data.column_names], pa.string())).to_pylist())


def _inert(text: pa.ChunkedArray) -> pa.ChunkedArray:
    values = pc.unique(text)
    live = values.filter(pc.and_not(*(pc.match_substring_regex(values, each) for each in (_FORMULA, _NUMBER))))
    if len(live) == 0:
        return text
    return pc.if_else(pc.is_in(text, live), pc.binary_join_element_wise("'", text, ""), text)
