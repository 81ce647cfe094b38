"""The two requests that only queries make. Each has a δ of its own, and its evaluator gives the argument for it."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from veilpress.arrays import Arrays
from veilpress.charge.cost import Cost
from veilpress.mechanisms.calibration import BOUND, gaussian_scale, gaussian_tail
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.protocol import Noisy, Request
from veilpress.mechanisms.query.expressions import Text, tables_of
from veilpress.mechanisms.query.relation import ListedCells, Relation, SelectedCells, unpacked

MOST_KEYS = 16
"""That one unit contributes to in key selection."""


@dataclass(frozen=True, eq=False, kw_only=True)
class KeySelection(Request[SelectedCells]):
    """Private key selection: which groups exist, where their keys have no code list."""

    relation: Relation
    keys: tuple[Text, ...]
    rho: Fraction
    delta: Fraction

    def __post_init__(self) -> None:
        require(self.rho > 0 and 0 < self.delta < 1, "a cost is positive")
        require(self.keys, "there are keys to select")

    @property
    def cost(self) -> Cost:
        return Cost(self.rho, self.delta)

    @property
    def threshold(self) -> int:
        return BOUND + gaussian_tail(BOUND, self.rho, self.delta / MOST_KEYS)

    @property
    def units_needed(self) -> float:
        """With this many units that have no other key, a key is selected half the time."""
        return self.threshold / BOUND

    def read(self, drawn: Arrays) -> SelectedCells:
        return SelectedCells(self.keys, tuple(sorted(map(unpacked, json.loads(str(drawn["keys"]))))))


def elastic_sensitivity(earlier: Sequence[int], frequencies: Sequence[Sequence[int]], distance: int = 0) -> int:
    """For joins that each add a table to the table `earlier[i]`, given the greatest frequency of each side's key.

    Every join takes the paper's rule for self-joins, because one unit may have a row in each of an account's datasets.
    """
    stability, copies = 1, [1]
    for table, sides in zip(earlier, frequencies, strict=True):
        theirs, own = (max(frequency + distance, 0) for frequency in sides)
        theirs *= copies[table]
        stability = theirs + own * stability + stability
        copies = [*(each * own for each in copies), theirs]
    return stability


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinCounts(Request[Noisy]):
    """Counts over a join of row-level units, by elastic sensitivity.

    Both draws are one round, so that no planner can pass off a bound of its own.
    """

    relation: Relation
    cells: ListedCells
    rho: Fraction
    delta: Fraction

    def __post_init__(self) -> None:
        require(self.rho > 0 and 0 < self.delta < 1, "a cost is positive")
        require(self.relation.keys, "elastic sensitivity is for joins on keys")

    @property
    def cost(self) -> Cost:
        return Cost(self.rho, self.delta)

    @property
    def distance(self) -> int:
        return gaussian_tail(self.frequency_sensitivity, self.for_bound, self.delta / (2 * len(self.relation.keys)))

    def bound(self, frequencies: Sequence[Sequence[int]]) -> int:
        earlier = [min(tables_of(theirs)) for theirs, _ in self.relation.keys]
        return elastic_sensitivity(earlier, frequencies, self.distance)

    def sd(self, frequencies: Sequence[Sequence[int]]) -> float:
        return gaussian_scale(self.bound(frequencies), self.rho - self.for_bound)

    def read(self, drawn: Arrays) -> Noisy:
        return Noisy(drawn["counts"], 1.0, self.sd(drawn["frequencies"].tolist()))

    @property
    def for_bound(self) -> Fraction:
        return self.rho / 3

    @property
    def frequency_sensitivity(self) -> float:
        return math.nextafter(math.sqrt(2 * len(self.relation.keys)), math.inf)
