"""Three ways to publish the same tables. Each gives a figure for each cell, or NaN where it shows none."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from veilpress.arrays import Floats
from veilpress.assess.attack.game import BY_CELL, CELLS, AttackGame, Jobs, Statistic, Tables
from veilpress.pipeline.rehearsal import rehearse
from veilpress.publish.result import Table

Published = dict[str, Floats]
"""For each table, cells × (first part, second part, both). A table that is not by part has only the last."""


class Publisher(Protocol):
    def publish(self, jobs: Jobs, statistic: Statistic, tables: Tables = BY_CELL) -> Published: ...


@dataclass(frozen=True)
class Exact:
    """True aggregates, where a cell has at least k units."""

    k: int

    def publish(self, jobs: Jobs, statistic: Statistic, tables: Tables = BY_CELL) -> Published:
        pairs = jobs.only(np.unique((jobs.unit * CELLS + jobs.cell) * 2 + jobs.part, return_index=True)[1])
        units = _totals(pairs, np.ones(len(pairs.unit)))
        shown = np.where(units >= self.k, _totals(jobs, jobs.value) if statistic == "sum" else units, np.nan)
        return {name: np.where([("part" in by)] * 2 + [True], shown, np.nan) for name, by in tables.items()}


@dataclass(frozen=True)
class Fresh:
    """Gaussian noise at the same ρ, with no ledger: the attacker has it run again and again, and takes the mean."""

    game: AttackGame
    reruns: int

    def publish(self, jobs: Jobs, statistic: Statistic, tables: Tables = BY_CELL) -> Published:
        # The mean of the reruns' noise is drawn in one go. A unit's rows in a cell count as one, of at most 1.
        cells = np.bincount(np.unique(jobs.unit * CELLS + jobs.cell) // CELLS).max()
        sd = math.sqrt(cells * sum(map(len, tables.values())) / (2 * self.game.rho * self.reruns))
        exact = Exact(self.game.settings.min_units).publish(jobs, statistic, tables)
        return {name: self.game.random.normal(figures, sd) for name, figures in exact.items()}


@dataclass(frozen=True)
class Shipped:
    """The real planner, measuring code, noise and estimator. A rerun would give the same, so there is one run."""

    game: AttackGame

    def publish(self, jobs: Jobs, statistic: Statistic, tables: Tables = BY_CELL) -> Published:
        spec = self.game.spec(statistic, tables)
        return read(rehearse(spec, self.game.product, self.game.first_period, jobs.snapshot()).tables, statistic)


def read(tables: Iterable[Table], statistic: Statistic) -> Published:
    found = {}
    for table in tables:
        found[table.name] = figures = np.full((CELLS, 3), np.nan)
        for row in table.data.to_pylist():
            if row["cell"] is not None and row[statistic] is not None:
                figures[int(row["cell"]), int(row.get("part") or 2)] = row[statistic]
    return found


def _totals(jobs: Jobs, weights: Floats) -> Floats:
    parts = np.bincount(jobs.cell * 2 + jobs.part, weights, 2 * CELLS).reshape(CELLS, 2)
    return np.column_stack([parts, parts.sum(1)])
