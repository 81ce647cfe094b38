"""The requests from which a model is fitted, given its range, and tested."""

from dataclasses import dataclass, replace
from fractions import Fraction

from veilpress.arrays import Arrays, Floats
from veilpress.charge.cost import Cost
from veilpress.mechanisms.amplification import sampled_cost
from veilpress.mechanisms.checks import check_clip, check_edges, require
from veilpress.mechanisms.model.forecasts import Forecast
from veilpress.mechanisms.model.scores import Feature, Network, Scale, Score, Term, check_score, check_terms
from veilpress.mechanisms.protocol import BoundedSum, Request

COUNT = 0.35
"""What a row adds to a count, where its gradient is up to 1. The gradient matters more, so it gets more of the clip."""


@dataclass(frozen=True)
class ExampleSelection:
    """Which rows a model learns from or is tested on."""

    features: tuple[Feature, ...]
    target: str
    scale: Scale
    holdout: float
    held_out: bool = False
    """Take the units that are held out, and not the others."""
    max_rows: int = 1
    bootstrap: bool = False

    def __post_init__(self) -> None:
        require(self.features and self.max_rows > 0, "a model has features, and takes some rows of a unit")


@dataclass(frozen=True, eq=False, kw_only=True)
class UnitSizes(BoundedSum):
    """How many units have 1 row, 2 rows, up to 4, up to 8 and so on."""

    selection: ExampleSelection
    doublings: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.doublings < 64, "edges rise, so the last fits into 64 bits")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.doublings + 1,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Residuals(BoundedSum):
    """How many rows there are in each band of the score and each bin of the residual."""

    selection: ExampleSelection
    score: Score
    bands: Floats
    bins: Floats
    """Both are inner edges."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_edges(self.bands)
        check_edges(self.bins)
        check_score(self.score, self.selection.features)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.bands) + 1, len(self.bins) + 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Gradients(BoundedSum):
    """For each cell of a term, the sum of its rows' negative Huber gradients, and their count.

    A row counts as its cell's `boost` over `reach`, or less if its unit's counts would then be longer than 1.
    """

    selection: ExampleSelection
    score: Score
    width: float
    term: Term
    boost: Floats
    reach: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.boost.shape == (self.term.size,), "each cell has a boost")
        check_terms([self.term], self.selection.features)
        check_score(self.score, self.selection.features)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.term.size, 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Screening(BoundedSum):
    """Gradients and counts for the cells of many terms, end to end, from one row of each unit."""

    selection: ExampleSelection
    score: Score
    width: float
    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_terms(self.terms, self.selection.features)
        check_score(self.score, self.selection.features)

    @property
    def shape(self) -> tuple[int, ...]:
        return sum(term.size for term in self.terms), 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Bias(BoundedSum):
    """A count of rows, and their loss's gradient in the median forecast's level and in its slope along `line`."""

    selection: ExampleSelection
    forecast: Forecast
    width: float
    line: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.line.shape == self.forecast.knots.shape, "the line has a value at each knot")
        check_score(self.forecast.score, self.selection.features)

    @property
    def shape(self) -> tuple[int, ...]:
        return (3,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Errors(BoundedSum):
    """A count of rows, the sum of their absolute errors in `limit`s, and a count of those outside their range.

    A unit counts as at most `reach` rows, and its mean error as at most `limit`.
    """

    selection: ExampleSelection
    forecast: Forecast
    limit: float
    reach: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_score(self.forecast.score, self.selection.features)

    @property
    def shape(self) -> tuple[int, ...]:
        return (3,)


@dataclass(frozen=True)
class Schedule:
    """The steps of DP-SGD, and their cost."""

    steps: int
    chance: float
    """Of a unit's being in a step."""
    rho: Fraction
    """Of one step, before any amplification."""
    amplified: bool

    def __post_init__(self) -> None:
        require(self.steps > 0 and self.rho > 0 and 0 < self.chance <= 1, "steps have a cost and a sampling rate")

    @property
    def cost(self) -> Cost:
        if self.amplified and self.chance < 1:
            return sampled_cost(self.rho, self.chance, self.steps)
        return Cost(self.steps * self.rho)


@dataclass(frozen=True, eq=False, kw_only=True)
class Descent(Request[Network]):
    """A whole run of DP-SGD, with Poisson sampling and clipping by unit. Its answer is the trained network."""

    selection: ExampleSelection
    start: Network
    schedule: Schedule
    width: float
    """Of Huber's loss."""
    clip: float
    rate: float
    decay: float
    """How hard each weight is drawn back to its start, in standard deviations of a step's noise."""

    def __post_init__(self) -> None:
        check_clip(self.clip)
        check_score(self.start, self.selection.features)

    @property
    def cost(self) -> Cost:
        return self.schedule.cost

    def read(self, drawn: Arrays) -> Network:
        return replace(self.start, weights=drawn["weights"])
