"""A made-up extract for one product, a spec that reads it, and hostile units to add to the file."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from veilpress.assess.audit.file_formats import CSV, FORMATS, WORKBOOK, Cell, FileFormat, Row
from veilpress.assess.audit.neighbours import Neighbours
from veilpress.charge.pricing import allowance_of, cost_of
from veilpress.measure.rows import UNIT
from veilpress.spec.dataset import Spec
from veilpress.spec.products.query import QuerySpec

_REMARK, _SITE, _HEADS = "audit_remark", "audit_site", "audit_heads"
"""A column that the spec does not read, and a dimension and a measure that no product reads."""
_HOSTILE_ID = 10**9
_HOSTILE_ROWS = 40
_CUT_LINES = 200


@dataclass(frozen=True)
class HostileUnit:
    what: str
    rows: Sequence[Row]
    formats: Sequence[FileFormat] = FORMATS
    place: Literal["last", "first", "spread"] = "last"
    has_own_id: bool = False

    def among(self, others: Sequence[Row]) -> list[Row]:
        if self.place == "last":
            return [*others, *self.rows]
        step, mixed = 0 if self.place == "first" else len(others) // len(self.rows), list(others)
        for number, row in reversed(list(enumerate(self.rows))):
            mixed.insert(number * step, row)
        return mixed


class MadeUpExtract:
    def __init__(self, spec: Spec, product: str, units: int) -> None:
        self._spec, self._product = spec, product
        self._neighbours = Neighbours(spec, product, 0)
        self._layout = self._neighbours.layout
        self._id = [] if spec.unit == "row" else [spec.unit_name]
        self._headings = {name: name for name in self._layout.names}
        """The extract's name for each column of a snapshot."""
        self._dimensions = {name: name for name in self._layout.sizes}
        for name in self._dimensions.keys() & spec.several.keys():
            self._headings |= {each: f"audit {number} of {name}" for number, each in enumerate(spec.several[name], 1)}
            self._dimensions |= dict.fromkeys(spec.several[name], name)
        self._ordinary = self._rows(self._neighbours.ordinary(units))
        self._hostile = [self._rows(table, _HOSTILE_ID) for _, table in islice(self._neighbours.hostile(0), 3)]

    def write_spec(self, folder: Path) -> Path:
        """The product over plain columns, with its code lists and bounds, and a cap that is never in the way."""
        spec, product = self._spec, self._spec.products[self._product]
        columns: dict[str, Any] = {_SITE: {"role": "dimension", "codes": ["here"]}}
        columns[_HEADS] = {"role": "measure", "bounds": [0, 1]}
        for number, name in enumerate(each for each in (*self._id, *self._layout.names) if each in spec.columns):
            kept = {"role", "bounds", "scale", "unknown", "spelling"}
            columns[name] = spec.columns[name].model_dump(mode="json", include=kept, exclude_none=True)
            if name in self._layout.sizes:
                columns[name] |= self._write_code_list(name, folder / f"codes-{number}.csv")
            if name in spec.several:
                columns[name]["each_of"] = [self._headings[each] for each in spec.several[name]]
        settings = product.model_dump(mode="json", exclude_defaults=True, exclude={"approvers"})
        budget: dict[str, Any] = {
            "account": "nobody",
            "caps": [{"epsilon": 10**6, "delta": 1e-3, "delta_reserve": 1e-4}],
        }
        if (cost := spec.costs[self._product]).is_relative:  # A share of this cap would be another cost.
            settings["cost"] = {"rho": float(cost_of(cost, spec.budget).rho)}
        if cost.allowance:
            settings["cost"]["allowance"] = str(cost.allowance)
            budget["allowance"] = {"rho": float(allowance_of(spec.budget) or 0)}
        counts = {"kind": "tables", "cost": {"rho": 1}, "tables": {"all": {"by": [_SITE], "statistics": ["rows"]}}}
        document = {
            **spec.model_dump(mode="json", include={"version", "name", "period", "unit"}, exclude_none=True),
            "source": {"path": "none", "quotes": "trusted" if spec.source.quotes == "trusted" else "checked"},
            "columns": columns,
            "validation": {"max_bad_rows": 1},
            "budget": budget,
            "products": {"counts": counts} if isinstance(product, QuerySpec) else {self._product: settings},
        }
        (folder / "spec.yaml").write_text(json.dumps(document, ensure_ascii=False), "utf-8")
        return folder / "spec.yaml"

    def write(self, path: Path, format: FileFormat, unit: HostileUnit | None = None) -> None:
        """A CSV line starts with the unit's id. A workbook's row starts with a remark, and each unit has a subtotal."""
        read = [*self._id, *self._headings.values(), _SITE, _HEADS]
        header = [_REMARK, *read] if format is WORKBOOK else [*read, _REMARK]
        others = list(self._with_subtotals()) if format is WORKBOOK and self._id else self._ordinary
        format.write(path, header, unit.among(others) if unit else others)

    def hostile(self, format: FileFormat) -> list[HostileUnit]:
        """The first is well formed. Where each row is a unit, each has one row."""
        found = [each for each in self._hostile_units() if format in each.formats]
        if self._id:
            return found
        # Such a row cannot be told from the others afterwards, and before them it would shift their random numbers.
        return [replace(each, rows=each.rows[:1], place="last") for each in found if not each.has_own_id]

    def _hostile_units(self) -> Iterator[HostileUnit]:
        top, bottom, anywhere = (rows[:_HOSTILE_ROWS] for rows in self._hostile)
        row, lines = top[0], (CSV, WORKBOOK)

        def filled(names: Sequence[str], *cells: Cell) -> list[Row]:
            return [Row({**row.cells, **dict.fromkeys(names, cell)}) for cell in cells]

        numbers = list(self._layout.bounds)
        words = [self._headings[name] for name in (*self._layout.sizes, *self._layout.texts)]
        yield HostileUnit("a unit at the ends of every range", [*top, *bottom, *anywhere])
        yield HostileUnit("a unit with wild numbers", filled(numbers, 1e308, -1e308, 5e-324, float("nan"), None))
        yield HostileUnit("a unit with words for numbers", filled(numbers, "n/a", "=1+1", "2024-01-31"), place="first")
        yield HostileUnit("a unit with decimal commas", filled(numbers, "1,5", "1.234,5"), place="first")
        yield HostileUnit("a unit with odd codes", filled(words, "007", "7.0", " ", "İß€", 'a"b,c;d', None))
        yield HostileUnit("a unit called Total", filled([*self._id, _REMARK], "Total"), has_own_id=True)
        yield HostileUnit("a unit with a long id", filled(self._id, 2**62 + 1), place="first", has_own_id=True)
        header = Row({name: name for name in row.cells})
        yield HostileUnit("a row that repeats the header", [header], lines, has_own_id=True)
        yield HostileUnit("a row with cells to spare", [replace(row, beyond=(None, "x", 1))], lines, "first")
        yield HostileUnit("a note to the left of the table", [replace(row, margin="checked")], [WORKBOOK])
        yield HostileUnit("a cell with a line break", filled([_REMARK], "one\ntwo", "three\r"), [CSV])
        yield HostileUnit("a byte that is not UTF-8", filled([_REMARK], "caf\udce9"), [CSV])
        cut = replace(row, rewrite=lambda _: f'"{_HOSTILE_ID}')
        yield HostileUnit("a unit with cut-off lines", [cut] * _CUT_LINES, [CSV], "spread")
        unclosed = replace(row, rewrite=lambda line: line.removesuffix('"'))
        yield HostileUnit("a unit with unclosed quotation marks", [unclosed] * _CUT_LINES, [CSV], "spread")

    def _with_subtotals(self) -> Iterator[Row]:
        """They lack only a code that no product reads, so one that was taken for data would count."""
        for _, own in groupby(self._ordinary, lambda row: row.cells[self._id[0]]):
            yield from (rows := list(own))
            yield Row({**rows[0].cells, _REMARK: "Subtotal", _SITE: None, _HEADS: len(rows)})

    def _rows(self, table: pa.Table, unit: int | None = None) -> list[Row]:
        """A snapshot's rows as an extract would have them."""
        codes = {name: self._spec.code_lists[dimension].codes for name, dimension in self._dimensions.items()}
        return [
            Row(
                {name: str(unit or row[UNIT] + 1) for name in self._id}
                | {
                    each: codes[name][row[name]] if name in codes else row[name]
                    for name, each in self._headings.items()
                }
                | {_SITE: "here", _HEADS: 1, _REMARK: "seen"}
            )
            for row in table.to_pylist()
        ]

    def _write_code_list(self, name: str, path: Path) -> dict[str, Any]:
        listed = self._spec.code_lists[name]
        columns = {name: listed.codes, **listed.parents, **({"label": listed.labels} if listed.labels else {})}
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
        return {"codes": path.name, "parents": list(listed.parents)}
