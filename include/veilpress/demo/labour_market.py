"""Simulated employers and their staff, from one quarter to the next. Its rates are made up, and of a usual size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers

EDUCATION = {"school": 0.90, "vocational": 0.98, "bachelor": 1.06, "master": 1.15}
"""What each level does to pay."""

_JOBS_PER_EMPLOYER, _AT_THE_SEAT = 8, 0.92
_MINIMUM_PAY = 24_000
_SIZE_SD, _LEVEL_SD, _MERIT_SD = 1.3, 0.14, 0.12
"""In logarithms: of employers' sizes, of their pay levels, and of one person's pay."""

# Each of these is for one quarter.
_CLOSING = 0.02
"""The share of employers that give way to new ones, with new staff."""
_LEAVING, _MOVING, _RETRAINING = 0.03, 0.03, 0.02
"""The shares of staff who give way to a hire, who change employer, and who may change occupation where they are."""
_RISE, _PAY_DRIFT, _DEMAND_DRIFT, _SIZE_DRIFT = 1.008, 0.004, 0.08, 0.1
"""All pay rises by the first. The others are random steps in the logarithm of an occupation's pay, of its share among
new employers, and of an employer's share of the hires."""
_SEASONAL_EVERY, _SEASONS = 5, (0.0, 0.12, 0.25, 0.06)
"""One occupation in so many has seasonal jobs: this many for each of its other jobs, from a year's first quarter on."""


class LabourMarket:
    """A fixed number of jobs and employers. Occupations and regions are positions in their code lists."""

    def __init__(self, jobs: int, typical_pay: Floats, regions: int, seed: int) -> None:
        self._random = random = np.random.default_rng(seed)
        self._typical_pay, self._pay_index = typical_pay, np.ones(len(typical_pay))
        self._demand, self._regions = np.ones(len(typical_pay)), regions
        employers = max(jobs // _JOBS_PER_EMPLOYER, 1)

        self._size = random.lognormal(0, _SIZE_SD, employers)
        self._employer = self._drawn(self._size, jobs)
        self._seat = self._drawn(np.linspace(3, 1, regions), employers)
        self._region = self._regions_at(self._employer)
        self._trade = random.integers(len(typical_pay), size=employers)
        self._occupation = self._occupations_at(self._employer)
        self._education, self._experience, self._hours = self._people_for(self._occupation)
        self._level, self._merit = random.lognormal(0, _LEVEL_SD, employers), random.lognormal(0, _MERIT_SD, jobs)
        self._employer_id, self._employee_id = np.arange(employers), np.arange(jobs)
        self._next_employee = jobs

    def jobs_in(self, quarter: int) -> dict[str, NDArray[Any]]:
        """The columns of an extract, in the quarter of the year from 0 to 3. A seasonal job is like a lasting one."""
        job, employee_id = np.arange(len(self._employer)), self._employee_id.copy()
        if share := _SEASONS[quarter]:
            seasonal = np.flatnonzero(self._some(share, len(job)) & (self._occupation % _SEASONAL_EVERY == 0))
            job, employee_id = np.append(job, seasonal), np.append(employee_id, self._new_employees(len(seasonal)))
        worth = (
            (self._typical_pay * self._pay_index)[self._occupation]
            * np.linspace(1.10, 0.90, self._regions)[self._region]
            * np.array(list(EDUCATION.values()))[self._education]
            * (0.82 + 0.07 * np.log1p(self._experience))
        )
        pay = (worth * self._level[self._employer] * self._merit)[job] * self._random.lognormal(0, 0.01, len(job))
        return {
            "employer_id": self._employer_id[self._employer[job]],
            "employee_id": employee_id,
            "occupation": self._occupation[job],
            "region": self._region[job],
            "education": self._education[job],
            "experience_years": self._experience[job].round(),
            "weekly_hours": self._hours[job],
            "annual_pay": np.maximum(pay, _MINIMUM_PAY).round(),
        }

    def advance(self) -> None:
        """To the next quarter."""
        random, jobs, employers = self._random, len(self._employer), len(self._size)
        self._pay_index *= _RISE * random.lognormal(0, _PAY_DRIFT, len(self._demand))
        self._demand *= random.lognormal(0, _DEMAND_DRIFT, len(self._demand))
        # Sizes wander, and their spread stays the same.
        self._size **= np.sqrt(1 - (_SIZE_DRIFT / _SIZE_SD) ** 2)
        self._size *= random.lognormal(0, _SIZE_DRIFT, employers)
        self._experience = np.minimum(self._experience + 0.25, 45)

        closed = self._some(_CLOSING, employers)
        opened = int(closed.sum())
        self._employer_id[closed] += employers
        self._seat[closed] = self._drawn(np.linspace(3, 1, self._regions), opened)
        self._trade[closed] = self._drawn(self._demand, opened)
        self._level[closed] = random.lognormal(0, _LEVEL_SD, opened)

        leaving, moving = self._some(_LEAVING, jobs), self._some(_MOVING, jobs)
        hired, elsewhere = leaving | closed[self._employer], leaving | moving
        self._employer[elsewhere] = self._drawn(self._size, int(elsewhere.sum()))
        placed = hired | moving
        self._region[placed] = self._regions_at(self._employer[placed])
        placed |= self._some(_RETRAINING, jobs)
        self._occupation[placed] = self._occupations_at(self._employer[placed])
        self._education[hired], self._experience[hired], self._hours[hired] = self._people_for(self._occupation[hired])
        self._merit[hired] = random.lognormal(0, _MERIT_SD, int(hired.sum()))
        self._employee_id[hired] = self._new_employees(int(hired.sum()))

    def _regions_at(self, employer: Integers) -> Integers:
        at_the_seat = self._some(_AT_THE_SEAT, len(employer))
        return np.where(at_the_seat, self._seat[employer], self._random.integers(self._regions, size=len(employer)))

    def _occupations_at(self, employer: Integers) -> Integers:
        return (self._trade[employer] + self._random.geometric(0.45, len(employer)) - 1) % len(self._demand)

    def _people_for(self, occupation: Integers) -> tuple[Integers, Floats, Integers]:
        """Their education, years of experience and weekly hours."""
        random, count = self._random, len(occupation)
        education = random.binomial(len(EDUCATION) - 1, np.clip(self._typical_pay[occupation] / 110_000, 0, 1))
        experience = np.minimum(random.gamma(2.2, 7, count), 45).round()
        hours = np.where(self._some(0.22, count), random.integers(15, 33, count), random.integers(35, 43, count))
        return education, experience, hours

    def _new_employees(self, count: int) -> Integers:
        self._next_employee += count
        return np.arange(self._next_employee - count, self._next_employee)

    def _some(self, share: float, count: int) -> NDArray[np.bool_]:
        return self._random.random(count) < share

    def _drawn(self, weights: Floats, count: int) -> Integers:
        return self._random.choice(len(weights), count, p=weights / float(weights.sum()))
