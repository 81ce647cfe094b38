"""What a table measures. Each node has one piece: a cell's is the cell, and a roll-up's is its rest.

Cells that can stand out from the noise are measured one by one. The rest of a roll-up is all its other cells
together, so a roll-up is the sum of its measured cells and its rest, and those share neither votes nor noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.tallies import Grouping, TableGroups
from veilpress.products.tables.clipping import Sized
from veilpress.products.tables.cube import Cube, Mask
from veilpress.products.tables.survey import Survey

_FULL_WEIGHT_UP_TO = 20.0
"""In standard deviations of the noise. Larger nodes can spare precision, and leave a unit's bound to smaller ones."""
_FALL = 0.5
_ASIDE = 0.6
"""The weight of a piece that has no row of its own, beside that of one that has."""


@dataclass(frozen=True, eq=False)
class Pieces:
    cube: Cube
    units: float
    rows: Integers
    """The nodes that are published."""
    measured: Integers
    """The nodes whose pieces are measured, in the order of their slots."""
    weight: Floats
    size: Floats
    """The rough size of each node's piece."""

    @classmethod
    def choose(cls, cube: Cube, survey: Survey, published: Mask, noise: float, min_units: int) -> "Pieces":
        """`noise` is about the standard deviation that a count will have."""
        full = max(_FULL_WEIGHT_UP_TO * noise, min_units / 2, 5)
        weight = np.minimum(1, full / cube.roll(survey.size)) ** _FALL
        weight *= np.where(published & (cube.level_of == 0), 1, _ASIDE)
        shown = published[: cube.cells]
        apart = survey.size > np.where(shown, max(2 * noise, 0.3), max(8 * noise, min_units / 2))
        apart |= shown & (shown.sum() <= max(2000, 2 * apart.sum()))
        apart[survey.size.argmax()] = True
        size = cube.roll(survey.size * ~apart)
        chosen = published & (size * weight > 3 * noise) & (size > 0.5)
        chosen[: cube.cells], size[: cube.cells] = apart, survey.size
        measured = np.flatnonzero(chosen)
        weight = weight[measured] / weight[measured].max()
        return cls(cube, survey.units, np.flatnonzero(published), measured, weight, size)

    @cached_property
    def sized(self) -> Sized:
        """A piece matters as far as it makes up a published row."""
        share = self.size[self.measured] / self.total(self.size)[self.measured]
        return Sized(self.size[self.measured], self.weight, np.isin(self.measured, self.rows) * share + 0.01)

    @cached_property
    def apart(self) -> Mask:
        """The cells that are measured one by one."""
        return np.isin(np.arange(self.cube.cells), self.measured)

    def slots(self, ballot: Grouping) -> TableGroups:
        """A roll-up's slot leaves out the cells that have one of their own."""
        of_cell = self.cube.slots(ballot, self.measured).of_cell
        of_cell[1:, self.apart] = -1
        return TableGroups(ballot, of_cell, self.weight, reused=True)

    def total(self, of_piece: Floats) -> Floats:
        """For each node, the sum over the pieces that make it up."""
        cells = self.cube.cells
        return np.concatenate([of_piece[:cells], (self.cube.roll(of_piece[:cells] * self.apart) + of_piece)[cells:]])

    def extended(self, count: Floats) -> Floats:
        """A count for every piece, from those of the measured ones. The others follow the survey."""
        size = self.size[self.measured]
        smaller = size <= np.median(size)
        found: Floats = self.size * count[smaller].sum() / size[smaller].sum()
        found[self.measured] = count
        return found

    def raked(self, of_piece: Floats, leeway: Floats) -> Floats:
        """A value for each cell, where unmeasured cells move in proportion to `leeway` to add up to measured rests."""
        cube, free = self.cube, ~self.apart
        found, leeway = of_piece[: cube.cells].copy(), leeway[: cube.cells] * free
        levels, slots = np.unique(cube.level_of[self.measured[self.measured >= cube.cells]], return_counts=True)
        # The levels with the most slots come last, and so fit best.
        for level in np.tile(levels[np.argsort(slots, kind="stable")], 2):
            ancestor = cube.ancestors[level]
            gap, room = np.zeros(cube.nodes), np.bincount(ancestor, leeway, cube.nodes)
            gap[self.measured] = (of_piece - np.bincount(ancestor, found * free, cube.nodes))[self.measured]
            step = leeway * np.maximum(gap / np.maximum(room, 1e-100), -1 + 1e-6)[ancestor]
            found += step
            leeway += step
        return found

    def members(self, nodes: Integers, row_of: Integers) -> tuple[Integers, csr_array]:
        """The published roll-ups that these pieces are part of, and a matrix that sums the pieces for each."""
        cube = self.cube
        cells, rests = np.flatnonzero(nodes < cube.cells), np.flatnonzero(nodes >= cube.cells)
        cells = cells[self.apart[nodes[cells]]]
        row = row_of[np.concatenate([cube.ancestors[1:, nodes[cells]].ravel(), nodes[rests]])]
        piece = np.concatenate([np.tile(cells, len(cube.levels) - 1), rests])[row >= 0]
        holders, holder = np.unique(row[row >= 0], return_inverse=True)
        return holders, csr_array((np.ones(len(piece)), (holder, piece)), (len(holders), len(nodes)))

    def within_children(self, values: Floats) -> Floats:
        """Statistics × rows, where a roll-up whose children all have rows is kept within their range."""
        cube, found = self.cube, values.copy()
        level_of, cells = cube.level_of[self.rows], cube.roll(np.ones(cube.cells))[self.rows]
        for level in range(1, len(cube.levels)):
            steps, own = cube.levels[level] - cube.levels, np.flatnonzero(level_of == level)
            for finer in np.flatnonzero((steps >= 0).all(axis=1) & (steps.sum(axis=1) == 1)):
                children = np.flatnonzero(level_of == finer)
                parent = np.searchsorted(self.rows[own], cube.holding(self.rows[children], level))
                whole = np.bincount(parent, cells[children], len(own))[: len(own)] == cells[own]
                for each in found if whole.any() else ():
                    low, high = np.full(len(own), np.inf), np.full(len(own), -np.inf)
                    np.minimum.at(low, parent, each[children])
                    np.maximum.at(high, parent, each[children])
                    each[own[whole]] = each[own[whole]].clip(low[whole], high[whole])
        return found
