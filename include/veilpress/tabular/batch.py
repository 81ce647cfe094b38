"""What every format is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

ROWS = 1 << 18
"""In a batch, and in a row group of a snapshot."""


@dataclass(frozen=True, repr=False)
class Batch:
    cells: pa.RecordBatch
    """The requested columns, under the request's names for them, typed as the file has them."""
    lines: NDArray[np.int64] | None = None
    """Each row's line in a CSV file, or its row in a sheet or table, from 1."""
    file: str = ""
    """The file's own name, with its member or sheet. It may be a unit's, so it is for the private report."""
    point_is_usual: bool = True
    """False for the kinds of file that are as often written with a decimal comma."""
    whole: pa.RecordBatch | None = None
    """Every column of a sheet or CSV file as text, under its heading, for finding totals. `filter` drops it."""
    is_first: bool = False
    """Whether the rows are the first of their sheet or CSV file."""
    text_cells: Mapping[str, pa.Array] = field(default_factory=dict)
    """By column, the cells that a sheet holds as text and that have a point. Only in those can it part thousands."""

    def filter(self, keep: pa.Array) -> "Batch":
        lines = None if self.lines is None else self.lines[keep.to_numpy(zero_copy_only=False)]
        return replace(self, cells=self.cells.filter(keep), lines=lines, whole=None)

    def take(self, rows: NDArray[np.intp]) -> "Batch":
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, cells=self.cells.take(rows), lines=lines, whole=self.whole and self.whole.take(rows))

    def within(self, file: str | None) -> "Batch":
        """The batch, as one of this file or member of an archive."""
        return replace(self, file=", ".join(filter(None, (file, self.file))))


def numbered(before: int, rows: int) -> NDArray[np.int64]:
    """The numbers of so many rows, after so many others."""
    return np.arange(before + 1, before + 1 + rows, dtype=np.int64)
