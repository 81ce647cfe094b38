"""A score with its range. Like the score, it is made of public and noisy values and works on one row at a time."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.checks import check_edges, require
from veilpress.mechanisms.model.scores import Levels, Scale, Score


@dataclass(frozen=True, eq=False)
class Forecast:
    """A model's p10, p50 and p90, as a function of the features."""

    scale: Scale
    score: Score
    knots: Floats
    offsets: Floats
    """How far p10, p50 and p90 lie from a score at each of the knots. They are in that order at each."""

    def __post_init__(self) -> None:
        check_edges(self.knots)
        require(self.knots.size and self.offsets.shape == (3, len(self.knots)), "each knot has three offsets")

    def at(self, levels: Levels) -> Floats:
        """p10, p50 and p90, a line for each, in the target's units."""
        return self.scale.value(self.positions(self.score.at(levels)))

    def positions(self, score: Floats) -> Floats:
        return np.stack([score + np.interp(score, self.knots, line) for line in self.offsets])
