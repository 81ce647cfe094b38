"""What one release of a table passes on to the next. All of it is noisy, so using it costs nothing."""

from dataclasses import dataclass, field

import numpy as np

from veilpress.arrays import Arrays, Floats, Integers

_DRIFT = 0.007**2
"""The least variance that a period adds, as a share of the variance of all votes."""


@dataclass(frozen=True)
class Memory:
    """Parameters × pieces, as last estimated. Both are NaN for a piece that was not measured then."""

    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class History:
    earlier: Arrays
    periods: int
    """How long ago that was."""
    carried: dict[str, Floats | Integers] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    def recall(self, topic: str, names: Integers) -> Memory | None:
        if f"{topic}.names" not in self.earlier:
            return None
        mean, variance = aligned(self.earlier[f"{topic}.state"], self.earlier[f"{topic}.names"], names)
        if np.isnan(mean).all():
            return None
        self.used.add(topic)
        return Memory(mean, variance + _DRIFT * self.periods)

    def keep(self, topic: str, names: Integers, mean: Floats, variance: Floats) -> None:
        self.carried.update({f"{topic}.names": names, f"{topic}.state": np.stack([mean, variance])})


def aligned(values: Floats, names: Integers, wanted: Integers) -> Floats:
    """The values, whose last axis follows `names`, rearranged to follow `wanted`. Unknown names get NaN."""
    found = np.full((*values.shape[:-1], len(wanted)), np.nan)
    _, source, target = np.intersect1d(names, wanted, return_indices=True)
    found[..., target] = values[..., source]
    return found
