"""What a simulated series shows, and where in it the budget runs out."""

import math
from dataclasses import asdict, dataclass
from decimal import ROUND_FLOOR, Context
from fractions import Fraction
from functools import cached_property
from typing import Any

from veilpress.assess.plan.findings import Findings, score_as_json, trial_in_words
from veilpress.assess.plan.forecast import Forecast, ForecastYear
from veilpress.charge.caps import Cap
from veilpress.charge.cost import Cost
from veilpress.spec.budget import LEAST_RHO
from veilpress.spec.periods import Period

_HALVINGS = 40
_ROUNDED_DOWN = Context(3, ROUND_FLOOR)


@dataclass(frozen=True)
class SeriesFindings:
    first_release: Findings
    forecast: Forecast

    @cached_property
    def refusal(self) -> tuple[Period, Cap] | None:
        """The first period of the series that a cap would refuse, and that cap."""
        return self._refusal(self.first_release.outlook.costs[self.first_release.product])

    def is_paid(self, year: ForecastYear) -> bool:
        return self.refusal is None or year.periods[-1] < self.refusal[0]

    @property
    def basis(self) -> str:
        periods, read, turnover = self.forecast.periods, self.forecast.extracts, self.forecast.turnover
        if turnover is None:
            return "Every period has rows of its own."
        return f"The rows from {periods[read]} on are modelled on those of {periods[read - 1]}: {turnover.in_words}."

    @property
    def budget(self) -> str:
        found, last = self.first_release, self.forecast.periods[-1]
        if self.refusal is None:
            return f"The budget pays for every release up to {last}."
        (period, cap), own, most = self.refusal, found.outlook.costs[found.product], {}
        if self._refusal(ordinary := Cost(own.rho)):
            most["an ordinary charge of ρ" if own.individual else "a cost of ρ"] = own.rho * self._part_that_lasts(
                ordinary
            )
        if own.individual and self._refusal(individual := Cost(Fraction(LEAST_RHO), individual=own.individual)):
            most["a cost.allowance of"] = own.individual / found.outlook.allowance * self._part_that_lasts(individual)
        limit = cap.name if self._refusal(ordinary) == self.refusal else "allowance"
        runs_out = f"The budget runs out: the {limit} would refuse {period}."
        if not all(each >= LEAST_RHO for each in most.values()):
            return f"{runs_out} No cost of this product would last until {last}."
        costs = (f"{what} {_ROUNDED_DOWN.divide(each.numerator, each.denominator):f}" for what, each in most.items())
        return f"{runs_out} With {' and '.join(costs)} it would last until {last}."

    @property
    def on_allowance(self) -> list[str]:
        caveat = (
            "On an allowance the error depends on how often units return. No unit has spent anything when this series "
            "starts, and no other dataset draws on it."
        )
        return [caveat] if self.first_release.sweep.own.setting.allowance else []

    def advice(self) -> list[str]:
        lines = [f"The series, at the spec's cost. {self.basis}"]
        for year in self.forecast.years:
            lines.append(f"  {year.name}: {trial_in_words(year.trial)}{'' if self.is_paid(year) else '; not paid for'}")
        return [*lines, *self.on_allowance, self.budget]

    def as_json(self) -> dict[str, Any]:
        def line(year: ForecastYear) -> dict[str, Any]:
            scores = year.trial.tables.items()
            tables = {name: score_as_json(score) | {"dropped": year.dropped[name]} for name, score in scores}
            return {"periods": list(map(str, year.periods)), "paid": self.is_paid(year), "tables": tables}

        return {
            "extracts": self.forecast.extracts,
            "turnover": self.forecast.turnover and asdict(self.forecast.turnover),
            "runs_out": self.refusal and str(self.refusal[0]),
            "years": list(map(line, self.forecast.years)),
        }

    def _refusal(self, cost: Cost) -> tuple[Period, Cap] | None:
        """Periods that are charged already would be replayed, so the count starts after them."""
        outlook = self.first_release.outlook.with_cost(self.first_release.product, cost)
        periods, own = self.forecast.periods, (outlook.spec.name, self.first_release.product)
        charged = [each.release for each in outlook.all_charges if (each.release.dataset, each.release.product) == own]
        unpaid = [each for each in periods if all(each.first_month > one.period.last_month for one in charged)]
        years, cap = min(((outlook.years(cap), cap) for cap in self.first_release.caps), key=lambda each: each[0])
        fitting = math.inf if math.isinf(years) else round(years * 12 / periods[0].months)
        return (unpaid[int(fitting)], cap) if fitting < len(unpaid) else None

    def _part_that_lasts(self, cost: Cost) -> Fraction:
        """By bisection, with the account's other products as they are."""
        low, high = Fraction(0), Fraction(1)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            refused = self._refusal(Cost(middle * cost.rho, individual=middle * cost.individual))
            low, high = (low, middle) if refused else (middle, high)
        return low
