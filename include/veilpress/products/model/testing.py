"""The test on the units that were held out. It is noisy and charged like any other round."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from veilpress.intervals import Z90
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.model.forecasts import Forecast
from veilpress.mechanisms.model.requests import COUNT, Errors
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.model.survey import TargetSummary


@dataclass(frozen=True)
class Test:
    """Noisy measures of a forecast's quality on the held-out units."""

    error: float
    """The mean absolute error, with each unit's weight capped."""
    error_low: float
    error_high: float
    """A 90% interval, for the noise alone."""
    coverage: float
    """The share of rows between p10 and p90."""


def held_out_test(measurer: Measurer, rho: Fraction, survey: TargetSummary, forecast: Forecast) -> Test | None:
    """None if the noise hides whether any unit was held out."""
    selection = replace(survey.selection, held_out=True)
    low, high = forecast.scale.value(survey.centre + np.median(forecast.offsets, axis=1)[[0, 2]])
    usual = max((high - low) / 3, 1e-9 * (forecast.scale.high - forecast.scale.low))
    # A high limit and a long reach hide less and let in more noise, so they rise with what the test can afford.
    strength = survey.units * selection.holdout / (1 - selection.holdout) * math.sqrt(rho)
    limit = usual * float(np.clip(math.sqrt(strength) / 4, 2.5, 30))
    reach = max(1, selection.max_rows * min(0.25, strength / 1000))
    clip = reach * math.hypot(COUNT, 1, COUNT)
    noisy = measurer.ask(
        Errors(spend=Spend(rho), clip=clip, selection=selection, forecast=forecast, limit=limit, reach=reach)
    )
    count, errors, outside = noisy.values.tolist()
    if count < 4 * noisy.sd:
        return None
    share = max(errors, 0) * COUNT / count
    margin = Z90 * noisy.sd * math.hypot(COUNT, share) / count
    coverage = 1 - min(max(outside / count, 0), 1)
    return Test(limit * share, limit * max(share - margin, 0), limit * (share + margin), coverage)
