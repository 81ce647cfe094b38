"""A map's shapes as SVG paths on a grid of whole numbers, which drops the detail that no screen shows."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from veilpress.arrays import Floats
from veilpress.spec.geojson import Ring

GRID = 1000
"""Steps along the map's longer side."""


class Outlines(NamedTuple):
    width: int
    height: int
    paths: dict[str, str]


def outlines(shapes: Mapping[str, list[Ring]]) -> Outlines:
    rings = [(code, np.array(ring)) for code, own in shapes.items() for ring in own]
    points = _projected(np.concatenate([ring for _, ring in rings]))
    points -= points.min(axis=0)
    grid = np.rint(points * GRID / (points.max() or 1)).astype(np.int64)
    paths = dict.fromkeys(shapes, "")
    ends = np.cumsum([len(ring) for _, ring in rings])
    for (code, _), corners in zip(rings, np.split(grid, ends[:-1]), strict=True):
        steps = np.diff(corners, axis=0)
        moves = " ".join(map(str, steps[steps.any(axis=1)].ravel()))
        paths[code] += f"M{corners[0, 0]} {corners[0, 1]}l{moves}z" if moves else ""
    width, height = grid.max(axis=0).tolist()
    return Outlines(width, height, paths)


def _projected(points: Floats) -> Floats:
    """Equirectangular, true to scale at the middle latitude, with north up. What is not in degrees is flat already."""
    east, north = points.T
    if np.abs(east).max() <= 360 and np.abs(north).max() <= 90:
        if np.ptp(east % 360) < np.ptp(east) - 1:  # The areas lie on both sides of 180°, as Alaska does.
            east = east % 360
        east = east * math.cos(math.radians((north.min() + north.max()) / 2))
    return np.column_stack([east, -north])
