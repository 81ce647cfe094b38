"""Quotients, HAVING, ORDER BY, LIMIT and headings. They act on the stored noisy answer, so they are free."""

import numpy as np
import pyarrow as pa

from veilpress.mechanisms.query.expressions import Field, Frame
from veilpress.products.query.statement import Statement
from veilpress.products.quotients import Interval, quotient
from veilpress.products.rounding import rounded

_ENDS = ("", "_low", "_high")


def presented(statement: Statement, answer: pa.Table) -> pa.Table:
    answer = _with_quotients(statement, answer)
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
            for end in _ENDS
            if name + end in kept.column_names
        }
    )


def _with_quotients(statement: Statement, answer: pa.Table) -> pa.Table:
    """Each aggregate has noise of its own. An end that is open is NULL, as is a quotient whose bottom came out as 0."""
    for name, each in statement.quotients.items():
        top, bottom = (_interval(answer, statement.measured.stored[part]) for part in (each.top, each.bottom))
        found = quotient(top, bottom)
        unknown = answer[statement.measured.stored[each.top]].is_null().to_numpy()
        unknown = unknown | answer[statement.measured.stored[each.bottom]].is_null().to_numpy()
        value, low, high = (end * each.factor for end in (found.centre, found.low, found.high))
        for end, values in zip(_ENDS, rounded(np.where(unknown, np.nan, value), low, high), strict=True):
            answer = answer.append_column(name + end, pa.array(values, mask=~np.isfinite(values)))
    return answer


def _interval(answer: pa.Table, name: str) -> Interval:
    """A mean or a quantile that is empty may be anywhere in its interval."""
    value, low, high = (answer[name + end].to_numpy().astype(np.float64) for end in _ENDS)
    return Interval(np.where(np.isnan(value), (low + high) / 2, value), low, high)
