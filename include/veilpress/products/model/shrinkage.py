"""Shrinking noisy effects towards what their parents, their neighbours and the last version say.

The change in a cell's effect is the sum of a few coarse layers and a part of its own, each normal with a variance
that is learnt from the noisy values (MacKay's evidence updates). A large cell follows its own measurement.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veilpress.arrays import Floats
from veilpress.mechanisms.model.scores import Term, View
from veilpress.products.model.features import Described, hats

_MOST_COLUMNS = 400
_UPDATES = 15
_PRIOR_CELLS = 0.5
"""How many cells' worth of belief the first guess at a variance has."""


@dataclass(frozen=True, eq=False)
class NormalEstimate:
    """Independent normal estimates, one for each cell of a term."""

    mean: Floats
    variance: Floats


def layers_of(term: Term, features: tuple[Described, ...]) -> list[sparse.csr_array]:
    """The coarser patterns over a term's cells, as matrices with a line for each cell. The first is a constant."""
    patterns = [sparse.csr_array(np.ones((1, 1)))]
    for view in term.views:
        own = _patterns(view, features[view.feature])
        patterns = [sparse.csr_array(sparse.kron(first, second)) for first in patterns for second in own]
    layers = [sparse.csr_array(np.ones((term.size, 1)))]
    for pattern in sorted(patterns[1:], key=lambda pattern: pattern.shape[1]):
        if sum(layer.shape[1] for layer in layers) + pattern.shape[1] <= _MOST_COLUMNS:
            layers.append(pattern)
    return layers


def shrunk(
    seen: NormalEstimate, earlier: NormalEstimate, layers: list[sparse.csr_array], guess: float
) -> NormalEstimate:
    """`guess` is how far the cells might have moved from `earlier`."""
    basis, change = sparse.hstack(layers, "csr"), seen.mean - earlier.mean
    layer_of = np.repeat(np.arange(len(layers)), [layer.shape[1] for layer in layers])
    coarse, own = np.full(len(layers), guess**2), np.array(guess**2)
    for _ in range(_UPDATES):
        coarse[0] = 1  # The constant is free.
        fine = own + earlier.variance
        precision = 1 / (seen.variance + fine)
        weighted = sparse.csr_array(basis.T * precision)
        covariance = np.linalg.inv((weighted @ basis).toarray() + np.diag(1 / coarse[layer_of]))
        weights = covariance @ (weighted @ change)
        residual, doubt = change - basis @ weights, (basis * (basis @ covariance)).sum(1)
        settled = 1 - covariance.diagonal() / coarse[layer_of]
        coarse = _variance(np.bincount(layer_of, weights**2), np.bincount(layer_of, settled), guess)
        own = _variance(
            ((own * precision * residual) ** 2).sum(), (own * precision * (1 - precision * doubt)).sum(), guess
        )
    shrinkage = seen.variance * precision
    return NormalEstimate(seen.mean - shrinkage * residual, shrinkage * fine)


def _variance(squares: NDArray[Any], cells: NDArray[Any], guess: float) -> Floats:
    return np.asarray((squares + _PRIOR_CELLS * guess**2) / (np.maximum(cells, 0) + _PRIOR_CELLS))


def _patterns(view: View, feature: Described) -> list[sparse.csr_array]:
    """A view's groups as they are, then the coarser patterns over them."""
    patterns = [sparse.eye_array(view.size, format="csr")]
    if feature.ordered:
        return patterns + [sparse.csr_array(hats(view.size, knots)) for knots in (2, 3, 5, 9, 17) if knots < view.size]
    member = np.unique(view.groups, return_index=True)[1]
    for coarser in feature.views[feature.views.index(view) + 1 :]:
        patterns.append(sparse.eye_array(coarser.size, format="csr")[np.array(coarser.groups)[member]])
    return patterns
