"""A table's weights, and the requests and tallies that go with them.

A `Weighting` gives each contribution one weight, within its unit's bound. All of a table's statistics are measured on
those weights, each through a coding of its own, so they describe the same population and lose the same part of it.

These weights are the planner's. A table's `weight` column, which is part of the data, is always called the case weight.
"""

import hashlib
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.mechanisms.calibration import BOUND, CODE_BOUND, gaussian_scale
from veilpress.mechanisms.checks import check_clip, check_edges, require
from veilpress.mechanisms.protocol import Noisy, Request
from veilpress.mechanisms.tallies import EstimatedCounts, Tally


@dataclass(frozen=True, eq=False)
class Weighting:
    """Counts by unit and group, with each unit cut down to a length of `clip`: its largest counts first.

    A unit that is too long gets one cap, in multiples of each group's `typical` count, as high as the clip allows.
    So what it has little of keeps its full weight.
    """

    counts: EstimatedCounts
    typical: Floats
    clip: float

    def __post_init__(self) -> None:
        check_clip(self.clip)
        weight = self.counts.groups.weight
        require(self.counts.of != "distinct" and self.typical.shape == weight.shape, "each group has a typical count")
        require(all((each > 0).all() and np.isfinite(each).all() for each in (weight, self.typical)), "weights count")

    @property
    def size(self) -> int:
        return self.counts.groups.size

    @property
    def digest(self) -> tuple[object, ...]:
        counts, groups = self.counts, self.counts.groups
        arrays = hashlib.sha256(groups.weight.tobytes() + self.typical.tobytes()).digest()
        return groups.grouping, groups.digest, arrays, counts.of, counts.sample, counts.max_rows, self.clip


@dataclass(frozen=True, eq=False)
class Binning:
    """A coding in which a contribution adds the code's row for its bin. A value on an edge is in the bin below."""

    edges: Floats
    """Groups × the rising edges between bins."""
    code: Integers
    """Bins × width, with rows no longer than `CODE_BOUND`."""

    def __post_init__(self) -> None:
        require(self.edges.ndim == self.code.ndim == 2, "edges and a code are matrices")
        require(len(self.code) == self.edges.shape[1] + 1, "a code has a row for each bin")

    @property
    def size(self) -> int:
        return len(self.edges)


@dataclass(frozen=True, eq=False)
class Scoring:
    """A coding in which a unit's weight in a group is split between two rows of a code, by a score.

    It all goes to the first at `low` or below, and to the second at `high` or above.
    """

    of: Literal["value", "loss", "log_rows", "log_case_weight"]
    """The mean of the unit's contributions to the group, what the clip took from it there for each 1 that it kept, or
    the base 2 logarithm of the rows behind each of its contributions, or of those rows' mean case weight."""
    low: Floats
    high: Floats
    code: Integers

    def __post_init__(self) -> None:
        require(self.low.ndim == 1 and self.low.shape == self.high.shape, "each group has a low and a high score")
        require(self.code.ndim == 2 and len(self.code) == 2, "a code has a row for each end")

    @property
    def size(self) -> int:
        return len(self.low)


Coding = Binning | Scoring


def _check_coding(weighting: Weighting, coding: Coding) -> None:
    require(0 < coding.size == weighting.size, "a coding covers each group")
    require(0 < coding.code.size * coding.size < 2**31, "a group and a place fit into 32 bits")
    if isinstance(coding, Scoring) and coding.of == "log_case_weight":
        require(weighting.counts.groups.grouping.case_weight is not None, "weighted rows have a weight")


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Request[Noisy]):
    """For each group, the sum of the weights times their rows of a code, with Gaussian noise."""

    weighting: Weighting
    coding: Coding
    rho: Fraction

    def __post_init__(self) -> None:
        require(self.rho > 0, "a cost is positive")
        _check_coding(self.weighting, self.coding)

    @property
    def cost(self) -> Cost:
        return Cost(self.rho)

    def read(self, drawn: Arrays) -> Noisy:
        step = self.weighting.clip / (BOUND * CODE_BOUND)
        totals = drawn["totals"].reshape(self.weighting.size, -1)
        return Noisy(totals, step, gaussian_scale(BOUND * CODE_BOUND, self.rho) * step)


@dataclass(frozen=True, eq=False)
class Lost(Tally):
    """What a weighting takes away, coded, with all groups pooled. A unit's length is all the weight that it lost."""

    weighting: Weighting
    coding: Coding

    def __post_init__(self) -> None:
        _check_coding(self.weighting, self.coding)

    @property
    def shape(self) -> tuple[int, int]:
        return 1, int(self.coding.code.shape[1])


@dataclass(frozen=True, eq=False)
class Spread(Tally):
    """One histogram, over all groups, of how many `scale`s a unit's mean in a group lies from the group's `centre`."""

    weighting: Weighting
    centre: Floats
    scale: Floats
    edges: Floats

    def __post_init__(self) -> None:
        check_edges(self.edges)
        require(self.centre.shape == self.scale.shape == (self.weighting.size,), "each group has a centre and a scale")
        require(np.isfinite(self.centre).all() and (self.scale > 0).all(), "centres are finite and scales positive")

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.edges) + 1
