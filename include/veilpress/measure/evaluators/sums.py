"""Bounding and noise for every `BoundedSum`, whose own evaluator says only what each unit would add."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from veilpress.arrays import Arrays, Integers
from veilpress.measure.bounding import Contributions, bounded_totals
from veilpress.measure.evaluators.tallies import clipped
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine, Rows
from veilpress.mechanisms.calibration import BOUND
from veilpress.mechanisms.protocol import BoundedSum
from veilpress.mechanisms.tallies import Clipped, Top


@dataclass(frozen=True)
class Summing:
    """The evaluator of one type of `BoundedSum`."""

    propose: Callable[[Any, Rows], Contributions | Iterable[Contributions]]
    """What each unit would add, from its own rows and the request alone. A unit is in one block at most."""

    def totals(self, request: BoundedSum, rows: Rows) -> Integers:
        proposed, size = self.propose(request, rows), math.prod(request.shape)
        totals = np.zeros(size, np.int64)
        for block in [proposed] if isinstance(proposed, Contributions) else proposed:
            totals += bounded_totals(block, size, request.clip, request.spend.norm)
        return totals

    def __call__(self, request: BoundedSum, engine: Engine, noise: Noise) -> Arrays:
        add = noise.laplace if request.spend.pure else noise.gaussian
        return {"totals": add(engine.total(partial(self.totals, request)), BOUND, request.spend.amount)}


def top(request: Top, engine: Engine, noise: Noise) -> Arrays:
    counts = Clipped(tally=request.tally, spend=request.spend, clip=request.clip)
    scores = engine.total(partial(Summing(clipped).totals, counts)).reshape(counts.shape)
    pick = noise.pure_max if request.spend.pure else noise.noisy_max
    return {"picked": pick(scores, BOUND, request.spend.amount)}
