"""The stored form of a round: what was drawn, beside enough of its request to know that request again."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from fractions import Fraction
from operator import attrgetter
from typing import Any

import numpy as np

from veilpress.arrays import Arrays, pack, unpack
from veilpress.measure.vetting import Vetted
from veilpress.mechanisms.tallies import Deviations

_VERSION = 2
_DRAWN = "drawn."
_RELATIVE, _ABSOLUTE = 1e-6, 1e-12
"""Another processor may round a planner's floats differently, by far less than this."""

_SUM = "spend.amount clip "
_VERSION_1 = {
    "tally.sum": ("Totals", "tally spend clip"),
    "tally.lengths": ("Lengths", "tally spend"),
    "tally.top": ("Top", "tally spend clip"),
    "query.key_selection": ("Selection", "relation keys rho delta"),
    "query.join_counts": ("JoinCounts", "relation cells rho delta"),
    "model.unit_sizes": ("UnitSizes", _SUM + "selection doublings"),
    "model.residuals": ("Residuals", _SUM + "selection score bands bins"),
    "model.gradients": ("Pulls", _SUM + "selection score width term boost reach"),
    "model.screening": ("Screening", _SUM + "selection score width terms"),
    "model.bias": ("Tilt", _SUM + "selection forecast width line"),
    "model.errors": ("Errors", _SUM + "selection forecast limit reach"),
    "model.descent": ("Descent", "selection start schedule width clip rate decay"),
    "synthetic.marginals": ("Marginals", "rho grid cliques"),
    "synthetic.misfits": ("Misfits", "rho grid cliques expected"),
    "local.answers": ("NamedAnswers", _SUM + "column answers"),
    "local.bits": ("ReportedBits", _SUM + "column cohorts bits"),
}
"""What Veilpress 0.1.0 called each request, and the fields that it summed up. Its tables asked other requests."""


def stored_round(asked: Vetted, drawn: Arrays) -> bytes:
    cost = asked.request.cost
    identity = {
        "request": np.array(asked.name),
        "digest": np.array(asked.digest),
        "floats": asked.floats,
        "cost": np.array([str(part) for part in (cost.rho, cost.delta, *cost.curve)]),
    }
    return pack(identity | {_DRAWN + name: values for name, values in drawn.items()}, _VERSION)


def read_round(content: bytes) -> Arrays:
    return unpack(content, _VERSION)


def drawn_for(asked: Vetted, stored: Arrays) -> Arrays | None:
    """What a stored round drew, or None if it answers another request."""
    rho, delta, *curve = map(Fraction, stored["cost"].tolist())
    cost = asked.request.cost
    if (rho, delta, tuple(curve)) != (cost.rho, cost.delta, cost.curve):
        return None
    if not (_same_request(asked, stored) if "digest" in stored else _same_outline(asked, stored)):
        return None
    return {name.removeprefix(_DRAWN): values for name, values in stored.items() if name.startswith(_DRAWN)}


def _same_request(asked: Vetted, stored: Arrays) -> bool:
    if (str(stored["request"]), str(stored["digest"])) != (asked.name, asked.digest):
        return False
    return np.allclose(stored["floats"], asked.floats, _RELATIVE, _ABSOLUTE, equal_nan=True)


def _same_outline(asked: Vetted, stored: Arrays) -> bool:
    """All that a round of version 1 lets one compare."""
    name, summed = _VERSION_1.get(asked.name, (None, ""))
    if str(stored["question"]) != name:
        return False
    outline = np.array(list(_outline(attrgetter(*summed.split())(asked.request))), np.float64)
    return stored["outline"].shape == outline.shape and np.allclose(stored["outline"], outline, _RELATIVE)


def _outline(value: Any) -> Iterator[float]:
    """Version 1's summary: the size and the sum of each field."""
    if isinstance(value, Deviations):
        yield from _outline((value.groups, value.centre, value.spread))
    elif is_dataclass(value):
        for each in fields(value):
            yield from _outline(getattr(value, each.name))
    elif isinstance(value, Mapping | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _outline(item)
    elif isinstance(value, str):
        yield sum(value.encode())
    elif value is not None:
        numbers = np.asarray(value, np.float64)
        yield from (numbers.size, np.abs(numbers[np.isfinite(numbers)]).sum())
