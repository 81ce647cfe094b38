"""All that the spec alone says about one table."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from veilpress.arrays import Floats
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.knots import roundest
from veilpress.spec.columns import Measure, UnitColumn
from veilpress.spec.dataset import Spec
from veilpress.spec.products.tables import TableSpec, TablesSpec

_ALLOCATION = {"units": 1.0, "rows": 1.0, "histogram": 2.0, "means": 3.0, "quantiles": 3.0}
"""Each kind of statistic's claim on a table's cost, in the order of measuring: about its noise beside a count's."""
_BY_CELLS = 0.4
"""A table's claim grows as this power of its cells. A half would be best if all of them were published."""
_WHOLE_BINS = 20
"""Bounds that are whole numbers and no further apart than this get a bin for each number."""


@dataclass(frozen=True)
class TablePlan:
    spec: Spec
    product: TablesSpec
    name: str

    @property
    def table(self) -> TableSpec:
        return self.product.tables[self.name]

    @property
    def measure(self) -> Measure:
        assert self.table.measure is not None
        return self.spec.measures[self.table.measure]

    @cached_property
    def cube(self) -> Cube:
        return Cube({name: self.spec.code_lists[name] for name in self.table.by})

    @property
    def meaning(self) -> str:
        """The same for tables whose figures can be compared, whatever their names, statistics and code lists."""
        table = self.table
        measure = table.measure and [table.measure, self.measure.scale, table.per]
        return hashlib.sha256(json.dumps([self.spec.unit_name, sorted(table.by), measure]).encode()).hexdigest()[:16]

    @cached_property
    def edges(self) -> Floats:
        """The edges of the histogram's bins, from the lower bound to the upper."""
        low, high = self.measure.bounds
        if self.table.edges:
            inner = np.array(self.table.edges)
        elif self.measure.scale == "linear" and low == round(low) and high == round(high) and high - low <= _WHOLE_BINS:
            return np.append(np.arange(low, high + 1), high)
        else:
            steps = (np.geomspace if self.measure.scale == "log" else np.linspace)(low, high, 41)
            inner = np.unique(roundest(steps[3:-2:4], steps[5::4]))
        return np.array([low, *inner[(inner > low) & (inner < high)], high])

    @property
    def bins(self) -> dict[str, tuple[float, float]]:
        edges = self.edges.tolist() if "histogram" in self.table.statistics else []
        return {f"histogram_{number}": ends for number, ends in enumerate(pairwise(edges), 1)}

    @property
    def statistics(self) -> list[str]:
        """As the columns name them."""
        return [name for each in self.table.statistics for name in (self.bins if each == "histogram" else [each])]

    @property
    def averages(self) -> list[str]:
        """The statistics that do not add up."""
        return [name for name in self.table.amounts if name != "sum"]

    @property
    def adds_up(self) -> bool:
        return len(self.averages) < len(self.table.statistics)

    @property
    def allocation(self) -> float:
        """The table's claim on the product's cost."""
        return float(sum(self.needs.values()) * self.cube.cells**_BY_CELLS)

    @property
    def contributions(self) -> Literal["units", "rows"]:
        """What the number of contributions is the number of."""
        return "rows" if self.table.per == "row" and self.spec.unit != "row" else "units"

    @property
    def needs(self) -> dict[str, float]:
        """What has to be measured, in order, and the claim of each on the table's part."""
        asked = set(self.table.statistics)
        needs = asked & {"units", "rows", "histogram"}
        if self.spec.unit == "row" and "rows" in needs:
            needs = needs - {"rows"} | {"units"}
        needs |= {"means"} if asked & {"sum", "mean"} else set()
        needs |= {"quantiles"} if self.table.quantiles else set()
        return {name: claim for name, claim in _ALLOCATION.items() if name in needs}

    @property
    def columns(self) -> frozenset[str]:
        """A row that lacks one of these is left out of the table."""
        return frozenset(name for name in (*self.table.by, self.table.measure) if name)

    @property
    def max_rows(self) -> int | None:
        unit = self.spec.columns.get(self.spec.unit_name)
        return unit.max_rows if isinstance(unit, UnitColumn) else None

    @property
    def surely_has(self) -> int:
        """The units that a published row is known to have."""
        return self.product.min_units if self.product.min_units_rule == "strict" else 0

    def counted(self, statistic: str) -> Literal["units", "rows"]:
        """What a statistic counts, or is taken over."""
        return "units" if statistic == "units" else "rows" if statistic == "rows" else self.contributions

    def estimand(self, statistic: str, gaps: frozenset[str]) -> tuple[object, ...]:
        """The same for two tables' statistics just if their rows with the same codes have the same true value."""
        counted = self.counted(statistic)
        cells = frozenset(self.table.by) if counted == "units" and self.spec.unit != "row" else None
        if statistic in ("units", "rows"):
            return counted, cells, self.columns & gaps
        what = self.bins.get(statistic) or self.table.quantiles.get(statistic) or statistic
        return what, self.table.measure, counted, cells, self.columns & gaps
