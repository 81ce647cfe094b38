"""A question, and its most common form: bounded sums with Gaussian noise."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

import numpy as np

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.engines.base import Engine
from veilpress.measure.bounding import BOUND, Contributions, bounded_totals
from veilpress.measure.noise import Noise, gaussian_scale
from veilpress.measure.rows import Rows

Answer = TypeVar("Answer")


@dataclass(frozen=True, eq=False, kw_only=True)
class Question(ABC, Generic[Answer]):
    @property
    @abstractmethod
    def cost(self) -> Cost:
        """What `draw` costs, worked out here and not by the planner."""

    @abstractmethod
    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        """Run the mechanism. What it returns is stored and may be published."""

    @abstractmethod
    def read(self, drawn: Arrays) -> Answer:
        """What was drawn, in the form that a planner wants."""


@dataclass(frozen=True, eq=False)
class Noisy:
    """Noisy integers, with what it takes to read them."""

    integers: Integers
    step: float
    """What the integer 1 stands for."""
    sd: float
    """The standard deviation of the noise in each of `values`, at most."""

    @property
    def values(self) -> Floats:
        return np.asarray(self.integers * self.step, np.float64)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sums(Question[Noisy]):
    """The sum of the units' vectors, each shrunk to an L2 length of at most `clip`."""

    rho: Fraction
    clip: float

    def __post_init__(self) -> None:
        if not (self.rho > 0 and 1e-50 < self.clip < 1e50):
            raise ValueError("a question needs a positive rho and a positive, finite clip")

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def contributions(self, rows: Rows) -> Contributions:
        """What each unit proposes, from its own rows and this question's fields alone. No value may make it fail."""

    @property
    def cost(self) -> Cost:
        return Cost(self.rho)

    def totals(self, rows: Rows) -> Integers:
        return bounded_totals(self.contributions(rows), math.prod(self.shape), self.clip)

    def draw(self, engine: Engine, noise: Noise) -> Arrays:
        return {"totals": noise.gaussian(engine.total(self.totals), BOUND, self.rho)}

    def read(self, drawn: Arrays) -> Noisy:
        step = self.clip / BOUND
        return Noisy(drawn["totals"].reshape(self.shape), step, gaussian_scale(BOUND, self.rho) * step)
