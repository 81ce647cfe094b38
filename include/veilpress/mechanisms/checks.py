"""Checks of a request's public parameters. A failure is a fault in a planner, and says nothing about any row."""

import numpy as np

from veilpress.arrays import Floats

_LEAST_CLIP, _MOST_CLIP = 1e-50, 1e50
"""Far inside what a double can square."""

MOST_LEVELS = 320
"""Of a request's parts within one another. A level takes two of the 1,000 frames that Python allows."""


def require(holds: object, rule: str) -> None:
    if not holds:
        raise ValueError(f"A request is malformed: {rule}.")


def check_clip(clip: float) -> None:
    require(_LEAST_CLIP < clip < _MOST_CLIP, "a clip is positive and finite")


def check_edges(edges: Floats) -> None:
    """A binary search among unsorted edges starts from the last value's result, which may be another unit's."""
    require(edges.ndim == 1 and not np.isnan(edges).any() and (edges[1:] >= edges[:-1]).all(), "edges rise")
