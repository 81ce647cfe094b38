"""Values for a table's cells whose roll-ups stay within limits, and whole numbers for them.

Every additive figure is a sum of one set of cell values, so rows add up in every direction.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.cube import Cube

_SWEEPS = 6
_REPAIR_SWEEPS = 30
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Limits:
    """The least and the most that some nodes may add up to."""

    nodes: Integers
    low: Floats
    high: Floats

    def by_level(self, cube: Cube) -> list[tuple[Integers, Floats, Floats]]:
        """For each of their levels, coarsest first: each cell's place among the level's nodes, and their limits."""
        found, level_of = [], cube.level_of[self.nodes]
        for level in np.unique(level_of):
            first, own = cube.ancestors[level, 0], level_of == level
            place = cube.ancestors[level] - first
            low, high = np.full((2, place.max() + 1), [[-np.inf], [np.inf]])
            low[self.nodes[own] - first], high[self.nodes[own] - first] = self.low[own], self.high[own]
            found.append((place, low, high))
        return sorted(found, key=lambda each: len(each[1]))


def fit(
    cube: Cube,
    cells: Floats,
    leeway: Floats,
    limits: Limits,
    least: Floats | float,
    most: Floats | float,
    sweeps: int = _SWEEPS,
) -> Floats:
    """The cells, moved in proportion to their `leeway` and within their own limits, until the nodes are within theirs.

    It is iterative proportional fitting, to ranges. Where limits conflict, the finer level has the last word.
    """
    levels = limits.by_level(cube)
    for _ in range(sweeps):
        settled = True
        for place, low, high in levels:
            sums = np.bincount(place, cells)
            gap = sums.clip(low, high) - sums
            if (np.abs(gap) > _TOLERANCE * np.abs(sums)).any():
                settled = False
                room = np.minimum(leeway, np.where(gap[place] > 0, most - cells, cells - least)).clip(0)
                cells = (cells + room * (gap / np.maximum(np.bincount(place, room), 1e-100))[place]).clip(least, most)
        if settled:
            break
    return cells


def whole(cube: Cube, cells: Floats, leeway: Floats, fixed: Limits, least: Floats) -> Floats:
    """Whole numbers near the cells, and no lower than `least`, that add up to each fixed node's whole number."""
    found, rough = np.rint(cells), leeway >= np.minimum(cells / 4, 0.5)
    # Rounding many small cells one by one would lose their sum, so what one gives up goes to the next.
    found[rough] = np.diff(np.floor(np.cumsum(cells[rough]) + 0.5), prepend=0)
    found, levels = np.maximum(found, least), fixed.by_level(cube)

    def gaps() -> list[Floats]:
        sums = [np.bincount(place, found) for place, _, _ in levels]
        return [each.clip(low, high) - each for each, (_, low, high) in zip(sums, levels, strict=True)]

    # One direction at a time, so that the opposite moves can go where they mend what these disturb.
    for step in range(2 * _REPAIR_SWEEPS * len(levels)):
        missing = gaps()
        if not any(each.any() for each in missing):
            break
        turn, sign = step // 2 % len(levels), 1 - 2 * (step % 2)
        place, gap = levels[turn][0], (sign * missing[turn]).clip(0)
        # A cell is best moved where that mends other nodes too, and then where it was rounded the other way. Later
        # sweeps shuffle the ties, to get round cells that are at their least.
        mends = sum(np.sign(each)[level[0]] for each, level in zip(missing, levels, strict=True))
        ties = np.tanh(cells - found) if step < 4 * len(levels) else np.sin(np.arange(len(cells)) * step + step)
        merit = sign * (mends + ties / 2)
        able = np.flatnonzero((gap[place] > 0) & (found + sign >= least))
        able = able[np.lexsort((-merit[able], place[able]))]
        rank = np.arange(len(able)) - np.searchsorted(place[able], place[able])
        each, more = np.divmod(gap, np.maximum(np.bincount(place[able], minlength=len(gap)), 1))
        found[able] += sign * (each[place[able]] + (rank < more[place[able]]))
        found = np.maximum(found, least)
    return found
