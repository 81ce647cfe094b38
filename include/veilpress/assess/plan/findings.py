"""Sweeping one product, and what that shows."""

import math
from dataclasses import asdict, dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

from veilpress.assess.outlook import Outlook, in_words
from veilpress.assess.plan.stand_in import StandIn
from veilpress.assess.plan.sweep import Goal, Ranges, Sweep, sweep
from veilpress.assess.plan.trials import Trial, Trials, TrialSetting
from veilpress.charge.accounting import epsilon_of
from veilpress.charge.caps import Cap
from veilpress.charge.cost import Cost


@dataclass(frozen=True)
class Findings:
    outlook: Outlook
    product: str
    stand_in: StandIn
    goal: Goal
    repeats: int
    sweep: Sweep

    @classmethod
    def of(cls, outlook: Outlook, product: str, stand_in: StandIn, ranges: Ranges, goal: Goal, repeats: int) -> Self:
        trials = Trials(outlook.spec, product, outlook.period, stand_in.snapshot, repeats)
        rho = outlook.costs[product].rho
        own = TrialSetting(Decimal(rho.numerator) / rho.denominator, trials.product.min_units, trials.product.sample)
        swept = sweep(trials.at, own, ranges, goal, outlook.lifetime_cap.delta)
        return cls(outlook, product, stand_in, goal, repeats, swept)

    @property
    def caps(self) -> list[Cap]:
        return [cap for cap in self.outlook.caps if cap.counts(self.product, None)]

    def cost(self, trial: Trial) -> Cost:
        return Cost(Fraction(trial.setting.rho))

    def epsilon(self, trial: Trial) -> float:
        """Of one release, at the lifetime cap's δ."""
        return epsilon_of(self.cost(trial), self.outlook.lifetime_cap.delta)

    def years(self, trial: Trial) -> list[float]:
        """Under each of `caps`."""
        outlook = self.outlook.with_cost(self.product, self.cost(trial))
        return [outlook.years(cap) for cap in self.caps]

    def advice(self) -> list[str]:
        goal, best = self.goal, self.sweep.recommended
        wanted = f"a mean error of {100 * goal.error:g}% with {100 * goal.cells:g}% of the eligible cells"
        own = f"The spec's cost is {self._outcome(self.sweep.own)}"
        if best is None:
            way_out = "Allow more error, sample more rows, or use coarser cells."
            return [own, f"No cost that was tried gives {wanted}. {way_out}"]
        lines = [own, f"The smallest cost that gives {wanted} is {self._outcome(best)}"]
        lasting = zip(self.caps, self.years(best), strict=True)
        if any(years < math.inf if cap.months else not years for cap, years in lasting):
            return [*lines, "The caps cannot pay for that each period. Allow more error, or use coarser cells."]
        return [*lines, f"To use it, write cost: {{rho: {best.setting.rho:f}}}"]

    def as_json(self) -> dict[str, Any]:
        def line(trial: Trial) -> dict[str, Any]:
            setting = asdict(trial.setting) | {"rho": float(trial.setting.rho), "epsilon": self.epsilon(trial)}
            return setting | {"tables": {name: asdict(score) for name, score in trial.tables.items()}}

        swept = self.sweep
        return {
            "product": self.product,
            "data": self.stand_in.origin,
            "goal": asdict(self.goal),
            "recommended": line(swept.recommended) if swept.recommended else None,
            **{key: list(map(line, getattr(swept, key))) for key in ("by_cost", "by_min_units", "by_sample")},
        }

    def _outcome(self, trial: Trial) -> str:
        figures = "a table has no cell"
        if trial.error is not None:
            figures = f"the error is {trial.error:.2%} with {trial.share:.0%} of the cells"
        years, cap = min(zip(self.years(trial), (cap.name for cap in self.caps), strict=True))
        lasts = f"lasts {in_words(years)}" if years else "takes no release"
        return f"ρ {float(trial.setting.rho):.3g} (ε {self.epsilon(trial):.3g}): {figures}, and the {cap} {lasts}."
