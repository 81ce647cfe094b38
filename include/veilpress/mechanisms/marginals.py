"""Marginals: the weight of the rows in each combination of a few columns' codes or bins."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilpress.arrays import Arrays, Floats
from veilpress.charge.cost import Cost
from veilpress.mechanisms.calibration import BOUND, gaussian_scale
from veilpress.mechanisms.checks import check_edges, require
from veilpress.mechanisms.protocol import Noisy, Request

Clique = tuple[str, ...]

_MOST_EXPECTED = 2**61 / BOUND
"""In units. Below it, a distance cannot overflow 64 bits."""


@dataclass(frozen=True)
class Grid:
    """The public domain, and what a unit weighs in it."""

    sizes: Mapping[str, int]
    edges: Mapping[str, tuple[float, ...]]
    """For each measure, the edges of its bins, the outer two included."""
    rows_per_unit: int

    def __post_init__(self) -> None:
        require(self.rows_per_unit > 0, "a unit has a positive weight")
        for edges in self.edges.values():
            check_edges(np.array(edges))

    def shape(self, clique: Clique) -> tuple[int, ...]:
        return tuple(self.sizes[name] for name in clique)

    def cells(self, clique: Clique) -> int:
        return math.prod(self.shape(clique))


@dataclass(frozen=True, eq=False, kw_only=True)
class OnMarginals(Request[Noisy]):
    """A request about several marginals. `measure/bounding.py` gives the argument for its sensitivity."""

    rho: Fraction
    grid: Grid
    cliques: tuple[Clique, ...]

    def __post_init__(self) -> None:
        require(self.rho > 0, "a cost is positive")

    @property
    def cost(self) -> Cost:
        return Cost(self.rho)

    @property
    def sensitivity(self) -> int:
        return math.isqrt(len(self.cliques) * BOUND**2 - 1) + 1

    def read(self, drawn: Arrays) -> Noisy:
        step = self.grid.rows_per_unit / BOUND
        return Noisy(drawn["totals"], step, gaussian_scale(self.sensitivity, self.rho) * step)


class Marginals(OnMarginals):
    """The marginals, flat, one after another."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Misfits(OnMarginals):
    """For each marginal, its L1 distance from what earlier noisy values lead one to expect."""

    expected: Floats
    """Flat, one after another."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.expected.shape == (sum(map(self.grid.cells, self.cliques)),), "each cell has an expected weight")
        require(np.abs(self.expected).sum() < _MOST_EXPECTED * self.grid.rows_per_unit, "expected weights are finite")
