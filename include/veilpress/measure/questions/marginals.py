"""Marginals: the weight of the rows in each combination of a few columns' codes or bins."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.engines.base import Engine
from veilpress.measure.bounding import BOUND, Contributions, bounded_totals
from veilpress.measure.noise import Noise, gaussian_scale
from veilpress.measure.questions.base import Noisy, Question
from veilpress.measure.rows import Rows

Clique = tuple[str, ...]


@dataclass(frozen=True)
class Grid:
    """The public domain, and what a unit weighs in it."""

    sizes: Mapping[str, int]
    edges: Mapping[str, tuple[float, ...]]
    """For each measure, the edges of its bins, the outer two included."""
    rows_per_unit: int

    def shape(self, clique: Clique) -> tuple[int, ...]:
        return tuple(self.sizes[name] for name in clique)

    def cells(self, clique: Clique) -> int:
        return math.prod(self.shape(clique))


@dataclass(frozen=True, eq=False, kw_only=True)
class _OnMarginals(Question[Noisy]):
    """A unit moves each marginal by at most `BOUND` in the L1 norm, and so one number, or the marginal in the L2 norm,
    by at most that. Over m marginals the L2 sensitivity is `BOUND` × √m."""

    rho: Fraction
    grid: Grid
    cliques: tuple[Clique, ...]

    @property
    def cost(self) -> Cost:
        return Cost(self.rho)

    @property
    def _sensitivity(self) -> int:
        return math.isqrt(len(self.cliques) * BOUND**2 - 1) + 1

    def totals(self, rows: Rows) -> Integers:
        key = ("marginals", tuple(self.grid.sizes), tuple(self.grid.edges.items()), self.grid.rows_per_unit)
        unit, weight, codes = rows.derived(key, lambda: _weighed(rows, self.grid))
        marginals = []
        for clique in self.cliques:
            cell = np.ravel_multi_index([codes[name] for name in clique], self.grid.shape(clique))
            proposed = Contributions(unit, cell, weight)
            marginals.append(bounded_totals(proposed, self.grid.cells(clique), self.grid.rows_per_unit, norm=1))
        return np.concatenate(marginals)

    def read(self, drawn: Arrays) -> Noisy:
        step = self.grid.rows_per_unit / BOUND
        return Noisy(drawn["totals"], step, gaussian_scale(self._sensitivity, self.rho) * step)


class Marginals(_OnMarginals):
    """The marginals, flat, one after another."""

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        return {"totals": noise.gaussian(engine.total(self.totals), self._sensitivity, self.rho)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Misfits(_OnMarginals):
    """For each marginal, its L1 distance from what earlier noisy values lead one to expect."""

    expected: Floats
    """Flat, one after another."""

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        expected = np.rint(self.expected * (BOUND / self.grid.rows_per_unit)).astype(np.int64)
        starts = np.cumsum([0, *map(self.grid.cells, self.cliques)])[:-1]
        distances = np.add.reduceat(np.abs(engine.total(self.totals) - expected), starts)
        return {"totals": noise.gaussian(distances, self._sensitivity, self.rho)}


def _weighed(rows: Rows, grid: Grid) -> tuple[NDArray[Any], Floats, Arrays]:
    """The complete rows, in the order of their units: unit, weight and codes."""
    codes = {name: rows.columns[name] for name in grid.sizes}
    for name, edges in grid.edges.items():
        bins = np.searchsorted(edges[1:-1], codes[name], "right")
        codes[name] = np.where(np.isnan(codes[name]), -1, bins).astype(np.int32)
    complete = np.flatnonzero(np.logical_and.reduce([each >= 0 for each in codes.values()]))
    complete = complete[np.argsort(rows.unit[complete], kind="stable")]
    unit = rows.unit[complete]
    weight = np.minimum(1, grid.rows_per_unit / np.bincount(unit)[unit])
    return unit, weight, {name: each[complete] for name, each in codes.items()}
