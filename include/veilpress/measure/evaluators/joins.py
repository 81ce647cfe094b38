"""Evaluating FROM, JOIN and WHERE.

A join is never held whole: it comes in pieces of a fixed size, so no extract can make it run out of memory.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Integers
from veilpress.measure.rows import Layout, Rows
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.query.expressions import Code, Frame, Free, Number, Text, fields_of, tables_of
from veilpress.mechanisms.query.relation import DATASET, Relation

_PIECE = 2**19

Columns = Mapping[str, NDArray[Any]]
Picks = Mapping[int, Integers]
"""For each table, the row of the snapshot that is in each joined row."""


def frame_of(columns: Columns, picks: Picks) -> Frame:
    return Frame(len(next(iter(picks.values()))), lambda field: columns[field.name][picks[field.table]])


@dataclass(frozen=True, eq=False, repr=False)
class Link:
    """A table's rows are joined to those of the table `earlier` that have the same key. A key of -1 matches none."""

    earlier: int
    theirs: Integers
    own: Integers


def check_expressions(relation: Relation, others: Iterable[Number | Text], layout: Layout) -> None:
    """Try each expression on a made-up row. Otherwise a faulty one would fail only where some row reaches it."""
    made_up = Frame(1, lambda field: np.array(["a"], object) if isinstance(field, Free) else np.zeros(1))
    for node in (*relation.conditions, *(key for pair in relation.keys for key in pair), *others):
        for field in fields_of(node):
            known = layout.texts if isinstance(field, Free) else (*layout.sizes, *layout.bounds)
            require(field.name in known and 0 <= field.table < len(relation.datasets), "a query names its own columns")
        if isinstance(node, Code | Free):
            made_up.texts(node)
        else:
            made_up.numbers(node)


def by_unit(relation: Relation, rows: Rows) -> Iterator[tuple[Integers, Frame]]:
    """The joined rows and their units. Only rows of one unit are ever joined, so no unit bears on another's."""
    require(not relation.keys, "a join that is not on the unit cannot be bounded by unit")
    unit = rows.unit.astype(np.int64)
    links = [Link(0, unit, unit)] * (len(relation.datasets) - 1)
    for picks in joined(relation, rows.columns, table_rows(relation, rows.columns, len(rows)), links):
        yield unit[picks[0]], frame_of(rows.columns, picks)


def table_rows(relation: Relation, columns: Columns, size: int) -> list[Integers]:
    """Each table's rows that pass the conditions on that table alone."""
    found = []
    for table, dataset in enumerate(relation.datasets):
        rows = np.flatnonzero(columns[DATASET] == dataset) if DATASET in columns else np.arange(size)
        own = tuple(each for each in relation.conditions if tables_of(each) <= {table})
        found.append(rows[frame_of(columns, {table: rows}).holds(own)] if own else rows)
    return found


def joined(relation: Relation, columns: Columns, starts: Sequence[Integers], links: Sequence[Link]) -> Iterator[Picks]:
    """In the order of the first table's rows, then the second's, and so on."""
    pieces: Iterator[Picks] = iter([{0: starts[0]}])
    for table, link in enumerate(links, 1):
        pieces = _extended(relation, columns, pieces, table, starts[table], link)
    return pieces


def _extended(
    relation: Relation, columns: Columns, pieces: Iterator[Picks], table: int, rows: Integers, link: Link
) -> Iterator[Picks]:
    due = tuple(each for each in relation.conditions if len(used := tables_of(each)) > 1 and max(used) == table)
    rows = rows[link.own[rows] >= 0]
    rows = rows[np.argsort(link.own[rows], kind="stable")]
    keys = link.own[rows]
    for picks in pieces:
        wanted = link.theirs[picks[link.earlier]]
        first, last = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")
        ends, total = np.cumsum(last - first), int((last - first).sum())
        for start in range(0, total, _PIECE):
            places: Integers = np.arange(start, min(start + _PIECE, total), dtype=np.int64)
            left = np.searchsorted(ends, places, "right")
            piece = {each: picked[left] for each, picked in picks.items()}
            piece[table] = rows[np.asarray(last[left] - ends[left] + places, np.int64)]
            kept = frame_of(columns, piece).holds(due)
            yield {each: picked[kept] for each, picked in piece.items()}
