"""The only door between a planner and the rows.

Rounds may depend on earlier answers, in what they ask and in what they cost. Their costs never add up to more than
the charge, which is fixed first, so together they cost no more than it (Feldman and Zrnic, arXiv 2008.11193).
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from veilpress.arrays import pack, unpack
from veilpress.charge.cost import Cost
from veilpress.engines.base import Engine
from veilpress.errors import LedgerError
from veilpress.measure.noise import Noise
from veilpress.measure.questions.base import Answer, Question
from veilpress.measure.rounds import Rounds


class Measurer:
    def __init__(self, charge: Cost, engine: Callable[[], Engine], rounds: Rounds, noise: Noise) -> None:
        """`engine` is called only when a round has to be drawn, so a replay needs no rows."""
        self.charge = charge
        self._engine, self._rounds, self._noise = engine, rounds, noise
        self._spent, self._asked = Cost(), 0

    @property
    def rho_left(self) -> Fraction:
        return self.charge.rho - self._spent.rho

    def ask(self, question: Question[Answer]) -> Answer:
        name = type(question).__name__
        if not type(question).__module__.startswith("veilpress.measure.questions."):
            raise TypeError(f"{name} would see rows, so it belongs in veilpress.measure.questions")
        if not self.charge.covers(self._spent + question.cost):
            raise LedgerError(f"Round {self._asked} would cost more than was charged, so it was not drawn.")
        outline = np.array(list(_outline(question)), np.float64)

        def draw() -> bytes:
            drawn = question.draw(self._engine(), self._noise)
            asked = {"question": np.array(name), "outline": outline, "cost": _written(question.cost)}
            return pack(asked | {f"drawn.{key}": values for key, values in drawn.items()})

        stored = unpack(self._rounds.settle(self._asked, draw))
        # Another processor may round a planner's numbers differently. A larger difference is another question.
        same = stored["question"] == name and stored["outline"].shape == outline.shape
        cost = _read(stored["cost"])
        if not (same and np.allclose(stored["outline"], outline, 1e-6) and self.charge.covers(self._spent + cost)):
            raise LedgerError(
                f"Round {self._asked} was drawn for another question, probably by another version of Veilpress. "
                "Finish the release with that version, or pay for a new --revision."
            )
        self._spent += cost
        self._asked += 1
        return question.read({key[6:]: values for key, values in stored.items() if key.startswith("drawn.")})


def _written(cost: Cost) -> np.typing.NDArray[np.str_]:
    return np.array([str(part) for part in (cost.rho, cost.delta, *cost.curve)])


def _read(written: np.typing.NDArray[np.str_]) -> Cost:
    rho, delta, *curve = map(Fraction, written.tolist())
    return Cost(rho, delta, tuple(curve))


def _outline(value: Any) -> Iterator[float]:
    """A few numbers that sum up a question's fields."""
    if is_dataclass(value):
        for each in fields(value):
            yield from _outline(getattr(value, each.name))
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _outline(item)
    elif isinstance(value, str):
        yield sum(value.encode())
    elif isinstance(value, int | float | Fraction | np.number | np.ndarray):
        if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
            yield value.size
        else:
            numbers = np.asarray(value, np.float64)
            yield from (numbers.size, np.abs(numbers[np.isfinite(numbers)]).sum())
