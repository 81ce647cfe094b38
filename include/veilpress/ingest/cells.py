"""The cells of one batch, read as codes, ids, numbers or dates. Each is read by itself and the spec alone."""

from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.arrays import Floats
from veilpress.ingest import dates, hashing, numbers
from veilpress.ingest.codes import CodeLookup
from veilpress.ingest.dates import Dates
from veilpress.ingest.hashing import Hashes
from veilpress.ingest.needs import Need
from veilpress.ingest.profile import CleaningCounts, Signs, Topic
from veilpress.spec.dataset import Spec
from veilpress.tabular.batch import Batch
from veilpress.tabular.headings import fold_header
from veilpress.tabular.refusal import Refusal
from veilpress.text import units
from veilpress.text.spelling import USUAL_MISSING, Mask, Spelt, among, as_text, fold, loosely, strings, trim

T = TypeVar("T")

_LONGEST_INTEGER = 10**18


class Cells:
    def __init__(self, batch: Batch, spec: Spec, tally: CleaningCounts) -> None:
        self.batch, self._spec, self._tally = batch, spec, tally
        self._done: dict[tuple[Any, ...], object] = {}
        self.unreadable: dict[str, Mask] = {}
        """For each column that was read as numbers, dates or truth values, the cells that hold something else."""

    def __len__(self) -> int:
        return len(self.batch.cells)

    def note(self, topic: Topic, subject: str, signs: Signs) -> None:
        """Keep what may cast doubt on the reading, until the whole extract is known."""
        self._tally.signs[topic, subject] |= signs

    def spelt(self, name: str) -> Spelt:
        """Trimmed, and empty where the spec's own markers say that the value is missing."""

        def read() -> Spelt:
            spelt = Spelt.of(self._column(name)).map(trim)
            if markers := self._markers(name):
                marked = CodeLookup(markers, self._spec.written_codes(name)).find(spelt.texts) >= 0
                return spelt.map(lambda texts: pc.if_else(marked, "", texts))
            return spelt

        return self.once(("spelt", name), read)

    def missing(self, name: str) -> Mask:
        spelt = self.spelt(name)
        return spelt.spread(among(fold(spelt.texts), USUAL_MISSING))

    def text(self, name: str) -> pa.Array:
        """As it is written, or null."""
        cells = self._column(name)
        texts = as_text(cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells)
        return pc.if_else(among(pc.utf8_trim_whitespace(texts), ("", *self._markers(name))), None, texts)

    def ids(self, name: str) -> pa.Array | Spelt:
        """In their one spelling: integers if the file has them so, or else texts."""
        return self.once(("ids", name), lambda: self._integers(name) or self._id_texts(name))

    def numbers(self, name: str) -> Floats:
        values, zeros = self.once(("numbers", name), lambda: self._numbers(name))
        return values if zeros is None else np.where(zeros, 0.0, values)

    def dates(self, name: str, most_months: int = 0) -> Dates:
        return self.once(("dates", name, most_months), lambda: self._dates(name, most_months))

    def hashes(self, needs: list[Need], key: bytes) -> Hashes:
        """One for each row, whatever the order of the columns and however the file types them."""
        summed = np.zeros(len(self), np.uint64)
        for name, form in needs:
            summed += self.column_hashes(name, form, key)
        return hashing.mix(summed)

    def column_hashes(self, name: str, form: str, key: bytes) -> Hashes:
        seed = hashing.seed(key, f"{form} {fold_header(name)}")
        return self.once(("hashes", name, form, key), lambda: self._hashes(name, form, seed))

    def _hashes(self, name: str, form: str, seed: np.uint64) -> Hashes:
        if form == "number":
            # Fingerprints are compared over the years, and those in the ledger count a dash for zero as missing.
            return hashing.of_words(self.once(("numbers", name), lambda: self._numbers(name))[0], seed)
        if form == "date":
            return hashing.of_words(self.dates(name, 12), seed)
        found = self.ids(name) if form == "id" else self.spelt(name).map(_as_any_file_has_it)
        if isinstance(found, Spelt):
            return found.spread(hashing.of_texts(found.texts, seed))
        if not found.null_count:
            return hashing.of_words(found.to_numpy(), seed)
        hashes = hashing.of_words(found.fill_null(0).to_numpy(), seed)
        hashes[found.is_null().to_numpy(zero_copy_only=False)] = hashing.of_texts(strings([""]), seed)[0]
        return hashes

    def _integers(self, name: str) -> pa.Array | None:
        cells = self._column(name)
        if self._markers(name):
            return None
        if pa.types.is_string(cells.type) and not cells.null_count and not pc.ascii_is_decimal(cells).false_count:
            return cells.cast(pa.int64()) if (pc.max(pc.binary_length(cells)).as_py() or 0) <= 18 else None
        if pa.types.is_integer(cells.type):
            ends = pc.min_max(cells).as_py().values()
            return cells.cast(pa.int64()) if all(abs(end or 0) < _LONGEST_INTEGER for end in ends) else None
        return None

    def _id_texts(self, name: str) -> Spelt:
        spelt = self.spelt(name).map(lambda texts: units.canonical(texts, self._spec.source.decimal))
        if pc.match_substring(spelt.texts, "e+").true_count and (
            example := spelt.example(pc.match_substring_regex(spelt.texts, units.LOST_DIGITS))
        ):
            raise Refusal(
                f'"{name}" has long ids that were stored as floating-point numbers and have lost digits, so different '
                "ids would merge. Export the column as text.",
                f"For example: {example!r}",
            )
        return spelt.map(lambda texts: pc.if_else(among(texts, USUAL_MISSING), "", texts))

    def _numbers(self, name: str) -> tuple[Floats, Mask | None]:
        """What is written in digits, and the cells that are a dash for zero."""
        cells, decimal, usual = self._column(name), self._spec.source.decimal, self.batch.point_is_usual
        markers, zeros = self._markers(name), None
        if pa.types.is_dictionary(cells.type) and _is_numeric(cells.type.value_type):
            cells = cells.dictionary_decode()
        if _is_numeric(cells.type):
            values = numbers.from_typed(cells)
        elif not markers and (plain := numbers.from_plain(cells, decimal)) is not None:
            values = plain
            if decimal is None:
                self.note("decimal mark", name, numbers.plain_marks(cells, usual))
        else:
            spelt = self.spelt(name)
            values = spelt.spread(numbers.from_text(spelt.texts, decimal))
            self.unreadable[name] = np.isnan(values) & ~self.missing(name)
            if self.unreadable[name].any():
                zeros = spelt.spread(numbers.accounting_zeros(spelt.texts))
                self.unreadable[name] &= ~zeros
            if decimal is None:
                self.note("decimal mark", name, numbers.marks(spelt, usual))
        if decimal is None and name in self.batch.text_cells:
            self.note("decimal mark", name, numbers.text_cell_marks(self.batch.text_cells[name]))
        if markers:
            values[np.isin(values, numbers.from_text(strings(markers), "."))] = np.nan
        return values, zeros

    def _dates(self, name: str, most_months: int) -> Dates:
        cells = self._column(name)
        if (pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)) and not self._markers(name):
            return dates.from_typed(cells)
        spec = self._spec
        days, signs = dates.from_text(self.spelt(name), name, spec.source, spec.date_format(name), most_months)
        self.note("day numbers", name, signs)
        self.unreadable[name] = self.unreadable.get(name, False) | (np.isnat(days) & ~self.missing(name))
        return days

    def _column(self, name: str) -> pa.Array:
        cells = self.batch.cells.column(name)
        if pa.types.is_nested(cells.type):
            raise Refusal(f'"{name}" holds lists or records. Export it with one value in each row.', cells.type)
        if isinstance(cells, pa.ExtensionArray):  # A UUID, for one, is spelt as a CSV file would have it.
            return pa.array([None if each is None else str(each) for each in cells.to_pylist()], pa.string())
        return cells.cast(pa.string()) if cells.type in (pa.large_string(), pa.string_view()) else cells

    def _markers(self, name: str) -> list[str]:
        own = (column.missing for each, column in self._spec.columns.items() if name in column.sources(each))
        return list(dict.fromkeys(chain(self._spec.source.missing, *own)))

    def once(self, key: tuple[Any, ...], read: Callable[[], T]) -> T:
        if key not in self._done:
            self._done[key] = read()
        return cast(T, self._done[key])


def _is_numeric(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _as_any_file_has_it(texts: pa.Array) -> pa.Array:
    loose = loosely(texts)
    for spellings, plain in ((USUAL_MISSING, ""), (("true",), "1"), (("false",), "0")):
        loose = pc.if_else(among(loose, spellings), plain, loose)
    return loose
