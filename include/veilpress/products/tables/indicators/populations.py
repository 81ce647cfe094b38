"""Public populations, from files that are read as code lists are. A message may quote them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.errors import UsageError
from veilpress.spec import code_files
from veilpress.spec.code_lists import CodeList
from veilpress.spec.columns import OTHER, Dimension
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.tabular import labels
from veilpress.text.spelling import loosely, strings, trim

_POPULATION, _TIMES = "population", ("period", "year")
_MOST_PEOPLE = 1e15
_ROLL_UP = -1
"""In place of a code's number, for a line that repeats others: a total, or a parent's."""
_IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:([,'’\s])\d{3}(?:\1\d{3})*(?:[.,]\d+)?|(?:\.\d{3}){2,})")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}\.\d{3}")

_Table = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class PopulationFile:
    spec: Spec
    period: Period
    indicator: str
    path: str
    encoding: str | None
    whole_year: bool = False
    """Whether the rate is for the period's year."""

    def read(self, dimensions: Mapping[str, CodeList], if_absent: str, undivided: Sequence[str] = ()) -> Floats:
        """The population of each combination of these codes. The spec's other dimensions are added up over.

        `if_absent` is the way out where the file lacks one of the dimensions.
        Each code of the `undivided` dimensions has everybody.
        """
        lists = {**self.spec.code_lists, **dimensions}
        times = [name for name in _TIMES if name not in lists]
        what, key = "population file", f"indicators.{self.indicator}.encoding"
        found = code_files.read(
            self.indicator, self.path, self.encoding, [_POPULATION], [*lists, *times], others=True, what=what, key=key
        )
        tables = self._by_period(dict(found), times)
        return np.asarray(np.mean([self._cells(each, dimensions, if_absent, undivided) for each in tables], axis=0))

    def _cells(
        self, table: _Table, dimensions: Mapping[str, CodeList], if_absent: str, undivided: Sequence[str]
    ) -> Floats:
        lists = {**self.spec.code_lists, **dimensions}
        # A parent follows from its children, whether or not the file has a column for it.
        coarser = {parent for name in lists if name in table for parent in lists[name].parents}
        given = {name: codes for name, codes in lists.items() if name in table and name not in coarser}
        children = {parent: name for name, codes in given.items() for parent in codes.parents}
        for name in [name for name in dimensions if name not in given and name not in children]:
            raise self._fault(f'has no column "{name}". Add one, with a line for each code{if_absent.format(name)}.')
        repeating = {self.spec.level(name).column for name in undivided} | self.spec.several.keys()
        for name in [name for name in given if name in repeating and name not in dimensions]:
            raise self._fault(
                f'has a column "{name}", and adding up over it could count a person once for each code. '
                "Leave it out, so that each person is on one line."
            )

        spelt = {name: _keys(table[name]) for name in given}
        numbers = {name: self._numbers(name, codes, table[name], spelt[name]) for name, codes in given.items()}
        lines = [
            line for line in range(len(table[_POPULATION])) if all(each[line] != _ROLL_UP for each in numbers.values())
        ]
        self._check_once(table, spelt, lines)
        self._check_whole(given, {tuple(int(each[line]) for each in numbers.values()) for line in lines})
        people = np.array([self._people(table[_POPULATION][line], table, given, line) for line in lines])
        if not people.any():
            raise self._fault("has nobody in it. Give the number of people on each line.")

        cell = np.zeros(len(lines), np.int64)
        for name, codes in dimensions.items():
            child = children.get(name, name)
            place = {code: number for number, code in enumerate(codes.codes)}
            of_code = np.array([place[code] for code in lists[child].parents.get(name, codes.codes)])
            cell = cell * len(codes) + of_code[numbers[child][lines]]
        shape = [len(codes) for codes in dimensions.values()]
        return np.bincount(cell, people, math.prod(shape)).astype(np.float64).reshape(shape)

    def _fault(self, words: str) -> UsageError:
        return UsageError(f'The population file {self.path} of the indicator "{self.indicator}" {words}')

    def _by_period(self, table: _Table, times: Sequence[str]) -> list[_Table]:
        """A file of several periods gives the lines of this one, or else of its year. A file of one serves for all.

        For a year's rate it gives the year's lines, or else those of each of its periods that it has.
        """
        column = next((name for name in times if len(set(table.get(name, ()))) > 1), None)
        if column is None:
            return [table]
        written, year = np.array(_keys(table[column])), str(self.period.first_day.year)
        periods = [str(each).lower() for each in (self.period.year if self.whole_year else [self.period])]
        for wanted in ([year], periods) if self.whole_year else (periods, [year]):
            if found := [np.flatnonzero(written == each).tolist() for each in wanted if each in written]:
                return [{name: [cells[line] for line in lines] for name, cells in table.items()} for lines in found]
        raise self._fault(f'has no line for {self.period} in its column "{column}". Add the lines of {year}.')

    def _numbers(self, name: str, codes: CodeList, cells: Sequence[str], spelt: Sequence[str]) -> Integers:
        """Each line's code. It may be spelt as in an extract, or be a label or a code that `recode` renames."""
        column = self.spec.columns.get(name)
        exact = {code: number for number, code in enumerate(codes.codes)}
        recoded = {old: exact[new] for old, new in (column.recode if column else {}).items() if new in exact}
        labelled = {label: number for number, label in enumerate(codes.labels or ()) if label}
        parents = dict.fromkeys((parent for level in codes.parents.values() for parent in level), _ROLL_UP)
        loose: dict[str, int] = {}
        for known in (parents, labelled, exact, recoded):
            loose |= zip(_keys(list(known)), known.values(), strict=True)
        has_other, exact = isinstance(column, Dimension) and column.unknown == "other", exact | recoded

        def number(cell: str, key: str) -> int:
            if (found := exact.get(cell, loose.get(key))) is not None:
                return found
            if not key or re.search(labels.TOTAL_AMONG_WORDS, key) or key in ("*", "both", "both sexes", "persons"):
                return _ROLL_UP
            if has_other:
                return exact[OTHER]
            raise self._fault(f'has "{cell}" in "{name}", which is not in its code list. Correct or remove the line.')

        return np.array([number(*each) for each in zip(cells, spelt, strict=True)], np.int64)

    def _check_once(self, table: _Table, spelt: Mapping[str, Sequence[str]], lines: Sequence[int]) -> None:
        first: dict[tuple[str, ...], int] = {}
        for line in lines:
            other = first.setdefault(tuple(each[line] for each in spelt.values()), line)
            if other != line:
                beside = [name for name in table if name not in (_POPULATION, *spelt)]
                differing = next((name for name in beside if table[name][line] != table[name][other]), None)
                cure = (
                    f'They differ in "{differing}", which is no dimension: add them up, or keep'
                    if differing
                    else "Keep"
                )
                where = _named({name: table[name][line] for name in spelt})
                raise self._fault(f"has two lines for {where}. {cure} one of them.")

    def _check_whole(self, given: Mapping[str, CodeList], present: set[tuple[int, ...]]) -> None:
        """The added code `other` needs no line."""
        needed = [
            [at for at, code in enumerate(each.codes) if not self._is_added(name, code)] for name, each in given.items()
        ]
        if (cell := next((each for each in product(*needed) if each not in present), None)) is not None:
            where = _named({name: codes.codes[at] for (name, codes), at in zip(given.items(), cell, strict=True)})
            raise self._fault(f"has no line for {where}. Give every combination of codes a line, with 0 for nobody.")

    def _is_added(self, name: str, code: str) -> bool:
        column = self.spec.columns.get(name)
        return code == OTHER and isinstance(column, Dimension) and column.unknown == "other"

    def _people(self, cell: str, table: _Table, given: Mapping[str, CodeList], line: int) -> float:
        if _THOUSANDS_OR_DECIMALS.fullmatch(cell) and not _has_decimals(table[_POPULATION]):
            raise self._fault(
                f"has {cell}, which may mean {cell.replace('.', '')}. Leave out the thousands' separators."
            )
        grouped = _IN_THOUSANDS.fullmatch(cell)
        try:
            people = float((cell.replace(grouped[1] or ".", "") if grouped else cell).replace(",", "."))
        except ValueError:
            people = math.nan
        if not 0 <= people <= _MOST_PEOPLE:
            where = _named({name: table[name][line] for name in given})
            raise self._fault(f'has "{cell}" for {where}. Write the number of people, with 0 for nobody.')
        return people


def _has_decimals(cells: Sequence[str]) -> bool:
    """Whether any of them has a point that cannot stand between thousands."""
    return any(re.fullmatch(r"(0|\d{4,})\.\d+|\d+\.(\d{1,2}|\d{4,})", cell) for cell in cells)


def _keys(texts: Sequence[str]) -> list[str]:
    return list(loosely(trim(strings(texts))).to_pylist())


def _named(codes: Mapping[str, str]) -> str:
    return ", ".join(f'{name} "{code}"' for name, code in codes.items()) or "the whole population"
