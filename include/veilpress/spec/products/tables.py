"""`kind: tables`."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from veilpress.spec.columns import Column
from veilpress.spec.levels import check_by, column_behind
from veilpress.spec.products.base import SuppressedSpec
from veilpress.spec.products.indicators import IndicatorSpec
from veilpress.spec.section import Name, Section

WHOLE_COUNTS = ("units", "distinct_units", "rows")
COUNTS = (*WHOLE_COUNTS, "weighted")
MOST_MEASURES = 20

_QUANTILE = re.compile(r"p(0?[1-9]|[1-9][0-9])")
_Edges = Annotated[tuple[float, ...], Field(min_length=1, max_length=101)]
_Divisor = Annotated[float, Field(ge=1e-12, le=1e12)]


class TableSpec(Section):
    title: str | None = None
    """The table's name for readers."""
    by: tuple[str, ...]
    """The dimensions whose codes make the cells, or parents in their code lists. With `[]` the table has one row."""
    measure: str | Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_MEASURES)] | None = None
    """The column that the statistics describe. Counts and `weighted` need none. With a list, each has its own
    columns, such as `pay_p50`, and a row that lacks any of them is left out of the table."""
    weight: str | None = None
    """A column with `role: weight`. It weights `sum`, `mean`, quantiles and bins, and `weighted` is its sum."""
    per: Literal["unit", "row"] = "unit"
    """`unit` counts a unit once in a cell, with the median of its rows there. `row` describes rows."""
    statistics: tuple[str, ...] = Field(min_length=1)
    """Any of `units`, `distinct_units`, `rows`, `weighted`, `sum`, `mean`, `histogram`, and `p1` to `p99`."""
    edges: _Edges | dict[str, _Edges] | None = None
    """Where the bins of `histogram` meet, rising. A bin includes its lower edge. By default about ten round bins.
    For one of several measures: `{pay: [20000, 50000]}`."""
    also_in: dict[Name, _Divisor] | dict[str, dict[Name, _Divisor]] = Field(default_factory=dict)
    """Further scales for the measure, at no cost, each with its divisor: `{monthly: 12}` adds `p50_monthly`. For one of
    several measures: `{pay: {monthly: 12}}`."""
    roll_ups: bool = True
    """Add a row for each parent and each total."""
    max_error: float | None = Field(default=None, gt=0, le=100)
    """Leave a figure empty if half its interval is more than this share of it: 0.2 for 20%."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for name in self.statistics:
            if name not in (*COUNTS, "sum", "mean", "histogram") and not _QUANTILE.fullmatch(name):
                raise ValueError(
                    f'"{name}" is not a statistic; use {", ".join(COUNTS)}, sum, mean, histogram, or p1 to p99'
                )
            if name not in COUNTS and self.measure is None:
                raise ValueError(f'"{name}" describes a measure, so name one with "measure"')
        for key, names in (("by", self.by), ("statistics", self.statistics), ("measure", self.measures)):
            if len(set(names)) < len(names):
                raise ValueError(f"{key} lists a name twice; list each once")
        if self.edges and "histogram" not in self.statistics:
            raise ValueError("edges are for a histogram; add it to statistics, or remove them")
        for key, given in (("edges", self.edges), ("also_in", self.also_in)):
            for name, each in given.items() if isinstance(given, dict) else ():
                if not isinstance(each, float) and name not in self.measures:
                    raise ValueError(f'{key} names "{name}", which is not in measure; add it there, or remove it')
        if any(low >= high for name in self.measures for low, high in pairwise(self.edges_of(name))):
            raise ValueError("each of edges must be above the one before it")
        if self.also_in and not self.amounts:
            raise ValueError("also_in converts sum, mean and quantiles; add one to statistics, or remove it")
        if "weighted" in self.statistics and self.weight is None:
            raise ValueError('"weighted" is the sum of the weights, so name their column with "weight"')
        if self.weight and not set(self.statistics) - set(WHOLE_COUNTS):
            raise ValueError("units and rows are never weighted; add weighted to statistics, or remove weight")
        return self

    @property
    def measures(self) -> tuple[str, ...]:
        return (self.measure,) if isinstance(self.measure, str) else self.measure or ()

    def columns_by(self, columns: Mapping[str, Column]) -> tuple[str, ...]:
        """The dimension behind each of `by`."""
        return tuple(column_behind(name, columns) for name in self.by)

    def edges_of(self, measure: str | None) -> tuple[float, ...]:
        return self.edges.get(measure or "", ()) if isinstance(self.edges, dict) else self.edges or ()

    def also_in_of(self, measure: str | None) -> dict[str, float]:
        own = self.also_in.get(measure or "")
        shared = {scale: divisor for scale, divisor in self.also_in.items() if isinstance(divisor, float)}
        return own if isinstance(own, dict) else shared

    @property
    def quantiles(self) -> dict[str, float]:
        """The share of the values that lies below each quantile."""
        return {name: int(name[1:]) / 100 for name in self.statistics if _QUANTILE.fullmatch(name)}

    @property
    def amounts(self) -> list[str]:
        """The statistics that are on the measure's scale."""
        return [name for name in self.statistics if name not in (*COUNTS, "histogram")]


class TablesSpec(SuppressedSpec):
    kind: Literal["tables"]
    """Statistics by cell, each with an interval, for the public store."""
    tables: dict[Name, TableSpec] = Field(min_length=1)
    """By name. The product's cost covers all of them."""
    indicators: dict[Name, IndicatorSpec] = Field(default_factory=dict, exclude=True)
    """By name: ratios, rates and years' totals, worked out from the noisy tables. They never cost anything."""
    history: bool = True
    """Sharpen figures, and steer `strict`, with the noisy results of the release before, at no cost."""
    shrinkage: bool = True
    """Shrink a cell's value towards those of cells like it, within the interval of its own measurement."""

    def reads(self) -> Mapping[str, tuple[str, ...]]:
        tables = self.tables.values()
        dimensions = {name: ("dimension",) for table in tables for name in table.by}
        measures = {name: ("measure",) for table in tables for name in table.measures}
        return dimensions | measures | {table.weight: ("weight",) for table in tables if table.weight}

    def check_columns(self, columns: Mapping[str, Column]) -> None:
        self._check_roles(
            {name: ("dimension",) for table in self.tables.values() for name in table.columns_by(columns)}, columns
        )
        self._check_roles({name: roles for name, roles in self.reads().items() if name in self._numbers}, columns)
        has_units = any(column.role == "unit" for column in columns.values())
        for name, table in self.tables.items():
            check_by(table.by, columns)
            if table.weight and has_units and table.per == "unit" and set(table.statistics) - set(COUNTS):
                raise ValueError(
                    f'the table "{name}" has a weight, which says what a row stands for, but describes units; '
                    'write "per: row", or remove weight'
                )

    @property
    def _numbers(self) -> set[str | None]:
        return {name for table in self.tables.values() for name in (*table.measures, table.weight)}

    @model_validator(mode="after")
    def _indicators_have_tables(self) -> Self:
        for name, indicator in self.indicators.items():
            if name in self.tables:
                raise ValueError(f'"{name}" names both a table and an indicator; rename one')
            if indicator.table not in self.tables:
                raise ValueError(
                    f'indicators.{name}: "{indicator.table}" is not a table; those are: {", ".join(self.tables)}'
                )
        return self

    @model_validator(mode="after")
    def _roles_differ(self) -> Self:
        tables = self.tables.values()
        for name in {name for table in tables for name in table.by} & self._numbers:
            raise ValueError(f'"{name}" is used both in by and as a measure; derive a second column for one of them')
        return self
