"""The evaluators of a model's bounded sums."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.measure.bounding import Contributions
from veilpress.measure.evaluators.examples import examples_of, usable_rows
from veilpress.measure.rows import Rows
from veilpress.mechanisms.model.requests import COUNT, Bias, Errors, Gradients, Residuals, Screening, UnitSizes

_BLOCK = 8192


def unit_sizes(request: UnitSizes, rows: Rows) -> Contributions:
    sizes = np.bincount(rows.unit[usable_rows(request.selection, rows)])
    unit = np.flatnonzero(sizes)
    return Contributions(unit, np.searchsorted(2 ** np.arange(request.doublings), sizes[unit]), np.ones(len(unit)))


def residuals(request: Residuals, rows: Rows) -> Contributions:
    examples = examples_of(request.selection, rows)
    score = request.score.at(examples.levels)
    band, bin = np.searchsorted(request.bands, score), np.searchsorted(request.bins, examples.target - score)
    return Contributions(examples.unit, band * request.shape[1] + bin, np.ones(len(score)))


def gradients(request: Gradients, rows: Rows) -> Contributions:
    examples = examples_of(request.selection, rows)
    unit, cell, pair, counts = rows.derived((request.selection, request.term), lambda: _pairs(request, rows))
    gradients = np.bincount(
        pair, _huber_gradient(examples.target, request.score.at(examples.levels), request.width), len(unit)
    )
    boost = request.boost[cell]
    weight = boost / np.maximum(np.sqrt(np.bincount(unit, (boost * counts) ** 2)), request.reach)[unit]
    return _side_by_side(unit, cell, weight * gradients, weight * counts * COUNT)


def _pairs(request: Gradients, rows: Rows) -> tuple[Integers, Integers, Integers, Integers]:
    examples = examples_of(request.selection, rows)
    keys = examples.unit * request.term.size + request.term.cells(examples.levels)
    keys, pair, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return keys // request.term.size, keys % request.term.size, pair, counts


def screening(request: Screening, rows: Rows) -> Iterator[Contributions]:
    """In blocks of whole units, to save memory."""
    examples, terms = examples_of(request.selection, rows), request.terms
    starts = np.cumsum([0, *(term.size for term in terms)])
    for first in range(0, max(rows.units, 1), _BLOCK):
        part = slice(*np.searchsorted(examples.unit, (first, first + _BLOCK)))
        levels = examples.levels[:, part]
        cells = np.stack([start + term.cells(levels) for start, term in zip(starts, terms, strict=False)], 1)
        gradients = _huber_gradient(examples.target[part], request.score.at(levels), request.width).repeat(len(terms))
        yield _side_by_side(
            (examples.unit[part] - first).repeat(len(terms)), cells.ravel(), gradients, np.ones(len(gradients))
        )


def bias(request: Bias, rows: Rows) -> Contributions:
    examples, forecast = examples_of(request.selection, rows), request.forecast
    score = forecast.score.at(examples.levels)
    gradients = _huber_gradient(examples.target, forecast.positions(score)[1], request.width)
    sloped = gradients * np.interp(score, forecast.knots, request.line)
    return _lines(examples.counts * COUNT, *(np.bincount(examples.unit, p, rows.units) for p in (gradients, sloped)))


def errors(request: Errors, rows: Rows) -> Contributions:
    examples = examples_of(request.selection, rows)
    truth, (low, middle, high) = request.selection.scale.value(examples.target), request.forecast.at(examples.levels)
    errors = np.bincount(examples.unit, np.abs(truth - middle) / request.limit, rows.units)
    outside = np.bincount(examples.unit, (truth < low) | (truth > high), rows.units)
    counts, weight = examples.counts, request.reach / np.maximum(examples.counts, request.reach)
    return _lines(weight * counts * COUNT, weight * np.minimum(errors, counts), weight * outside * COUNT)


def _huber_gradient(target: Floats, score: Floats, width: float) -> Floats:
    """The slope of Huber's loss. Beyond `width` it is the residual's sign, so a fit seeks the median."""
    return ((target - score) / width).clip(-1, 1)


def _lines(*columns: NDArray[Any]) -> Contributions:
    """From columns with a value for each unit."""
    values = np.stack(columns, 1)
    unit, index = np.indices(values.shape)
    return Contributions(unit.ravel(), index.ravel(), values.ravel())


def _side_by_side(unit: Integers, cell: Integers, first: Floats, second: Floats) -> Contributions:
    index = np.stack([2 * cell, 2 * cell + 1], 1)
    return Contributions(unit.repeat(2), index.ravel(), np.stack([first, second], 1).ravel())
