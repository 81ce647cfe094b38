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
from veilpress.products.tables.marks import roundest
from veilpress.spec.columns import Measure
from veilpress.spec.dataset import Spec
from veilpress.spec.products.tables import TableSpec, TablesSpec

_APPETITES = {"units": 1.0, "rows": 1.0, "means": 1.5, "histogram": 2.0, "quantiles": 3.0}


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
        elif self.measure.scale == "linear" and low == round(low) and high == round(high) and high - low <= 20:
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
    def appetite(self) -> float:
        """The table's claim on the product's cost."""
        return float(sum(self.needs.values()) * self.cube.cells**0.4)

    @property
    def votes(self) -> Literal["units", "rows"]:
        """What the number of votes is the number of."""
        return "rows" if self.table.per == "row" and self.spec.unit != "row" else "units"

    @property
    def needs(self) -> dict[str, float]:
        """What has to be measured, in order, and the claim of each on the table's part."""
        asked = set(self.table.statistics)
        needs = asked & {"units", "rows", "histogram"}
        if self.spec.unit == "row" and "rows" in needs:
            needs = needs - {"rows"} | {"units"}
        needs |= {self.votes} if asked & {"sum", "histogram"} else set()
        needs |= {"means"} if asked & {"sum", "mean"} else set()
        needs |= {"quantiles"} if self.table.quantiles else set()
        return {name: appetite for name, appetite in _APPETITES.items() if name in needs}
