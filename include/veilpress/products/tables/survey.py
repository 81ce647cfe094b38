"""The first rounds: roughly how many units there are, and where. Every cell of the domain gets its own noise here."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.protocol import Noisy
from veilpress.mechanisms.tallies import Grouping, Presence
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.purse import Purse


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
        undercount = max(2.5, 1.8 * self.size.sum() / self.units)
        return np.asarray(undercount * np.maximum(size + sd, 3 * (size - 8 * sd)))


def survey(purse: Purse, cube: Cube, ballot: Grouping) -> Survey:
    rounds = []

    def ask(nodes: Integers, clip: float, share: float) -> tuple[Floats, float]:
        answer = purse.ask(Presence(cube.slots(ballot, nodes)), clip, share)
        rounds.append((nodes, answer))
        return answer.values[:, 0], answer.sd

    total, sd = ask(np.array([cube.nodes - 1]), 1.0, purse.share_for(40, 0.001, 0.02))
    units = max(float(total[0]), sd)
    share = purse.share_for(units / cube.cells / 8, 0.005, 0.06)

    # The cells of a sparse table drown in noise, and their margins say far better which of them are empty.
    guess = np.full(cube.cells, units / cube.cells)
    margins = np.flatnonzero(((cube.levels == 0).sum(axis=1) == 1) & ((cube.levels % cube.heights).sum(axis=1) == 0))
    if len(margins) > 1 and units / cube.cells < 3 * purse.sd(share):
        nodes = np.flatnonzero(np.isin(cube.level_of, margins))
        counts, sd = ask(nodes, len(margins) ** 0.5, 0.04)
        for level in margins:
            own = cube.level_of[nodes] == level
            size = np.zeros(cube.nodes)
            size[nodes[own]] = np.where(counts[own] > 2 * sd, counts[own], sd / 3)
            guess *= size[cube.ancestors[level]] / size[nodes[own]].mean()

    counts, sd = ask(np.arange(cube.cells), 1.0, share)
    size, variance = settled(counts, sd**2, guess)
    return Survey(units, size, np.sqrt(variance), rounds)
