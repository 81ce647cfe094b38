"""Finding the pairs of features whose joint effect is worth its noise, in one round."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.model.requests import ExampleSelection, Screening
from veilpress.mechanisms.model.scores import Score, Term
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.model.features import Described
from veilpress.products.model.shrinkage import layers_of

_MOST_CELLS = 5000
_CELLS_IN_ALL = 300_000
_VARIANCES = np.geomspace(1e-4, 0.3, 24)[:, None]
"""Of the cells' mean gradients: the sizes of interaction that are tried."""
_GRADIENT_VARIANCE = 0.75
_LEAST_EVIDENCE = 6
"""A log likelihood ratio."""
_LEAST_GAIN = 0.0005
"""In the variance of a gradient. It is about 0.04% of the mean absolute error."""


def candidates(features: tuple[Described, ...]) -> list[Term]:
    """For each pair of features, their finest crossing that is small enough. A measure is crossed coarsely."""
    limit = min(_MOST_CELLS, _CELLS_IN_ALL // max(1, math.comb(len(features), 2)))
    terms = []
    for pair in combinations((each.views[1:] if each.ordered else each.views for each in features), 2):
        fitting = [term for term in map(Term, product(*pair)) if term.size <= limit]
        terms += sorted(fitting, key=lambda term: term.size)[-1:]
    return terms


def screen(
    measurer: Measurer,
    rho: Fraction,
    selection: ExampleSelection,
    score: Score,
    width: float,
    terms: list[Term],
    features: tuple[Described, ...],
) -> list[Term]:
    """The terms that pay, best first."""
    one_row = replace(selection, max_rows=1, bootstrap=False)
    clip = math.sqrt(2 * len(terms))
    noisy = measurer.ask(
        Screening(spend=Spend(rho), clip=clip, selection=one_row, score=score, width=width, terms=tuple(terms))
    )
    gains = {}
    for term, sums in zip(terms, np.split(noisy.values, np.cumsum([term.size for term in terms])), strict=False):
        sums = _without_margins(sums.reshape(term.views[0].size, -1, 2), noisy.sd).reshape(-1, 2)
        merged = [(layer.T @ sums, (layer * layer).sum(0)) for layer in layers_of(term, features)[1:]]
        gains[term] = max(_gain(each, noisy.sd**2 * cells) for each, cells in [(sums, np.ones(term.size)), *merged])
    return sorted((term for term in terms if gains[term] > _LEAST_GAIN), key=lambda term: -gains[term])


def _without_margins(sums: Floats, sd: float) -> Floats:
    """The gradients without each feature's own effect, which earlier passes may not have settled."""
    gradients, counts = sums[..., 0].copy(), np.where(sums[..., 1] > 2 * sd, sums[..., 1], 0)
    for axis in (0, 1) * 4:
        weight = counts / (sd**2 + _GRADIENT_VARIANCE * counts)
        along = (weight * gradients).sum(axis, keepdims=True) / ((weight * counts).sum(axis, keepdims=True) + 1e-9)
        gradients -= counts * along
    return np.stack([gradients, sums[..., 1]], -1)


def _gain(sums: Floats, noise: Floats) -> float:
    """The variance that the cells' own effects would explain, or 0 if chance could be all there is to them."""
    counts = np.where(sums[:, 1] > 2 * np.sqrt(noise), sums[:, 1], 0)
    if not counts.any():
        return 0.0
    gradients, chance, signal = sums[:, 0], noise + _GRADIENT_VARIANCE * counts, _VARIANCES * counts**2
    evidence = (gradients**2 * (1 / chance - 1 / (chance + signal)) - np.log1p(signal / chance)).sum(1) / 2
    best = evidence.argmax()
    explained = _VARIANCES[best] * counts * signal[best] / (signal[best] + _GRADIENT_VARIANCE * counts + 1e-9)
    return float(explained.sum() / counts.sum()) if evidence[best] > _LEAST_EVIDENCE else 0.0
