"""Private key selection, for groups that have no code list.

Each unit votes for at most `MOST_KEYS` keys, with a vector of length at most `BOUND`. For the keys that two neighbours
share this is the Gaussian mechanism. A key that only the extra unit has totals at most `BOUND`, and the threshold lets
any of them through with a chance of at most δ in all. Nothing is kept of the keys that fail.
"""

import json
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays
from veilpress.charge.cost import Cost
from veilpress.engines.base import Engine
from veilpress.measure.bounding import BOUND, Contributions, bounded_totals
from veilpress.measure.noise import Noise
from veilpress.measure.questions.base import Question
from veilpress.measure.questions.query.expressions import Text, numbered
from veilpress.measure.questions.query.relation import Relation, SelectedCells, packed, unpacked
from veilpress.measure.questions.query.spending import gaussian_tail
from veilpress.measure.questions.query.tallies import by_unit
from veilpress.measure.rows import Rows

MOST_KEYS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection(Question[SelectedCells]):
    relation: Relation
    keys: tuple[Text, ...]
    rho: Fraction
    delta: Fraction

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

    def votes(self, rows: Rows) -> dict[str, int]:
        """A unit votes for the keys that most of its rows have. Ties go by the keys' text."""
        held = pa.table({"unit": pa.array([], pa.int64()), "key": pa.array([], pa.large_string()), "rows": np.empty(0)})
        for unit, frame in by_unit(self.relation, rows):
            key = packed([frame.texts(each) for each in self.keys])
            piece = pa.table({"unit": unit, "key": key, "rows": np.ones(len(unit))}).drop_null()
            summed = pa.concat_tables([held, piece]).group_by(["unit", "key"]).aggregate([("rows", "sum")])
            held = summed.select(["unit", "key", "rows_sum"]).rename_columns(held.column_names)
        held = held.sort_by([("unit", "ascending"), ("rows", "descending"), ("key", "ascending")])
        unit = held["unit"].to_numpy()
        chosen = np.flatnonzero(np.arange(len(unit)) - np.searchsorted(unit, unit) < MOST_KEYS)
        keys = held["key"].combine_chunks().take(chosen)
        names = keys.unique().to_pylist()
        totals = bounded_totals(Contributions(unit[chosen], numbered(keys), np.ones(len(chosen))), len(names), 1)
        return dict(zip(names, totals.tolist(), strict=True))

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        votes: Counter[str] = Counter()
        for rows in engine.shards():
            votes.update(self.votes(rows))
        names = sorted(votes)  # The order in which they were met would tell of the rows.
        noisy = noise.gaussian(np.array([votes[name] for name in names], np.int64), BOUND, self.rho)
        return {"keys": np.array(json.dumps([names[each] for each in np.flatnonzero(noisy >= self.threshold)]))}

    def read(self, drawn: Arrays) -> SelectedCells:
        return SelectedCells(self.keys, tuple(sorted(map(unpacked, json.loads(str(drawn["keys"]))))))
