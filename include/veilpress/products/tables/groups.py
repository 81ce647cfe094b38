"""What a table measures: single cells, and for a roll-up its residual cell, which is all its other cells together.

So a roll-up is the sum of its measured cells and its residual cell, and those share neither contributions nor noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.tallies import Grouping, TableGroups
from veilpress.products.tables.consistency import Limits, fit
from veilpress.products.tables.cube import Cube, Mask
from veilpress.products.tables.survey import Survey

_ALWAYS_MEASURED = 2000
"""With no more published rows than this, each is measured. Exact noise is slow, so with more a hopeless one is not."""
_HOPELESS, _LEAST_SIZE = 2.0, 0.3
"""A row is hopeless if it has fewer units than the first times the noise in a count, or than the second."""
_SHARD_ROWS, _MOST_ENTRIES = 2**19, 5_000_000
"""A contribution is in a residual cell on each level. Beyond so many of those in a shard, which take about 100 bytes
each, all cells are measured one by one instead."""
_STANDS_OUT = 8.0
"""In the same terms: from this size a cell that has no row is measured by itself, for the sake of its roll-ups."""


@dataclass(frozen=True, eq=False)
class Groups:
    cube: Cube
    rows: Integers
    """The nodes that are published."""
    measured: Mask
    """The rows that have a direct estimate."""
    nodes: Integers
    """The node of each group, in rising order: the measured cells, then the roll-ups that have a residual cell."""
    cell_size: Floats
    """From the survey."""

    @classmethod
    def choose(
        cls, cube: Cube, survey: Survey, published: Mask, noise: float, every_row: bool, rows: float
    ) -> "Groups":
        """`noise` is about the standard deviation that a count will have, and `rows` about those of the extract."""
        hopeful = published & (cube.roll(survey.size) > max(_HOPELESS * noise, _LEAST_SIZE))
        if every_row or published.sum() <= max(_ALWAYS_MEASURED, 2 * hopeful.sum()):
            hopeful = published
        apart = hopeful[: cube.cells] | (survey.size > max(_STANDS_OUT * noise, 1))
        apart[survey.size.argmax()] = True
        pooled = cube.roll(~apart)
        chosen = hopeful & (pooled > 0)
        if chosen[cube.cells :].any():
            levels, entries = len(np.unique(cube.level_of[chosen])), cube.roll(survey.size * ~apart)[chosen].sum()
            # A unit's bound is shared by a residual cell on each level, so a few cells have less noise one by one.
            few = np.median(pooled[chosen]) < levels and (~apart).sum() <= max(_ALWAYS_MEASURED, 2 * chosen.sum())
            if few or entries / survey.size.sum() * min(rows, _SHARD_ROWS) > _MOST_ENTRIES:
                apart[:], chosen[:] = True, False
        chosen[: cube.cells] = apart
        return cls(cube, np.flatnonzero(published), hopeful[published], np.flatnonzero(chosen), survey.size)

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def cells(self) -> Integers:
        """The cells that are measured one by one. They are the first groups."""
        return self.nodes[self.nodes < self.cube.cells]

    @cached_property
    def pooled(self) -> Mask:
        """The cells that are measured only as parts of residual cells."""
        found = np.ones(self.cube.cells, np.bool_)
        found[self.cells] = False
        return found

    @cached_property
    def size(self) -> Floats:
        """Each group's size in the survey."""
        return self.of_cells(self.cell_size)

    @cached_property
    def row_of(self) -> Integers:
        """Each node's row, or -1."""
        found = np.full(self.cube.nodes, -1)
        found[self.rows] = np.arange(len(self.rows))
        return found

    @cached_property
    def members(self) -> csc_array:
        """Rows × groups: 1 where a group is part of a measured row."""
        cells, levels = len(self.cells), len(self.cube.levels)
        row_of = np.full(self.cube.nodes, -1, np.int32)
        row_of[self.rows[self.measured]] = np.flatnonzero(self.measured)
        row = np.concatenate([row_of[self.cube.ancestors[:, self.cells].T].ravel(), row_of[self.nodes[cells:]]])
        group = np.arange(len(self), dtype=np.int32).repeat(np.where(np.arange(len(self)) < cells, levels, 1))
        return csc_array((np.ones((row >= 0).sum()), (row[row >= 0], group[row >= 0])), (len(self.rows), len(self)))

    def total(self, of_group: Floats) -> Floats:
        """For each row, the sum over its groups."""
        return np.asarray(self.members @ of_group)

    def request(self, grouping: Grouping, weight: Floats) -> TableGroups:
        """A residual cell's group leaves out the cells that have one of their own."""
        of_cell = self.cube.groups(grouping, self.nodes).of_cell
        of_cell[1:, self.cells] = -1
        return TableGroups(grouping, of_cell, weight, reused=True)

    def of_cells(self, of_cell: Floats) -> Floats:
        """For each group, the sum over its cells."""
        residual = self.nodes[len(self.cells) :]
        rolled = self.cube.roll(of_cell * self.pooled)[residual] if len(residual) else np.zeros(0)
        return np.concatenate([of_cell[self.cells], rolled])

    def to_cells(self, of_group: Floats, guess: Floats) -> Floats:
        """A value of 0 or more for each cell. Pooled ones share their residual cells in the proportions of `guess`."""
        found, residual = guess * self.pooled, slice(len(self.cells), None)
        limits = Limits(self.nodes[residual], of_group[residual], of_group[residual])
        found = fit(self.cube, found, found.copy(), limits, 0.0, np.inf)
        found[self.cells] = of_group[: len(self.cells)]
        return found

    def counts_by_cell(self, of_group: Floats) -> Floats:
        """The same, with the survey for a guess."""
        return self.to_cells(of_group, self.cell_size * of_group.sum() / self.size.sum())
