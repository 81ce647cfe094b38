"""A pandas or Arrow table as an extract. It becomes a Parquet file, and so takes the same way in as any other."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.errors import UsageError
from veilpress.ingest import needs
from veilpress.spec.dataset import Spec
from veilpress.tabular.headings import fold_header

_NOT_PLAIN = (pd.CategoricalDtype, pd.IntervalDtype, pd.PeriodDtype, pd.SparseDtype)


def write_table(table: "pd.DataFrame | pa.Table", spec: Spec, path: Path) -> None:
    """Only the columns that the spec reads reach the disk. The others keep their names, for a refusal's report."""
    wanted = {fold_header(name) for name in needs.headers(spec)}
    names, columns = [], []
    for name, column in _columns(table):
        names.append(name)
        columns.append(_as_arrow(column) if fold_header(name) in wanted else pa.nulls(len(table)))
    pq.write_table(pa.table(columns, names=names), path)


def _columns(table: "pd.DataFrame | pa.Table") -> Iterator[tuple[str, "pd.Series | pa.ChunkedArray"]]:
    if isinstance(table, pa.Table):
        yield from zip(table.column_names, table.columns, strict=True)
    elif isinstance(table, pd.DataFrame):
        yield from ((str(name), column) for name, column in table.items())
        for level, name in enumerate(table.index.names):
            if name is not None and name not in table.columns:
                yield str(name), table.index.get_level_values(level).to_series()
    else:
        raise UsageError(f"An input is a path, or a pandas or Arrow table, and not a {type(table).__name__}.")


def _as_arrow(column: "pd.Series | pa.ChunkedArray") -> "pa.Array | pa.ChunkedArray":
    """Python objects are written out one by one: a type inferred from all would let one cell change the others."""
    if isinstance(column, pa.ChunkedArray):
        return column
    if column.dtype == object or isinstance(column.dtype, _NOT_PLAIN):
        cells = zip(column, column.isna(), strict=True)
        return pa.array([None if missing else str(cell) for cell, missing in cells], pa.large_string())
    return pa.array(column, from_pandas=True)
