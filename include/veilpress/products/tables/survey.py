"""A table's first rounds: roughly where the units are. Every cell of the domain gets its own noise here."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.protocol import Noisy
from veilpress.mechanisms.tallies import Grouping, Presence
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.mixture import settled

_SIGNAL_TO_NOISE, _SHARES = 8, (0.005, 0.06)
"""What is wanted in an average cell, and the least and the most that it may take of the table's cost."""
_SPARSE, _MARGINS_SHARE = 3, 0.04
"""The signal-to-noise ratio below which margins are measured first, and what they take."""
_UNDERCOUNT, _UNDERCOUNT_BY_CELLS, _LARGE_UNDERCOUNT, _LARGE = 2.5, 1.8, 3, 8
"""A size runs low by at most the first, or the second times the mean length of a unit. In a node that is `_LARGE`
standard deviations above the noise it may be the third times more. Tuned on payroll: they only steer the spending."""


@dataclass(frozen=True)
class Survey:
    units: float
    size: Floats
    """For each cell. It runs low, since a unit that is in several cells counts for less than 1 in each."""
    sd: Floats
    rounds: list[tuple[Integers, Noisy]]
    """The nodes of each round of `Presence`, and its answer."""

    def ceiling(self, cube: Cube) -> Floats:
        """The most units that each node may well have. The more cells a unit is in, the lower sizes run."""
        size, sd = cube.roll(self.size), np.sqrt(cube.roll(self.sd**2))
        undercount = max(_UNDERCOUNT, _UNDERCOUNT_BY_CELLS * self.size.sum() / self.units)
        return np.asarray(undercount * np.maximum(size + sd, _LARGE_UNDERCOUNT * (size - _LARGE * sd)))

    def unshrunk(self, cube: Cube) -> tuple[Floats, Floats]:
        """For each node, the sum of its cells' noisy counts, and its variance."""
        _, answer = self.rounds[-1]
        return cube.roll(answer.values[:, 0]), cube.roll(np.full(cube.cells, answer.sd**2))


def survey(budget: SubBudget, cube: Cube, grouping: Grouping, units: float, needed: bool) -> Survey:
    """If nothing will be chosen by the sizes, they are not `needed`, and get the least share."""
    rounds = []

    def ask(nodes: Integers, clip: float, share: float) -> tuple[Floats, float]:
        answer = budget.ask(Presence(cube.groups(grouping, nodes)), clip, share)
        rounds.append((nodes, answer))
        return answer.values[:, 0], answer.sd

    share = budget.share_for(units / cube.cells / _SIGNAL_TO_NOISE, *_SHARES) if needed else _SHARES[0]
    # The cells of a sparse table drown in noise, and their margins say far better which of them are empty.
    guess = np.full(cube.cells, units / cube.cells)
    if needed and len(cube.margins) > 1 and units / cube.cells < _SPARSE * budget.sd(share):
        nodes = np.flatnonzero(np.isin(cube.level_of, cube.margins))
        counts, sd = ask(nodes, len(cube.margins) ** 0.5, _MARGINS_SHARE)
        size = np.zeros(cube.nodes)
        size[nodes] = steadied(counts, sd)
        guess = cube.independent(size, units)

    counts, sd = ask(np.arange(cube.cells), 1.0, share)
    size, variance = settled(counts, sd**2, guess)
    return Survey(units, size, np.sqrt(variance), rounds)


def steadied(counts: Floats, sd: Floats | float) -> Floats:
    """Positive counts, where one within two standard deviations of 0 is taken for a third of one."""
    return np.where(counts > 2 * sd, counts, sd / 3)
