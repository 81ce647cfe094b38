"""HAVING, ORDER BY, LIMIT and headings. They act on the stored noisy answer, so they are free."""

import pyarrow as pa

from veilpress.mechanisms.query.expressions import Field, Frame
from veilpress.products.query.statement import Statement


def presented(statement: Statement, answer: pa.Table) -> pa.Table:
    frame = Frame(
        len(answer),
        lambda field: answer[field.name].to_numpy().astype(float if isinstance(field, Field) else object),
    )
    kept = answer.filter(pa.array(frame.holds(statement.having)))
    if statement.order:
        kept = kept.sort_by(list(statement.order))
    return pa.table(
        {
            heading + end: kept[name + end][: statement.limit]
            for heading, name in statement.outputs.items()
            for end in ("", "_low", "_high")
            if name + end in kept.column_names
        }
    )
