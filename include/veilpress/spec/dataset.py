"""A whole spec."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from veilpress.errors import UsageError
from veilpress.spec.budget import BudgetSpec, CostSpec
from veilpress.spec.code_lists import CodeList
from veilpress.spec.columns import Column, Dimension, Measure, UnitColumn
from veilpress.spec.geojson import Ring, read_shapes
from veilpress.spec.levels import Level, column_behind
from veilpress.spec.linkage import Linkage, Linked
from veilpress.spec.periods import Frequency, Period
from veilpress.spec.products import AnyProduct
from veilpress.spec.products.base import MeasuredSpec, ProductSpec
from veilpress.spec.products.tables import TablesSpec
from veilpress.spec.readers import (
    Called,
    NamedLicence,
    NamedPublisher,
    Noun,
    WebAddress,
    Words,
    as_title,
    thing_named_by,
)
from veilpress.spec.release_id import supplement_of
from veilpress.spec.section import Name, Section
from veilpress.spec.source import Source, Validation
from veilpress.text import Spelling


def _days(text: object) -> object:
    found = isinstance(text, str) and re.fullmatch(r"(\d+) *(d|days?)", text)
    return int(found[1]) if found else text


class AssetSchedule(Section):
    asset: str = Field(min_length=1)
    """An Airflow Asset, as in `Asset("...")`. Each of its events names a `period` in its extra, and releases that."""
    uri: str | None = Field(default=None, min_length=1)
    """The Asset's URI, where it was declared with one that differs from its name."""


class Spec(Section):
    version: Literal[1]
    """The version of this format."""
    name: Name
    """The dataset's id: lower-case letters, digits and underscores."""
    title: str = ""
    """The dataset's name for readers."""
    description: str = ""
    """What the dataset is about, in a few sentences, for readers and for open-data portals."""
    keywords: tuple[Words, ...] = ()
    """Words by which a portal finds it."""
    publisher: NamedPublisher | None = None
    """Who publishes it: a name, or more."""
    licence: NamedLicence | None = None
    """The terms of reuse: `CC0-1.0`, `CC-BY-4.0`, `CC-BY-SA-4.0`, `ODbL-1.0`, `ODC-By-1.0`, `OGL-UK-3.0`, or another
    by its title and address."""
    site_url: WebAddress | None = None
    """The address at which readers reach the public store. Portals and feed readers need it to find the files."""
    called: Called = Field(default_factory=Called)
    """What readers call a unit and a row: `{unit: patient, row: stay}`."""
    period: Frequency
    """What one extract covers: a `quarter` (2024Q1), a `month` (2024-01) or a `year` (2024)."""
    schedule: str | AssetSchedule | None = None
    """A cron expression for when the DAG runs, if not at the period's end, or an `asset` that starts it."""
    unit: Literal["row"] | None = None
    """`row`, where no column names the unit. It is never assumed."""
    engine: Literal["local", "spark"] = "local"
    """Where the row work runs."""
    retention: Annotated[int, BeforeValidator(_days), Field(ge=0)] = 0
    """Days for which the private store keeps copies of rows. With 0 they go once the measurement is stored."""
    report_retention: Annotated[int, BeforeValidator(_days), Field(ge=1)] = 30
    """Days for which the private store keeps validation reports and snapshots' profiles, which quote bad values."""
    source: Source
    """Where each period's extract is, and how to read it."""
    columns: dict[str, Column] = Field(min_length=1)
    """By name. Other columns are never read."""
    validation: Validation = Field(default_factory=Validation)
    """What an extract must pass before anything is charged."""
    budget: BudgetSpec
    """The account that pays for the releases, and its caps."""
    products: dict[Name, AnyProduct] = Field(min_length=1)
    """By name."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if sum(column.role == "unit" for column in self.columns.values()) + (self.unit == "row") != 1:
            raise ValueError('say what is protected: give exactly one column "role: unit", or else write "unit: row"')
        if self.name in ("ledger", "index", "keys", "assets", "frozen", "journal", "sealed", "secrets", "snapshots"):
            raise ValueError(f'a store uses the name "{self.name}" itself; choose another')
        for name, product in self.products.items():
            try:
                product.check_columns(self.columns)
            except ValueError as error:
                raise ValueError(f"products.{name}: {error}") from None
            if isinstance(product, TablesSpec) and product.indicators and supplement_of(name) in self.products:
                raise ValueError(
                    f'products.{supplement_of(name)}: later indicators of "{name}" need this name; rename it'
                )
        return self

    @model_validator(mode="after")
    def _rows_can_be_read(self) -> Self:
        if self.unit == "row" and self.source.drop_duplicates:
            raise ValueError("source.drop_duplicates: where each row is a unit, this would compare units")
        for name, column in self.columns.items():
            if name.startswith("_") or not name.strip():
                raise ValueError(f'"{name}" cannot name a column; choose another, and give this one as its "source"')
            for start in column.changes if isinstance(column, Dimension) else ():
                try:
                    Period.parse(start, self.period)
                except UsageError:
                    raise ValueError(f'columns.{name}.changes: "{start}" is not a {self.period}') from None
        try:
            TopologicalSorter({name: self.inputs(name) for name in self.columns if self.is_made(name)}).prepare()
        except CycleError as cycle:
            raise ValueError(f"these columns are made from each other: {', '.join(cycle.args[1][1:])}") from None
        for source in {
            each for name, column in self.columns.items() if column.date_format for each in self.inputs(name)
        }:
            if len(self._date_formats(source)) > 1:
                raise ValueError(f'the columns that read "{source}" differ in their date_format; give it one')
        for expectation in self.validation.expectations:
            for name in set(expectation.columns) - set(self.columns):
                raise ValueError(f'validation.expectations: "{name}" is not among the columns of the spec')
        return self

    @model_validator(mode="after")
    def _several_codes_go_to_tables(self) -> Self:
        used = {each for name in self.columns for each in self.inputs(name) if each != name or name in self.several}
        used |= {name for choice in self.source.where or () for name in choice} | {self.source.period_column or ""}
        used |= {name for expectation in self.validation.expectations for name in expectation.columns}
        for name in used & self.several.keys():
            raise ValueError(
                f'"{name}" has several codes in a row, so only a table\'s by can use it. To test the codes, write a '
                "list of conditions, one for each column of its each_of, and name it unlike any of those"
            )
        return self

    @model_validator(mode="after")
    def _links_fit(self) -> Self:
        self.linkage.check(self.products, self.unit == "row")
        return self

    @model_validator(mode="after")
    def _costs_fit_budget(self) -> Self:
        for name in (name for name, cost in self.costs.items() if cost.allowance):
            if not isinstance(self.products[name], TablesSpec):
                raise ValueError(f"products.{name}.cost: only tables can draw on an allowance; leave that key out")
            if self.unit == "row":
                raise ValueError(
                    f'products.{name}.cost: an allowance follows a unit by its id, and "unit: row" has none; give a '
                    'column "role: unit", or leave the allowance out'
                )
        self.budget.check(self.costs)
        return self

    @property
    def warnings(self) -> list[str]:
        """What is allowed, and probably not meant."""
        tables = [each for each in self.products.values() if isinstance(each, TablesSpec)]
        if self.budget.allowance and tables and not any(each.cost.allowance for each in tables):
            return [
                "No product draws on budget.allowance, so each release has only its ordinary cost. Add allowance to "
                "a cost, or take budget.allowance out and see that the cost is enough by itself."
            ]
        return []

    @property
    def costs(self) -> dict[str, CostSpec]:
        """By product, of those that have one."""
        return {name: each.cost for name, each in self.products.items() if isinstance(each, MeasuredSpec)}

    @property
    def linkage(self) -> Linkage:
        made = {name: list(filter(self.is_made, self.inputs(name))) for name in self.columns}
        return Linkage(self.columns, made, self.source.where)

    def linked(self, products: Iterable[str]) -> Linked:
        """The linked columns that these products rest on."""
        return self.linkage.of(name for product in products for name in self.products[product].reads())

    @property
    def several(self) -> dict[str, tuple[str, ...]]:
        """For each dimension with `each_of`, its columns in a snapshot. A row's codes fill them from the first."""
        return {
            name: (name, *(f"_{number}_{name}" for number in range(2, len(column.each_of) + 1)))
            for name, column in self.columns.items()
            if isinstance(column, Dimension) and column.each_of
        }

    def read_by(self, product: ProductSpec) -> set[str]:
        """The columns that a product uses, by their own names or by a parent's."""
        return {column_behind(name, self.columns) for name in product.reads()}

    def level(self, name: str) -> Level:
        """What a name in a table's `by` stands for."""
        column = column_behind(name, self.columns)
        names = [column, *self.code_lists[column].parents]
        if name not in names:
            raise UsageError(f'"{name}" is no column, and no level of "{column}". Those are: {", ".join(names)}.')
        return Level(column, names.index(name))

    def codes_of(self, name: str) -> CodeList:
        """The code list of a dimension, or of a parent in one."""
        column, steps = self.level(name)
        return self.code_lists[column].coarser(steps)

    def shapes(self, name: str) -> dict[str, list[Ring]]:
        """The areas of a column's codes, if it has a map."""
        path = getattr(self.columns.get(name), "geojson", None)
        return read_shapes(name, path, self.code_lists[name]) if path else {}

    def inputs(self, name: str) -> list[str]:
        """The names that one of the spec's columns reads."""
        column = self.columns[name]
        return column.calculation.inputs if column.calculation else list(column.sources(name))

    def is_made(self, name: str) -> bool:
        """Whether a name means a column that the spec makes. Any other name means a column of the extract."""
        return name in self.columns and name not in self.inputs(name)

    @property
    def unit_name(self) -> str:
        """The column that names the unit, or `row`."""
        return next((name for name, column in self.columns.items() if column.role == "unit"), "row")

    @property
    def unit_noun(self) -> Noun:
        if self.unit == "row":
            return Noun.of(self.called.unit or self.called.row or "record")
        return Noun.of(self.called.unit or thing_named_by(self.columns[self.unit_name].title or self.unit_name))

    @property
    def row_noun(self) -> Noun:
        if self.called.row:
            return Noun.of(self.called.row)
        return self.unit_noun if self.unit == "row" else Noun.of("record")

    def title_of(self, name: str) -> str:
        """What readers call a column, or a parent in a code list."""
        return (name in self.columns and self.columns[name].title) or as_title(name)

    @property
    def unit_spelling(self) -> Spelling | None:
        return next((each.spelling for each in self.columns.values() if isinstance(each, UnitColumn)), None)

    def date_format(self, source: str) -> str | None:
        """How a column of the extract writes its dates, if the spec says."""
        return next(iter(self._date_formats(source)), self.source.date_format)

    def _date_formats(self, source: str) -> set[str]:
        """A column that is read from this one alone comes before one that is calculated from it and others."""
        given = [each for name, each in self.columns.items() if each.date_format and source in self.inputs(name)]
        return {each.date_format or "" for each in [each for each in given if not each.calculation] or given}

    @property
    def measures(self) -> dict[str, Measure]:
        return {name: column for name, column in self.columns.items() if isinstance(column, Measure)}

    @cached_property
    def code_lists(self) -> dict[str, CodeList]:
        """Read on first use, so that parsing a DAG opens no file but the spec."""
        return {name: each.code_list(name) for name, each in self.columns.items() if isinstance(each, Dimension)}

    def written_codes(self, name: str) -> tuple[str, ...]:
        """The codes of a dimension whose cells hold them as they are. Of any other column, none."""
        column = self.columns.get(name)
        return self.code_lists[name].codes if isinstance(column, Dimension) and not column.derive else ()

    def changed(self, **keys: object) -> "Spec":
        """A copy with other values. Unlike `model_copy`, it reads its code lists afresh."""
        return Spec.model_validate({**{key: getattr(self, key) for key in Spec.model_fields}, **keys})

    def at(self, period: Period) -> "Spec":
        """The spec as it stands for one period."""
        changing = {
            name: column.at(period)
            for name, column in self.columns.items()
            if isinstance(column, Dimension) and column.changes
        }
        return self.changed(columns=self.columns | changing) if changing else self

    def plan(self, product: str) -> str:
        """A digest of what decides a product's measurement, apart from the rows.

        Names, titles and paths are left out, so that moving or renaming a spec changes nothing, and so are keys at
        their defaults, so that a later version with more keys gives the same digest.
        """
        paths: Any = {
            "title": True,
            "codes": True,
            "hierarchy": True,
            "changes": True,
            "encoding": True,
            "derive": {"ranges"},
        }
        whereabouts = {"path", "query", "connection", "sheet", "encoding", "delimiter", "header_rows"}
        plan = {
            "product": self.products[product].model_dump(mode="json", exclude_defaults=True, exclude={"title"}),
            "columns": {
                name: column.model_dump(mode="json", exclude_defaults=True, exclude=paths)
                for name, column in self.columns.items()
            },
            "codes": {name: [each.codes, each.parents] for name, each in self.code_lists.items()},
            "ranges": {
                name: column.derive.code_ranges(name, column.encoding)
                for name, column in self.columns.items()
                if isinstance(column, Dimension) and column.derive and column.derive.ranges
            },
            "source": self.source.model_dump(mode="json", exclude_defaults=True, exclude=whereabouts),
        }
        return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()
