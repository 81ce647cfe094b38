"""Individual accounting: the weight that scales a unit's bound in a release, and what that costs the unit.

A unit whose bound is scaled by w pays w² of each round's ρ. Its weight follows from its own spending and from public
values, and its spending never passes the allowance. So all such releases together cost no unit more than the allowance
(Feldman and Zrnic, arXiv 2008.11193, the individual Rényi filter).

The allowance opens bit by bit, release after release. So a unit that is in all of them keeps a steady weight to the
end, and the last figures of a series are as good as its first.
"""

import math
from fractions import Fraction
from functools import cache

import numpy as np
from numpy.typing import NDArray

from veilpress.mechanisms.individual import LEAST_WEIGHT
from veilpress.spec.budget import ALLOWANCE_LASTS

STEPS = 2**10
"""The integer that stands for a weight of 1. It divides `BOUND`, so a scaled bound is a whole number."""
SPENT_STEPS = 2**31
"""The integer that stands for the whole allowance."""

_OPENS_BY = LEAST_WEIGHT**2 * Fraction(101, 100)
"""What a release opens for each 1 of its share: what the least weight costs, with room for rounding. So two fifths are
open at the start. It sets the pace, and no value of it could let a unit pass the allowance."""

UnitWeights = NDArray[np.uint16]
Spent = NDArray[np.uint32]


def taper(spent: Spent, share: Fraction, taken: Fraction) -> tuple[UnitWeights, Spent]:
    """Each unit's weight in a release, the highest that it can pay for from the open part, and its spending after it.

    `share` is what the release takes of the allowance at full weight. `taken` is the sum of that over all releases
    whose turns came before, whoever was in them.
    """
    opened = 1 - _OPENS_BY * max(ALLOWANCE_LASTS - taken - share, Fraction(0))
    costs, left = _costs(share), math.floor(opened * SPENT_STEPS) - spent.astype(np.int64)
    weights = (np.searchsorted(costs, left, "right") - 1).clip(0)
    return weights.astype(np.uint16), (spent + costs[weights]).astype(np.uint32)


@cache
def _costs(share: Fraction) -> NDArray[np.int64]:
    """Of each weight from 0 to `STEPS`, rounded up."""
    if not 0 < share <= 1:
        raise ValueError("a release takes a share of the allowance")
    return np.array([math.ceil(share * Fraction(step, STEPS) ** 2 * SPENT_STEPS) for step in range(STEPS + 1)])
