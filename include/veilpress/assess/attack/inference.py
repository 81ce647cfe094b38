"""Attacks that work out whether a known unit's value is low or high, from published sums alone."""

import numpy as np
from scipy.optimize import linprog

from veilpress.arrays import Floats
from veilpress.assess.attack.game import CELLS, AttackGame, Jobs
from veilpress.assess.attack.publishers import Publisher
from veilpress.assess.attack.scoring import Guesses

_UNKNOWN_ROWS = CELLS // 2


def temporal_differencing(game: AttackGame, publisher: Publisher) -> Guesses:
    """Four cases take turns over the cells: a unit or one of a unit's rows, joining or leaving."""
    secret, cell = game.secret_bits(), np.arange(CELLS)
    within, leaves = cell % 2 == 1, cell % 4 >= 2
    host = game.known_units.unit[np.searchsorted(game.known_units.cell, cell)]
    movers = Jobs.of(np.where(within, host, game.targets(0).unit), cell, secret)
    before, after = (
        publisher.publish(game.known_units + movers.only(present), "sum")["by_cell"][:, 2]
        for present in (leaves, ~leaves)
    )
    return Guesses(secret, np.where(leaves, before - after, after - before))


def overlap_differencing(game: AttackGame, publisher: Publisher) -> Guesses:
    """The target is alone in its part of a cell. Two totals hold it: the table's roll-up, and a coarser table."""
    secret = game.secret_bits()
    tables = {"by_part": ("cell", "part"), "by_cell": ("cell",)}
    shown = publisher.publish(game.known_units + game.targets(secret, part=1), "sum", tables)
    totals = np.ma.masked_invalid([figures[:, 2] for figures in shown.values()]).mean(0).filled(np.nan)
    return Guesses(secret, totals - shown["by_part"][:, 0])


def reconstruction(game: AttackGame, publisher: Publisher) -> Guesses:
    """Each target is in a random half of the cells. The attacker knows the other units, and takes them away."""
    secret = game.secret_bits(_UNKNOWN_ROWS)
    inside = game.secret_bits(CELLS * _UNKNOWN_ROWS).reshape(CELLS, _UNKNOWN_ROWS)
    cell, target = np.nonzero(inside)
    targets = Jobs.of(len(game.known_units.unit) + target, cell, secret[target])
    sums = publisher.publish(game.known_units + targets, "sum")["by_cell"][:, 2]
    sums -= np.bincount(game.known_units.cell, game.known_units.value)
    shown = ~np.isnan(sums)
    return Guesses(secret, _least_misfit(inside[shown].astype(np.float64), sums[shown]))


def _least_misfit(design: Floats, sums: Floats) -> Floats:
    """The values from 0 to 1 whose sums are nearest to these in the L1 norm, by linear programming."""
    count, unknown = design.shape
    if not count:
        return np.full(unknown, np.nan)
    solved = linprog(
        np.r_[np.zeros(unknown), np.ones(2 * count)],
        A_eq=np.hstack([design, np.eye(count), -np.eye(count)]),
        b_eq=sums,
        bounds=[(0, 1)] * unknown + [(0, None)] * (2 * count),
    )
    return np.asarray(solved.x[:unknown])
