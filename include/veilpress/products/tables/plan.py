"""All that the spec alone says about one table."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import Grouping
from veilpress.products.tables.cube import Cube, Mask
from veilpress.products.tables.knots import roundest
from veilpress.spec.columns import Measure, UnitColumn
from veilpress.spec.dataset import Spec
from veilpress.spec.linkage import Linked
from veilpress.spec.products.tables import COUNTS, WHOLE_COUNTS, TableSpec, TablesSpec

Counted = Literal["units", "rows", "weighted"]

_ALLOCATION = {"units": 1.0, "rows": 1.0, "weighted": 1.0, "histogram": 2.0, "means": 3.0, "quantiles": 3.0}
"""Each kind of statistic's claim on a table's cost, in the order of measuring: about its noise beside a count's."""
BY_CELLS = 0.4
"""A table's claim grows as this power of its cells. A half would be best if all of them were published."""
_MOST_FOR_DISTINCT = 3.0
"""For `distinct_units`, each level of roll-ups claims as a table of its own would, and all together this at most."""
_WHOLE_BINS = 20
"""Bounds that are whole numbers and no further apart than this get a bin for each number."""


@dataclass(frozen=True)
class TablePlan:
    """A table whose `measure` is a list has a further plan for each of them, in which statistics have no prefix."""

    spec: Spec
    product: TablesSpec
    name: str
    part_of: "tuple[TablePlan, str] | None" = None
    """The whole table's plan, and the one measure that this plan sees."""

    @property
    def table(self) -> TableSpec:
        return self.product.tables[self.name]

    @property
    def by_measure(self) -> list["TablePlan"]:
        """A plan for each measure. A table with no list of them is its own."""
        if self.part_of or not isinstance(self.table.measure, tuple):
            return [self]
        return [replace(self, part_of=(self, name)) for name in self.table.measure]

    def column(self, statistic: str) -> str:
        """The name that one of this plan's statistics has in the whole table."""
        return f"{self.part_of[1]}_{statistic}" if self.part_of and statistic not in COUNTS else statistic

    def resolve(self, column: str) -> tuple["TablePlan", str]:
        """For one of `statistics`: the plan of its measure, and its name there. Counts go with the first measure."""
        return self._resolved[column]

    @cached_property
    def _resolved(self) -> dict[str, tuple["TablePlan", str]]:
        if self.by_measure[0] is self:
            bins = [f"histogram_{number}" for number in range(1, len(self.edges))] if self._has_bins else []
            return {
                name: (self, name) for each in self.table.statistics for name in {"histogram": bins}.get(each, [each])
            }
        plans = self.by_measure
        counts = {name: (plans[0], name) for name in self.table.statistics if name in COUNTS}
        return counts | {
            one.column(name): (one, name) for one in plans for name in one.statistics if name not in COUNTS
        }

    @property
    def measure_name(self) -> str | None:
        if self.part_of:
            return self.part_of[1]
        assert not isinstance(self.table.measure, tuple)
        return self.table.measure

    @property
    def measure(self) -> Measure:
        assert self.measure_name is not None
        return self.spec.measures[self.measure_name]

    @property
    def weight(self) -> Measure | None:
        return self.spec.measures[self.table.weight] if self.table.weight else None

    @property
    def also_in(self) -> dict[str, float]:
        return self.table.also_in_of(self.measure_name)

    @cached_property
    def cube(self) -> Cube:
        if self.part_of:
            return self.part_of[0].cube
        return Cube({name: self.spec.codes_of(name) for name in self.table.by})

    @property
    def grouping(self) -> Grouping:
        """With the first measure, and one contribution from each unit in each of its cells."""
        table, levels = self.table, [self.spec.level(name) for name in self.table.by]
        merged = tuple(tuple(self.spec.code_lists[name].positions(steps)) if steps else () for name, steps in levels)
        return Grouping(
            tuple(level.column for level in levels),
            self.by_measure[0].measure_name,
            self.spec.unit == "row",
            table.weight,
            table.measures if len(table.measures) > 1 else (),
            merged if any(merged) else (),
        )

    @property
    def overlapping(self) -> list[str]:
        """Those of `by` in which a row may have several codes. A sum over their codes would count it again."""
        return [name for name in self.table.by if self.spec.level(name).column in self.spec.several]

    @property
    def levels(self) -> Mask:
        """Which of the cube's levels may have rows."""
        fixed = [not self.table.roll_ups or name in self.overlapping for name in self.table.by]
        return np.asarray(~(self.cube.levels * fixed).any(axis=1))

    @property
    def meaning(self) -> str:
        """The same for tables whose figures can be compared, whatever their names, statistics and code lists."""
        table = self.table
        measures = [[name, self.spec.measures[name].scale, table.per] for name in sorted(table.measures)]
        measure = measures if isinstance(table.measure, tuple) else next(iter(measures), None)
        parts = [self.spec.unit_name, sorted(table.by), measure, *([table.weight] if table.weight else [])]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]

    @cached_property
    def edges(self) -> Floats:
        """The edges of the histogram's bins, from the lower bound to the upper."""
        low, high = self.measure.bounds
        if given := self.table.edges_of(self.measure_name):
            inner = np.array(given)
        elif self.measure.scale == "linear" and low == round(low) and high == round(high) and high - low <= _WHOLE_BINS:
            return np.append(np.arange(low, high + 1), high)
        else:
            steps = (np.geomspace if self.measure.scale == "log" else np.linspace)(low, high, 41)
            inner = np.unique(roundest(steps[3:-2:4], steps[5::4]))
        return np.array([low, *inner[(inner > low) & (inner < high)], high])

    @property
    def bins(self) -> dict[str, tuple[float, float]]:
        if self.by_measure[0] is not self:
            return {one.column(name): ends for one in self.by_measure for name, ends in one.bins.items()}
        edges = self.edges.tolist() if self._has_bins else []
        return {f"histogram_{number}": ends for number, ends in enumerate(pairwise(edges), 1)}

    @property
    def _has_bins(self) -> bool:
        return "histogram" in self.table.statistics

    @property
    def statistics(self) -> list[str]:
        """As the columns name them."""
        return list(self._resolved)

    @property
    def amounts(self) -> list[str]:
        """The statistics that are on a measure's scale."""
        return [column for column, (_, name) in self._resolved.items() if name in self.table.amounts]

    @property
    def averages(self) -> list[str]:
        """The statistics that do not add up."""
        return [column for column in self.amounts if self.resolve(column)[1] != "sum"]

    def is_whole(self, statistic: str) -> bool:
        """Whether its true value is a whole number. A case weight need not be one."""
        return statistic in WHOLE_COUNTS or not (self.table.weight or statistic in self.amounts)

    @property
    def adds_up(self) -> bool:
        return len(self.averages) < len(self.statistics)

    @property
    def allocation(self) -> float:
        """The table's claim on the product's cost."""
        return float(sum(self.needs.values()) * self.cube.cells**BY_CELLS)

    @property
    def contributions(self) -> Counted:
        """What the number of contributions is the number of."""
        if self.table.weight:
            return "weighted"
        return "rows" if self.table.per == "row" and self.spec.unit != "row" else "units"

    @property
    def needs(self) -> dict[str, float]:
        """What has to be measured, in order, and the claim of each on the table's part, for all measures together."""
        asked = set(self.table.statistics)
        needs = asked & {"units", "rows", "weighted", "histogram"}
        needs |= {"units"} if "distinct_units" in asked else set()
        if self.spec.unit == "row" and "rows" in needs:
            needs = needs - {"rows"} | {"units"}
        needs |= {"means"} if asked & {"sum", "mean"} else set()
        needs |= {"quantiles"} if self.table.quantiles else set()
        times = dict.fromkeys(needs - set(COUNTS), len(self.table.measures))
        found = {name: claim * times.get(name, 1) for name, claim in _ALLOCATION.items() if name in needs}
        if "distinct_units" in asked and self.spec.unit != "row" and self.levels.sum() > 1:
            sizes = [[int(group.max()) + 1 for group in groups] for groups in self.cube.parents.values()]
            nodes = [
                math.prod(own[step] for own, step in zip(sizes, steps, strict=True))
                for steps in self.cube.levels[self.levels][1:]
            ]
            found["distinct_units"] = min(
                sum((each / self.cube.cells) ** BY_CELLS for each in nodes), _MOST_FOR_DISTINCT
            )
        return found

    @property
    def columns(self) -> frozenset[str]:
        """A row that lacks one of these is left out of the table."""
        table = self.table
        return frozenset(filter(None, (*table.columns_by(self.spec.columns), *table.measures, table.weight)))

    @cached_property
    def linked(self) -> Linked:
        return self.spec.linkage.of(sorted(self.columns))

    @property
    def max_rows(self) -> int | None:
        unit = self.spec.columns.get(self.spec.unit_name)
        return unit.max_rows if isinstance(unit, UnitColumn) else None

    @property
    def surely_has(self) -> int:
        """The units that a published row is known to have."""
        return self.product.min_units if self.product.min_units_rule == "strict" else 0

    def counted(self, statistic: str) -> Counted:
        """What a statistic counts, or is taken over."""
        return (
            "units"
            if statistic in ("units", "distinct_units")
            else "rows"
            if statistic == "rows"
            else self.contributions
        )

    def estimand(self, statistic: str, gaps: frozenset[str]) -> tuple[object, ...]:
        """The same for two tables' statistics just if their rows with the same codes have the same true value."""
        counted = self.counted(statistic)
        cells = frozenset(self.table.by) if counted == "units" and self.spec.unit != "row" else None
        over = counted, counted == "weighted" and self.table.weight, cells, self.columns & gaps
        if statistic in COUNTS:
            return over
        what = self.bins.get(statistic) or self.table.quantiles.get(statistic) or statistic
        return what, self.measure_name, *over
