"""Reading an extract whose spec links a unit's rows to each other, or to its rows of other periods.

The first pass notes each row's keys, and puts the rows aside. The second gives them their linked values as further
cells, and cleans them like any others. Leavers follow the period's own rows. What the periods' rows show together
decides only whether the whole extract is refused.
"""

import pickle
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from veilpress.arrays import Floats
from veilpress.errors import ExtractMissingError
from veilpress.ingest import doubts, hashing, needs, other_periods, twins, writing
from veilpress.ingest.cells import Cells
from veilpress.ingest.cleaning import Cleaner
from veilpress.ingest.link_keys import is_null, keys_of
from veilpress.ingest.link_table import LinkTable, day_number
from veilpress.ingest.profile import SET_ASIDE, CleaningCounts
from veilpress.ingest.values import LINKED, Values
from veilpress.progress import log
from veilpress.spec.dataset import Spec
from veilpress.spec.linkage import Linked
from veilpress.spec.periods import Period
from veilpress.tabular.batch import Batch
from veilpress.tabular.refusal import Refusal
from veilpress.text.spelling import Mask

Batches = Callable[[Period, str | None, CleaningCounts], Generator[Batch, None, None]]
"""Takes a period, an input in place of the spec's source, and the tally for malformed lines."""

_FEWEST_STAYERS = 0.01
"""Of the persons. Two periods that share fewer have ids that were made afresh, not a flow."""


@dataclass(repr=False)
class _Gathered:
    """One period's rows, after the first pass."""

    period: Period
    cleaner: Cleaner
    aside: IO[bytes] | None
    """Its batches, if there is a second pass."""
    batches: int = 0
    rows: int = 0
    kept: int = 0
    unusable: int = 0
    kept_hash: int = 0
    whole_hash: int = 0
    values: dict[str, Floats] = field(default_factory=dict)
    duplicates: Mask = field(default_factory=lambda: np.zeros(0, bool))

    def linked_batches(self) -> Iterator[Batch]:
        assert self.aside
        self.aside.seek(0)
        start = 0
        for _ in range(self.batches):
            batch: Batch = pickle.load(self.aside)
            cells, own = batch.cells, slice(start, start := start + len(batch.cells))
            for name, values in self.values.items():
                cells = cells.append_column(LINKED + name, pa.array(values[own]))
            yield replace(batch, cells=cells).filter(pa.array(~self.duplicates[own]))


class Linker:
    def __init__(
        self, spec: Spec, linked: Linked, period: Period, key: bytes, batches: Batches, *, adds_leavers: bool
    ) -> None:
        self._spec, self._linked, self._period, self._key, self._batches = spec, linked, period, key, batches
        self._adds_leavers = adds_leavers
        # Duplicates go before the linking, or the row that stands for a person or a spell could go after it.
        self._plain = spec.changed(source=spec.source.model_copy(update={"drop_duplicates": False}))
        self._gathered: dict[int, _Gathered] = {}
        self._leavers = 0

    def write(self, input: str | None, path: Path, refusing: bool = True) -> CleaningCounts:
        """The tally is that of the period's own rows. If it has kept none, there may be no snapshot.

        The audit's rows are made up at random, so it asks for no `refusing` of periods that do not fit together.
        """
        with ExitStack() as stack:
            with writing.database(path.with_suffix(".spill")) as database:
                table = LinkTable(database, self._linked.links, self._period)
                own = self._gather(table, self._period, input, stack.enter_context(TemporaryFile(dir=path.parent)))
                for other in self._linked.other_periods(self._period) if own.kept else ():
                    has_leavers = other < self._period and self._adds_leavers
                    aside = stack.enter_context(TemporaryFile(dir=path.parent)) if has_leavers else None
                    self._gather_other(table, other, input, aside)
                if own.kept and refusing:
                    self._refuse_misfits(table)
                self._link(table)
            writing.write(self._cleaned(), path)
        for each in self._others if refusing else ():
            self._refuse_bad_rows(each)
        tally, duplicates = own.cleaner.tally, int(own.duplicates.sum())
        tally.rows.update(kept=duplicates, duplicates=duplicates)
        return tally

    def fingerprint(self, step: int = 0) -> str:
        """A period's own, whatever the other periods hold, so that the ledger knows its rows when they come again."""
        return hashing.fingerprint(self._key, self._gathered[step].kept_hash, self._gathered[step].kept)

    def profile(self) -> dict[str, Any]:
        """A `digest` covers all that the links read of a period, the rows that `source.where` leaves out included."""
        periods = {
            str(each.period): {
                "rows": each.kept,
                "fingerprint": self.fingerprint(step),
                "digest": hashing.fingerprint(self._key, each.whole_hash, each.rows),
            }
            for step, each in self._gathered.items()
        }
        asked = {"linked_columns": sorted(self._linked.links), "adds_leavers": self._adds_leavers}
        return asked | {"linked_periods": periods, "leavers": self._leavers}

    @property
    def _others(self) -> list[_Gathered]:
        return [each for step, each in self._gathered.items() if step]

    def _gather_other(self, table: LinkTable, other: Period, input: str | None, aside: IO[bytes] | None) -> None:
        place = other_periods.input_for(self._spec, other, input)
        try:
            with suppress(ExtractMissingError):
                if self._gather(table, other, place, aside).rows:
                    log.info("The rows of %s are read too, from %s.", other, "the input" if place else "the source")
                    return
        except Refusal as refusal:
            raise Refusal(f"The extract of {other}, which is read too: {refusal.cause}", refusal.detail) from None
        raise other_periods.absence(self._spec, self._linked, self._period, other, input)

    def _gather(self, table: LinkTable, period: Period, input: str | None, aside: IO[bytes] | None) -> _Gathered:
        step = (period.first_month - self._period.first_month) // period.months
        found = self._gathered[step] = _Gathered(period, Cleaner(self._plain, period, self._key), aside)
        with closing(self._batches(period, input, found.cleaner.tally)) as batches:
            for cells in filter(len, map(found.cleaner.of_period, batches)):
                self._note(table, step, cells)
                if aside:
                    pickle.dump(replace(cells.batch, whole=None), aside, pickle.HIGHEST_PROTOCOL)
                    found.batches += 1
        return found

    def _note(self, table: LinkTable, step: int, cells: Cells) -> None:
        spec, found, size = self._spec, self._gathered[step], len(cells)
        values, where = Values(cells, found.cleaner.rules), spec.linkage.early_where
        unit = values.ids(spec.unit_name).cast(pa.string())
        wanted = np.asarray(values.holds(where).fill_null(False)) if where else np.ones(size, bool)
        kept, keys = (
            wanted & ~is_null(unit),
            {name: keys_of(each, values, spec) for name, each in self._linked.links.items()},
        )
        unnamed = [name for name, column in spec.columns.items() if column.role != "identifier"]
        content = cells.hashes(needs.of_columns(spec, unnamed), self._key)
        rows = {
            "unit": unit,
            "step": np.full(size, step, np.int32),
            "place": np.arange(found.rows, found.rows + size),
            "kept": kept,
            "tie": cells.hashes(needs.of_columns(spec, [*unnamed, *needs.kept(spec)]), b"ties"),
            "likeness": cells.hashes(needs.compared(spec), b"duplicates"),
        }
        table.add(rows, keys)
        essential = (
            next(iter(keys[name].values()))
            for name, each in self._linked.links.items()
            if step in each.offsets(self._period)
        )
        found.unusable += int(np.count_nonzero(wanted & np.logical_or.reduce([*map(is_null, (unit, *essential))])))
        found.rows, found.kept = found.rows + size, found.kept + int(kept.sum())
        found.kept_hash += hashing.total(cells.hashes(needs.fingerprinted(spec), self._key)[kept])
        found.whole_hash += hashing.total(hashing.mix(content + kept))

    def _refuse_misfits(self, table: LinkTable) -> None:
        """Each of these would give figures that look right and are not."""
        spec, together = self._spec, CleaningCounts()
        for each in self._gathered.values():
            together += CleaningCounts(signs=each.cleaner.tally.signs)
        doubts.settle(spec, together.signs)
        if twins.are_possible(spec, together):
            twins.refuse_among(spec, table.units())
        for step, each in self._gathered.items():
            if step and self.fingerprint(step) == self.fingerprint():
                raise Refusal(f"The extracts of {self._period} and {each.period} have the very same rows. Check both.")
        for name, link in self._linked.links.items():
            if link.followed and table.stayers_share(name) < _FEWEST_STAYERS:
                raise Refusal(
                    f'Next to nobody is in both {self._period.shifted(-1)} and {self._period}, so "{name}" would '
                    f"take all for hires and leavers. Check that both extracts have the same {spec.unit_name} and "
                    f"{' and '.join(link.followed.id)}, written in the same way."
                )
            if link.readmission and not link.readmission.cut_short:
                until = other_periods.followed_until(link.readmission, self._period)
                if table.last_day(name) < day_number(until):
                    raise ExtractMissingError(
                        f'For "{name}", the stays of {self._period} are followed until {until}, and the later rows '
                        "end before that day. Nothing was charged. Export them again once they reach it, or set "
                        f"cut_short: true under columns.{name}.derive.readmission for flagged figures now."
                    )

    def _link(self, table: LinkTable) -> None:
        cleaned = {step: each for step, each in self._gathered.items() if each.aside}
        for each in cleaned.values():
            each.duplicates = np.zeros(each.rows, bool)
            each.values = {name: np.full(each.rows, np.nan) for name in self._linked.links}
        if not cleaned[0].kept:
            return
        for steps, places in table.drop_duplicates() if self._spec.source.drop_duplicates else ():
            for step, each in cleaned.items():
                each.duplicates[places[steps == step]] = True
        for name in self._linked.links:
            for steps, places, values in table.values(name):
                for step, each in cleaned.items():
                    each.values[name][places[steps == step]] = values[steps == step]

    def _cleaned(self) -> Iterator[pa.RecordBatch]:
        own, before = self._gathered[0], self._gathered.get(-1)
        yield from (rows for rows in map(own.cleaner.clean_own, own.linked_batches()) if rows is not None)
        for batch in before.linked_batches() if before and before.aside else ():
            assert before
            has_left = np.logical_or.reduce([~np.isnan(batch.cells[LINKED + name]) for name in before.values])
            before.cleaner.clean_own(batch.filter(pa.array(~has_left)))  # For the tally of bad rows.
            if (rows := before.cleaner.clean_own(batch.filter(pa.array(has_left)))) is not None:
                self._leavers += len(rows)
                yield self._without_measures(rows)

    def _without_measures(self, leavers: pa.RecordBatch) -> pa.RecordBatch:
        """So that no table of this period's pay counts somebody who has left."""
        for name in self._spec.measures:
            if self._spec.columns[name].role == "measure" and not self._spec.linkage.of_column(name).looks_back:
                place = leavers.schema.get_field_index(name)
                leavers = leavers.set_column(place, name, pa.nulls(len(leavers), pa.float64()))
        return leavers

    def _refuse_bad_rows(self, other: _Gathered) -> None:
        counts, most = other.cleaner.tally.rows, self._spec.validation.max_bad_rows
        unread = counts["no_period"] + counts["malformed"]
        bad = max(unread + other.unusable, counts["incomplete"] + sum(counts[reason] for reason in SET_ASIDE))
        if bad > most * (other.kept + unread + counts["no_unit"]):
            raise Refusal(
                f"The extract of {other.period}, which is read too, has more bad rows than validation.max_bad_rows "
                f"allows ({most * 100:g}%). It is read with the codes of {self._period}: if they have changed, map "
                f"the old ones with recode. Otherwise look for rows without an id or a date.",
                "\n".join(
                    f"{name}: {count} {fault}" for (name, fault), count in other.cleaner.tally.cells.items() if count
                ),
            )
