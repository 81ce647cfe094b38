"""A forecast as named arrays, which is how it is measured, released and handed to the next period."""

import numpy as np

from veilpress.arrays import Arrays
from veilpress.mechanisms.model.forecasts import Forecast
from veilpress.mechanisms.model.scores import Additive, Network, Scale, Score, Term, View

_NETWORK_ARRAYS = {"starts": "starts", "slots": "embeddings", "shares": "shares", "weights": "weights"}
"""From stored names to the fields of `Network`."""


def arrays_of(forecast: Forecast) -> Arrays:
    scale, score = forecast.scale, forecast.score
    arrays = {"scale": np.array([scale.low, scale.high, scale.log]), "centre": np.array(score.centre)}
    arrays |= {"knots": forecast.knots, "offsets": forecast.offsets}
    if isinstance(score, Network):
        arrays |= {"spread": np.array(score.spread), "hidden": np.array(score.hidden)}
        return arrays | {name: getattr(score, field) for name, field in _NETWORK_ARRAYS.items()}
    arrays["terms"] = np.array(len(score.terms))
    for number, (term, effects) in enumerate(zip(score.terms, score.effects, strict=True)):
        arrays |= {f"{number}.effects": effects, f"{number}.features": np.array([view.feature for view in term.views])}
        arrays |= {f"{number}.groups.{view.feature}": np.array(view.groups) for view in term.views}
    return arrays


def forecast_of(arrays: Arrays) -> Forecast:
    low, high, log = arrays["scale"].tolist()
    return Forecast(Scale(low, high, bool(log)), _score(arrays), arrays["knots"], arrays["offsets"])


def _score(arrays: Arrays) -> Score:
    centre = float(arrays["centre"])
    if "weights" in arrays:
        named = {field: arrays[name] for name, field in _NETWORK_ARRAYS.items()}
        return Network(centre, float(arrays["spread"]), hidden=int(arrays["hidden"]), **named)
    numbers = range(int(arrays["terms"]))
    terms = (
        Term(tuple(View(f, tuple(arrays[f"{n}.groups.{f}"].tolist())) for f in arrays[f"{n}.features"].tolist()))
        for n in numbers
    )
    return Additive(centre, tuple(terms), tuple(arrays[f"{n}.effects"] for n in numbers))
