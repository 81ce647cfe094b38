"""Series of hospital stays in which the frequent patients differ from the others, for individual accounting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from harness.calibration.cases import dimension, measure, spec_of
from veilpress.assess.series import RehearsedSeries
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

CHAPTERS, AGES = 12, 4
COLUMNS = {
    "chapter": dimension([f"c{each}" for each in range(CHAPTERS)]),
    "age": dimension([f"a{each}" for each in range(AGES)]),
    "sex": dimension(["female", "male"]),
    "readmission": measure(0, 1),
    "nights": measure(0, 40),
}
TABLES = {
    "stays": {"by": ["chapter", "age", "sex"], "per": "row", "statistics": ["rows"]},
    "readmissions": {"by": ["chapter", "age"], "measure": "readmission", "per": "row", "statistics": ["mean"]},
}
_FIRST = Period.parse("2008Q1")


@dataclass(frozen=True)
class Patients:
    """A closed population: nobody dies or arrives, so the frail ones go on spending to the end."""

    stays: int
    """In a quarter."""
    admitted: float
    """The stays of a quarter for each patient of the population."""
    frailty: float = 0.8
    """The standard deviation of the logarithm of a patient's rate of admission."""
    chronic: float = 0.0
    """The share of stays that are of patients who come every quarter, and all in the first chapter."""
    visits: int = 2
    """The mean stays of such a patient in a quarter."""

    def quarters(self, count: int, seed: int = 1) -> list[pa.Table]:
        """Snapshots. Frail patients are older, crowd into a few chapters, stay longer and are readmitted more."""
        random = np.random.default_rng(seed)
        patients, regulars = int(self.stays / self.admitted), int(self.stays * self.chronic / self.visits)
        frail = random.normal(size=patients)
        rate = np.exp(self.frailty * frail)
        rate *= self.stays * (1 - self.chronic) / rate[regulars:].sum()
        rate[:regulars], frail[:regulars] = self.visits - 1, 4
        age = np.digitize(0.4 * frail + random.normal(size=patients), [-1, -0.1, 0.8])
        leaning = random.permutation(np.linspace(-0.5, 0.5, CHAPTERS))
        scores = np.log(np.geomspace(1, 6, CHAPTERS)) + frail[:, None] * leaning
        chapter = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        chapter[:regulars], sex = 0, random.integers(2, size=patients)
        odds = random.normal(-2.4, 0.35, CHAPTERS)[chapter] + 0.6 * frail + 0.1 * age
        days = random.lognormal(1.4, 0.3, CHAPTERS)[chapter] * np.exp(0.12 * frail)
        found = []
        for quarter in range(count):
            season = 1 + 0.25 * np.cos(np.pi * quarter / 2) * (chapter % 4 == 1)
            patient = np.arange(patients).repeat(random.poisson(rate * season) + (np.arange(patients) < regulars))
            came_back = random.random(len(patient)) < 1 / (1 + np.exp(-odds[patient]))
            columns = {"_unit": patient, "chapter": chapter[patient], "age": age[patient], "sex": sex[patient]}
            nights = np.ceil(random.gamma(2, days[patient] / 2))
            found.append(pa.table(columns | {"readmission": came_back.astype(float), "nights": nights}))
        return found


def paced(
    columns: dict[str, Any],
    tables: dict[str, Any],
    periods: int,
    share: float | None,
    unit: str = "unit",
    **source: Any,
) -> Spec:
    """A spec that spends 80% of ε 7 over the periods: evenly, or on an allowance of which a release takes `share`."""
    product = {"kind": "tables", "min_units": 0, "tables": tables}
    spec = spec_of(columns, unit, product | {"cost": {"share": 0.8, "periods": periods}}, **source)
    budget = {"account": "patients", "caps": [{"epsilon": 7, "delta": 1e-6}]}
    if share is None:
        return spec.changed(budget=budget)
    product["cost"] = {"share": 0.05, "periods": periods, "allowance": round(share, 4)}
    return spec.changed(budget=budget | {"allowance": {"share": 0.75}}, products={"product": product})


def series(spec: Spec, snapshots: Sequence[pa.Table], seed: int) -> Iterator[Result]:
    """One release for each snapshot, each with the history and the spending of those before it."""
    rehearsed = RehearsedSeries("product", SimulatedNoise(seed))
    return (rehearsed.release(spec, _FIRST.shifted(number), snapshot) for number, snapshot in enumerate(snapshots))
