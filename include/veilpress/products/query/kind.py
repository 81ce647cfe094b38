"""`kind: query` on the one path."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays, Floats
from veilpress.charge.cost import Cost
from veilpress.intervals import Z90
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.protocol import Measurer
from veilpress.mechanisms.query.relation import Cells
from veilpress.mechanisms.query.requests import JoinCounts, KeySelection
from veilpress.products.kind import Kind
from veilpress.products.query.scope import Dataset
from veilpress.products.query.statement import Aggregate, Measured, Statement, understand
from veilpress.products.query.statistics import BINS, Estimates, Statistic
from veilpress.products.query.syntax import parse, refusal
from veilpress.products.rounding import rounded
from veilpress.publish.result import Result, Table
from veilpress.spec.columns import Column
from veilpress.spec.dataset import Spec
from veilpress.spec.products.query import QuerySpec

_FOR_KEYS = Fraction(2, 5)
_MOST_DRAWS = 2_000_000


def datasets_of(spec: Spec, others: Mapping[str, Mapping[str, Column]]) -> list[Dataset]:
    return [Dataset(spec.name, spec.columns), *(Dataset(name, others[name], f"{name}.") for name in sorted(others))]


class Query(Kind[QuerySpec]):
    """The planner and estimator of one SQL query."""

    audience = "private"

    @cached_property
    def statement(self) -> Statement:
        return understand(parse(self.product.sql), datasets_of(self.spec, self.product.others))

    @property
    def measured(self) -> Measured:
        return self.statement.measured

    def check(self) -> None:
        if self.product.meaning != self.measured.digest:
            raise refusal('A product of the kind "query" cannot be written in a spec. Ask it with "veilpress query".')
        if (cells := self.measured.cells) is None:
            return
        if not cells.size:
            raise refusal("No code of the GROUP BY passes the WHERE, so the answer would be empty.")
        places = sum(2 * BINS if each.share else len(each.categories) or 2 for each in self.measured.aggregates)
        if cells.size * places > _MOST_DRAWS:
            raise refusal(f"The query has {cells.size:,} groups, and each needs noise. Group by less, or add a WHERE.")

    def cost(self) -> Cost:
        return Cost(self.spend.cost.rho, Fraction(self.product.delta))

    @property
    def spend(self) -> Spend:
        epsilon = self.product.epsilon
        return Spend(Fraction(epsilon), pure=True) if epsilon else Spend(super().cost().rho)

    @property
    def selection(self) -> KeySelection:
        relation, keys, cost = self.measured.relation, self.measured.keys, self.cost()
        return KeySelection(relation=relation, keys=keys, rho=cost.rho * _FOR_KEYS, delta=cost.delta)

    @property
    def join_counts(self) -> JoinCounts:
        assert self.measured.cells
        cost = self.cost()
        return JoinCounts(relation=self.measured.relation, cells=self.measured.cells, rho=cost.rho, delta=cost.delta)

    def statistics(self, cells: Cells) -> list[Statistic]:
        """The aggregates share equally what key selection leaves."""
        left = Fraction(1) if self.measured.cells else 1 - _FOR_KEYS
        spend = self.spend * (left / len(self.measured.aggregates))
        rows = 1 if self.spec.unit == "row" else self.product.max_rows
        return [Statistic(each, self.measured.relation, cells, spend, rows) for each in self.measured.aggregates]

    def plan(self, measurer: Measurer) -> Arrays:
        cells = self.measured.cells or measurer.ask(self.selection)
        if self.measured.relation.keys:
            noisy = measurer.ask(self.join_counts)
            reach = np.ceil(Z90 * noisy.sd)
            value, low, high = ((noisy.values + step).clip(0) for step in (0, -reach, reach))
            found = [Estimates(value, low, high)]
        elif cells.size:
            found = [statistic.measure(measurer) for statistic in self.statistics(cells)]
        else:
            found = [Estimates(*np.empty((3, 0)))] * len(self.measured.aggregates)
        parts = {f"{n}.{part}": np.asarray(each) for n, one in enumerate(found) for part, each in asdict(one).items()}
        return {"labels": np.array(json.dumps(cells.labels())), **parts}

    def estimate(self, measurement: Arrays) -> Result:
        labels, stored = json.loads(str(measurement["labels"])), self.measured.stored
        keys = tuple(stored[key] for key in self.measured.keys)
        columns = {name: pa.array([label[n] for label in labels], pa.string()) for n, name in enumerate(keys)}
        bounding: dict[str, Any] = {}
        for n, aggregate in enumerate(self.measured.aggregates):
            name = stored[aggregate]
            ends = _columns(aggregate, *(measurement[f"{n}.{part}"] for part in ("value", "low", "high")))
            columns |= dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=False))
            if np.isfinite(clip := float(measurement[f"{n}.clip"])):
                bounding[name] = {"clip": clip, "lost": round(float(measurement[f"{n}.lost"]), 3)}
        noise = "Laplace" if self.spend.pure else "Gaussian"
        return Result(
            f"The answer to one query, with discrete {noise} noise and 90% intervals.",
            {"sql": self.product.sql, "noise": noise.lower(), "bounding": bounding},
            (Table("answer", pa.table(columns), keys),),
        )


def _columns(aggregate: Aggregate, value: Floats, low: Floats, high: Floats) -> list[pa.Array]:
    """The figure and, unless it is a mode, its interval. They are rounded before they are stored, and never again."""
    if aggregate.function == "mode":
        return [pa.array(aggregate.categories, pa.string()).take(value.astype(np.int64))]
    if aggregate.function in ("count", "units"):
        return [pa.array(each.clip(max=2.0**62).astype(np.int64)) for each in (value, low, high)]
    return [pa.array(each, pa.float64(), from_pandas=True) for each in rounded(value, low, high)]
