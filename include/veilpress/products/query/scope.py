"""What the names in a query stand for. All of it comes from specs and code lists."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sqlglot import exp

from veilpress.mechanisms.query.expressions import Code, Field, Free, Number, Text
from veilpress.products.query.syntax import refusal
from veilpress.spec.code_lists import CodeList
from veilpress.spec.columns import Column, Dimension, Measure


@dataclass(frozen=True)
class Unit:
    """A unit's id, which can be joined on and counted, and nothing else."""

    table: int


Value = Number | Text | Unit


@dataclass(frozen=True)
class Dataset:
    """A spec's columns, as a table that a query can name."""

    name: str
    columns: Mapping[str, Column]
    prefix: str = ""
    """Before its columns' names in the snapshot."""

    @cached_property
    def code_lists(self) -> dict[str, CodeList]:
        return {name: each.code_list(name) for name, each in self.columns.items() if isinstance(each, Dimension)}

    @property
    def has_unit(self) -> bool:
        return any(column.role == "unit" for column in self.columns.values())

    @property
    def measures(self) -> dict[str, Measure]:
        return {self.prefix + name: each for name, each in self.columns.items() if isinstance(each, Measure)}

    def values(self, table: int) -> dict[str, Value]:
        """Its columns, and their parents as if they were columns too."""
        found: dict[str, Value] = {}
        for name, column in self.columns.items():
            held = Field(table, self.prefix + name)
            if codes := self.code_lists.get(name):
                found = {level: Code(held, parents) for level, parents in codes.parents.items()} | found
                found[name] = Code(held, codes.codes)
            elif column.role in ("identifier", "text"):
                found[name] = Free(table, held.name, column.role == "identifier")
            else:
                found[name] = Unit(table) if column.role == "unit" else held
        return found

    def list_tables(self) -> dict[str, tuple[str, CodeList]]:
        """A code list is a table named `<dimension>_codes`, or after its file."""
        found = {}
        for name, codes in self.code_lists.items():
            if isinstance(path := getattr(self.columns[name], "codes", None), str):
                found[Path(path).stem.lower()] = (name, codes)
            found[f"{name}_codes".lower()] = (name, codes)
        return found


def list_values(name: str, codes: CodeList, key: Code) -> dict[str, Value]:
    """The columns of a code list that is joined on `key`: each is another public list, over the same positions."""
    labels = dict.fromkeys(("label", "title", "name"), codes.labels) if codes.labels else {}
    columns = {**labels, **codes.parents, name: codes.codes}
    by_code: dict[str, dict[str | None, str]] = {
        column: dict(zip(codes.codes, values, strict=True)) for column, values in columns.items()
    }
    return {column: Code(key.position, tuple(map(each.get, key.values))) for column, each in by_code.items()}


@dataclass
class Scope:
    """The names that an expression may use, by table."""

    tables: dict[str, dict[str, Value]] = field(default_factory=dict)
    merged: set[str] = field(default_factory=set)
    """Names from USING, which are the same in each table that has them."""

    def add(self, alias: str, values: Mapping[str, Value]) -> None:
        if alias.lower() in self.tables:
            raise refusal(f'Two tables are called "{alias}". Give each a name of its own with AS.')
        self.tables[alias.lower()] = {name.lower(): value for name, value in values.items()}

    def find(self, column: exp.Column) -> Value:
        name, table = column.name.lower(), column.table.lower()
        if table and table not in self.tables:
            raise refusal(f'The query has no table "{column.table}". {choices(table, self.tables)}')
        searched = [self.tables[table]] if table else list(self.tables.values())
        found = [columns[name] for columns in searched if name in columns]
        if not found:
            known = [each for columns in searched for each in columns]
            raise refusal(f'There is no column "{column.name}". {choices(name, known)}')
        if len(set(found)) > 1 and name not in self.merged and not all(isinstance(each, Unit) for each in found):
            raise refusal(f'Several tables have a column "{column.name}". Put the table\'s name before it.')
        return found[0]


def choices(wanted: str, known: Iterable[str]) -> str:
    names = list(dict.fromkeys(known))
    if near := difflib.get_close_matches(wanted, names, 1):
        return f'Did you mean "{near[0]}"?'
    return f"There are: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
