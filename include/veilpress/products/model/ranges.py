"""From a score to p10, p50 and p90: the residuals' quantiles, for low, middling and high scores."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.model.forecasts import Forecast
from veilpress.mechanisms.model.requests import COUNT, Bias
from veilpress.mechanisms.model.scores import Score
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.model.survey import SLOPE, WIDTH, TargetSummary, count_residuals, locate, quantiles

_CHANCES = np.array([0.1, 0.5, 0.9])
_ABOVE = np.array([0.3, 0.6, 0.9, 1.2, 1.5, 1.9, 2.5, 3.5, 5, 8, 14])
_EDGES = np.concatenate([-_ABOVE[::-1], [0], _ABOVE])
"""In spreads of the residuals."""
_KNOTS = np.linspace(-4, 3, 15)
"""In spreads of the target."""
_BANDS_DIFFER = 0.04
"""By about so much in the share of their rows that lies below an edge."""
_BIAS = 0.1
"""The mean gradient that clipping might have left."""
_LINE_SQUARED = 0.4
"""The mean square of the line, for normal scores."""


def calibrate(measurer: Measurer, rho: Fraction, survey: TargetSummary, score: Score) -> Forecast:
    selection = survey.selection
    shift, spread = locate(measurer, rho / 10, selection, score, survey.spread * 0.6)
    edges, knots = shift + spread * _EDGES, survey.centre + survey.spread * _KNOTS
    overall = count_residuals(measurer, rho * 4 / 10, selection, score, edges[1:-1]).values[0]
    banded = count_residuals(measurer, rho * 2 / 10, selection, score, edges[1:-1], (knots[1:] + knots[:-1]) / 2)

    pooled, offsets = quantiles(overall, edges, _CHANCES), []
    for counts in banded.values:
        rows = max(counts.sum(), banded.sd)
        doubt = (len(counts) * banded.sd**2 + rows * math.sqrt(selection.max_rows)) / (4 * rows**2)
        trust = _BANDS_DIFFER**2 / (_BANDS_DIFFER**2 + doubt)
        offsets.append(pooled + trust * (quantiles(counts, edges, _CHANCES) - pooled))
    return _debiased(
        measurer, rho * 3 / 10, survey, Forecast(selection.scale, score, knots, np.array(offsets).T), spread
    )


def _debiased(measurer: Measurer, rho: Fraction, survey: TargetSummary, forecast: Forecast, spread: float) -> Forecast:
    """Clipping favours small units, which may pay less. A level and a slope are few enough to bear a high clip."""
    of_scores = math.sqrt(max(survey.spread**2 - spread**2, survey.spread**2 / 9))
    line = ((forecast.knots - survey.centre) / (1.5 * of_scores)).clip(-1, 1)
    selection, width = survey.selection, WIDTH * spread
    clip = max(1.5, 0.8 * selection.max_rows)
    noisy = measurer.ask(
        Bias(spend=Spend(rho), clip=clip, selection=selection, forecast=forecast, width=width, line=line)
    )
    rows = max(noisy.values[0], noisy.sd) / COUNT * np.array([1, _LINE_SQUARED])
    trust = _BIAS**2 / (_BIAS**2 + (noisy.sd / rows) ** 2)
    level, slope = trust * noisy.values[1:] / rows * spread / SLOPE
    return replace(forecast, offsets=forecast.offsets + level + slope * line)
