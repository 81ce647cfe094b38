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

# Tuned on simulated hospital stays. They set the pace, and no value of them could let a unit pass the allowance.
_OPEN_AT_FIRST = Fraction(1, 4)
"""The rest opens a little faster than a unit of `LEAST_WEIGHT` spends, so that weight can always be paid for."""
_FULL_WEIGHT = Fraction(3, 20)
"""A unit has full weight while it has this much of the open part left. Below that, it pays in proportion."""

UnitWeights = NDArray[np.uint16]
Spent = NDArray[np.uint32]


def taper(spent: Spent, share: Fraction, taken: Fraction) -> tuple[UnitWeights, Spent]:
    """Each unit's weight in a release, and its spending after it.

    `share` is what the release takes of the allowance at full weight. `taken` is the sum of that over all releases
    whose turns came before, whoever was in them.
    """
    opened = min(_OPEN_AT_FIRST + (1 - _OPEN_AT_FIRST) * (taken + share) / ALLOWANCE_LASTS, 1)
    costs, left = _costs(share), math.floor(opened * SPENT_STEPS) - spent.astype(np.int64)
    weights = (np.searchsorted(_needs(share), left, "right") - 1).clip(0)
    return weights.astype(np.uint16), (spent + costs[weights]).astype(np.uint32)


@cache
def _costs(share: Fraction) -> NDArray[np.int64]:
    """Of each weight from 0 to `STEPS`, rounded up."""
    if not 0 < share <= 1:
        raise ValueError("a release takes a share of the allowance")
    return np.array([math.ceil(share * Fraction(step, STEPS) ** 2 * SPENT_STEPS) for step in range(STEPS + 1)])


def _needs(share: Fraction) -> NDArray[np.int64]:
    """What a unit must have left for each weight. It is never less than what the weight costs."""
    return np.where(np.arange(STEPS + 1) <= int(LEAST_WEIGHT * STEPS), _costs(share), _costs(max(share, _FULL_WEIGHT)))
