"""What the spec says about a model's features: their levels, and which levels are alike."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.model.scores import Feature, Scale, View
from veilpress.spec.columns import Measure
from veilpress.spec.dataset import Spec

_MOST_LEVELS = 101
_COARSE_LEVELS = 8


@dataclass(frozen=True)
class Described:
    """A feature with the groupings of its levels."""

    feature: Feature
    views: tuple[View, ...]
    """Its levels as they are, then ever coarser groups of them."""

    @property
    def ordered(self) -> bool:
        return self.feature.scale is not None


def scale_of(measure: Measure) -> Scale:
    return Scale(*measure.bounds, measure.scale == "log")


def describe(spec: Spec, names: tuple[str, ...]) -> tuple[Described, ...]:
    return tuple(_described(spec, number, name) for number, name in enumerate(names))


def hats(levels: int, knots: int) -> Floats:
    """The share that each of some evenly spaced knots has in each level, for straight lines between them."""
    distance: Floats = np.abs(np.linspace(0, knots - 1, levels)[:, None] - np.arange(knots))
    return (1 - distance).clip(0)


def _described(spec: Spec, number: int, name: str) -> Described:
    if name in spec.measures:
        scale = scale_of(spec.measures[name])
        span = scale.high - scale.low
        # Where it can, each whole number gets a level of its own.
        size = int(span) + 1 if not scale.log and span % 1 == 0 and 16 <= span < _MOST_LEVELS else 65
        feature, coarser = Feature(name, size, scale), [np.arange(size) * _COARSE_LEVELS // size]
    else:
        codes = spec.code_lists[name]
        feature = Feature(name, len(codes))
        coarser = [np.unique(parents, return_inverse=True)[1] for parents in codes.parents.values()]
    groupings = [np.arange(feature.size), *(groups for groups in coarser if 0 < groups.max() < feature.size - 1)]
    return Described(feature, tuple(View(number, tuple(groups.tolist())) for groups in groupings))
