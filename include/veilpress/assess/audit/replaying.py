"""One run with real noise, replayed on a chain of neighbouring extracts.

Each hostile unit is added after the one before it, at the end of the table. So two extracts in a row differ in one
unit, all other units meet the same random numbers in both, and each hostile unit meets its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays, pack, unpack
from veilpress.assess.audit.neighbours import Neighbours
from veilpress.assess.series import as_first_release
from veilpress.assess.transcript import DivergedError, Transcript, transcribe
from veilpress.engines.memory import MemoryEngine
from veilpress.measure.sampling import SamplingKey
from veilpress.products.kind import Kind
from veilpress.publish.result import Result

_ROUNDING = 1e-3
"""Floats that are added in another order may round to other integers, by far less than this share of a unit."""


@dataclass(frozen=True, eq=False)
class Pair:
    """Two runs with the same answers, on extracts without and with one unit."""

    unit: str
    without: Transcript
    beside: Transcript

    def moved(self) -> list[list[float]]:
        """By round and draw."""
        return [
            [draw.moved(other) for draw, other in zip(first.draws, second.draws, strict=True)]
            for first, second in zip(self.without.rounds, self.beside.rounds, strict=True)
        ]


@dataclass(eq=False)
class Replays:
    recorded: Transcript
    result: Result | None
    shuffled: bool
    """Whether the order of the rows was changed, as well as the units' ids."""
    pairs: list[Pair] = field(default_factory=list)
    diverged: list[str] = field(default_factory=list)
    leaked: list[str] = field(default_factory=list)
    reordered: list[str] = field(default_factory=list)


def replay(kind: Kind[Any], neighbours: Neighbours, units: int, sampling_key: SamplingKey) -> Replays:
    def engine(table: pa.Table, sample: float = kind.product.sample) -> MemoryEngine:
        return MemoryEngine(as_first_release(kind.product, table), neighbours.layout, sample, sampling_key)

    def again(on: MemoryEngine, where: str, faults: list[str]) -> Transcript | None:
        try:
            transcript = transcribe(kind, on, recorded)
        except DivergedError as difference:
            faults.append(f"{where}, {difference}")
        except Exception as error:  # Whether a release fails must not depend on a unit either.
            faults.append(f"{where}, it fails with {type(error).__name__}")
        else:
            return transcript
        return None

    ordinary = neighbours.ordinary(units)
    recorded = transcribe(kind, engine(ordinary))
    # A model's random numbers go by position, so in another order its rows would meet others.
    found = Replays(recorded, _published(kind, recorded), shuffled=kind.product.kind != "model")
    hostile = list(neighbours.hostile(units))

    chains = [(recorded, ordinary, hostile)]
    # Keys that were selected from the rows are not there to be selected again in an empty extract.
    selects = any(each.keys for each in recorded.rounds)
    if not selects and (empty := again(engine(ordinary[:0]), "With no rows", found.diverged)):
        chains.append((empty, ordinary[:0], [(f"{what}, alone", rows) for what, rows in hostile[:1]]))
    for before, table, joining in chains:
        for what, rows in joining:
            longer = pa.concat_tables([table, rows])
            if after := again(engine(longer), f"With {what}", found.diverged):
                found.pairs.append(Pair(what, before, after))
                found.leaked += (f"With {what}, {part} differs" for part in _differences(recorded, after))
                before, table = after, longer
    if found.pairs and not _same_results(found.result, _published(kind, found.pairs[-1].beside)):
        found.leaked.append("The published files differ")

    whole = recorded if kind.product.sample == 1 else again(engine(ordinary, 1), "With every row", found.reordered)
    other = again(engine(neighbours.reordered(ordinary, found.shuffled), 1), "In another order", found.reordered)
    if whole and other:
        moved = Pair("", whole, other).moved()
        found.reordered += (
            f"Round {number} ({each.name}) has other totals"
            for number, each in enumerate(whole.rounds)
            if max(moved[number], default=0) > _ROUNDING
        )
    return found


def _published(kind: Kind[Any], transcript: Transcript) -> Result | None:
    """Synthetic rows are drawn at random from the measurement, so for them the measurement is what is compared."""
    return None if kind.product.kind == "synthetic" else kind.estimate(unpack(pack(transcript.measurement)))


def _differences(first: Transcript, second: Transcript) -> Iterator[str]:
    for number, (one, other) in enumerate(zip(first.rounds, second.rounds, strict=True)):
        if not _same_arrays(one.stored, other.stored):
            yield f"what round {number} ({one.name}) stores"
    if not _same_arrays(first.measurement, second.measurement):
        yield "the measurement"


def _same_arrays(first: Arrays, second: Arrays) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(values, second[name], equal_nan=values.dtype.kind == "f") for name, values in first.items()
    )


def _same_results(first: Result | None, second: Result | None) -> bool:
    def shown(result: Result) -> object:
        return result.summary, result.method, result.files, [repr(table.data.to_pydict()) for table in result.tables]

    return not (first and second) or (shown(first) == shown(second) and _same_arrays(first.carried, second.carried))
