"""The rows that a model learns from or is tested on.

Every random number here belongs to one unit or one row, so what is picked of a unit does not depend on any other.
None of this earns amplification by subsampling: the bounds are enforced afterwards, on what was picked.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.measure.rows import Rows
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.model.requests import ExampleSelection
from veilpress.mechanisms.model.scores import Levels


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Sorted by unit."""

    unit: Integers
    levels: Levels
    target: Floats
    """As a position on its scale."""
    counts: Integers
    """Each unit's number of examples."""


def usable_rows(selection: ExampleSelection, rows: Rows) -> Integers:
    """The rows on this side of the hold-out that have every value."""
    wanted = (rows.sampling_key.branch("holdout").below(selection.holdout, rows.units) == selection.held_out)[rows.unit]
    for name in (selection.target, *(feature.name for feature in selection.features)):
        require(name not in rows.layout.texts, "a model reads no texts")
        wanted &= rows.columns[name] >= 0 if name in rows.layout.sizes else ~np.isnan(rows.columns[name])
    return np.flatnonzero(wanted)


def examples_of(selection: ExampleSelection, rows: Rows) -> Examples:
    return rows.derived(selection, lambda: _pick(selection, rows))


def _pick(selection: ExampleSelection, rows: Rows) -> Examples:
    usable = usable_rows(selection, rows)
    unit = rows.unit[usable].astype(np.int64)
    shuffled = usable[
        np.argsort(unit << 32 | rows.sampling_key.branch("order").words(len(rows))[usable], kind="stable")
    ]
    sizes = np.bincount(unit, minlength=rows.units)
    counts = (sizes > 0) * selection.max_rows if selection.bootstrap else np.minimum(sizes, selection.max_rows)
    unit = np.repeat(np.arange(rows.units), counts)
    rank = np.arange(len(unit)) - (np.cumsum(counts) - counts)[unit]
    if selection.bootstrap:
        # A random number has one owner in every selection. Were it another unit's under another `max_rows`, the rounds
        # would be correlated in a way that shifts with each unit that comes before.
        draws = [
            rows.sampling_key.branch(f"bootstrap {draw}").uniform(rows.units) for draw in range(selection.max_rows)
        ]
        rank = (np.array(draws)[rank, unit] * sizes[unit]).astype(np.int64)
    picked = shuffled[(np.cumsum(sizes) - sizes)[unit] + rank]
    levels = np.stack([feature.levels(rows.columns[feature.name][picked]) for feature in selection.features])
    return Examples(unit, levels, selection.scale.position(rows.columns[selection.target][picked]), counts)
