"""One table, from its part of the charge to its estimates."""

from dataclasses import dataclass, field, replace

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import Grouping
from veilpress.products.tables import counts
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.centring import measure_moments, noise_of_mean
from veilpress.products.tables.counts import Additive
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.errors import Errors
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.grid import Grids
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.history import History
from veilpress.products.tables.inversion import Inversion
from veilpress.products.tables.knots import below
from veilpress.products.tables.limits import knots_for
from veilpress.products.tables.losses import Losses, LossRounds
from veilpress.products.tables.means import Means
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.population import Population
from veilpress.products.tables.quantiles import measure_curves, measure_shifts
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.suppression import RISK, Suppression
from veilpress.products.tables.survey import Survey, survey
from veilpress.products.tables.weights import Counted, Use, choose_weights

_SHIFT_SHARES, _SHIFT_NOISE = (0.01, 0.12), 0.002
"""What a statistic spends on how the lost contributions differ, as the loss grows, and the noise that is low enough, as
a share of all that is counted. Tuned on payroll."""
_COUNT_NOISE, _QUANTILE_NOISE, _COUNT_DRIFT, _VALUE_DRIFT, _VALUE_SCATTER = 1.2, 2.4, 0.2, 0.09, 0.5
"""See `Use`. The noises allow for the rounds on the loss, and the rest is tuned on the calibration benchmark."""
_KNOTS_FOR_MEANS = 32


@dataclass
class Estimates:
    """A table's statistics, before they are made to agree with other tables'."""

    plan: TablePlan
    groups: Groups
    rho_for_min_units: float
    cut_short: bool
    """Whether its smallest rows were left out to stay within the memory limit."""
    counts: dict[str, Additive] = field(default_factory=dict)
    """`units`, `rows` and the bins, as far as they are asked for."""
    means: Means | None = None
    contributions: Floats | None = None
    """Each cell's, as the means' own round counted them."""
    quantiles: dict[str, Figures] = field(default_factory=dict)
    limits: dict[str, Floats] = field(default_factory=dict)
    """For the manifest: the most that a unit counts for, and the range of values that are taken as they are."""


def measure_table(
    plan: TablePlan, budget: SubBudget, population: Population, grids: Grids, history: History, most_rows: int
) -> Estimates:
    """Spend all of the budget."""
    product, needs = plan.product, plan.needs
    grouping = Grouping(plan.table.by, plan.table.measure, per_row=population.sizes is None)
    # Counts of equal units with no minimum are all measured, and alike, whatever the cells' sizes.
    needed = bool(product.min_units or needs.keys() - {"units", "rows", "histogram"} or population.sizes)
    sizes = survey(budget, plan.cube, grouping, population.units, needed)
    before = budget.rho
    published = _published(plan, budget, grouping, sizes)
    rows = population.units * population.mean_rows
    shown = _largest(plan, published, sizes, most_rows)
    groups = Groups.choose(plan.cube, sizes, shown, budget.sd(1 / len(needs)), plan.adds_up, rows)
    setting = Setting(
        population,
        grids,
        groups,
        grouping,
        product.sample,
        product.min_units,
        plan.max_rows,
        product.shrinkage,
        history,
    )

    found, by_counted = (
        Estimates(plan, groups, float(before - budget.rho), bool(published.sum() > most_rows)),
        dict[Counted, dict[str, float]](),
    )
    for need, claim in needs.items():
        by_counted.setdefault(plan.counted(need), {})[need] = claim
    parts = budget.divide({of: sum(claims.values()) for of, claims in by_counted.items()})
    for of, claims in by_counted.items():
        _Rounds(found, setting, parts[of], of, claims).run()
    return found


class _Rounds:
    """The statistics that count the same thing, units or rows, and so share their weights and losses."""

    def __init__(self, found: Estimates, setting: Setting, budget: SubBudget, of: Counted, claims: dict[str, float]):
        plan, self._found, self._setting, self._of = found.plan, found, setting, of
        of_values = claims.keys() - {"units", "rows"}
        grouping = replace(setting.grouping, per_row=setting.grouping.per_row or (of == "rows" and bool(of_values)))
        if claims.keys() & {"means", "quantiles"}:
            knots = (
                knots_for(len(setting.groups), len(setting.groups.rows)) if "quantiles" in claims else _KNOTS_FOR_MEANS
            )
            self._grid = setting.grids.grid(budget, grouping, plan.measure, knots)

        uses = self._uses(plan, claims)
        adding = sum(use.share for use in uses if use.drift == _COUNT_DRIFT)
        self._weights = weights = choose_weights(budget, setting, grouping, of, uses)
        self._loss_rounds = LossRounds.measure(budget, setting, weights, adding) if weights.profile else None
        self._budgets = budget.divide(claims)
        self._counted: Belief | None = None
        self._settled: tuple[Belief, Floats, Losses] | None = None

    def _uses(self, plan: TablePlan, claims: dict[str, float]) -> list[Use]:
        shares = {need: claim / sum(claims.values()) for need, claim in claims.items()}
        found = [Use(shares[need], _COUNT_NOISE, _COUNT_DRIFT) for need in shares if need in ("units", "rows")]
        if "histogram" in shares:
            found.append(Use(shares["histogram"], _COUNT_NOISE * len(plan.bins), _COUNT_DRIFT, len(plan.bins)))
        if "quantiles" in shares:
            found.append(Use(shares["quantiles"], _QUANTILE_NOISE, _VALUE_DRIFT, _VALUE_SCATTER))
        if "means" in shares:
            asked = [name for name in ("mean", "sum") if name in plan.table.statistics]
            of_mean, of_sum = noise_of_mean(self._grid)
            share, spread = shares["means"] / len(asked), of_sum / of_mean
            uses = {
                "mean": Use(share, of_mean, _VALUE_DRIFT, _VALUE_SCATTER),
                "sum": Use(share, of_sum, _COUNT_DRIFT, 1 + spread**2),
            }
            found += [uses[name] for name in asked]
        return found

    def run(self) -> None:
        found, budgets, of = self._found, self._budgets, self._of
        if of in budgets:
            self._counted = counts.count(budgets[of], self._weights)
        if "histogram" in budgets:
            cuts, shifts = below(found.plan.measure, found.plan.edges[1:-1]), self._for_shifts("histogram")
            bins, self._counted = counts.count_bins(budgets["histogram"], self._weights, cuts, self._counted)
            kept, _, losses = self._settle(self._counted)
            by_bin = counts.histogram(shifts, self._setting, self._weights, cuts, bins, kept.mean, losses)
            found.counts |= zip(found.plan.bins, by_bin, strict=True)
        if "means" in budgets:
            self._means()
        if of in budgets:
            assert self._counted is not None
            found.counts[of] = counts.total(self._setting, self._weights, self._counted, *self._settle(self._counted))
        if "quantiles" in budgets:
            self._quantiles()
        assert self._settled is not None
        weights = self._weights
        if weights.profile:
            in_groups = weights.clip / weights.weight[[weights.weight.argmax(), weights.weight.argmin()]]
            found.limits[of] = np.append(in_groups, (weights.clip + self._settled[2].high_clip) / weights.weight.min())

    def _means(self) -> None:
        found, setting, weights, shifts = self._found, self._setting, self._weights, self._for_shifts("means")
        moments = measure_moments(
            self._budgets["means"],
            setting,
            weights,
            self._grid,
            "sum" in found.plan.table.statistics and self._counted is None,
        )
        if self._counted is not None:
            moments = moments.given(moments.count.combined(self._counted))
        self._counted, self._settled = moments.count, None
        kept, _, losses = self._settle(moments.count)
        found.means = Means.estimate(shifts, setting, weights, moments, kept, losses)
        found.contributions = setting.groups.counts_by_cell(kept.mean * (1 + losses.growth)) + 1e-9
        found.limits["values"] = np.array([moments.window.low.min(), moments.window.high.max()])

    def _quantiles(self) -> None:
        plan, setting, weights, grid = self._found.plan, self._setting, self._weights, self._grid
        for_shifts, levels = self._for_shifts("quantiles"), sorted(set(plan.table.quantiles.values()))
        fitted = measure_curves(self._budgets["quantiles"], setting, weights, grid, np.array(levels), self._counted)
        losses = self._losses(fitted.curves.count.mean)
        self._settled = self._settled or (fitted.curves.count, 0 * losses.growth, losses)
        shifts = [(0 * losses.growth, Errors.of_noise(0 * losses.growth))] * 2
        if for_shifts:
            shifts = measure_shifts(for_shifts, weights, grid, fitted.curves, losses)
        by_medians = not weights.weighting.counts.groups.grouping.per_row
        inversion = Inversion(setting, grid, fitted.curves, fitted.pooling, fitted.floor, losses, shifts, by_medians)
        figures = inversion.figures(np.array(levels))
        self._found.quantiles = {name: figures[levels.index(level)] for name, level in plan.table.quantiles.items()}

    def _for_shifts(self, need: str) -> SubBudget | None:
        if self._loss_rounds is None:
            return None
        weights, budget = self._weights, self._budgets[need]
        enough = _SHIFT_NOISE * (weights.size @ weights.weight) / self._loss_rounds.high_clip
        return budget.part(budget.share_for(enough, _SHIFT_SHARES[0], float(np.clip(weights.lost / 2, *_SHIFT_SHARES))))

    def _settle(self, counted: Belief) -> tuple[Belief, Floats, Losses]:
        """The best estimate of what each group kept, the share of it that is borrowed, and what was lost."""
        if self._settled is None:
            kept, borrowed = counts.shrink(self._setting, counted)
            self._settled = kept, borrowed, self._losses(np.maximum(kept.mean, np.sqrt(kept.variance) / 2))
        return self._settled

    def _losses(self, kept: Floats) -> Losses:
        if self._settled:
            return self._settled[2]
        return self._loss_rounds.given(kept) if self._loss_rounds else Losses.none(len(kept))


def _published(plan: TablePlan, budget: SubBudget, grouping: Grouping, sizes: Survey) -> Mask:
    product = plan.product
    wanted: Mask = (plan.cube.level_of == 0) | plan.table.roll_ups
    if not product.min_units:
        return wanted
    suppression = Suppression(plan.cube, grouping, sizes, product.min_units, wanted)
    if product.min_units_rule == "strict":
        return wanted & suppression.strict(budget, RISK / len(product.tables))
    return wanted & suppression.estimated(budget, product.sample)


def _largest(plan: TablePlan, published: Mask, sizes: Survey, most: int) -> Mask:
    if published.sum() <= most:
        return published
    found = np.zeros(len(published), np.bool_)
    found[np.argsort(plan.cube.roll(sizes.size) * published, kind="stable")[-most:]] = True
    return found
