"""The first rounds: how many units there are, how large they are, and where the target lies."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.model.requests import ExampleSelection, Residuals, UnitSizes
from veilpress.mechanisms.model.scores import Additive, Score
from veilpress.mechanisms.protocol import Measurer, Noisy

_QUARTILES = np.array([0.25, 0.5, 0.75])
_NORMAL_IQR = 1.349
_DOUBLINGS = 10
_UNCAPPED_UNITS = 0.95
_BOOTSTRAP_ROWS = 16
_ZOOM = np.array([-3, -1.5, -0.7, -0.25, 0.25, 0.7, 1.5, 3])
_NO_BANDS = np.empty(0)

WIDTH = 0.5
"""Of Huber's loss, in spreads."""
SLOPE = 0.766
"""The mean gradient of normal residuals that are all off by a little, for each spread that they are off."""


@dataclass(frozen=True)
class TargetSummary:
    """What the first rounds found, by which the later ones are scaled."""

    selection: ExampleSelection
    units: float
    """In training, roughly."""
    centre: float
    spread: float
    """The target's median, and the standard deviation that its quartiles suggest."""


def survey(measurer: Measurer, rho: Fraction, selection: ExampleSelection, max_rows: int | None) -> TargetSummary:
    sizes = measurer.ask(UnitSizes(spend=Spend(rho * 4 / 10), clip=1, selection=selection, doublings=_DOUBLINGS))
    units = _clear_of_noise(sizes)
    usual = 2 ** int(np.searchsorted(units.cumsum(), _UNCAPPED_UNITS * units.sum()))
    selection = replace(selection, max_rows=max_rows or (min(usual, _BOOTSTRAP_ROWS) if selection.bootstrap else usual))

    edges = np.linspace(0, 1, 17)
    counts = _clear_of_noise(count_residuals(measurer, rho * 3 / 10, selection, Additive(0.0), edges[1:-1]))[0]
    low, middle, high = quantiles(counts, edges, _QUARTILES)
    shift, spread = locate(measurer, rho * 3 / 10, selection, Additive(middle), (high - low) / _NORMAL_IQR)
    return TargetSummary(selection, max(units.sum(), 1), middle + shift, spread)


def locate(
    measurer: Measurer, rho: Fraction, selection: ExampleSelection, score: Score, guess: float
) -> tuple[float, float]:
    """The median and the spread of a score's residuals, given a guess at the spread."""
    counts = count_residuals(measurer, rho, selection, score, guess * _ZOOM).values[0]
    low, middle, high = quantiles(counts, guess * np.array([-6, *_ZOOM, 6]), _QUARTILES)
    return middle, float(np.clip((high - low) / _NORMAL_IQR, 1e-6, 0.5))


def count_residuals(
    measurer: Measurer,
    rho: Fraction,
    selection: ExampleSelection,
    score: Score,
    bins: Floats,
    bands: Floats = _NO_BANDS,
) -> Noisy:
    # A unit's rows are spread over the bins, so its counts are a good deal shorter than its number of rows.
    clip = min(selection.max_rows, math.sqrt(selection.max_rows) + selection.max_rows / 4)
    return measurer.ask(
        Residuals(spend=Spend(rho), clip=clip, selection=selection, score=score, bands=bands, bins=bins)
    )


def quantiles(counts: Floats, edges: Floats, chances: Floats) -> Floats:
    """From noisy counts between edges. Where the noise has swamped them, every bin counts the same."""
    below = np.concatenate([[0], counts.cumsum()])
    shares = (below / below[-1]).clip(0, 1) if below[-1] > 0 else np.linspace(0, 1, len(edges))
    rising = (np.maximum.accumulate(shares) + np.minimum.accumulate(shares[::-1])[::-1]) / 2
    found: Floats = np.interp(chances, rising, edges)
    return found


def _clear_of_noise(counts: Noisy) -> Floats:
    return np.where(counts.values > 3 * counts.sd, counts.values, 0)
