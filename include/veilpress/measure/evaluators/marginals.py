"""The evaluators of marginals."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.measure.bounding import Contributions, bounded_totals
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine, Rows
from veilpress.mechanisms.calibration import BOUND
from veilpress.mechanisms.checks import require
from veilpress.mechanisms.marginals import Grid, Marginals, Misfits, OnMarginals


def marginals(request: Marginals, engine: Engine, noise: Noise) -> Arrays:
    return {"totals": noise.gaussian(engine.total(partial(_totals, request)), request.sensitivity, request.rho)}


def misfits(request: Misfits, engine: Engine, noise: Noise) -> Arrays:
    expected = np.rint(request.expected * (BOUND / request.grid.rows_per_unit)).astype(np.int64)
    starts = np.cumsum([0, *map(request.grid.cells, request.cliques)])[:-1]
    distances = np.add.reduceat(np.abs(engine.total(partial(_totals, request)) - expected), starts)
    return {"totals": noise.gaussian(distances, request.sensitivity, request.rho)}


def _totals(request: OnMarginals, rows: Rows) -> Integers:
    grid = request.grid
    key = ("marginals", tuple(grid.sizes.items()), tuple(grid.edges.items()), grid.rows_per_unit)
    unit, weight, codes = rows.derived(key, lambda: _weighed(rows, grid))
    totals = []
    for clique in request.cliques:
        cell = np.ravel_multi_index([codes[name] for name in clique], grid.shape(clique))
        totals.append(bounded_totals(Contributions(unit, cell, weight), grid.cells(clique), grid.rows_per_unit, norm=1))
    return np.concatenate(totals)


def _weighed(rows: Rows, grid: Grid) -> tuple[NDArray[Any], Floats, Arrays]:
    """The complete rows, in the order of their units: unit, weight and codes."""
    require(all(name in rows.layout.sizes or name in grid.edges for name in grid.sizes), "a column has codes or edges")
    require(grid.edges.keys() <= rows.layout.bounds.keys(), "only a measure has edges")
    codes = {name: rows.columns[name] for name in grid.sizes}
    for name, edges in grid.edges.items():
        bins = np.searchsorted(edges[1:-1], codes[name], "right")
        codes[name] = np.where(np.isnan(codes[name]), -1, bins).astype(np.int32)
    known = [(codes[name] >= 0) & (codes[name] < size) for name, size in grid.sizes.items()]
    complete = np.flatnonzero(np.logical_and.reduce(known))
    complete = complete[np.argsort(rows.unit[complete], kind="stable")]
    unit = rows.unit[complete]
    weight = np.minimum(1, grid.rows_per_unit / np.bincount(unit)[unit])
    return unit, weight, {name: each[complete] for name, each in codes.items()}
