"""Rows from a spec's code lists and bounds alone.

A spec does not say how rare a flag is, how uneven the units and cells are, or where values lie within their bounds,
and the error depends on all of these. So there are three scenarios. Their constants are assumptions, chosen to span
payrolls and hospital records; `python -m benchmarks.planning` shows whether they span a real extract.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from veilpress.arrays import Floats, Integers
from veilpress.errors import UsageError
from veilpress.measure.rows import UNIT
from veilpress.spec.columns import Measure, Weight
from veilpress.spec.dataset import Spec
from veilpress.spec.products.tables import TablesSpec

MOST_ROWS = 50_000_000

_ROWS_A_UNIT = 5
_GUESSED_UNITS = (10_000, 200_000)
"""The least and the most."""
_GUESSED_UNITS_A_CELL = 100
_ROWS_IN_USUAL_CODE = 0.8
"""Of a unit's rows, in each dimension."""
_ANOTHER_CODE = 0.8
"""The chance that a row with a code in one column of an `each_of` has one in the next."""
_HEAVIEST = 4.0
"""The normal score of a case weight at its upper bound."""
_VARIANCE_SHARES = {"codes": 0.4, "units": 0.3, "rows": 0.3}
"""Where the differences between values come from."""


@dataclass(frozen=True)
class Scenario:
    name: str
    unit_spread: float
    """The standard deviation of the logarithm of a unit's expected number of rows."""
    code_spread: float
    """The same of a code's share of the rows."""
    flag_rate: float
    typical_value: float
    """How far along linear bounds the median lies. On a log scale it lies halfway."""
    value_spread: float
    """The standard deviation of the logit of a value's place within its bounds, and of a flag's chance."""
    share_of_guess: float
    """The extract's size as a share of the guess, where no size is given."""
    weight_spread: float
    """The standard deviation of the logarithm of a row's case weight."""


EASY = Scenario(
    "easy", 0.3, 0.3, flag_rate=0.3, typical_value=0.4, value_spread=0.3, share_of_guess=1, weight_spread=0.3
)
MIDDLING = Scenario(
    "middling", 1.3, 0.8, flag_rate=0.05, typical_value=0.1, value_spread=0.7, share_of_guess=1, weight_spread=0.6
)
HARD = Scenario(
    "hard", 2, 1.3, flag_rate=0.01, typical_value=0.005, value_spread=1.4, share_of_guess=0.1, weight_spread=1.2
)


@dataclass(frozen=True)
class SimulationSize:
    units: int
    rows: int
    guessed: bool

    @classmethod
    def of(cls, spec: Spec, products: Sequence[TablesSpec], units: int | None, rows: int | None) -> "SimulationSize":
        each, guessed = 1 if spec.unit == "row" else _ROWS_A_UNIT, units is None and rows is None
        if guessed:
            enough = max(
                max(2 * product.min_units, _GUESSED_UNITS_A_CELL)
                * math.prod(len(spec.codes_of(name)) for name in table.by)
                for product in products
                for table in product.tables.values()
            )
            units = int(np.clip(enough, *_GUESSED_UNITS))
        units = units or max(1, (rows or 0) // each)
        rows = rows or units * each
        if spec.unit == "row" and units != rows:
            raise UsageError("In this spec each row is a unit. Give just one of --units and --rows.")
        if not units <= rows <= MOST_ROWS:
            raise UsageError(
                f"A simulation has at least a row for each unit, and {MOST_ROWS:,} at most. Change --rows."
            )
        return cls(units, rows, guessed)


@dataclass(frozen=True)
class Simulation:
    spec: Spec
    products: Sequence[TablesSpec]
    size: SimulationSize

    def snapshot(self, scenario: Scenario) -> pa.Table:
        """The same rows each time."""
        random, spec = np.random.default_rng(0), self.spec
        units, rows = self._units_and_rows(scenario)
        unit = np.repeat(
            np.arange(units), 1 + random.multinomial(rows - units, _shares(random, units, scenario.unit_spread))
        )
        codes, further = {}, {}
        for name in self._read(spec.code_lists):
            shares = _shares(random, len(spec.code_lists[name]), scenario.code_spread)
            usual, other = (random.choice(len(shares), count, p=shares) for count in (units, rows))
            codes[name] = np.where(random.random(rows) < _ROWS_IN_USUAL_CODE, usual[unit], other)
            lacking = np.zeros(rows, np.bool_)
            for column in spec.several.get(name, ())[1:]:
                lacking = lacking | (random.random(rows) >= _ANOTHER_CODE)
                further[column] = pa.array(random.choice(len(shares), rows, p=shares), pa.int32(), mask=lacking)
        values = {
            name: _values(random, spec.measures[name], scenario, _scores(random, unit, list(codes.values())))
            for name in self._read(spec.measures)
        }
        columns = {name: pa.array(each, pa.int32()) for name, each in codes.items()} | further | values
        columns |= {} if spec.unit == "row" else {UNIT: unit}
        return pa.table(columns or {"_row": unit})  # A table of no columns has no rows either.

    def unknowns(self) -> list[str]:
        """What the scenarios differ in, as far as it matters to these products."""
        found = ["how large the extract is"] if self.size.guessed else []
        found.append("how uneven its cells are" if self.spec.unit == "row" else "how uneven its cells and units are")
        for name in self._read(self.spec.measures):
            measure = self.spec.measures[name]
            if isinstance(measure, Weight):
                found.append(f"how uneven {name} is")
            else:
                found.append(f"how rare {name} is" if is_flag(measure) else f"where {name} lies in its bounds")
        return found

    def assumptions(self, scenario: Scenario) -> dict[str, str]:
        """What a scenario's rows are like, in terms that a steward can hold against the extract."""
        snapshot, (units, rows) = self.snapshot(scenario), self._units_and_rows(scenario)
        found = {"Units" + (" (a guess)" if self.size.guessed else ""): f"{units:,}"}
        if rows > units:
            sizes = np.sort(np.bincount(snapshot[UNIT].to_numpy()))
            found["Rows of the largest tenth of the units"] = f"{sizes[-math.ceil(units / 10) :].sum() / rows:.0%}"
        for name in self._read(self.spec.code_lists):
            found[f"Rows in the commonest code of {name}"] = f"{np.bincount(snapshot[name]).max() / rows:.0%}"
        for name in self._read(self.spec.measures):
            values = snapshot[name].to_numpy()
            if is_flag(self.spec.measures[name]):
                found[f"Rows with {name}"] = f"{values.mean():.1%}"
            else:
                low, high = (f"{float(f'{end:.2g}'):,.12g}" for end in np.quantile(values, [0.25, 0.75]))
                found[f"The middle half of {name}"] = f"{low} to {high}"
        return found

    def _units_and_rows(self, scenario: Scenario) -> tuple[int, int]:
        share = scenario.share_of_guess if self.size.guessed else 1
        return round(share * self.size.units), round(share * self.size.rows)

    def _read(self, columns: Iterable[str]) -> list[str]:
        return [name for name in columns if any(name in self.spec.read_by(product) for product in self.products)]


def _shares(random: np.random.Generator, count: int, spread: float) -> Floats:
    weights = random.lognormal(0, spread, count)
    return np.asarray(weights / weights.sum())


def _scores(random: np.random.Generator, unit: Integers, dimensions: Sequence[Integers]) -> Floats:
    """A normal score for each row, alike within a unit and within a code."""

    def effects(groups: Integers, variance: float) -> Floats:
        return np.asarray(random.normal(0, math.sqrt(variance), groups.max() + 1)[groups])

    scores = effects(unit, _VARIANCE_SHARES["units"]) + effects(np.arange(len(unit)), _VARIANCE_SHARES["rows"])
    for codes in dimensions:
        scores += effects(codes, _VARIANCE_SHARES["codes"] / len(dimensions))
    return np.asarray(scores)


def _values(random: np.random.Generator, measure: Measure, scenario: Scenario, scores: Floats) -> Floats:
    (low, high), logits = measure.bounds, scenario.value_spread * scores
    if isinstance(measure, Weight):  # The largest are near the upper bound, which matters little to the error.
        return np.asarray(high * np.exp(scenario.weight_spread * (scores - _HEAVIEST))).clip(low, high)
    if is_flag(measure):
        odds = np.exp(logits)
        return np.asarray(random.random(len(scores)) < scenario.flag_rate * odds / odds.mean(), np.float64)
    return value_at(measure, expit(logits + (0 if measure.scale == "log" else logit(scenario.typical_value))))


def value_at(measure: Measure, position: Floats) -> Floats:
    """So far along the measure's bounds, from 0 to 1, on its own scale."""
    low, high = measure.bounds
    return np.asarray(low * (high / low) ** position if measure.scale == "log" else low + (high - low) * position)


def is_flag(measure: Measure) -> bool:
    """An extract may bring its own column of 0 and 1, so the bounds decide. For a share that errs on the hard side."""
    return measure.bounds == (0, 1) and not isinstance(measure, Weight)
