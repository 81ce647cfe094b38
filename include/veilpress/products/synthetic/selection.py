"""Choosing and measuring marginals.

The first three rounds are MST (McKenna, Miklau and Sheldon, arXiv 2108.04978): single columns, the pairs' distances
from independence, and the pairs of the heaviest spanning tree. Two more add the pairs that the tree explains worst,
as AIM would (arXiv 2201.12677). A last one measures pairs that the model never sees, to judge it by.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.marginals import Clique, Grid, Marginals, Misfits
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.synthetic.graphical_model import Marginal, fits_in_memory

_SINGLES, _MISFITS, _PAIRS, _CHECKS = Fraction(10, 100), Fraction(5, 100), Fraction(38, 100), Fraction(4, 100)
_MOST_PAIR_CELLS = 50_000
_MOST_CHECKS = 3


def measure_marginals(measurer: Measurer, grid: Grid) -> list[Marginal]:
    rho, names = measurer.rho_left, list(grid.sizes)

    def measured(cliques: Sequence[Clique], cost: Fraction, fitted: bool = True) -> list[Marginal]:
        noisy = measurer.ask(Marginals(rho=cost, grid=grid, cliques=tuple(cliques)))
        parts = np.split(noisy.values, np.cumsum([grid.cells(clique) for clique in cliques])[:-1])
        return [
            Marginal(c, part.reshape(grid.shape(c)), noisy.sd, fitted) for c, part in zip(cliques, parts, strict=True)
        ]

    found = measured([(name,) for name in names], rho * _SINGLES)
    left: list[Clique] = [pair for pair in combinations(names, 2) if grid.cells(pair) <= _MOST_PAIR_CELLS]
    sd = grid.rows_per_unit * math.sqrt((len(names) - 1) / (2 * rho * _PAIRS))

    def add_pairs(allowed: Callable[[list[Clique], Clique], bool]) -> None:
        if not left:
            return
        tree = _Tree(found)
        expected = np.concatenate([tree.expected(*pair).ravel() for pair in left])
        misfits = measurer.ask(Misfits(rho=rho * _MISFITS, grid=grid, cliques=tuple(left), expected=expected)).values
        # A pair is worth measuring if its misfit is more than the noise that measuring it would bring.
        gains = misfits - math.sqrt(2 / math.pi) * sd * np.array([grid.cells(pair) for pair in left])
        known = [each.clique for each in found]
        chosen: list[Clique] = []
        for gain, pair in sorted(zip(gains, left, strict=True), reverse=True):
            if gain > 0 and len(chosen) < len(names) - 1 and allowed(known + chosen, pair):
                chosen.append(pair)
                left.remove(pair)
        if chosen:
            found.extend(measured(chosen, rho * _PAIRS * len(chosen) / (len(names) - 1)))

    add_pairs(lambda cliques, pair: _path(cliques, *pair) is None)
    add_pairs(lambda cliques, pair: fits_in_memory(grid, [*cliques, pair]))
    checks = measured(sorted(left, key=grid.cells)[:_MOST_CHECKS], rho * _CHECKS, fitted=False) if left else []
    if measurer.rho_left:
        found += measured(
            [each.clique for each in found if len(each.clique) > 1] or [(n,) for n in names], measurer.rho_left
        )
    return found + checks


class _Tree:
    """What single columns and a forest of pairs imply for any other pair. It is plain arithmetic, unlike the fitting,
    so a retry on another machine comes to the same requests."""

    def __init__(self, marginals: Sequence[Marginal]) -> None:
        self._counts: Mapping[Clique, Floats] = {each.clique: each.counts.clip(1e-6) for each in marginals}

    def expected(self, first: str, second: str) -> Floats:
        path = _path(list(self._counts), first, second)
        if path is None:
            return np.outer(self._counts[first,], self._counts[second,] / self._counts[second,].sum())
        joint = np.diag(self._counts[first,])
        for here, there in pairwise(path):
            pair = self._counts[here, there] if (here, there) in self._counts else self._counts[there, here].T
            joint = joint @ (pair / pair.sum(1, keepdims=True))
        return joint


def _path(forest: Sequence[Clique], start: str, end: str) -> list[str] | None:
    paths = [[start]]
    for path in paths:
        if path[-1] == end:
            return path
        paths += [[*path, name] for edge in forest if path[-1] in edge for name in edge if name not in path]
    return None
