"""The evaluator of `Individual`: its request's own, with each unit's bound scaled by its weight."""

import math
from functools import partial

from veilpress.arrays import Arrays, Integers
from veilpress.measure.bounding import bounded_totals
from veilpress.measure.evaluators import tallies, weighted
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine, Rows
from veilpress.mechanisms.calibration import BOUND, CODE_BOUND
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.individual import Individual
from veilpress.mechanisms.tallies import Clipped, Lengths
from veilpress.mechanisms.weighted import Weighted


def totals(individual: Individual, rows: Rows) -> Integers:
    request = individual.request
    require(rows.weights is not None, "each unit has been given its weight")
    if isinstance(request, Weighted):
        return weighted.totals(request, rows)  # A weighting keeps within the units' weights wherever there are any.
    if isinstance(request, Clipped):
        proposed = tallies.clipped(request, rows)
    elif isinstance(request, Lengths):
        proposed = tallies.lengths(request, rows)
    else:
        proposed = tallies.overall(request, rows)
    return bounded_totals(proposed, math.prod(request.shape), request.clip, weights=rows.weights)


def noisy_totals(individual: Individual, engine: Engine, noise: Noise) -> Arrays:
    bound = BOUND * CODE_BOUND if isinstance(individual.request, Weighted) else BOUND
    return {"totals": noise.gaussian(engine.total(partial(totals, individual)), bound, individual.cost.individual)}
