"""How a planner asks: requests, their noisy answers, and the measurer as a planner sees it.

A request is frozen data. The measurer rebuilds it from its fields, so each `__post_init__` runs again on values that
the planner can no longer change. Those checks must refuse whatever would make an evaluator fail on some rows only.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, Protocol, TypeVar

import numpy as np

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.charge.cost import Cost
from veilpress.mechanisms.calibration import BOUND, Spend
from veilpress.mechanisms.checks import check_clip

Answer = TypeVar("Answer")


@dataclass(frozen=True, eq=False, kw_only=True)
class Request(ABC, Generic[Answer]):
    """The description of one round: a mechanism and its public parameters."""

    @property
    @abstractmethod
    def cost(self) -> Cost:
        """What the round costs. It follows from the parameters of the noise, so a planner cannot state it."""

    @abstractmethod
    def read(self, drawn: Arrays) -> Answer:
        """The answer, from the noisy arrays that were stored."""


class Measurer(Protocol):
    """All that a planner is handed."""

    @property
    def rho_left(self) -> Fraction: ...

    @property
    def individual_left(self) -> Fraction:
        """What is left for `Individual` requests."""

    def ask(self, request: Request[Answer], /) -> Answer: ...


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
class BoundedSum(Request[Noisy]):
    """The noisy sum of the units' vectors, each shrunk to a length of at most `clip` in the norm of `spend`."""

    spend: Spend
    clip: float

    def __post_init__(self) -> None:
        check_clip(self.clip)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    def cost(self) -> Cost:
        return self.spend.cost

    def read(self, drawn: Arrays) -> Noisy:
        return Noisy(drawn["totals"].reshape(self.shape), self.clip / BOUND, self.spend.sd * self.clip)
