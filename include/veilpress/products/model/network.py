"""The network learner: its shape, its start and its share of the cost."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

import numpy as np

from veilpress.charge.accounting import fits
from veilpress.charge.cost import Cost
from veilpress.mechanisms.model.requests import Descent, Schedule
from veilpress.mechanisms.model.scores import CHANNELS, Network
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.model.features import Described, hats
from veilpress.products.model.survey import TargetSummary
from veilpress.spec.budget import CostSpec
from veilpress.spec.products.model import NetworkSpec

_KNOTS = 9
_BATCH = 0.125
_USUAL_ROWS = 8
"""The most rows of a unit in a gradient, unless the spec says. More take longer and tell little."""
_RATE, _DECAY, _CLIP, _WIDTH = 0.1, 0.5, 1.0, 0.3


@lru_cache(maxsize=16)
def schedule_for(network: NetworkSpec, cost: CostSpec, rho: Fraction, share: Fraction) -> Schedule:
    """The least noise at which training, with the rest of the release, is within the product's cost, which is `rho`."""
    plain = Schedule(network.steps, network.batch or 1.0, rho * share / network.steps, amplified=False)
    if cost.epsilon is None or cost.delta is None or network.batch == 1:
        return plain
    chance, best = network.batch or _BATCH, plain
    low, high = math.log(plain.rho), math.log(plain.rho / Fraction(chance) ** 2)
    for _ in range(14):
        middle = (low + high) / 2
        tried = Schedule(network.steps, chance, Fraction(f"{math.exp(middle):.4g}"), amplified=True)
        if fits(tried.cost + Cost(rho * (1 - share)), cost.epsilon, cost.delta):
            low, best = middle, tried
        else:
            high = middle
    return best


def blank(features: tuple[Described, ...], hidden: int, centre: float = 0, spread: float = 1) -> Network:
    """A network that has learnt nothing, and says `centre` everywhere."""
    depth = max(2, *(len(each.views) for each in features))
    starts = np.cumsum([0, *(each.feature.size for each in features)])
    embeddings, shares, used = np.zeros((starts[-1], depth), np.int64), np.zeros((starts[-1], depth)), 0
    for each, start in zip(features, starts, strict=False):
        own = slice(start, start + each.feature.size)
        if each.ordered:
            lines = hats(each.feature.size, _KNOTS)
            nearest = np.argsort(-lines, kind="stable")[:, :2]
            embeddings[own, :2], shares[own, :2] = used + nearest, np.take_along_axis(lines, nearest, 1)
            used += _KNOTS
        else:
            for column, view in enumerate(each.views):
                embeddings[own, column], shares[own, column] = used + np.array(view.groups), 1
                used += view.size
    network = Network(centre, spread, starts[:-1], embeddings, shares, hidden, np.empty(0))
    first, second, end = network.sections
    # Any irregular numbers will do for a start, and these are the same under every version of NumPy.
    weights = np.sin(np.arange(end) ** 2.0)
    weights[:first] = 0
    weights[first:second] *= math.sqrt(2 / (CHANNELS * len(features)))
    weights[second:] *= math.sqrt(0.5 / hidden)
    return replace(network, weights=weights)


def train(
    measurer: Measurer, survey: TargetSummary, start: Network, schedule: Schedule, max_rows: int | None
) -> Network:
    selection = replace(survey.selection, max_rows=max_rows or min(survey.selection.max_rows, _USUAL_ROWS))
    request = Descent(
        selection=selection,
        start=start,
        schedule=schedule,
        width=_WIDTH * survey.spread,
        clip=_CLIP * math.sqrt(len(selection.features) * selection.max_rows),
        rate=_RATE,
        decay=_DECAY,
    )
    return measurer.ask(request)
