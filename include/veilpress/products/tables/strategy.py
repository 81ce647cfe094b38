"""Codes: the vector that a contribution adds in place of a plain count, so that what is wanted has the least noise."""

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.calibration import CODE_BOUND

_ITERATIONS = 25
_RIDGE = 1e-4
"""Every bin is wanted this much, beside the mean for all bins, so that the code can be inverted."""


def best_code(workload: Floats) -> Integers:
    """A row of length 1 for each bin, which gives the workload's sums of bins the least total variance.

    This is the optimal strategy of the matrix mechanism, by the fixed point of Denisov and others (arXiv 2202.08312).
    """
    gram = workload.T @ workload
    gram = gram / gram.diagonal().mean() + _RIDGE * np.eye(len(gram))
    multiplier = np.ones(len(gram))
    for _ in range(_ITERATIONS):
        root = _square_root(gram * np.sqrt(np.outer(multiplier, multiplier)))
        multiplier = root.diagonal()
    code = _square_root(root / np.sqrt(np.outer(multiplier, multiplier)) + _RIDGE * np.eye(len(gram)))
    return whole_code(code / np.linalg.norm(code, axis=1, keepdims=True))


def whole_code(code: Floats) -> Integers:
    """Rows of length 1 at most, as integers. They are cut towards 0, so that no row grows."""
    return np.trunc(np.round(code * CODE_BOUND, 6)).astype(np.int64)


def _square_root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.sqrt(values.clip(0))) @ vectors.T)
