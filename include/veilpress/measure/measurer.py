"""The privacy filter between a planner and the rows.

Rounds may depend on earlier answers, in what they ask and in what they cost. Their costs never add up to more than
the charge, which is fixed first, so together they cost no more than it (Feldman and Zrnic, arXiv 2008.11193).
"""

import threading
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TypeVar

from veilpress.arrays import Arrays, Integers
from veilpress.charge.cost import Cost
from veilpress.errors import LedgerError, VeilpressError
from veilpress.measure.evaluators.table import evaluate
from veilpress.measure.noise import Noise
from veilpress.measure.round_format import drawn_for, read_round, stored_round
from veilpress.measure.rounds import Rounds
from veilpress.measure.rows import Engine, Rows
from veilpress.measure.silence import silenced, withholding
from veilpress.measure.vetting import Vetted, vet
from veilpress.mechanisms.protocol import Answer, Measurer, Request

T = TypeVar("T")


class TrustedMeasurer:
    """What answers a planner's requests within one charge. It holds the engine, so a planner never gets it."""

    def __init__(
        self, charge: Cost, engine: Callable[[], Engine], rounds: Rounds, noise: Noise, revision: int = 1
    ) -> None:
        """`engine` is called only when a round has to be drawn, so a replay needs no rows."""
        self._charge, self._engine, self._rounds, self._noise = charge, engine, rounds, noise
        self._revision, self._spent, self._asked = revision, Cost(), 0
        self._lock = threading.Lock()
        self._failure: VeilpressError | None = None

    def run(self, plan: Callable[[Measurer], T]) -> T:
        """A planner's result. There is none after a failed evaluation, even if the planner caught the error."""
        trusted = self

        class Handle:
            __slots__ = ()

            @property
            def rho_left(self) -> Fraction:
                return trusted.rho_left

            @property
            def individual_left(self) -> Fraction:
                return trusted.individual_left

            def ask(self, request: Request[Answer]) -> Answer:
                return trusted.ask(request)

        try:
            result = plan(Handle())
        except Exception:
            if self._failure is None:
                raise
        if self._failure:
            raise self._failure from None
        return result

    @property
    def rho_left(self) -> Fraction:
        return self._charge.rho - self._spent.rho

    @property
    def individual_left(self) -> Fraction:
        return self._charge.individual - self._spent.individual

    def ask(self, request: Request[Answer]) -> Answer:
        asked = vet(request)
        with self._lock:
            drawn = self._answer(asked)
        return request.read(drawn)

    def _answer(self, asked: Vetted) -> Arrays:
        if self._failure:
            raise self._failure
        cost = asked.request.cost
        if not self._charge.covers(self._spent + cost):
            raise LedgerError(f"Round {self._asked} would cost more than was charged, so it was not drawn.")
        if cost.curve and self._spent.curve:
            raise LedgerError(f"Round {self._asked} would use a secret sample a second time, so it was not drawn.")
        number = self._asked
        self._spent, self._asked = self._spent + cost, number + 1
        drawn = drawn_for(asked, read_round(self._rounds.settle(number, lambda: self._draw(asked))))
        if drawn is None:
            raise LedgerError(
                f"Round {number} was drawn for another request, probably by another version of Veilpress. "
                f"Finish the release with that version, or pay for --revision {self._revision + 1}."
            )
        return drawn

    def _draw(self, asked: Vetted) -> bytes:
        try:
            engine = _SilencedEngine(withholding(self._engine))
            return stored_round(asked, silenced(evaluate)(asked.request, engine, self._noise))
        except VeilpressError as error:
            self._failure = error
            raise


class _SilencedEngine(Engine):
    """It sends the silence along with the evaluator, to other threads and to Spark's executors."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def shards(self) -> Iterator[Rows]:
        return self._engine.shards()

    def total(self, of_shard: Callable[[Rows], Integers]) -> Integers:
        return self._engine.total(silenced(of_shard))
