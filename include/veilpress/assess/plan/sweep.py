"""Which settings are tried. One key moves at a time, and the others stay as the spec has them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction

from veilpress.assess.plan.trials import Trial, TrialSetting
from veilpress.charge.accounting import rho_for
from veilpress.progress import step, step_over

_LEAST, _MOST = Decimal("1e-6"), Decimal(1000)
"""The search for a cost stays within these."""
_STRIDE = 4
_CLOSE = Decimal("1.2")


@dataclass(frozen=True)
class Goal:
    error: float
    cells: float
    """The share of the eligible cells to publish. Without it a tiny cost would win, by publishing only large cells."""

    def met_by(self, trial: Trial) -> bool:
        return trial.error is not None and trial.error <= self.error and trial.share >= self.cells


@dataclass(frozen=True)
class Ranges:
    """Where one is empty, it is laid round the spec's own value."""

    epsilons: Sequence[float] = ()
    min_units: Sequence[int] = ()
    samples: Sequence[float] = ()


@dataclass(frozen=True)
class Sweep:
    own: Trial
    by_cost: list[Trial]
    by_min_units: list[Trial]
    by_sample: list[Trial]
    recommended: Trial | None


def sweep(
    attempt: Callable[[TrialSetting], Trial], own: TrialSetting, ranges: Ranges, goal: Goal, delta: Decimal
) -> Sweep:
    """Its progress is shown the same whatever the rows. How many costs it tries is not, so that bar has no end."""
    costs = [_round(rho_for(epsilon, delta)) for epsilon in ranges.epsilons]
    costs = costs or [_round(Fraction(own.rho) * Fraction(_STRIDE) ** power) for power in (-2, -1, 1, 2)]
    with step("Trying costs"):
        by_cost = _search(lambda rho: attempt(replace(own, rho=rho)), {own.rho, *costs}, goal)
    k = own.min_units
    sizes = {k, *(ranges.min_units or ((k // 2, 2 * k, 4 * k) if k > 1 else (5, 10, 50)))}
    by_min_units = step_over("Trying minimum group sizes", attempt, [replace(own, min_units=n) for n in sorted(sizes)])
    rates = {own.sample, *(ranges.samples or (0.25, 0.5, 1.0))}
    by_sample = step_over("Trying sampling rates", attempt, [replace(own, sample=rate) for rate in sorted(rates)])
    return Sweep(attempt(own), by_cost, by_min_units, by_sample, _cheapest(by_cost, goal))


def _search(attempt: Callable[[Decimal], Trial], costs: Iterable[Decimal], goal: Goal) -> list[Trial]:
    """Widen the range until it holds the cost at which the goal is first met, and then close in on that."""
    trials = [attempt(rho) for rho in sorted(costs)]
    while True:
        best = _cheapest(trials, goal)
        if best is None:
            place, rho = len(trials), trials[-1].setting.rho * _STRIDE**2
        elif (place := trials.index(best)) == 0:
            rho = best.setting.rho / _STRIDE**2
        elif best.setting.rho > _CLOSE * (below := trials[place - 1].setting.rho):
            rho = (below * best.setting.rho).sqrt()
        else:
            return trials
        if not _LEAST <= rho <= _MOST:
            return trials
        trials.insert(place, attempt(_round(Fraction(rho))))


def _cheapest(trials: Sequence[Trial], goal: Goal) -> Trial | None:
    """Every dearer trial must meet the goal too, so that a lucky draw is not recommended."""
    found = None
    for trial in reversed(trials):
        if not goal.met_by(trial):
            break
        found = trial
    return found


def _round(rho: Fraction) -> Decimal:
    """To three digits, and within what a spec may say."""
    return min(max(Context(prec=3).divide(rho.numerator, rho.denominator), Decimal("1e-9")), Decimal(10**6))
