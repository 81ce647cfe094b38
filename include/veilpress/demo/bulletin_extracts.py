"""Simulated extracts for the two example bulletins, whose rows are linked from one quarter to the next."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from veilpress.demo.project import SPECS
from veilpress.demo.simulate import FIRST_QUARTER
from veilpress.spec.periods import Period

# Invented, to look like a small country's figures.
_WOMENS_PAY = 0.91
"""Of a man's, in the same occupation and region."""
_TURNOVER = 0.06
STAYERS_RISE = 0.009
_READMITTED = {False: 0.10, True: 0.16}
"""The chance that a discharge leads to another stay within 30 days, without and with diabetes."""
_AGES = {"0-49": (0, 50, 1.0), "50-64": (50, 65, 2.2), "65-79": (65, 80, 4.5), "80+": (80, 96, 8.0)}
"""Each band's first age, the age after its last, and its relative risk of a stay."""
_DIAGNOSES = {"C34.1": 7, "F32.2": 12, "I21.4": 5, "I50.1": 7, "J18.9": 6, "J44.1": 5, "K80.2": 3, "S72.0": 9}
"""The mean nights of a stay for each."""
_FURTHER_DIAGNOSES = ["I10", "I48.0", "J45.9", "F10.2", "K21.9"]
_DIED = 0.02


def earnings_survey(employers: int = 20_000, seed: int = 1) -> Iterator[pa.Table]:
    """One quarter after another, without end. A panel of employers each report up to six jobs, with a survey weight."""
    random = np.random.default_rng(seed)
    occupations, regions = pd.read_csv(SPECS / "occupations.csv"), pd.read_csv(SPECS / "regions.csv")["region"]
    reported = random.integers(1, 7, employers)
    employer = np.repeat(np.arange(employers), reported)
    jobs = len(employer)
    region = random.integers(len(regions), size=employers)[employer]
    occupation = random.integers(len(occupations), size=jobs)
    typical_pay = occupations["typical_pay"].to_numpy(float)[occupation]
    is_woman = random.random(jobs) < 0.65 - typical_pay / 350_000
    is_part_time = random.random(jobs) < np.where(is_woman, 0.3, 0.12)
    unchanging = {
        "employer_id": employer,
        "occupation": occupations["occupation"].to_numpy()[occupation],
        "region": regions.to_numpy()[region],
        "sex": np.where(is_woman, "female", "male"),
        "weekly_hours": np.where(is_part_time, random.integers(15, 33, jobs), random.integers(35, 43, jobs)),
        "weight": (60 / np.sqrt(reported) * random.uniform(0.8, 1.2, employers))[employer].round(1),
    }
    pay = typical_pay * np.linspace(1.1, 0.9, len(regions))[region] * np.where(is_woman, _WOMENS_PAY, 1)
    pay *= random.lognormal(0, 0.1, employers)[employer] * random.lognormal(0, 0.12, jobs)
    employee = np.arange(jobs)
    while True:
        yield pa.table(unchanging | {"employee_id": employee, "annual_pay": pay.round()})
        is_replaced = random.random(jobs) < _TURNOVER
        employee = employee + jobs * is_replaced
        pay = pay * np.where(is_replaced, 1, 1 + random.normal(STAYERS_RISE, 0.012, jobs))


def admissions(stays: int = 50_000, seed: int = 1, first: Period = FIRST_QUARTER) -> Iterator[pa.Table]:
    """One quarter after another, without end. A row is a stay that ended in the quarter, with up to three diagnoses.

    About `stays` begin afresh in each, among the people of `population.csv`, and readmissions come on top.
    """
    random = np.random.default_rng(seed)
    period, waiting = first.shifted(-1), list[pd.DataFrame]()
    while True:  # The quarter before the first is only there for the stays that run into it.
        start, end = np.datetime64(period.first_day), np.datetime64(period.shifted(1).first_day)
        begun = _patients(stays, random).assign(admitted=start + random.integers((end - start).astype(int), size=stays))
        while len(begun):
            waiting.append(ended := _treated(begun, random))
            chance = np.where(ended["has_diabetes"], _READMITTED[True], _READMITTED[False])
            back = ended[(ended["outcome"] != "died") & (random.random(len(ended)) < chance)]
            begun = back.assign(admitted=back["discharged"] + pd.to_timedelta(random.integers(1, 31, len(back)), "D"))
        known = pd.concat(waiting).drop(columns="has_diabetes")
        waiting = [known[known["discharged"] >= end]]
        if period.first_month >= first.first_month:
            extract = known[known["discharged"] < end]
            dates = {name: extract[name].dt.date for name in ("admitted", "discharged")}
            yield pa.Table.from_pandas(extract.assign(**dates), preserve_index=False)
        period = period.shifted(1)


def _patients(count: int, random: np.random.Generator) -> pd.DataFrame:
    """Risk goes by age and sex alone, so regions differ in their crude rates and not in their standardised ones."""
    strata = pd.read_csv(SPECS / "population.csv")
    people = strata["population"].to_numpy()
    youngest, beyond, risk = np.array([_AGES[band] for band in strata["age_band"]]).T
    expected = people * risk * np.where(strata["sex"] == "male", 1.1, 1)
    stratum = random.choice(len(strata), count, p=expected / expected.sum())
    patient = (np.cumsum(people) - people)[stratum] + random.integers(people[stratum])
    return pd.DataFrame(
        {
            "patient_id": patient,
            "region": strata["region"].to_numpy()[stratum],
            "sex": strata["sex"].to_numpy()[stratum],
            "age": (youngest[stratum] + patient % (beyond - youngest)[stratum]).astype(int),
            "has_diabetes": patient % 7 == 0,
        }
    )


def _treated(begun: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    count = len(begun)
    main = random.integers(len(_DIAGNOSES), size=count)
    nights = np.ceil(random.gamma(2, np.array(list(_DIAGNOSES.values()))[main] / 2))
    further = np.where(random.random(count) < 0.5, random.choice(_FURTHER_DIAGNOSES, count), "")
    diabetes = np.where(begun["has_diabetes"], "E11.9", "")
    return begun.assign(
        discharged=begun["admitted"] + pd.to_timedelta(nights, "D"),
        outcome=np.where(random.random(count) < _DIED, "died", "home"),
        diagnosis_1=np.array(list(_DIAGNOSES))[main],
        diagnosis_2=np.where(further == "", diabetes, further),
        diagnosis_3=np.where(further == "", "", diabetes),
    )
