"""DP-SGD, with Poisson sampling and clipping by unit.

A step is a bounded integer sum over the sampled units, with noise. The weights are a function of the noisy sums
alone, and only they leave: no loss, no batch size, and not which units were sampled.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.engines.base import Engine
from veilpress.measure.bounding import BOUND
from veilpress.measure.noise import Noise, gaussian_scale
from veilpress.measure.questions.base import Question
from veilpress.measure.questions.model.amplification import sampled_cost
from veilpress.measure.questions.model.examples import Selection
from veilpress.measure.questions.model.scores import Network
from veilpress.measure.rows import Rows

_NUMBERS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Schedule:
    steps: int
    chance: float
    """Of a unit's being in a step."""
    rho: Fraction
    """Of one step, before any discount."""
    discount: bool

    @property
    def cost(self) -> Cost:
        if self.discount and self.chance < 1:
            return sampled_cost(self.rho, self.chance, self.steps)
        return Cost(self.steps * self.rho)


@dataclass(frozen=True, eq=False, kw_only=True)
class Descent(Question[Network]):
    """A release asks it once: a second one would meet the same samples."""

    selection: Selection
    start: Network
    schedule: Schedule
    width: float
    """Of Huber's loss."""
    clip: float
    rate: float
    decay: float
    """How hard each weight is drawn back to its start, in standard deviations of a step's noise."""

    @property
    def cost(self) -> Cost:
        return self.schedule.cost

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        steps, rho = self.schedule.steps, self.schedule.rho
        weights = self.start.weights
        mean = square = np.zeros_like(weights)
        late = []
        for step in range(steps):
            totals = engine.total(partial(self.totals, replace(self.start, weights=weights), step))
            pull = noise.gaussian(totals, BOUND, rho) / gaussian_scale(BOUND, rho)
            pull -= self.decay * (weights - self.start.weights)
            # Adam, with a rate that falls to nothing. The mean of the late weights has less noise than the last.
            mean, square = 0.7 * mean + 0.3 * pull, 0.95 * square + 0.05 * pull**2
            usual = np.sqrt(square / (1 - 0.95 ** (step + 1))) + 1e-9
            weights = weights + self.rate * (1 - step / steps) * mean / usual
            if 2 * step >= steps - 1:
                late.append(weights)
        return {"weights": np.mean(late, 0)}

    def read(self, drawn: Arrays) -> Network:
        return replace(self.start, weights=drawn["weights"])

    def totals(self, network: Network, step: int, rows: Rows) -> Integers:
        examples = self.selection.examples(rows)
        counts, firsts = examples.counts, np.cumsum(examples.counts) - examples.counts
        sampled = rows.coins.branch(f"step {step}").below(self.schedule.chance, rows.units) & (counts > 0)
        totals = np.zeros(len(network.weights), np.int64)
        # Units with equally many rows are worked out side by side. Each still has its own line of `gradients`.
        for count in np.flatnonzero(np.bincount(counts[sampled])).tolist():
            alike = firsts[sampled & (counts == count)]
            at_once = max(1, _NUMBERS_AT_ONCE // (len(totals) + count * network.hidden))
            for start in range(0, len(alike), at_once):
                picked = alike[start : start + at_once, None] + np.arange(count)
                gradients = network.gradients(examples.levels[:, picked], examples.target[picked], self.width)
                totals += bounded_lines(gradients, self.clip)
        return totals


def bounded_lines(vectors: Floats, clip: float) -> Integers:
    """`bounded_totals`, for a matrix with one line for each unit. It overwrites the matrix."""
    with np.errstate(all="ignore"):
        vectors *= (BOUND / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), clip))[:, None]
        steps = np.trunc(vectors, out=vectors)
        # As there, the bound is checked again on the integers, where it is exact. A NaN fails the check.
        steps[~(np.vecdot(steps, steps) <= BOUND**2)] = 0
    totals: Integers = steps.sum(0).astype(np.int64)
    return totals
