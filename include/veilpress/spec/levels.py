"""What a name in a table's `by` stands for: a dimension, or one of the parents in a dimension's code list."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from veilpress.spec.columns import MOST_CODES_A_ROW, Column, Dimension


class Level(NamedTuple):
    column: str
    steps: int = 0
    """How far up the column's parents it is."""


def column_behind(name: str, columns: Mapping[str, Column]) -> str:
    """The dimension whose parent a name is. Any other name stands for itself. It opens no file."""
    if name in columns:
        return name
    dimensions = {each: column for each, column in columns.items() if isinstance(column, Dimension)}
    owners = [each for each, column in dimensions.items() if name in column.parents]
    if len(owners) > 1:
        raise ValueError(f'"{name}" is a parent of both "{owners[0]}" and "{owners[1]}"; rename it in one code list')
    # A hierarchy's levels are named after its column, and only its file knows the rest of their names.
    owners = owners or [each for each, column in dimensions.items() if column.hierarchy and name.startswith(f"{each}_")]
    return max(owners, key=len, default=name)


def most_cells_a_row(by: Iterable[str], columns: Mapping[str, Column]) -> int:
    behind = (columns.get(column_behind(name, columns)) for name in by)
    return math.prod(len(column.each_of) for column in behind if isinstance(column, Dimension) and column.each_of)


def check_by(by: Iterable[str], columns: Mapping[str, Column]) -> None:
    seen: dict[str, str] = {}
    for name in by:
        if (other := seen.setdefault(column_behind(name, columns), name)) != name:
            raise ValueError(
                f'"{other}" and "{name}" are levels of one code list; keep the finer, which brings the other'
            )
    if (most := most_cells_a_row(by, columns)) > MOST_CODES_A_ROW:
        raise ValueError(
            f"a row could be in {most} cells of one table, and may be in {MOST_CODES_A_ROW}; list fewer under each_of"
        )
