"""The extracts of periods that have not come yet, made from the last one that has.

An extract that was repeated unchanged would flatter history, since every earlier release would describe the same true
values. So units come and go here, and cells drift.

Each unit of the last extract is a template, and has a chance of being in any one period. It stands for 1 / chance
members of a population, so a period holds one copy of it on average, and looks like a bootstrap sample of the extract.
Members also leave for good, and each then gives way to a newcomer with the rows of a template of about its size.
The constants are assumptions. `python -m benchmarks.series` holds them against a true series.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import betaincinv, expit, logit

from veilpress.arrays import Floats, Integers
from veilpress.assess.plan.simulation import is_flag
from veilpress.measure.rows import UNIT
from veilpress.spec.columns import Weight
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import MONTHS

DRIFT = 0.02
"""The standard deviation of a year's change in the logarithm of a cell's values, unless the steward gives another."""
LEAVING = 0.1
"""The share of the population that leaves for good in a year: about that of firms that close, or of frail patients."""

_SIZE_DRIFT = 2.5
"""How much faster than its values a cell's size drifts."""
_CONCENTRATION = 4.0
"""α + β of the beta distribution of the chances. Around a mean of 0.2 they then vary by about as much again."""
_LEAST_CHANCE, _LEAST_MEAN_CHANCE = 0.02, 0.05
"""They keep the population within 50 times the extract."""
_ALIKE = 32
"""A newcomer's template is one of so many that are next to each other in size."""
_FEW_ROWS = 2
_SELDOM_RETURNING = 0.2
"""The guess for units with fewer than `_FEW_ROWS` rows on average, which are taken for people who come now and then."""


@dataclass(frozen=True)
class Turnover:
    returning: float
    """The share of a period's units that were in the period before."""
    basis: Literal["given", "measured", "guessed"]
    drift: float

    @property
    def in_words(self) -> str:
        source = {"given": "", "measured": ", as in the extracts", "guessed": " (a guess: give --returning)"}
        return (
            f"{self.returning:.0%} of a period's units were in the period before{source[self.basis]}, and each "
            f"cell's values drift by {100 * self.drift:g}% a year"
        )


class SeenUnits:
    """The units of the extracts that exist, numbered from 0 as they first appear."""

    def __init__(self) -> None:
        self._ids = pd.Index([], dtype=object)
        self._latest: Integers = np.zeros(0, np.int64)
        self._returning: list[float] = []
        self.appearances: Integers = np.zeros(0, np.int64)

    def numbered(self, snapshot: pa.Table) -> pa.Table:
        """The next extract, with those numbers for its ids."""
        if UNIT not in snapshot.column_names:
            return snapshot
        encoded = pc.dictionary_encode(snapshot[UNIT].combine_chunks())
        ids = pd.Index(encoded.dictionary.cast(pa.string()).to_numpy(zero_copy_only=False), dtype=object)
        self._ids = self._ids.append(ids[~ids.isin(self._ids)])
        numbers = self._ids.get_indexer(ids).astype(np.int64)
        if len(self._latest):
            self._returning.append(float(np.isin(numbers, self._latest).mean()))
        self._latest = numbers
        self.appearances = np.pad(self.appearances, (0, len(self._ids) - len(self.appearances)))
        self.appearances[numbers] += 1
        return _with(snapshot, UNIT, numbers[encoded.indices.to_numpy()])

    def turnover(self, spec: Spec, last: pa.Table, returning: float | None, drift: float) -> Turnover:
        if returning is not None:
            return Turnover(returning, "given", drift)
        if self._returning:
            return Turnover(float(np.mean(self._returning)), "measured", drift)
        if spec.unit == "row":
            return Turnover(0, "guessed", drift)
        seldom, years = len(last) < _FEW_ROWS * len(self._latest), MONTHS[spec.period] / 12
        return Turnover(_SELDOM_RETURNING if seldom else (1 - LEAVING) ** years, "guessed", drift)


def modelled_extracts(
    spec: Spec, last: pa.Table, seen: SeenUnits, turnover: Turnover, random: np.random.Generator
) -> Iterator[pa.Table]:
    """Without end. `last` is the latest extract that `seen` has numbered."""
    years, has_ids = MONTHS[spec.period] / 12, UNIT in last.column_names
    unit = last[UNIT].to_numpy() if has_ids else np.arange(len(last))
    ids, sizes = np.unique(unit, return_counts=True)
    rows, starts = np.argsort(unit, kind="stable"), np.cumsum(sizes) - sizes
    # The units that came most often, and then those with most rows, are the likeliest to come again.
    rank = np.lexsort((random.random(len(ids)), sizes, seen.appearances[ids] if has_ids else sizes))
    ids, sizes, starts = ids[rank], sizes[rank], starts[rank]
    population = _Population(ids, len(seen.appearances), turnover.returning, (1 - LEAVING) ** years, random)
    step = turnover.drift * math.sqrt(years)
    cell_sizes = _Walk(spec, last, _SIZE_DRIFT * step, random)
    levels = {
        name: _Walk(spec, last, step, random)
        for name, measure in spec.measures.items()
        if name in last.column_names and not isinstance(measure, Weight) and not is_flag(measure)
    }
    while True:
        member, template = population.next_period(cell_sizes.step()[rows[starts]])
        each = sizes[template]
        taken = rows[np.repeat(starts[template] - (np.cumsum(each) - each), each) + np.arange(each.sum())]
        extract = last.take(taken)
        for name, walk in levels.items():
            extract = _with(extract, name, _scaled(extract[name].to_numpy(), np.exp(walk.step()[taken]), random))
        yield _with(extract, UNIT, np.repeat(member, each)) if has_ids else extract


class _Population:
    def __init__(
        self, ids: Integers, known: int, returning: float, staying: float, random: np.random.Generator
    ) -> None:
        """`ids` are the templates', from the least likely to the likeliest. The others below `known` came earlier."""
        self._random, self._templates = random, len(ids)
        mean = max(returning / staying, _LEAST_MEAN_CHANCE)
        chance = np.ones(len(ids))
        if mean < 1:
            places = (np.arange(len(ids)) + 0.5) / len(ids)
            chance = betaincinv(mean * _CONCENTRATION, (1 - mean) * _CONCENTRATION, places).clip(_LEAST_CHANCE)
        self._leaving = 1 - returning / chance.mean()
        members = np.floor(1 / chance + random.random(len(ids))).astype(np.int64)
        self._seat = np.repeat(np.arange(len(ids)), members)
        self._template, self._chance = self._seat.copy(), chance[self._seat]
        self._id = np.full(len(self._seat), -1)
        self._id[np.cumsum(members) - members] = ids
        # Units of earlier extracts may come back too, with what they have spent.
        absent, free = np.setdiff1d(np.arange(known), ids), np.flatnonzero(self._id < 0)
        free = free[np.argsort(random.exponential(1 / self._chance[free]))][: len(absent)]
        self._id[free] = random.permutation(absent)[: len(free)]
        self._next_id = max(known, int(ids.max()) + 1)

    def next_period(self, tilt: Floats) -> tuple[Integers, Integers]:
        """The id and the template of each member that is in it. `tilt` is added to each template's log odds."""
        random = self._random
        gone = np.flatnonzero(random.random(len(self._id)) < self._leaving)
        # Groups are counted from the top, so that the largest templates are in a full one.
        top = self._templates - (self._templates - 1 - self._seat[gone]) // _ALIKE * _ALIKE
        self._template[gone], self._id[gone] = random.integers(np.maximum(top - _ALIKE, 0), top), -1
        chance = expit(logit(self._chance) + tilt[self._template])
        present = np.flatnonzero(random.random(len(self._id)) < chance)
        new = present[self._id[present] < 0]
        self._id[new], self._next_id = self._next_id + np.arange(len(new)), self._next_id + len(new)
        return self._id[present], self._template[present]


class _Walk:
    """A random walk for each row. Equal parts of it are shared by all rows, by each code, and by each finest cell."""

    def __init__(self, spec: Spec, rows: pa.Table, step: float, random: np.random.Generator) -> None:
        codes = [rows[name].fill_null(-1).to_numpy() + 1 for name in spec.code_lists if name in rows.column_names]
        cell = everywhere = np.zeros(len(rows), np.int64)
        for each in codes:
            cell = pd.factorize(cell * (int(each.max()) + 1) + each)[0]
        self._groupings, self._random = [everywhere, *codes, cell], random
        self._step = step / math.sqrt(len(self._groupings))
        self._level = np.zeros(len(rows))

    def step(self) -> Floats:
        for group in self._groupings:
            self._level += self._random.normal(0, self._step, group.max() + 1)[group]
        return self._level


def _scaled(values: Floats, factors: Floats, random: np.random.Generator) -> Floats:
    """Whole numbers stay whole, by rounding at random, since ties matter to a quantile."""
    scaled = values * factors
    are_whole = np.array_equal(values, np.rint(values), equal_nan=True)
    return np.asarray(np.floor(scaled + random.random(len(values))) if are_whole else scaled)


def _with(table: pa.Table, name: str, values: Floats | Integers) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, pa.array(values))
