"""Simulated extracts for the example specs. They describe nobody, and one seed always gives the same rows."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from veilpress.demo.labour_market import EDUCATION, LabourMarket
from veilpress.demo.project import SPECS
from veilpress.spec.periods import Period

FIRST_QUARTER = Period.parse("2024Q1")

_PATIENTS_PER_STAY = 12
"""So about 8 in 100 are admitted in a quarter."""


@dataclass(frozen=True)
class _Condition:
    icd10: str
    share: float
    days: float
    daily_cost: float
    readmitted: float


_CONDITIONS = (
    _Condition("C18.7", 4, 8.5, 1500, 0.17),
    _Condition("C34.1", 5, 7.0, 1400, 0.21),
    _Condition("E11.6", 7, 5.0, 700, 0.16),
    _Condition("F32.2", 6, 14.0, 400, 0.13),
    _Condition("I21.4", 9, 5.5, 1700, 0.14),
    _Condition("I50.1", 13, 7.0, 800, 0.22),
    _Condition("J18.9", 12, 6.0, 700, 0.15),
    _Condition("J44.1", 7, 5.5, 650, 0.20),
    _Condition("K35.8", 6, 2.5, 1300, 0.04),
    _Condition("K80.2", 9, 3.0, 1200, 0.06),
    _Condition("M17.1", 10, 5.0, 1900, 0.05),
    _Condition("S72.0", 12, 9.0, 1100, 0.11),
)


def payroll(
    jobs: int = 300_000, seed: int = 1, lists: Path = SPECS, first: Period = FIRST_QUARTER
) -> Iterator[pa.Table]:
    """One quarter after another from `first`, without end. A row is a job, with the codes of the two files in `lists`.

    Employers have heavy-tailed sizes, a pay level and a trade of their own, and they come and go. So do their staff,
    who also change employer or occupation. `jobs` last all year, and seasonal ones come on top from spring to autumn.
    """
    occupations, regions = _code_list(lists / "occupations.csv"), _code_list(lists / "regions.csv")["region"]
    market, period = LabourMarket(jobs, np.array(occupations["typical_pay"], float), len(regions), seed), first
    while True:
        held = market.jobs_in(quarter=period.first_month % 12 // 3)
        yield pa.table(
            held
            | {
                "occupation": pa.array(occupations["occupation"]).take(held["occupation"]),
                "region": pa.array(regions).take(held["region"]),
                "education": pa.array(list(EDUCATION)).take(held["education"]),
            }
        )
        market.advance()
        period = period.shifted(1)


def hospital_stays(stays: int = 120_000, seed: int = 1, first: Period = FIRST_QUARTER) -> Iterator[pa.Table]:
    """One quarter after another, without end. A row is a stay that ended in the quarter; frail patients come back."""
    random = np.random.default_rng(seed)
    patients = _PATIENTS_PER_STAY * stays
    age = 18 + 80 * random.beta(3.2, 2.2, patients)
    born = np.datetime64(first.first_day) - (age * 365.25).astype("timedelta64[D]")
    sex = random.integers(2, size=patients)
    frailty = _shares(random.lognormal(0, 0.8, patients))
    share, days, daily_cost, readmitted = np.array(
        [(each.share, each.days, each.daily_cost, each.readmitted) for each in _CONDITIONS]
    ).T
    condition_of = random.choice(len(_CONDITIONS), patients, p=_shares(share))

    period = first
    while True:
        patient = random.choice(patients, stays, p=frailty)
        condition, burden = condition_of[patient], 0.55 + age[patient] / 145
        nights = np.ceil(random.gamma(2, days[condition] * burden / 2)).astype(int)
        discharged = np.datetime64(period.first_day) + random.integers(90, size=stays)
        came_back = random.random(stays) < readmitted[condition] * burden * np.sqrt(frailty[patient] * patients / 2)
        yield pa.table(
            {
                "patient_id": patient,
                "sex": pa.array(["female", "male"]).take(sex[patient]),
                "birth_date": born[patient],
                "admitted": discharged - nights,
                "discharged": discharged,
                "diagnosis": pa.array([each.icd10 for each in _CONDITIONS]).take(condition),
                "cost": ((nights + 1) * daily_cost[condition] * random.lognormal(0, 0.3, stays)).round(2),
                "readmitted": pa.array(["no", "yes"]).take(came_back.astype(int)),
            }
        )
        period = period.shifted(1)


def write_extracts(folder: Path, extracts: Iterator[pa.Table], quarters: int, first: Period = FIRST_QUARTER) -> None:
    """Write `2024Q1.parquet` and so on. A file that is there already stays, since a charge may have pinned it."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, extract in zip(range(quarters), extracts, strict=False):
        path = folder / f"{first.shifted(number)}.parquet"
        if not path.exists():
            pq.write_table(extract, partial := path.with_suffix(".partial"))
            partial.replace(path)


def _code_list(path: Path) -> dict[str, list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return {column: values for column, *values in zip(*csv.reader(file), strict=True)}


def _shares(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return weights / float(weights.sum())
