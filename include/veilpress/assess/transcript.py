"""Watching a planner at work: what it asks, what goes into each draw of noise, and what comes out.

Given the same noisy answers, private code does the same on any extract. So a second run that is handed the first
one's answers can be compared with it draw by draw (Cebere et al., arXiv 2602.17454).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from veilpress.arrays import Arrays, Integers
from veilpress.charge.cost import Cost
from veilpress.errors import VeilpressError
from veilpress.measure.evaluators.key_selection import key_totals
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.round_format import read_round
from veilpress.measure.rounds import Rounds, UnkeptRounds
from veilpress.measure.rows import Engine
from veilpress.measure.vetting import vet
from veilpress.mechanisms.protocol import Answer, Measurer, Request
from veilpress.mechanisms.query.requests import KeySelection
from veilpress.products.kind import Kind

T = TypeVar("T")


@dataclass(frozen=True)
class Mechanism:
    """What one of `Noise`'s methods promises. It is worked out afresh here, so as not to share a fault with it."""

    pure: bool
    """Its price is an ε, for a sensitivity in the L1 norm. Otherwise it is a ρ, for one in the L2 norm."""
    choice: bool
    """It picks one of each row of scores. Otherwise it adds noise to totals."""


MECHANISMS = {
    "gaussian": Mechanism(pure=False, choice=False),
    "laplace": Mechanism(pure=True, choice=False),
    "noisy_max": Mechanism(pure=False, choice=True),
    "pure_max": Mechanism(pure=True, choice=True),
}


@dataclass(frozen=True, eq=False, repr=False)
class Draw:
    method: str
    totals: Integers
    sensitivity: float
    price: Fraction
    answer: Integers

    @property
    def mechanism(self) -> Mechanism:
        return MECHANISMS[self.method]

    @property
    def rho(self) -> Fraction:
        return self.price**2 / 2 if self.mechanism.pure else self.price

    @property
    def scale(self) -> float:
        """Of the noise that the price pays for."""
        if self.mechanism.pure:
            return self.sensitivity / float(self.price)
        return self.sensitivity / math.sqrt((8 if self.mechanism.choice else 2) * self.price)

    def moved(self, other: "Draw") -> float:
        """How far the other's totals are from these, as a share of the declared sensitivity."""
        shift, norm = other.totals - self.totals, 1 if self.mechanism.pure else 2
        if self.mechanism.choice and shift.size:  # Only the differences between a row's scores matter.
            shift = np.ptp(shift, axis=-1)
        # Python's integers cannot overflow, and the comparison with 1 is exact.
        power = sum(abs(step) ** norm for step in shift[shift != 0].tolist()) / Fraction(self.sensitivity) ** norm
        share = math.pow(power, 1 / norm)
        return max(share, math.nextafter(1, 2)) if power > 1 else share


@dataclass(eq=False, repr=False)
class Round:
    request: Request[Any]
    keys: dict[str, int] | None = None
    """In key selection, the one round whose domain is read from the rows: each key's true total, in their order."""
    draws: list[Draw] = field(default_factory=list)
    stored: Arrays = field(default_factory=dict)
    """All that a release would keep of it."""

    @property
    def name(self) -> str:
        return type(self.request).__name__


@dataclass(eq=False, repr=False)
class Transcript:
    rounds: list[Round] = field(default_factory=list)
    measurement: Arrays = field(default_factory=dict)

    @property
    def draws(self) -> list[Draw]:
        return [draw for each in self.rounds for draw in each.draws]


class DivergedError(VeilpressError):
    """A replay asked for something that the first run did not."""


def transcribe(kind: Kind[Any], engine: Engine, replayed: Transcript | None = None) -> Transcript:
    """Run a product's plan with real noise, or else with the answers of an earlier run."""
    measurer = WatchedMeasurer(replayed, kind.cost(), lambda: engine, UnkeptRounds(), Noise())
    measurer.transcript.measurement = measurer.run(kind.plan)
    return measurer.transcript


def repeat(replayed: Transcript, charge: Cost, engine: Engine) -> Transcript:
    """Ask an earlier run's requests of other rows. It is quicker than a replay, because nothing is planned."""
    measurer = WatchedMeasurer(replayed, charge, lambda: engine, UnkeptRounds(), Noise())
    measurer.run(lambda handed: [handed.ask(each.request) for each in replayed.rounds])
    return measurer.transcript


def _outline(transcript: Transcript) -> list[tuple[str, int]]:
    return [(each.name, len(each.draws)) for each in transcript.rounds]


class _Scribe(Noise):
    """The writer of a transcript. It stands between the measurer and both its noise and its stored rounds."""

    def __init__(self, replayed: Transcript | None, rounds: Rounds, noise: Noise) -> None:
        self.transcript, self._rounds, self._noise = Transcript(), rounds, noise
        self._earlier = ((each, draw) for each in replayed.rounds for draw in each.draws) if replayed else None
        for method in MECHANISMS:
            setattr(self, method, self._watching(method))

    def settle(self, number: int, draw: Callable[[], bytes]) -> bytes:
        content = self._rounds.settle(number, draw)
        self.transcript.rounds[number].stored = read_round(content)
        return content

    def _watching(self, method: str) -> Callable[[Integers, float, Fraction], Integers]:
        def watch(totals: Integers, sensitivity: float, price: Fraction) -> Integers:
            if self._earlier is None:
                draw = Draw(
                    method, totals.copy(), sensitivity, price, getattr(self._noise, method)(totals, sensitivity, price)
                )
                answer = draw.answer
            else:
                draw, answer = self._replay(next(self._earlier, None), Draw(method, totals, sensitivity, price, totals))
            self.transcript.rounds[-1].draws.append(draw)
            return answer.copy()

        return watch

    def _replay(self, earlier: tuple[Round, Draw] | None, asked: Draw) -> tuple[Draw, Integers]:
        """The draw as it compares with the earlier one, and the answer to hand back."""
        current = self.transcript.rounds[-1]
        where = f"round {len(self.transcript.rounds) - 1} ({current.name})"
        if earlier is None:
            raise DivergedError(f"{where} makes one more draw")
        theirs, first = earlier
        if (first.method, first.sensitivity, first.price) != (asked.method, asked.sensitivity, asked.price):
            raise DivergedError(f"{where} declares another mechanism, sensitivity or cost")
        if theirs.keys is not None and current.keys is not None and len(current.keys) == len(asked.totals):
            # Shared keys are compared. A new one is not selected here: the chance that it would be is the round's δ.
            totals = dict(zip(current.keys, asked.totals.tolist(), strict=True))
            answers = dict(zip(theirs.keys, first.answer.tolist(), strict=True))
            shared = np.array([totals.get(key, 0) for key in theirs.keys], np.int64)
            return replace(first, totals=shared), np.array([answers.get(key, 0) for key in current.keys], np.int64)
        if first.totals.shape != asked.totals.shape:
            raise DivergedError(f"{where} has another number of totals, so its domain comes from the rows")
        return replace(first, totals=asked.totals.copy()), first.answer


class WatchedMeasurer(TrustedMeasurer):
    """The real measurer, with a transcript. Given an earlier one, it hands out those answers and draws nothing."""

    def __init__(
        self,
        replayed: Transcript | None,
        charge: Cost,
        engine: Callable[[], Engine],
        rounds: Rounds,
        noise: Noise,
        *others: Any,
        **keys: Any,
    ) -> None:
        scribe = _Scribe(replayed, rounds, noise)
        super().__init__(charge, engine, scribe, scribe, *others, **keys)
        self.transcript, self._replayed = scribe.transcript, replayed

    def run(self, plan: Callable[[Measurer], T]) -> T:
        result = super().run(plan)
        if self._replayed and _outline(self.transcript) != _outline(self._replayed):
            raise DivergedError("it asks other rounds, or draws less often")
        return result

    def ask(self, request: Request[Answer]) -> Answer:
        self.transcript.rounds.append(asked := Round(vet(request).request))
        if isinstance(asked.request, KeySelection):
            asked.keys = key_totals(asked.request, self._engine())
        return super().ask(request)
