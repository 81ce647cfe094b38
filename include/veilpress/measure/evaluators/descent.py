"""DP-SGD, with Poisson sampling and clipping by unit.

A step is a bounded integer sum over the sampled units, with noise. The weights are a function of the noisy sums
alone, and only they leave: no loss, no batch size, and not which units were sampled.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from veilpress.arrays import Arrays, Integers
from veilpress.measure.bounding import bounded_lines
from veilpress.measure.evaluators.examples import examples_of
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine, Rows
from veilpress.mechanisms.calibration import BOUND, gaussian_scale
from veilpress.mechanisms.model.requests import Descent
from veilpress.mechanisms.model.scores import Network

_NUMBERS_AT_ONCE = 2**18


def descent(request: Descent, engine: Engine, noise: Noise) -> Arrays:
    steps, rho = request.schedule.steps, request.schedule.rho
    weights = request.start.weights
    mean = square = np.zeros_like(weights)
    late = []
    for step in range(steps):
        totals = engine.total(partial(step_totals, request, replace(request.start, weights=weights), step))
        gradient = noise.gaussian(totals, BOUND, rho) / gaussian_scale(BOUND, rho)
        gradient -= request.decay * (weights - request.start.weights)
        # Adam, with a rate that falls to nothing. The mean of the late weights has less noise than the last.
        mean, square = 0.7 * mean + 0.3 * gradient, 0.95 * square + 0.05 * gradient**2
        usual = np.sqrt(square / (1 - 0.95 ** (step + 1))) + 1e-9
        weights = weights + request.rate * (1 - step / steps) * mean / usual
        if 2 * step >= steps - 1:
            late.append(weights)
    return {"weights": np.mean(late, 0)}


def step_totals(request: Descent, network: Network, step: int, rows: Rows) -> Integers:
    examples = examples_of(request.selection, rows)
    counts, firsts = examples.counts, np.cumsum(examples.counts) - examples.counts
    sampled = rows.sampling_key.branch(f"step {step}").below(request.schedule.chance, rows.units) & (counts > 0)
    totals = np.zeros(len(network.weights), np.int64)
    # Units with equally many rows are worked out side by side. Each still has its own line of `gradients`.
    for count in np.flatnonzero(np.bincount(counts[sampled])).tolist():
        alike = firsts[sampled & (counts == count)]
        at_once = max(1, _NUMBERS_AT_ONCE // (len(totals) + count * network.hidden))
        for start in range(0, len(alike), at_once):
            picked = alike[start : start + at_once, None] + np.arange(count)
            gradients = network.gradients(examples.levels[:, picked], examples.target[picked], request.width)
            totals += bounded_lines(gradients, request.clip)
    return totals
