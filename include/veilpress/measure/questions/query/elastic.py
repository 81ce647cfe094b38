"""Counting over joins where each row is a unit, by elastic sensitivity (Johnson, Near and Song, arXiv 1706.09479).

The paper scales continuous Laplace noise by a smooth bound that has to stay secret. Here the bound is made public
instead, so that the noise can be exact and an interval gives nothing away:

1. Elastic sensitivity depends on the rows only through each key's greatest frequency, which a unit moves by at most 1.
   Those get Gaussian noise.
2. The bound is the elastic sensitivity of the noisy frequencies at a distance k, where k covers the noise except with
   chance δ. It rises with each frequency, so it is then no less than the local sensitivity.
3. The counts get Gaussian noise for that bound.

Given any noisy frequencies but those of chance δ, step 3 is a Gaussian mechanism between these rows and any neighbour.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.engines.base import Engine
from veilpress.measure.noise import Noise, gaussian_scale
from veilpress.measure.questions.base import Noisy, Question
from veilpress.measure.questions.query.expressions import (
    Code,
    Frame,
    Free,
    Number,
    Text,
    fields_of,
    numbered,
    tables_of,
)
from veilpress.measure.questions.query.relation import Columns, Link, ListedCells, Relation, frame_of
from veilpress.measure.questions.query.spending import gaussian_tail

_MOST = 2.0**52
"""Counts stop here. Below it doubles are exact, and stopping brings no two counts further apart."""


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
class JoinCounts(Question[Noisy]):
    """Both draws are one round, so that no planner can pass off a bound of its own."""

    relation: Relation
    cells: ListedCells
    rho: Fraction
    delta: Fraction

    @property
    def cost(self) -> Cost:
        return Cost(self.rho, self.delta)

    @property
    def distance(self) -> int:
        return gaussian_tail(self._spread, self._for_bound, self.delta / (2 * len(self.relation.keys)))

    def bound(self, frequencies: Sequence[Sequence[int]]) -> int:
        earlier = [min(tables_of(theirs)) for theirs, _ in self.relation.keys]
        return elastic_sensitivity(earlier, frequencies, self.distance)

    def sd(self, frequencies: Sequence[Sequence[int]]) -> float:
        return gaussian_scale(self.bound(frequencies), self.rho - self._for_bound)

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        frequencies, counts = self._exact(engine)
        noisy = noise.gaussian(frequencies, self._spread, self._for_bound)
        bound = self.bound(noisy.tolist())
        return {"frequencies": noisy, "counts": noise.gaussian(counts, bound, self.rho - self._for_bound)}

    def read(self, drawn: Arrays) -> Noisy:
        return Noisy(drawn["counts"], 1.0, self.sd(drawn["frequencies"].tolist()))

    @property
    def _for_bound(self) -> Fraction:
        return self.rho / 3

    @property
    def _spread(self) -> float:
        return math.nextafter(math.sqrt(2 * len(self.relation.keys)), math.inf)

    def _exact(self, engine: Engine) -> tuple[Integers, Integers]:
        shards = list(engine.shards())
        if any(rows.units != len(rows) for rows in shards):
            raise ValueError("elastic sensitivity protects a row, so each row must be a unit")
        columns = {name: np.concatenate([rows.columns[name] for rows in shards]) for name in shards[0].columns}
        size = sum(map(len, shards))
        starts = self.relation.starts(columns, size)
        everything = Frame(size, lambda field: columns[field.name])
        links = [_link(everything, *sides) for sides in self.relation.keys]
        frequencies = [
            [_greatest(link.theirs[starts[link.earlier]]), _greatest(link.own[starts[table]])]
            for table, link in enumerate(links, 1)
        ]
        firsts, weights = zip(*(self._alike(columns, size, *each) for each in enumerate(starts)), strict=True)
        counts = np.zeros(self.cells.size)
        for picks in self.relation.joined(columns, firsts, links):
            cell = self.cells.index(frame_of(columns, picks))
            weight = np.prod([weights[table][picked] for table, picked in picks.items()], axis=0)
            counts += np.bincount(cell[cell >= 0], weight[cell >= 0], self.cells.size)
        return np.array(frequencies, np.int64), counts.clip(max=_MOST).astype(np.int64)

    def _alike(self, columns: Columns, size: int, table: int, rows: Integers) -> tuple[Integers, Floats]:
        """One row for all that the join cannot tell apart, and how many each stands for."""
        across = [each for each in self.relation.conditions if len(tables_of(each)) > 1]
        nodes: list[Number | Text] = [*across, *self.cells.keys, *(key for pair in self.relation.keys for key in pair)]
        likeness = np.zeros(len(rows), np.int64)
        for field in {field for node in nodes for field in fields_of(node) if field.table == table}:
            values = numbered(_values(frame_of(columns, {table: rows}), field)) + 1
            likeness = np.unique(likeness * (len(rows) + 1) + values, return_inverse=True)[1]
        _, first, times = np.unique(likeness, return_index=True, return_counts=True)
        weight = np.zeros(size)
        weight[rows[first]] = times
        return rows[first], weight


def _link(everything: Frame, theirs: Number | Text, own: Number | Text) -> Link:
    keys = numbered(pa.concat_arrays([_values(everything, theirs), _values(everything, own)]))
    return Link(min(tables_of(theirs)), keys[: everything.size], keys[everything.size :])


def _values(frame: Frame, node: Number | Text) -> pa.Array:
    return frame.texts(node) if isinstance(node, Code | Free) else pa.array(frame.numbers(node) + 0.0, from_pandas=True)


def _greatest(keys: Integers) -> int:
    return int(np.bincount(keys[keys >= 0]).max(initial=0))
