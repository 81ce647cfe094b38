"""`kind: tables`."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from veilpress.spec.products.base import SuppressedSpec
from veilpress.spec.section import Name, Section

COUNTS = ("units", "rows")

_QUANTILE = re.compile(r"p(0?[1-9]|[1-9][0-9])")


class TableSpec(Section):
    title: str | None = None
    """The table's name for readers."""
    by: tuple[str, ...]
    """The dimensions whose codes make the cells. With `[]` the table has one row."""
    measure: str | None = None
    """The column that the statistics describe. `units` and `rows` need none."""
    per: Literal["unit", "row"] = "unit"
    """`unit` counts a unit once in a cell, with the median of its rows there. `row` describes rows."""
    statistics: tuple[str, ...] = Field(min_length=1)
    """Any of `units`, `rows`, `sum`, `mean`, `histogram`, and `p1` to `p99`."""
    edges: tuple[float, ...] | None = Field(default=None, min_length=1, max_length=101)
    """Where the bins of `histogram` meet, rising. A bin includes its lower edge. By default about ten round bins."""
    also_in: dict[Name, Annotated[float, Field(ge=1e-12, le=1e12)]] = Field(default_factory=dict)
    """Further scales for the measure, at no cost, each with its divisor: `{monthly: 12}` adds `p50_monthly`."""
    roll_ups: bool = True
    """Add a row for each parent and each total."""
    max_error: float | None = Field(default=None, gt=0, le=100)
    """Leave a figure empty if half its interval is more than this share of it: 0.2 for 20%."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for name in self.statistics:
            if name not in (*COUNTS, "sum", "mean", "histogram") and not _QUANTILE.fullmatch(name):
                raise ValueError(f'"{name}" is not a statistic; use units, rows, sum, mean, histogram, or p1 to p99')
            if name not in COUNTS and self.measure is None:
                raise ValueError(f'"{name}" describes a measure, so name one with "measure"')
        for key, names in (("by", self.by), ("statistics", self.statistics)):
            if len(set(names)) < len(names):
                raise ValueError(f"{key} lists a name twice; list each once")
        if self.edges and "histogram" not in self.statistics:
            raise ValueError("edges are for a histogram; add it to statistics, or remove them")
        if any(low >= high for low, high in pairwise(self.edges or ())):
            raise ValueError("each of edges must be above the one before it")
        if self.also_in and not self.amounts:
            raise ValueError("also_in converts sum, mean and quantiles; add one to statistics, or remove it")
        return self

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
    history: bool = True
    """Sharpen quantiles and means with the noisy results of the release before, at no cost."""
    shrinkage: bool = True
    """Shrink a cell's value towards those of cells like it, within the interval of its own measurement."""

    def reads(self) -> Mapping[str, tuple[str, ...]]:
        tables = self.tables.values()
        dimensions = {name: ("dimension",) for table in tables for name in table.by}
        return dimensions | {table.measure: ("measure",) for table in tables if table.measure}

    @model_validator(mode="after")
    def _roles_differ(self) -> Self:
        tables = self.tables.values()
        for name in {name for table in tables for name in table.by} & {table.measure for table in tables}:
            raise ValueError(f'"{name}" is used both in by and as a measure; derive a second column for one of them')
        return self
