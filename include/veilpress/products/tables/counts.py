"""How many units or rows each node has."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import EstimatedCounts
from veilpress.products.tables.clipping import LUMP_IN_ONE_SLOT, Profile, Sized, measure_losses
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.pieces import Pieces
from veilpress.products.tables.purse import Purse

_UNEVENNESS = 0.35
"""How much a slot's loss to clipping differs from that of slots of its size, as a share of that loss."""


@dataclass(frozen=True)
class Counted:
    value: Floats
    variance: Floats
    """Of the error that is a slot's own."""
    shared: Floats
    """The standard deviation of the error that all slots have in common."""


@dataclass(frozen=True)
class Census:
    """A whole number for each cell, and the uncertainty of each piece."""

    cells: Floats
    pieces: Counted

    def figures(self, pieces: Pieces, least: int = 0) -> Figures:
        total, value = pieces.total, pieces.cube.roll(self.cells)
        variance = (
            total(self.pieces.variance) + total(self.pieces.shared) ** 2 + (value - total(self.pieces.value)) ** 2
        )
        found = Figures.around(value[pieces.rows], variance[pieces.rows])
        return Figures(found.value, np.minimum(found.low.clip(least), found.value), found.high, found.echo)


def count(purse: Purse, tally: EstimatedCounts, slots: Sized, units: float, shrinkage: bool) -> Counted:
    """Spend the purse on a count for each slot."""
    weight, rows = tally.groups.weight, tally.of == "rows"
    profile = Profile.measure(purse, tally, units, 1.1 if rows else 1.7)
    each = profile.each if rows else 1
    clip = profile.balance(purse.sd(0.85), slots, each, _UNEVENNESS, 1, lumpy=rows)
    answer = purse.ask(tally, clip.length, 1 - np.clip(2 * clip.lost, 0.04, 0.25))
    kept, variance = answer.values[:, 0] / weight, (answer.sd / weight) ** 2
    steadied, steadied_variance = settled(kept, variance, slots.sizes)
    losses = measure_losses(purse, tally, clip, (steadied * weight)[:, None], np.ones(1), units)
    kept, variance = (steadied, steadied_variance) if shrinkage else (kept.clip(0), variance)

    lost, odds = steadied * losses.growth, 1 / tally.sample - 1
    lump = np.minimum(np.maximum(1, LUMP_IN_ONE_SLOT * clip.lump / weight), 2 * lost + 1) if rows else 1
    variance = variance * (1 + losses.growth) ** 2 + (_UNEVENNESS * lost) ** 2 + lump * lost + odds * (steadied + lost)
    unseen = 0 if rows or odds <= 1 else 0.15 * np.log(odds)  # See `EstimatedCounts._stands_for`.
    shared = np.hypot(steadied * np.hypot(losses.growth_sd, unseen), _UNEVENNESS / 3 * lost)
    return Counted(kept * (1 + losses.growth), variance, shared)


def census(purse: Purse, pieces: Pieces, tally: EstimatedCounts, shrinkage: bool, least: int) -> Census:
    """Count the table. A published cell is known to have `least`."""
    measured = pieces.measured
    counted = count(purse, tally, pieces.sized, pieces.units, shrinkage)
    value = pieces.extended(counted.value)
    variance, shared = value * (1 + 0.3 * value) + np.minimum(counted.variance.min(), 1 + value), np.zeros(len(value))
    variance[measured], shared[measured] = counted.variance, counted.shared

    cells = pieces.raked(value, value)
    # Rounding many small cells one by one would lose their sum, so what one gives up goes to the next.
    cells[~pieces.apart] = np.diff(np.rint(np.cumsum(cells[~pieces.apart])), prepend=0)
    published = pieces.rows[pieces.rows < len(cells)]
    cells[published] = cells[published].clip(least)
    return Census(np.rint(cells).clip(0), Counted(value, variance, shared))
