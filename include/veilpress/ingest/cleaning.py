"""From a batch of an extract to rows of a snapshot.

Invariant: what becomes of a row depends on that row, the spec and the period alone. The tally decides only whether
the whole extract is refused.
"""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa

from veilpress.ingest import hashing, needs
from veilpress.ingest.cells import Cells
from veilpress.ingest.link_keys import lacks_keys
from veilpress.ingest.profile import EXAMPLES, MOST_DISTINCT, SET_ASIDE, CleaningCounts
from veilpress.ingest.rules import Rules
from veilpress.ingest.totals import Totals
from veilpress.ingest.values import MISSING, UNKNOWN, Values
from veilpress.spec.columns import OTHER, Dimension, Measure
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.tabular.batch import Batch
from veilpress.text import units
from veilpress.text.spelling import Mask, Spelt

UNIT = "_unit"
LIKENESS = "_likeness"
"""A hash of what duplicates share. It is there only until they are removed."""

_LONGEST_EXAMPLE = 80


class Cleaner:
    def __init__(self, spec: Spec, period: Period | None, key: bytes) -> None:
        self._spec, self._period, self._key = spec, period, key
        self.rules, self._linkage = Rules(spec, period), spec.linkage
        self._totals = Totals(spec, self.rules)
        self._kept, self._fingerprinted = needs.kept(spec), needs.fingerprinted(spec)
        self.tally = CleaningCounts()

    def clean(self, batch: Batch) -> pa.RecordBatch | None:
        """None if no row is left."""
        return self._cleaned(self.of_period(batch))

    def of_period(self, batch: Batch) -> Cells:
        """The first half of `clean`: the batch without totals and other periods' rows."""
        cells = self._cells(batch)
        for select in (self._not_totals, self._in_period):
            cells = select(cells) if len(cells) else cells
        return cells

    def clean_own(self, batch: Batch) -> pa.RecordBatch | None:
        """The second half."""
        return self._cleaned(self._cells(batch))

    def _cleaned(self, cells: Cells) -> pa.RecordBatch | None:
        for select in (self._wanted, self._with_unit):
            cells = select(cells) if len(cells) else cells
        return self._rows(cells) if len(cells) else None

    def in_period(self, batch: Batch) -> bool:
        return len(self._in_period(self._cells(batch))) > 0

    def _not_totals(self, cells: Cells) -> Cells:
        return self._without(cells, totals=self._totals.find(cells))

    def _in_period(self, cells: Cells) -> Cells:
        name, period = self._spec.source.period_column, self._period
        if name is None:
            return cells
        days = Values(cells, self.rules).dates(name, period.months if period else 12)
        unknown = np.isnat(days)
        if period is None:
            return self._without(cells, no_period=unknown)
        inside = (days >= np.datetime64(period.first_day)) & (days < np.datetime64(period.shifted(1).first_day))
        self.tally.sketch.add_days(days[inside] - np.datetime64(period.first_day))
        return self._without(cells, no_period=unknown, other_periods=~inside & ~unknown)

    def _wanted(self, cells: Cells) -> Cells:
        if self._spec.source.where is None:
            return cells
        holds = Values(cells, self.rules).holds(self._spec.source.where)
        unanswered = np.zeros(len(cells), bool)
        for unreadable in cells.unreadable.values():
            unanswered |= unreadable & holds.is_null().to_numpy(zero_copy_only=False)
        kept = holds.fill_null(False).to_numpy(zero_copy_only=False)
        return self._without(cells, no_answer=unanswered, filtered=~kept & ~unanswered)

    def _with_unit(self, cells: Cells) -> Cells:
        if self._spec.unit == "row":
            return cells
        ids = Values(cells, self.rules).ids(self._spec.unit_name)
        return self._without(cells, no_unit=ids.is_null().to_numpy(zero_copy_only=False)) if ids.null_count else cells

    def _rows(self, cells: Cells) -> pa.RecordBatch:
        values, columns, incomplete = Values(cells, self.rules), {}, np.zeros(len(cells), bool)
        if self._spec.unit is None:
            columns[UNIT] = _narrowed(values.ids(self._spec.unit_name))
        for name in self._kept:
            column = self._spec.columns[name]
            if isinstance(column, Dimension) and column.each_of:
                codes, is_bad = self._several_codes(name, column, values, cells)
                columns |= zip(self._spec.several[name], codes, strict=True)
                incomplete |= is_bad
            elif isinstance(column, Dimension | Measure):
                read = self._dimension if isinstance(column, Dimension) else self._measure
                columns[name] = read(name, values, cells)
                if columns[name].null_count:
                    incomplete |= self._faults(name, cells, columns[name].is_null().to_numpy(zero_copy_only=False))
            else:
                columns[name] = values.text(name) if column.role == "text" else values.ids(name).cast(pa.string())
        if self._spec.source.drop_duplicates:
            columns[LIKENESS] = pa.array(cells.hashes(needs.compared(self._spec), b"duplicates"))
        rows, hashes = pa.record_batch(columns), cells.hashes(self._fingerprinted, self._key)
        self.tally.hash += hashing.total(hashes)
        self.tally.sketch.add_rows(self._spec, rows, hashes)
        if self._spec.unit is None:  # As the extract spells them, so a unit counts once for each of its aliases.
            source, form = needs.of_columns(self._spec, [self._spec.unit_name])[0]
            self.tally.sketch.add_units(cells.column_hashes(source, form, self._key))
        self.tally.rows.update(kept=len(cells), incomplete=int(np.count_nonzero(incomplete)))
        return rows

    def _dimension(self, name: str, values: Values, cells: Cells) -> pa.Array:
        column = self._spec.columns[name]
        assert isinstance(column, Dimension)
        spelt, places = values.codes(name)
        found = spelt.spread(places)
        if found.min() >= 0:
            return pa.array(found)
        unknown = found == UNKNOWN
        self._count_gaps(name, cells, found == MISSING)
        self._note_examples(name, spelt, unknown)
        self._count(name, "other" if column.unknown == "other" else "unreadable", cells, unknown)
        if column.unknown == "other":
            found[unknown] = self._spec.code_lists[name].codes.index(OTHER)
        return pa.array(found, mask=found < 0)

    def _several_codes(self, name: str, column: Dimension, values: Values, cells: Cells) -> tuple[list[pa.Array], Mask]:
        """Each row's different codes, falling, and the bad rows. One with a bad code still counts under its others."""
        read = values.each_code(name)
        found = np.stack([places for _, places in read])
        unknown, missing = found == UNKNOWN, (found == MISSING).all(axis=0)
        for (spelt, _), rows in zip(read, unknown, strict=True):
            self._note_examples(name, spelt, rows)
        self._count_gaps(name, cells, missing)
        self._count(name, "other" if column.unknown == "other" else "unreadable", cells, unknown.any(axis=0))
        if column.unknown == "other":
            found[unknown] = self._spec.code_lists[name].codes.index(OTHER)
        is_bad = missing | (found == UNKNOWN).any(axis=0)
        found.sort(axis=0)
        found[1:][found[1:] == found[:-1]] = MISSING
        found.sort(axis=0)
        return [pa.array(each, mask=each < 0) for each in found[::-1]], is_bad

    def _measure(self, name: str, values: Values, cells: Cells) -> pa.Array:
        found, (low, high) = values.measure(name), self._spec.measures[name].bounds
        below = found < low
        if self._spec.columns[name].role == "weight":  # A row may rightly stand for nobody.
            below &= found != 0
        self.tally.cells[name, "clamped"] += int(np.count_nonzero(below) + np.count_nonzero(found > high))
        gaps = np.isnan(found)
        if not gaps.any():
            return pa.array(found)
        self._count_gaps(name, cells, gaps)
        return pa.array(found, mask=gaps)

    def _count_gaps(self, name: str, cells: Cells, gaps: Mask) -> None:
        """A gap is `unreadable` if a cell that it comes from is, and `missing` otherwise."""
        gaps, unreadable = self._faults(name, cells, gaps), np.zeros(len(cells), bool)
        for source in cells.unreadable.keys() & {each for each, _ in needs.of_columns(self._spec, [name])}:
            self._note_examples(name, cells.spelt(source), gaps & cells.unreadable[source])
            unreadable |= gaps & cells.unreadable[source]
        self._count(name, "unreadable", cells, unreadable)
        self._count(name, "missing", cells, gaps & ~unreadable)

    def _faults(self, name: str, cells: Cells, gaps: Mask) -> Mask:
        """A linked column has gaps by design, as a hire has no growth. Only a row that lacks its cells is bad."""
        links, values = self._linkage.of_column(name).links, Values(cells, self.rules)
        lacking = [
            cells.once(("lacks keys", each), partial(lacks_keys, link, values, self._spec))
            for each, link in links.items()
        ]
        return gaps & np.logical_or.reduce(lacking) if lacking else gaps

    def _count(self, name: str, fault: str, cells: Cells, rows: Mask) -> None:
        self.tally.cells[name, fault] += int(np.count_nonzero(rows))
        self._note_places(f"{fault} {name}", cells.batch, rows)

    def _note_places(self, cause: str, batch: Batch, rows: Mask) -> None:
        places = self.tally.places[cause]
        if batch.lines is not None and len(places) < EXAMPLES:
            places += [(batch.file, int(line)) for line in batch.lines[rows][: EXAMPLES - len(places)]]

    def _note_examples(self, name: str, spelt: Spelt, rows: Mask) -> None:
        times = np.bincount(spelt.index[rows])
        if len(distinct := self.tally.distinct[name]) < MOST_DISTINCT:
            distinct.update(spelt.texts.take(np.flatnonzero(times)[:MOST_DISTINCT]).to_pylist())
        for place in np.argsort(-times, kind="stable")[: min(EXAMPLES, np.count_nonzero(times))]:
            self.tally.examples[name][spelt.texts[place].as_py()[:_LONGEST_EXAMPLE]] += int(times[place])

    def _without(self, cells: Cells, **reasons: Mask) -> Cells:
        counts = Counter({reason: int(np.count_nonzero(rows)) for reason, rows in reasons.items()})
        if not counts.total():
            return cells
        self.tally.rows.update(counts)
        for reason in reasons.keys() & SET_ASIDE:
            self._note_places(reason, cells.batch, reasons[reason])
        return self._cells(cells.batch.filter(pa.array(~np.logical_or.reduce(list(reasons.values())))))

    def _cells(self, batch: Batch) -> Cells:
        return Cells(batch, self._spec, self.tally)


def _narrowed(ids: pa.Array) -> pa.Array:
    return ids.cast(pa.int64()) if pa.types.is_string(ids.type) and not units.is_integer(ids).false_count else ids
