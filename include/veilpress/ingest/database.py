"""An extract that is the result of a query."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from veilpress.errors import UnavailableError, UsageError
from veilpress.spec.periods import Period
from veilpress.spec.source import Source
from veilpress.stores.place import Place
from veilpress.tabular.batch import Batch, numbered
from veilpress.tabular.headings import positions
from veilpress.tabular.refusal import Refusal
from veilpress.text.spelling import as_text

_ROWS = 50_000


def read(place: Place, wanted: Sequence[str], source: Source, period: Period | None) -> Iterator[Batch]:
    """The transaction is never committed."""
    statement, name = _statement(source, period), source.connection
    try:
        engine = sqlalchemy.create_engine(place.url, poolclass=sqlalchemy.NullPool, hide_parameters=True)
    except (ArgumentError, ImportError, ValueError):
        raise UsageError(f'The connection "{name}" is no SQLAlchemy URL, or its driver is not installed.') from None
    try:
        connection = engine.connect()
    except SQLAlchemyError:
        raise UnavailableError(
            f'The database of the connection "{name}" did not answer, or did not accept the login. Nothing was charged.'
        ) from None
    with connection:
        try:
            result = connection.execution_options(stream_results=True).execute(statement)
            places = positions(list(result.keys()), wanted, "The result of source.query")
            before = 0
            for rows in result.partitions(_ROWS):
                columns = list(zip(*rows, strict=True))
                cells = pa.record_batch({each: _array(columns[at], source) for each, at in places.items()})
                yield Batch(cells, numbered(before, len(rows)))
                before += len(rows)
        except SQLAlchemyError as error:
            if getattr(error, "connection_invalidated", False):
                raise UnavailableError(f'The connection "{name}" broke off. Nothing was charged.') from None
            raise Refusal("The database refused source.query. Correct it.", error) from None


def _statement(source: Source, period: Period | None) -> sqlalchemy.TextClause:
    query = (source.query or "").replace("'{period}'", ":period").replace("{period}", ":period")
    statement = sqlalchemy.text(query)
    named = set(statement.compile().params)
    if unknown := named - {"period", "period_start", "period_end"}:
        raise UsageError(f"source.query has :{min(unknown)}. It may have :period, :period_start and :period_end.")
    if not named:
        return statement
    if period is None:
        raise UsageError("source.query depends on the period. Give a --period.")
    values = {"period": str(period), "period_start": period.first_day, "period_end": period.shifted(1).first_day}
    return statement.bindparams(**{name: values[name] for name in named})


def _array(cells: Sequence[Any], source: Source) -> pa.Array:
    """Always texts. SQLite lets a column mix types, and a cell must be spelt the same whatever its neighbours are."""
    decimal, kinds = source.decimal or ".", set(map(type, cells))
    if kinds <= {str, type(None)}:
        return pa.array(cells, pa.string())
    texts = pa.array([_text(cell, decimal) for cell in cells], pa.string())
    if float not in kinds:
        return texts
    floats = pa.array([cell if type(cell) is float else None for cell in cells], pa.float64())
    return pc.coalesce(texts, pc.replace_substring(as_text(floats), ".", decimal))


def _text(cell: object, decimal: str) -> str | None:
    """None for a float too, which is spelt as in a Parquet file."""
    if cell is None or type(cell) is float:
        return None
    if isinstance(cell, bytes | memoryview):
        return cell.hex()
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(cell).replace(".", decimal) if isinstance(cell, Decimal) else str(cell)
