"""Code lists: the public domain of a dimension. They come from the spec and its files, never from an extract."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, NamedTuple
from unicodedata import normalize

from pydantic import BeforeValidator

from veilpress.errors import UsageError
from veilpress.spec import code_files
from veilpress.spec.code_files import NamedCells

_LABEL_COLUMNS = ("label", "title", "name")
_LONGEST_CASED_CODE = 3

Code = Annotated[
    str,
    BeforeValidator(
        lambda code: str(code).lower() if isinstance(code, bool | int | float) else code,
        json_schema_input_type=str | float | bool,
    ),
]
"""A code is text, however YAML would have typed it."""


class CodeRange(NamedTuple):
    start: str
    end: str
    code: str


@dataclass(frozen=True)
class CodeList:
    codes: tuple[str, ...]
    """A code's position here is its number in a snapshot."""
    parents: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each coarser level, finest first, the parent of each code."""
    labels: tuple[str, ...] | None = None
    parent_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For the levels that have labels, the label of each parent."""

    def __len__(self) -> int:
        return len(self.codes)

    def with_code(self, code: str) -> "CodeList":
        """The list with one more code, which is its own parent at each level."""
        if code in self.codes:
            return self
        parents = {level: (*values, code) for level, values in self.parents.items()}
        return CodeList((*self.codes, code), parents, self.labels and (*self.labels, code), self.parent_labels)

    def positions(self, steps: int) -> list[int]:
        """Each code's group so many steps up. Parents of one name under different grandparents are different groups."""
        chain = [self.codes, *self.parents.values()][steps:] if steps else [range(len(self))]
        number: dict[tuple[object, ...], int] = {}
        return [number.setdefault(path, len(number)) for path in zip(*chain, strict=True)] or [0] * len(self)

    def coarser(self, steps: int) -> "CodeList":
        """The list of those groups, with their own parents."""
        if not steps:
            return self
        members = dict(zip(self.positions(steps), range(len(self)), strict=True)).values()
        (name, codes), *parents = (
            (level, tuple(self.parents[level][member] for member in members))
            for level in list(self.parents)[steps - 1 :]
        )
        labels = self.parent_labels.get(name)
        own = tuple(labels.get(code, code) for code in codes) if labels else None
        above = {level: self.parent_labels[level] for level, _ in parents if level in self.parent_labels}
        return CodeList(codes, dict(parents), own, above)


def listed(column: str, codes: Sequence[str], where: str = "the spec") -> CodeList:
    if not codes or "" in codes:
        raise UsageError(f'The codes of "{column}" in {where} are empty or have a blank. List each code once.')
    if repeated := [code for code, times in Counter(codes).items() if times > 1]:
        raise UsageError(f'The code "{repeated[0]}" of "{column}" is in {where} twice. List each code once.')
    return CodeList(tuple(codes))


def from_csv(column: str, path: str, parents: Sequence[str], encoding: str | None = None) -> CodeList:
    optional = [name for name in _LABEL_COLUMNS if name != column.lower() and name not in parents]
    optional += [label for name in parents for label in _labels_of(name) if label not in (column, *parents)]
    table = dict(code_files.read(column, path, encoding, list(dict.fromkeys([column, *parents])), optional))
    for name in (column, *parents):
        if "" in table[name]:
            raise UsageError(f'The code list {path} has a blank in "{name}". Fill it in, or remove the line.')
    labels = next((table[name] for name in _LABEL_COLUMNS if name in table and name != column), None)
    levels = {name: _spelt_once(name, table[name], path) for name in parents}
    parent_labels = {
        name: {code: text for code, text in zip(levels[name], table[label], strict=True) if text}
        for name in parents
        for label in reversed(_labels_of(name))
        if label in table and label in optional
    }
    return CodeList(listed(column, table[column], path).codes, levels, labels, parent_labels)


def _labels_of(parent: str) -> list[str]:
    return [f"{parent}_{label}" for label in _LABEL_COLUMNS]


def from_hierarchy(column: str, path: str, encoding: str | None = None) -> CodeList:
    """The first column holds the codes, and each further one generalises the one before it."""
    table = code_files.read(column, path, encoding, others=True)
    if not _has_header(column, table, path):
        table = [(f"level_{level}", (first, *rest)) for level, (first, rest) in enumerate(table)]
    (_, codes), *levels = table
    if len(dict(levels)) < len(levels):
        raise UsageError(f"Two levels of the hierarchy {path} have the same heading. Give each its own.")
    parents = {f"{column}_{level}": _spelt_once(level, values, path) for level, values in levels}
    return CodeList(listed(column, codes, path).codes, parents)


def _has_header(column: str, table: Sequence[NamedCells], path: str) -> bool:
    """ARX and anjana write none. The first line then ends in `*`, or shares a parent with another line."""
    (first, codes), *levels = table
    headings = [name for name, _ in table]
    if first.casefold() == column.casefold() or (levels and headings == [str(each) for each in range(len(table))]):
        return True
    if headings[-1] == "*" or any(name and name in values for name, values in levels):
        return False
    if _shape(first) in map(_shape, codes) and any(map(str.isdigit, first)):
        raise UsageError(f'The hierarchy {path} starts with "{first}", which is like its codes. Add a header.')
    return True


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]", "x", code))


def _spelt_once(level: str, parents: tuple[str, ...], path: str) -> tuple[str, ...]:
    """Two spellings of one parent would make two groups. Short codes, such as `a` and `A`, may differ by case."""
    forms: dict[str, str] = {}  # An accent may be a part of its letter or follow it, and nobody can see which.
    parents = tuple(forms.setdefault(normalize("NFC", parent), parent) for parent in parents)
    spellings: dict[str, str] = {}
    for parent in parents:
        other = spellings.setdefault(" ".join(normalize("NFKC", parent).casefold().rstrip(".").split()), parent)
        if other != parent and len(parent) > _LONGEST_CASED_CODE:
            raise UsageError(f'The code list {path} has both "{other}" and "{parent}" in "{level}". Spell it one way.')
    return parents


def ranges(column: str, found: Sequence[CodeRange], where: str = "the spec") -> list[CodeRange]:
    for start, end, code in found:
        if not start or not code or len(start) != len(end) or start.lower() > end.lower():
            raise UsageError(
                f'The range from "{start}" to "{end}" of "{column}" in {where} needs a code, and two ends of the same '
                "length, the lower first. To group numbers by size, use bands."
            )
    for one, other in pairwise(sorted(found, key=lambda each: each.start.lower())):
        if other.start.lower()[: len(one.end)] <= one.end.lower():
            raise UsageError(f'The ranges from "{one.start}" and "{other.start}" of "{column}" in {where} overlap.')
    return list(found)


def ranges_from_csv(column: str, path: str, digits: int | None, encoding: str | None) -> list[CodeRange]:
    table = code_files.read(column, path, encoding, ["start", "end"], [column], others=True)
    if len(table) < 3:
        raise UsageError(f'The ranges in {path} need the columns "start" and "end", and one with their codes.')
    found = [CodeRange(*each) for each in zip(*(cells for _, cells in table[:3]), strict=True)]
    _spelt_once(table[2][0], table[2][1], path)
    return ranges(column, _with_zeros(column, found, digits, path), path)


def _with_zeros(column: str, found: list[CodeRange], digits: int | None, path: str) -> list[CodeRange]:
    """A spreadsheet saves 030 as 30, which as the start of a range means 300 and on."""
    numeric = [each for each in found if (each.start + each.end).isdecimal()]
    ends = [end for each in numeric for end in each[:2]]
    if not ends or any(end.startswith("0") and end != "0" for end in ends):
        return found
    shortest, longest = min(map(len, ends)), max(map(len, ends))
    is_uneven = any(len(each.start) != len(each.end) for each in numeric)
    if is_uneven and longest == digits:
        return [
            CodeRange(each.start.zfill(longest), each.end.zfill(longest), each.code) if each in numeric else each
            for each in found
        ]
    is_in_order_of_size = ends == sorted(ends, key=int) != sorted(ends)
    if is_uneven or is_in_order_of_size or (digits and shortest < digits and longest in (digits - 1, digits)):
        raise UsageError(
            f'The ranges of "{column}" in {path} seem to have lost their leading zeros, as "{min(ends, key=len)}" has '
            f"fewer digits than a code. Write each end with all its {max(digits or 0, longest)} digits. "
            "To group numbers by size, use bands."
        )
    return found
