"""The one place where sensitivity is enforced.

Whatever an evaluator proposes, the integers that one unit adds to the totals have a length of at most `BOUND`, over
the whole vector. So removing a unit moves the totals by at most `BOUND`, provided only that the other units'
proposals do not depend on it.

Every `BoundedSum` gets noise for exactly that. These requests need one more step of argument:

- `Weighted` bounds a unit's weights and the code that they multiply, each by itself (`BoundedWeights`).
- `Individual` scales each unit's bound by its weight, here. `taper.py` says what that costs the unit.
- `Top` picks among bounded totals of counts, which only rise when a unit is added.
- `Marginals` bounds each of m marginals in the L1 norm, and so in the L2 norm. Together they move by `BOUND` × √m.
- `Misfits` takes each of those marginals' L1 distance from public integers, which moves no further than the marginal.
- `Descent` bounds each of its steps here, and its cost composes the steps (`mechanisms/amplification.py`).
- `KeySelection` bounds its totals here, but reads its domain from the rows. Its threshold and δ pay for that
  (`evaluators/key_selection.py`).
- `JoinCounts` is the one request that bounds nothing. It scales its noise to a noisy upper bound on the local
  sensitivity (`evaluators/elastic.py`).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers, quotient_and_rest
from veilpress.measure.taper import STEPS, UnitWeights
from veilpress.mechanisms.calibration import BOUND, CODE_BOUND, Norm

_LARGEST = 1e100
_SLACK = 1e-7
"""Of a step: enough for a weight that is meant to be whole to stay so, whatever floating point did to it."""


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """Unit `unit[i]` proposes to add `value[i]` at position `index[i]`. Proposals for one position add up.

    It is fastest when they are sorted by unit and then by position, with no pair twice.
    """

    unit: NDArray[np.integer[Any]]
    index: NDArray[np.integer[Any]]
    value: Floats


def bounded_totals(
    proposed: Contributions, size: int, clip: float, norm: Norm = 2, weights: UnitWeights | None = None
) -> Integers:
    """The sum of the units' vectors, each shrunk to a length of at most `clip`, in steps of `clip` / `BOUND`.

    With `weights`, a unit's length is at most its weight times `clip`.
    """
    unit, index, value = _merged(proposed, size)
    length = _by_unit(unit, value, norm) ** (1 / norm)
    bound = _bounds(weights, len(length))
    steps = np.trunc(value * (bound / np.maximum(length, clip * (np.maximum(bound, 1) / BOUND)))[unit])
    # Rounding in the lines above cannot be trusted, so the bound is checked again on the integers, where it is exact.
    within = _by_unit(unit, steps, norm) <= bound**norm
    if not within.all():
        steps = np.where(within[unit], steps, 0)
    return np.bincount(index, steps, size).astype(np.int64)


def bounded_lines(vectors: Floats, clip: float) -> Integers:
    """`bounded_totals`, for a matrix with one line for each unit. It overwrites the matrix."""
    with np.errstate(all="ignore"):
        vectors *= (BOUND / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), clip))[:, None]
        steps = np.trunc(vectors, out=vectors)
        # As there, the bound is checked again on the integers, where it is exact. A NaN fails the check.
        steps[~(np.vecdot(steps, steps) <= BOUND**2)] = 0
    totals: Integers = steps.sum(0).astype(np.int64)
    return totals


@dataclass(frozen=True, eq=False, repr=False)
class BoundedWeights:
    """Whole weights of 0 or more, such that a unit's sums by output group have an L2 length of at most `BOUND`.

    In a round, each weight multiplies one row of a code, or is split between two. By the triangle inequality, what a
    unit then adds to a group is no longer than its sum there times the code's longest row. So it moves the totals by
    at most `BOUND` × `CODE_BOUND`, whichever rows it picks. Rounds share the weights, which makes each one quick.
    """

    groups: int
    group: Integers
    steps: Floats

    @classmethod
    def of(
        cls, proposed: Contributions, groups: int, clip: float, weights: UnitWeights | None = None
    ) -> "BoundedWeights":
        """In steps of `clip` / `BOUND`. A unit that is longer than `clip`, times any weight of its own, gets none."""
        unit, group = proposed.unit, proposed.index.astype(np.int64, copy=False)
        steps = np.floor(proposed.value * (BOUND / clip) + _SLACK)
        steps[~((steps > 0) & (steps <= BOUND))] = 0
        of_unit, _, sums = _merged(Contributions(unit, group, steps), groups)
        squares = _by_unit(of_unit, sums, 2)
        beyond = np.flatnonzero(squares > _bounds(weights, len(squares)) ** 2)
        if len(beyond):
            steps[np.isin(unit, beyond)] = 0
        return cls(groups, group, steps)

    def binned(self, bins: NDArray[np.integer[Any]] | int, code: Integers) -> Integers:
        """The totals when each weight multiplies the row of the code that `bins` names."""
        place = self.group * len(code) + np.clip(bins, 0, len(code) - 1)
        return _coded(np.bincount(place, self.steps, self.groups * len(code)).reshape(self.groups, -1), code)

    def split(self, share: Floats, code: Integers) -> Integers:
        """The totals when this share of each weight multiplies the code's second row, and the rest its first."""
        second = np.rint(self.steps * np.fmin(np.fmax(share, 0), 1))
        sums = [np.bincount(self.group, each, self.groups) for each in (self.steps - second, second)]
        return _coded(np.column_stack(sums), code)


def _bounds(weights: UnitWeights | None, units: int) -> Integers | int:
    return BOUND if weights is None else weights[:units].astype(np.int64) * (BOUND // STEPS)


def _coded(sums: NDArray[Any], code: Integers) -> Integers:
    """Groups × rows of the code, times the code. A row that is too long counts for nothing."""
    short = (code.astype(np.float64) ** 2).sum(axis=1) <= CODE_BOUND**2
    return np.asarray(sums.astype(np.int64) @ (code * short[:, None])).ravel()


def _by_unit(unit: NDArray[Any], value: Floats, norm: Norm) -> Floats:
    return np.bincount(unit, value * value if norm == 2 else np.abs(value)).astype(np.float64, copy=False)


def _merged(proposed: Contributions, size: int) -> tuple[NDArray[Any], NDArray[Any], Floats]:
    """One finite value for each unit and position. Two that were bounded apart could add up past the bound."""
    unit, index, value = proposed.unit, proposed.index, proposed.value.astype(np.float64, copy=False)
    usable = (np.abs(value) < _LARGEST) & (index >= 0) & (index < size)
    if not usable.all():
        unit, index, value = unit[usable], index[usable], value[usable]
    pair = unit.astype(np.int64) * size + index
    if (pair[1:] > pair[:-1]).all():
        return unit, index, value
    if (pair[1:] < pair[:-1]).any():
        order = np.argsort(pair, kind="stable")
        pair, value = pair[order], value[order]
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    return *quotient_and_rest(pair[starts], size), np.add.reduceat(value, starts)
