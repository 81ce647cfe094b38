"""What a cost or a cap allows an attacker who knows every row but those of one unit.

An attack is a test for that unit, and processing an output cannot raise a Rényi divergence. So the divergence between
a test's true and false positive rates, as two coins, is within the guarantee at every order and in both directions.
Nothing here assumes a shape of noise: it holds for the discrete Gaussian and for rounds that depend on each other.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilpress.arrays import Floats
from veilpress.charge.caps import Cap
from veilpress.charge.cost import ORDERS, Cost

_FARTHEST = 700.0
"""Log odds beyond which a float cannot tell a chance from 0."""


@dataclass(frozen=True)
class Guarantee:
    """Except with probability `delta`, the divergence at each of `orders` is at most that of `divergences`."""

    orders: Floats
    divergences: Floats
    delta: float

    @classmethod
    def of_cost(cls, cost: Cost) -> Self:
        """A cost on the allowance is taken at a unit's full weight."""
        rho = float(cost.rho + cost.individual)
        orders = np.array(ORDERS, np.float64) if cost.curve else 1 + np.geomspace(1e-3, 1e5, 200)
        return cls(orders, orders * rho + np.array(cost.curve or 0, np.float64), float(cost.delta))

    @classmethod
    def of_cap(cls, cap: Cap) -> Self:
        """A filter promises its own order and no other."""
        return cls(np.array([float(cap.order)]), np.array([float(cap.order * cap.rho)]), float(cap.delta_reserve))

    def true_positives(self, false_positives: ArrayLike) -> Floats:
        """No attack with such a false positive rate has a higher true positive rate."""
        false = _log_odds(np.asarray(false_positives, np.float64) / (1 - self.delta))
        true = _edge(lambda true: self._allows(true, false), false, np.full_like(false, _FARTHEST))
        return self.delta + (1 - self.delta) * _chance(true)

    def belief(self, prior: ArrayLike, confidence: float) -> tuple[Floats, Floats]:
        """The band in which a belief about the unit ends, with at least this chance, whatever is true.

        The outputs that multiply the odds by more than m make a test whose true positive rate is over m times its
        false one. The allowed rates are a convex set, so the m at which that is impossible for the rate `tail` rules
        out every higher rate too. Outputs that divide the odds by m are the same test, the other way round.
        """
        tail = (1 - confidence) / 2
        shift = math.inf
        if tail > self.delta:
            true = _log_odds(np.array((tail - self.delta) / (1 - self.delta)))
            false = _edge(lambda false: self._allows(true, false), true, np.array(-_FARTHEST))
            shift = math.log(tail / (1 - self.delta)) - math.log(_chance(false))
        odds = _log_odds(np.asarray(prior, np.float64))
        return _chance(odds - shift), _chance(odds + shift)

    def _allows(self, one: Floats, other: Floats) -> NDArray[np.bool_]:
        """Whether two coins, given by their log odds, are close enough."""
        order = self.orders

        def divergence(first: Floats, second: Floats) -> Floats:
            heads, tails = (
                (order - 1) * np.logaddexp(0, sign * second[..., None])
                - order * np.logaddexp(0, sign * first[..., None])
                for sign in (-1, 1)
            )
            return np.asarray(np.logaddexp(heads, tails) / (order - 1))

        return np.asarray((np.maximum(divergence(one, other), divergence(other, one)) <= self.divergences).all(-1))


def disclosure_risk(epsilon: ArrayLike, candidates: int, spread: float = 1.0) -> Floats:
    """Lee and Clifton's bound on the belief in one of several equally likely extracts, each lacking another unit.

    It is for Laplace noise with a pure ε. `spread` is their Δv / Δf: how far the true answers of two such extracts
    differ, as a multiple of what one unit can change.
    """
    return _chance(spread * np.asarray(epsilon, np.float64) - math.log(candidates - 1))


def _edge(allows: Callable[[Floats], NDArray[np.bool_]], inside: Floats, outside: Floats) -> Floats:
    """Bisection. It ends just outside what is allowed, so that it errs on the attacker's side."""
    for _ in range(40):
        middle = np.asarray((inside + outside) / 2)
        allowed = allows(middle)
        inside, outside = np.where(allowed, middle, inside), np.where(allowed, outside, middle)
    return outside


def _log_odds(chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-300, 1 - 1e-16)
    return np.asarray(np.log(chance) - np.log1p(-chance))


def _chance(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))
