"""Sweeping one product, and what that shows."""

import math
from dataclasses import asdict, dataclass, replace
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from typing import Any, Self

from veilpress.assess.outlook import Outlook, in_words
from veilpress.assess.plan.scoring import Accuracy, Score
from veilpress.assess.plan.simulation import EASY, HARD, MIDDLING, Scenario
from veilpress.assess.plan.stand_in import StandIn
from veilpress.assess.plan.sweep import Goal, Ranges, Sweep, sweep
from veilpress.assess.plan.trials import FEWEST_REPEATS, Trial, Trials, TrialSetting, as_decimal
from veilpress.charge.accounting import epsilon_of
from veilpress.charge.caps import Cap
from veilpress.charge.cost import Cost
from veilpress.progress import step_over
from veilpress.spec.budget import AllowanceSpec


@dataclass(frozen=True)
class Findings:
    outlook: Outlook
    product: str
    stand_in: StandIn
    goal: Goal
    repeats: int
    sweep: Sweep
    scenarios: dict[Scenario, list[Trial]]
    """Of simulated rows, from easy to hard: the spec's cost, and then the recommended one if there is one."""

    @classmethod
    def of(
        cls, outlook: Outlook, product: str, stand_in: StandIn, ranges: Ranges, goal: Goal, repeats: int | None
    ) -> Self:
        if stand_in.simulation:
            repeats = repeats or FEWEST_REPEATS  # More would only sharpen a guess.
        trials = Trials(outlook.spec, product, outlook.period, stand_in.snapshot, repeats)
        cost, written = outlook.costs[product], trials.product
        allowance = outlook.allowance if cost.individual else Fraction(0)
        whole = cost.rho + allowance
        own = TrialSetting(as_decimal(whole), written.min_units, written.sample, allowance / whole)
        swept = sweep(trials.at, own, ranges, goal, outlook.lifetime_cap.delta)
        scenarios = {}
        if simulation := stand_in.simulation:

            def tried_in(scenario: Scenario) -> list[Trial]:
                other = trials
                if scenario != MIDDLING:
                    other = Trials(outlook.spec, product, outlook.period, simulation.snapshot(scenario), repeats)
                return [other.at(trial.setting) for trial in (swept.own, swept.recommended) if trial]

            order = (EASY, MIDDLING, HARD)
            scenarios = dict(zip(order, step_over("Trying easier and harder rows", tried_in, order), strict=True))
        return cls(outlook, product, stand_in, goal, trials.repeats, swept, scenarios)

    @property
    def caps(self) -> list[Cap]:
        return [cap for cap in self.outlook.caps if cap.counts(self.product, None)]

    @property
    def one_release(self) -> str:
        """What a setting's ρ and ε are those of."""
        return "one release with the whole allowance" if self.sweep.own.setting.allowance else "one release"

    def epsilon(self, trial: Trial) -> float:
        """Of `one_release`, at the lifetime cap's δ."""
        return epsilon_of(Cost(Fraction(trial.setting.rho)), self.outlook.lifetime_cap.delta)

    def years(self, trial: Trial) -> list[float]:
        """Under each of `caps`. An allowance that is reserved already counts as it is."""
        outlook, setting = self.outlook, trial.setting
        if setting.allowance:
            allowance = AllowanceSpec(rho=as_decimal(setting.allowance))
            budget = outlook.spec.budget.model_copy(update={"allowance": allowance})
            outlook = replace(outlook, spec=outlook.spec.changed(budget=budget))
            for name, cost in self.outlook.costs.items():  # Each product keeps its share of it.
                individual = cost.individual * outlook.allowance / self.outlook.allowance
                outlook = outlook.with_cost(name, replace(cost, individual=individual))
        outlook = outlook.with_cost(self.product, replace(outlook.costs[self.product], rho=setting.ordinary))
        return [outlook.years(cap) for cap in self.caps]

    def advice(self) -> list[str]:
        goal, best = self.goal, self.sweep.recommended
        wanted = f"an error of {100 * goal.error:g}% with {100 * goal.cells:g}% of the eligible cells"
        own = f"The spec's cost is {self._outcome(self.sweep.own)}"
        lines = [*self._doubt(), own, *self._other_scenarios(0), *self._indicators()]
        if best is None:
            way_out = "Allow more error, sample more rows, or use coarser cells."
            return [*lines, f"No cost that was tried gives {wanted}. {way_out}"]
        lines += [f"The smallest cost that gives {wanted} is {self._outcome(best)}", *self._other_scenarios(1)]
        lasting = zip(self.caps, self.years(best), strict=True)
        if any(years < math.inf if cap.months else not years for cap, years in lasting):
            return [*lines, "The caps cannot pay for that each period. Allow more error, or use coarser cells."]
        return [*lines, self._how_to_write(best.setting)]

    def as_json(self) -> dict[str, Any]:
        def line(trial: Trial) -> dict[str, Any]:
            tried = trial.setting
            setting = {"rho": float(tried.rho), "min_units": tried.min_units, "sample": tried.sample}
            setting |= {"allowance": float(tried.allowance), "epsilon": self.epsilon(trial)}
            tables = {name: score_as_json(score) for name, score in trial.tables.items()}
            return setting | {"tables": tables, "indicators": _with_errors(trial.indicators)}

        swept = self.sweep
        return {
            "product": self.product,
            "data": self.stand_in.origin,
            "goal": asdict(self.goal),
            "scenarios": {scenario.name: list(map(line, trials)) for scenario, trials in self.scenarios.items()},
            "recommended": line(swept.recommended) if swept.recommended else None,
            **{key: list(map(line, getattr(swept, key))) for key in ("by_cost", "by_min_units", "by_sample")},
        }

    def _how_to_write(self, setting: TrialSetting) -> str:
        """In the form that the spec has."""
        account, cost = self.outlook.account, self.outlook.spec.costs[self.product]
        if setting.allowance and account and account.allowance:
            return "The account's allowance is reserved already and never changes, so that is only for comparison."
        keys = f"rho: {_rounded_up(setting.ordinary):f}"
        if cost.share:
            share = _rounded_up(Fraction(cost.share) * setting.ordinary / self.outlook.costs[self.product].rho)
            allowance = setting.allowance / self.outlook.lifetime_cap.rho
            if Fraction(share) + allowance > 1:
                return f"The lifetime cap cannot pay for {cost.periods} of those. Allow more error."
            keys = f"share: {share:f}, periods: {cost.periods}"
        if not setting.allowance:
            return f"To use it, write cost: {{{keys}}}"
        allowance_keys = f"allowance: {{rho: {_rounded_up(setting.allowance):f}}}"
        return (
            f"To use it, write cost: {{{keys}, allowance: {cost.allowance}}}, and in the budget {allowance_keys}. Then "
            "plan again: later releases are rougher than the first, as units that return lose weight."
        )

    def _doubt(self) -> list[str]:
        if not (simulation := self.stand_in.simulation):
            return []
        return [
            f"These figures are guesses, and the real error may be many times larger or smaller. The spec does not "
            f"say {'; '.join(simulation.unknowns())}. For a figure to rely on, give --stand-in FILE."
        ]

    def _indicators(self) -> list[str]:
        return [
            f'At that cost the indicator "{name}" '
            + (f"is off by {each.miss:.3g} on average, an error of {each.error:.1%}." if each else "has no figure.")
            for name, each in self.sweep.own.indicators.items()
        ]

    def _other_scenarios(self, place: int) -> list[str]:
        others = [(scenario.name, trials[place]) for scenario, trials in self.scenarios.items() if scenario != MIDDLING]
        return [f"At that cost on {name} rows, {trial_in_words(trial)}." for name, trial in others]

    def _outcome(self, trial: Trial) -> str:
        years, cap = min(zip(self.years(trial), (cap.name for cap in self.caps), strict=True))
        cap = "budget" if trial.setting.allowance else cap  # The allowance may end before the cap does.
        lasts = f"lasts {in_words(years)}" if years else "takes no release"
        cost = f"ρ {float(trial.setting.rho):.3g} (ε {self.epsilon(trial):.3g})"
        cost += f", for {self.one_release}" if trial.setting.allowance else ""
        return f"{cost}: {trial_in_words(trial)}, and the {cap} {lasts}."


def _rounded_up(number: Fraction) -> Decimal:
    return Context(3, ROUND_CEILING).divide(number.numerator, number.denominator)


def trial_in_words(trial: Trial) -> str:
    score = trial.tables[trial.worst]
    figure = f'{score.worst} in the table "{trial.worst}"'
    if trial.error is None:
        return f"{figure} has no figure, or none whose true value is not 0"
    return f"the worst error is {trial.error:.1%} ({figure}), with {trial.share:.0%} of the cells"


def _with_errors(figures: dict[str, Accuracy | None]) -> dict[str, Any]:
    return {name: each and asdict(each) | {"error": each.error} for name, each in figures.items()}


def score_as_json(score: Score) -> dict[str, Any]:
    statistics, worst = _with_errors(score.statistics), score.statistics[score.worst]
    errors = {"error": score.error, "error_p95": worst and worst.miss_p95 / worst.size}
    return errors | {"published": score.published, "eligible": score.eligible, "statistics": statistics}
