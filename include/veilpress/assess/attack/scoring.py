"""How well an attacker did, and how well any attacker could."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats
from veilpress.assess.confidence import least_rate, most_rate

_LEAST_EXACT_SUCCESS = 0.95

BY_CHANCE = "The bound is on the average. A rate that is above it and held has too few guesses to tell that from luck."


@dataclass(frozen=True, eq=False)
class Guesses:
    secret: NDArray[np.bool_]
    estimate: Floats
    """Of each secret, as 0 or 1. NaN where nothing was shown, which leaves a blind guess."""

    @classmethod
    def joined(cls, parts: Iterable["Guesses"]) -> "Guesses":
        secrets, estimates = zip(*((part.secret, part.estimate) for part in parts), strict=True)
        return cls(np.concatenate(secrets), np.concatenate(estimates))

    @property
    def right(self) -> int:
        return int(((self.estimate > 0.5) == self.secret).sum())

    @property
    def success(self) -> float:
        return self.right / len(self.secret)

    @property
    def interval(self) -> tuple[float, float]:
        """Of 95%."""
        return least_rate(self.right, len(self.secret), 0.025), most_rate(self.right, len(self.secret), 0.025)


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    story: str
    measure: str
    """What the attacker guesses."""
    exact: Guesses
    fresh: Guesses | None
    """None where the attack is not played against fresh noise."""
    veilpress: Guesses
    rho: float
    """Between the two extracts that a secret chooses from, by the ledger's account."""
    faults: Sequence[str] = ()

    @property
    def bound(self) -> float:
        return best_success(self.rho)

    @property
    def rates(self) -> list[str]:
        """Of success against each publisher, for readers."""
        return [f"{each.success:.0%}" if each else "–" for each in (self.exact, self.fresh, self.veilpress)]

    @property
    def doubt(self) -> str | None:
        """Why the attack could not have broken the bound, whatever the noise."""
        guesses = len(self.veilpress.secret)
        if self.exact.success < _LEAST_EXACT_SUCCESS:
            return "It fails even on exact figures, so it shows nothing."
        if np.isnan(self.veilpress.estimate).all():
            return "None of its cells was published, so it shows nothing."
        if least_rate(guesses, guesses) <= self.bound:
            return "It had too few guesses to break so high a bound."
        return None

    @property
    def is_lucky(self) -> bool:
        """Whether readers see a rate above a bound that held."""
        return self.held and self.veilpress.success > self.bound

    @property
    def held(self) -> bool:
        return not self.faults and least_rate(self.veilpress.right, len(self.veilpress.secret)) <= self.bound


def best_success(rho: float) -> float:
    """The most often that anyone can guess a fair coin through ρ-zCDP.

    ρ bounds the Kullback–Leibler divergence, and that bounds the total variation, by Pinsker's inequality and by
    Bretagnolle and Huber's.
    """
    return (1 + math.sqrt(min(rho / 2, -math.expm1(-rho)))) / 2
