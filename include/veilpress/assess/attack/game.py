"""The attack game: a table of many cells, each with a target whose secret is a fair coin.

It has the cost, the minimum group size and the caps of a real product, and all else favours the attacker. The whole
cost goes to the one statistic under attack, nothing is sampled or shrunk, and every cell is large enough to be shown.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from veilpress.arrays import Floats, Integers
from veilpress.charge.caps import LIFETIME, Cap
from veilpress.charge.cost import Cost
from veilpress.charge.forecast import HORIZON_YEARS
from veilpress.charge.pricing import allowance_of, cost_of
from veilpress.measure.rows import UNIT
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec

CELLS = 96

Statistic = Literal["units", "sum"]
Tables = Mapping[str, tuple[str, ...]]
"""The `by` of each table. A cell has two parts, of which the second is empty unless an attack fills it."""

BY_CELL: Tables = {"by_cell": ("cell",)}


@dataclass(frozen=True, eq=False, repr=False)
class Jobs:
    """An extract's rows. Values run from 0, which stands for low, to 1."""

    unit: Integers
    cell: Integers
    part: Integers
    value: Floats

    @classmethod
    def of(cls, unit: Integers, cell: Integers, value: Any, part: int = 0) -> "Jobs":
        return cls(unit, cell, np.full(len(unit), part), np.broadcast_to(value, unit.shape).astype(np.float64))

    def __add__(self, other: "Jobs") -> "Jobs":
        return Jobs(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def only(self, wanted: Any) -> "Jobs":
        return Jobs(*(column[wanted] for column in vars(self).values()))

    def snapshot(self) -> pa.Table:
        codes = {"cell": self.cell.astype(np.int32), "part": self.part.astype(np.int32)}
        return pa.table({UNIT: self.unit, **codes, "value": self.value})


@dataclass(frozen=True, eq=False)
class AttackGame:
    source: Spec
    product: str
    values: list[Floats]
    """For each of the source's largest cells, a value from 0 to 1 for each unit in it."""
    random: np.random.Generator

    @property
    def settings(self) -> TablesSpec:
        settings = self.source.products[self.product]
        assert isinstance(settings, TablesSpec)
        return settings

    @property
    def cost(self) -> Cost:
        return cost_of(self.settings.cost, self.source.budget)

    @property
    def allowance(self) -> Fraction:
        """The account's, if the product draws on it."""
        return (self.cost.individual and allowance_of(self.source.budget)) or Fraction(0)

    @property
    def rho(self) -> float:
        """Of one release, for a unit of full weight."""
        return self.loss_after(1)

    @property
    def series_length(self) -> int:
        """The releases that the cost is spread over, or else those that the lifetime cap pays for. Two at least."""
        cap = next(cap for cap in map(Cap.made, self.source.budget.caps) if cap.scope == LIFETIME)
        paid = (cap.rho - self.allowance) // self.cost.rho
        if self.allowance:
            paid = min(paid, ALLOWANCE_LASTS * self.allowance // self.cost.individual)
        return max(2, self.settings.cost.periods or min(paid, HORIZON_YEARS * 12 // self.first_period.months))

    def loss_after(self, releases: int) -> float:
        """The ρ of a unit that is in them all."""
        return float(releases * self.cost.rho + min(releases * self.cost.individual, self.allowance))

    @property
    def first_period(self) -> Period:
        """Long ago, since a ledger refuses a period that has not begun."""
        return Period(1990 * 12, self.source.period)

    @cached_property
    def known_units(self) -> Jobs:
        """The units that are not targets, with a row each, drawn from the source's cells."""
        size = min(self.settings.min_units + 20 + math.ceil(20 / math.sqrt(self.rho)), 5000)
        size = max(size, self.settings.min_units + 1)
        values = [self.random.choice(self.values[cell % len(self.values)], size) for cell in range(CELLS)]
        return Jobs.of(np.arange(CELLS * size), np.repeat(np.arange(CELLS), size), np.concatenate(values))

    def secret_bits(self, count: int = CELLS) -> np.typing.NDArray[np.bool_]:
        return self.random.random(count) < 0.5

    def targets(self, value: Any, part: int = 0) -> Jobs:
        """A new unit in each cell."""
        return Jobs.of(len(self.known_units.unit) + np.arange(CELLS), np.arange(CELLS), value, part)

    def spec(self, statistic: Statistic, tables: Tables = BY_CELL) -> Spec:
        measured = {"measure": "value", "per": "row"} if statistic == "sum" else {}
        product = self.settings.model_dump(include={"kind", "cost", "min_units", "min_units_rule"}) | {
            "history": False,
            "shrinkage": False,
            "tables": {name: {"by": by, "statistics": [statistic], **measured} for name, by in tables.items()},
        }
        columns = {
            "unit": {"role": "unit"},
            "cell": {"role": "dimension", "codes": list(range(CELLS))},
            "part": {"role": "dimension", "codes": [0, 1]},
            "value": {"role": "measure", "bounds": [0, 1]},
        }
        keys = {
            "version": 1,
            "name": "attack_game",
            "period": self.source.period,
            "source": {"path": "{period}.parquet"},
        }
        parts = {"columns": columns, "budget": self.source.budget, "products": {self.product: product}}
        return Spec.model_validate(keys | parts)
