"""The spec's columns, worked out for one batch. A row's values depend on that row, the spec and the period alone.

A linked column is no exception: `linking` has given each row its value as a further cell.
"""

import operator
from collections.abc import Iterable
from datetime import date
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.arrays import Floats
from veilpress.errors import UsageError
from veilpress.ingest import dates, derivation, numbers
from veilpress.ingest.cells import Cells
from veilpress.ingest.codes import CodeLookup
from veilpress.ingest.dates import Dates
from veilpress.ingest.membership import Suspicion, unlisted_starts
from veilpress.ingest.rules import Rules
from veilpress.spec.columns import OTHER, Dimension
from veilpress.spec.conditions import Comparison, Condition, searches
from veilpress.spec.derived import Calculation
from veilpress.spec.links import FLOWS
from veilpress.text import units
from veilpress.text.spelling import USUAL_MISSING, Mask, Spelt, among, fold, strings

MISSING, UNKNOWN = -1, -2
LINKED = "_linked "
"""With a linked column's name, the column of a batch that holds its values. One that no product reads is absent."""
_LIMITS = {"min": operator.ge, "max": operator.le, "above": operator.gt, "below": operator.lt}


class Values:
    def __init__(self, cells: Cells, rules: Rules) -> None:
        self._cells, self._rules, self._spec = cells, rules, rules.spec

    def ids(self, name: str) -> pa.Array:
        """Integers if they all are, or else texts. Null where missing."""
        return self._cells.once(("column of ids", name), lambda: self._ids(name))

    def text(self, name: str) -> pa.Array:
        column = self._spec.columns[name]
        source = column.source or name
        if self._spec.is_made(source):
            spelt = self._spelt(source)
            texts = pc.if_else(pc.equal(spelt.texts, ""), None, spelt.texts).take(spelt.index)
        else:
            texts = self._cells.text(source)
        return self._rules.renamings[name](texts)

    def measure(self, name: str, source: str | None = None) -> Floats:
        """The number of a measure, or the one that a dimension puts into bands."""
        column = self._spec.columns[name]
        if column.calculation:
            return self._calculated(name, column.calculation)
        source = source or column.source or name
        values = self._numbers(source)
        if column.recode:
            spelt = self._spelt(source)
            renamed = self._rules.renamings[name](spelt.texts)
            changed = spelt.spread(pc.not_equal(renamed, spelt.texts))
            return np.where(changed, spelt.spread(numbers.from_text(renamed, ".")), values)
        return values

    def each_code(self, name: str) -> list[tuple[Spelt, NDArray[np.int32]]]:
        """For each column of a dimension's `each_of`: its texts, and each row's place, `MISSING` or `UNKNOWN`.

        A code that `recode` gives to empty cells is for a row that has nothing else.
        """
        found, empty = [], []
        for source in self._spec.columns[name].sources(name):
            spelt, places = self.codes(name, source)
            found.append((spelt, spelt.spread(places)))
            written = self._spelt(source)
            is_blank = among(fold(written.texts), USUAL_MISSING).to_numpy(zero_copy_only=False)
            empty.append(written.spread(is_blank & (self._rules.lookups[name].find(written.texts) < 0)))
        has_any = ~np.logical_and.reduce(empty)
        for (_, places), is_empty in zip(found, empty, strict=True):
            places[is_empty & has_any] = MISSING
        return found

    def codes(self, name: str, source: str | None = None) -> tuple[Spelt, NDArray[np.int32]]:
        """A dimension's texts, and for each its place in the code list, `MISSING` or `UNKNOWN`."""
        spelt = self._dimension(name, source or self._spec.columns[name].sources(name)[0])
        places = self._find(name, self._rules.lookups[name], spelt, is_written=bool(self._spec.written_codes(name)))
        blank = among(fold(spelt.texts), USUAL_MISSING).to_numpy(zero_copy_only=False)
        return spelt, np.where(places >= 0, places, np.where(blank, MISSING, UNKNOWN)).astype(np.int32)

    def holds(self, condition: Condition) -> pa.Array:
        """True, false, or null where a missing cell leaves it open, as in SQL, except within `searches`."""
        passes = {each: self._passes(*each) for choice in condition for each in choice.items()}
        for comparison, names in searches(condition):
            has_any = reduce(pc.or_, (passes[name, comparison].is_valid() for name in names))
            for name in names:
                answer = passes[name, comparison]
                is_known = pc.and_not(has_any, self._cells.unreadable.get(name, False))
                passes[name, comparison] = pc.if_else(is_known, answer.fill_null(False), answer)
        choices = (reduce(pc.and_kleene, map(passes.get, choice.items())) for choice in condition)
        return reduce(pc.or_kleene, choices)

    def dates(self, name: str, most_months: int = 0) -> Dates:
        if not self._spec.is_made(name):
            return self._cells.dates(name, most_months)
        column = self._spec.columns[name]
        if column.calculation:
            raise UsageError(f'"{name}" is a calculated number, and the spec uses it as a date.')
        return self.dates(column.source or name, most_months)

    def _ids(self, name: str) -> pa.Array:
        column, spelling = self._spec.columns[name], self._rules.spelling(name)
        source = column.source or name
        found = self._spelt(source).map(units.canonical) if self._spec.is_made(source) else self._cells.ids(source)
        if not isinstance(found, Spelt):
            if not column.recode and spelling != "exact":
                if spelling is None:
                    self._cells.note("id layout", name, {"": ""})
                return found
            found = self._spelt(source).map(units.canonical) if spelling == "exact" else Spelt.of(found)
        written = self._spelt(source).texts if spelling == "exact" else found.texts
        texts = self._rules.renamings[name](units.respelt(written, found.texts, spelling))
        if spelling is None:
            self._cells.note("id layout", name, dict.fromkeys(units.layouts(texts), ""))
        return pc.if_else(pc.equal(texts, ""), None, texts).take(found.index)

    def _real_dates(self, name: str, most_months: int = 0) -> Dates:
        """For arithmetic. In a condition 9999-12-31 is rightly later than any day."""
        return dates.without_placeholders(partial(self.dates, name), most_months)

    def _find(self, name: str, lookup: CodeLookup, spelt: Spelt, is_written: bool) -> NDArray[np.int32]:
        """Each text's place in the list. Texts as the extract has them written also show what its zeros mean."""
        places = lookup.find(spelt.texts)
        if is_written and self._spec.source.zeros_in_codes is None:
            column = self._spec.columns.get(name)
            is_complete = isinstance(column, Dimension) and column.unknown == "bad" and not column.derive
            self._cells.note("zeros", name, lookup.zero_signs(spelt, places, is_complete))
        return places

    def _dimension(self, name: str, source: str) -> Spelt:
        column = self._spec.columns[name]
        assert isinstance(column, Dimension)
        derive = column.derive
        if derive and derive.bands:
            names = column.codes if isinstance(column.codes, tuple) else derive.band_names
            return derivation.bands(self.measure(name, source), derive.bands, names)
        if derive and derive.flow:
            return Spelt(strings([*FLOWS, ""]), np.nan_to_num(self.measure(name), nan=len(FLOWS)).astype(np.int64))
        if column.calculation:
            return Spelt.of(pa.array(self.measure(name), from_pandas=True))
        if derive and derive.date:
            read = self._real_dates if derive.date == "month_of_year" else self.dates
            spelt = derivation.date_parts(partial(read, source), derive.date)
            return spelt.map(self._rules.renamings[name])
        spelt = self._spelt(source)
        if column.recode:
            renaming = self._rules.renamings[name]
            spelt = spelt.map(partial(renaming.at, places=self._find(name, renaming.old, spelt, is_written=True)))
        if derive:
            return spelt.map(partial(derivation.shortened, derive=derive, ranges=self._rules.ranges.get(name)))
        return spelt

    def _calculated(self, name: str, made: Calculation) -> Floats:
        if made.link:
            cells = self._cells.batch.cells
            return (
                np.array(cells[LINKED + name]) if LINKED + name in cells.schema.names else np.full(len(cells), np.nan)
            )
        if made.age:
            born = self._real_dates(made.age.born, 12)
            if made.age.at:
                return derivation.age(born, self._real_dates(made.age.at, 12))
            if self._rules.period is None:
                raise UsageError(f'"{name}" is an age on the first day of the period. Give a --period.')
            return derivation.age(born, np.full(len(born), np.datetime64(self._rules.period.first_day)))
        if made.days:
            start, end = self._real_dates(made.days.start), self._real_dates(made.days.end)
            return derivation.days(start, end, made.days.inclusive)
        if pay := made.annual_pay:
            per = self._spelt(pay.per) if pay.per_column else Spelt(strings([pay.per]), np.zeros(len(self._cells), int))
            return derivation.annual_pay(
                self._numbers(pay.pay), per, self._numbers(pay.hours) if pay.hours else None, pay
            )
        assert made.flag
        return numbers.from_typed(self.holds(made.flag))

    def _passes(self, name: str, comparison: Comparison) -> pa.Array:
        passes, missing = np.ones(len(self._cells), bool), np.zeros(len(self._cells), bool)
        for key, limit in comparison.limits.items():
            values = self.dates(name) if isinstance(limit, date) else self._numbers(name)
            passes &= _LIMITS[key](values, np.datetime64(limit) if isinstance(limit, date) else limit)
            missing = np.isnan(values)
        listed = [comparison.one_of, comparison.not_in, comparison.starts_with]
        if not comparison.limits or any(listed):
            spelt = self._spelt(name)
            if name in self._spec.columns and not (self._spec.is_made(name) or self._rules.is_id(name)):
                spelt = spelt.map(self._rules.renamings[name])
            folded = fold(spelt.texts)
            blank = spelt.spread(among(folded, USUAL_MISSING))
            for codes, wanted in ((comparison.one_of, True), (comparison.not_in, False)):
                if codes is not None:
                    found, unreadable = self._is_among(name, spelt, codes)
                    passes &= found == wanted
                    blank = (blank & ~found) | unreadable
            if comparison.starts_with:
                self._test(unlisted_starts(self._spec, name, comparison.starts_with), spelt)
                starts = fold(strings(comparison.starts_with)).to_pylist()
                passes &= spelt.spread(reduce(pc.or_, (pc.starts_with(folded, start) for start in starts)))
            missing = missing | blank
        if comparison.missing is None:
            return pa.array(passes, mask=missing)
        return pa.array(missing if comparison.missing else passes & ~missing)

    def _is_among(self, name: str, spelt: Spelt, codes: tuple[str, ...]) -> tuple[Mask, Mask | bool]:
        """The rows that have one of the codes, and those whose cell gives no answer."""
        membership = self._rules.memberships[name, codes]
        self._test(membership.suspicions, spelt)
        if self._rules.is_id(name):
            ids = self._rules.renamings[name](self._rules.ids(name, strings(codes)))
            return pc.is_in(self.ids(name).cast(pa.string()).fill_null(""), ids).to_numpy(zero_copy_only=False), False
        places = self._find(name, membership.lookup, spelt, is_written=not self._spec.is_made(name))
        found = spelt.spread((places >= 0) | membership.others(spelt.texts))
        if membership.amounts:
            found |= np.isin(self.measure(name), membership.amounts)
        if (unreadable := membership.unreadable(spelt.texts)) is None:
            return found, False
        rows = spelt.spread(unreadable) & ~found
        self._cells.unreadable[name] = self._cells.unreadable.get(name, False) | rows
        return found, rows

    def _test(self, suspicions: Iterable[Suspicion], spelt: Spelt) -> None:
        for cause, dispels in suspicions:
            self._cells.note("condition", cause, {"dispelled": ""} if dispels(spelt.texts) else {})

    def _numbers(self, name: str) -> Floats:
        return self.measure(name) if self._spec.is_made(name) else self._cells.numbers(name)

    def _spelt(self, name: str) -> Spelt:
        if not self._spec.is_made(name):
            return self._cells.spelt(name)
        column = self._spec.columns[name]
        if isinstance(column, Dimension):
            spelt, places = self.codes(name)
            codes = self._spec.code_lists[name].codes
            unknown = OTHER if column.unknown == "other" else ""
            named = strings((unknown, "", *codes)).take(places - UNKNOWN)
            return Spelt(named, spelt.index)
        if column.role in ("measure", "weight"):
            return Spelt.of(pa.array(self.measure(name), from_pandas=True))
        return self._spelt(column.source or name).map(self._rules.renamings[name])
