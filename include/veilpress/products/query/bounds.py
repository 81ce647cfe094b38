"""The least and the greatest that an expression can be, from the spec's bounds alone."""

import math
from collections.abc import Mapping

from veilpress.mechanisms.query.expressions import Call, Constant, Field, Lookup, Number
from veilpress.spec.columns import Measure

Bounds = tuple[float, float]

_ANY = (-math.inf, math.inf)


def bounds_of(node: Number, measures: Mapping[str, Measure]) -> Bounds:
    """They set the scale of the noise and the bins. Privacy does not rest on them: `bounding` enforces the clip."""
    match node:
        case Constant(value):
            return (value or 0.0,) * 2
        case Field(_, name):
            return measures[name].bounds
        case Lookup(_, values):
            known = [value for value in values if value is not None]
            return min(known, default=0.0), max(known, default=0.0)
        case Call(function, arguments):
            operands = arguments[1:] if function == "if" else arguments
            if function in ("if", "coalesce", "least", "greatest"):
                operands = tuple(each for each in operands if each != Constant(None)) or operands
            parts = [bounds_of(each, measures) for each in operands]
            low, high = _of_call(function, parts, operands)
            return _ANY if math.isnan(low) or math.isnan(high) else (low, high)
    return 0.0, 1.0


def _of_call(function: str, parts: list[Bounds], operands: tuple[Number, ...]) -> Bounds:
    lows, highs = zip(*parts, strict=True)
    # LEAST and GREATEST pass over NULL, so only a constant is sure to hold the others back.
    constants = [low for low, each in zip(lows, operands, strict=True) if isinstance(each, Constant)]
    match function:
        case "add":
            return sum(lows), sum(highs)
        case "subtract":
            return lows[0] - highs[1], highs[0] - lows[1]
        case "divide" if lows[1] <= 0 <= highs[1]:
            return _ANY
        case "multiply" | "divide":
            corners = [a * b if function == "multiply" else a / b for a in parts[0] for b in parts[1]]
            return _ANY if any(map(math.isnan, corners)) else (min(corners), max(corners))
        case "abs":
            return max(lows[0], -highs[0], 0.0), max(-lows[0], highs[0])
        case "floor":
            return lows[0] // 1, highs[0] // 1
        case "least":
            return min(lows), min([max(highs), *constants])
        case "greatest":
            return max([min(lows), *constants]), max(highs)
        case "if" | "coalesce":
            return min(lows), max(highs)
    return 0.0, 1.0
