"""One table, from its part of the charge to its estimates."""

from dataclasses import dataclass, field, replace

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import Grouping
from veilpress.products.tables import counts, distinct
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.centring import measure_moments, noise_of_mean, room_of
from veilpress.products.tables.counts import Additive
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.errors import Errors
from veilpress.products.tables.evidence import RISK
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.grid import Grid, Grids
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.history import History
from veilpress.products.tables.inversion import Inversion
from veilpress.products.tables.knots import below
from veilpress.products.tables.limits import knots_for
from veilpress.products.tables.losses import Losses, LossRounds
from veilpress.products.tables.means import Means
from veilpress.products.tables.plan import Counted, TablePlan
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.population import Population
from veilpress.products.tables.quantiles import measure_curves, measure_shifts
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.shrunk_counts import ShrunkCounts
from veilpress.products.tables.suppression import Suppression
from veilpress.products.tables.survey import Survey, survey
from veilpress.products.tables.weights import Use, Weights, choose_weights, with_case_weights
from veilpress.spec.products.tables import COUNTS

_SHIFT_SHARES, _SHIFT_NOISE = (0.01, 0.12), 0.002
"""What a statistic spends on how the lost contributions differ, as the loss grows, and the noise that is low enough, as
a share of all that is counted. Tuned on payroll."""
_ORDINARY_FOR_SHIFTS = 0.6
"""The same on the allowance, as a share of the statistic's ordinary charge. The rest goes on how much is lost."""
_COUNT_NOISE, _QUANTILE_NOISE, _COUNT_DRIFT, _VALUE_DRIFT, _VALUE_SCATTER = 1.2, 2.4, 0.2, 0.09, 0.5
"""See `Use`. The noises allow for the rounds on the loss, and the rest is tuned on the calibration benchmark."""
_KNOTS_FOR_MEANS = 32


@dataclass
class Estimates:
    """A table's statistics of one measure, before they are made to agree with other tables'."""

    plan: TablePlan
    groups: Groups
    rho_for_min_units: float
    cut_short: bool
    """Whether its smallest rows were left out to stay within the memory limit."""
    counts: dict[str, Additive] = field(default_factory=dict)
    """The bins, as far as they are asked for. The first measure also has `units`, `rows` and `weighted`."""
    distinct: list[Figures] = field(default_factory=list)
    """The roll-ups' `distinct_units`, level by level, where they differ from `units`."""
    means: Means | None = None
    contributions: Floats | None = None
    """Each cell's, as the means' own round counted them."""
    quantiles: dict[str, Figures] = field(default_factory=dict)
    limits: dict[str, Floats] = field(default_factory=dict)
    """For the manifest: the most that a unit counts for, and the range of values that are taken as they are."""

    def distinct_units(self, units: Figures) -> Figures:
        """For the cells, whose `units` they are, and for the roll-ups that were measured."""
        cells = units.stacked()[:, self.groups.rows < self.plan.cube.cells]
        return Figures(*np.hstack([cells, *(each.stacked() for each in self.distinct)]))


def measure_table(
    plan: TablePlan, budget: SubBudget, population: Population, grids: Grids, history: History, most_rows: int
) -> list[Estimates]:
    """Spend all of the budget. There is one result for each measure."""
    product, needs, grouping = plan.product, plan.needs, plan.grouping
    needs_clip = bool(population.sizes or plan.overlapping)
    # Counts of equal units with no minimum are all measured, and alike, whatever the cells' sizes.
    needed = bool(product.min_units or needs.keys() - {"units", "rows", "histogram"} or needs_clip)
    sizes = survey(budget, plan.cube, grouping, population.units, needed)
    before = budget.rho
    published = _published(plan, budget, grouping, sizes, history)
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
        needs_clip,
    )

    cut_short, by_counted = bool(published.sum() > most_rows), dict[Counted, dict[str, float]]()
    found = [Estimates(one, groups, float(before - budget.rho), cut_short) for one in plan.by_measure]
    claim = needs.pop("distinct_units", 0.0)
    if claim and (groups.rows >= plan.cube.cells).any():
        for of_level, part in distinct.by_level(budget.part(claim / (claim + sum(needs.values()))), setting):
            level = Estimates(found[0].plan, of_level.groups, 0.0, False)
            _Rounds([level], of_level, part, "units", {"units": 1.0}).run()
            found[0].distinct.append(level.counts["units"].figures)
    for need, claim in needs.items():
        by_counted.setdefault(plan.counted(need), {})[need] = claim
    parts = budget.divide({of: sum(claims.values()) for of, claims in by_counted.items()})
    for of, claims in by_counted.items():
        _Rounds(found, setting, parts[of], of, claims).run()
    return found


class _Rounds:
    """The statistics that count the same thing, and so share their weights, their losses and their count."""

    def __init__(
        self, found: list[Estimates], setting: Setting, budget: SubBudget, of: Counted, claims: dict[str, float]
    ):
        if of == "weighted":
            setting = with_case_weights(budget, setting)
        self._found, self._setting, self._of = found, setting, of
        of_values = claims.keys() - set(COUNTS)
        grouping = replace(setting.grouping, per_row=setting.grouping.per_row or (of != "units" and bool(of_values)))
        self._grids: dict[str | None, Grid] = {}
        if claims.keys() & {"means", "quantiles"}:
            knots = (
                knots_for(len(setting.groups), len(setting.groups.rows)) if "quantiles" in claims else _KNOTS_FOR_MEANS
            )
            # The first measure comes last, so that its rows are still grouped for the rounds that follow.
            for plan in (each.plan for each in reversed(found)):
                name = plan.measure_name
                self._grids[name] = setting.grids.grid(budget, replace(grouping, measure=name), plan.measure, knots)

        uses = self._uses(claims)
        adding = sum(use.share for use in uses if use.drift == _COUNT_DRIFT)
        self._weights = weights = choose_weights(budget, setting, grouping, of, uses)
        for_shifts = {
            need: budget.ordinary.part(_ORDINARY_FOR_SHIFTS * claim / sum(claims.values()))
            for need, claim in claims.items()
            if budget.ordinary and need in of_values
        }
        self._loss_rounds = LossRounds.measure(budget, setting, weights, adding) if weights.profile else None
        self._budgets = budget.divide(claims)
        for need, part in for_shifts.items():
            self._budgets[need].ordinary = part
        self._counted: Belief | None = None
        self._settled: tuple[ShrunkCounts, Losses] | None = None

    def _uses(self, claims: dict[str, float]) -> list[Use]:
        shares = {need: claim / sum(claims.values()) for need, claim in claims.items()}
        found = [Use(shares[need], _COUNT_NOISE, _COUNT_DRIFT) for need in shares if need in COUNTS]
        shares = {need: share / len(self._found) for need, share in shares.items()}
        for plan in (each.plan for each in self._found):
            if "histogram" in shares:
                found.append(Use(shares["histogram"], _COUNT_NOISE * len(plan.bins), _COUNT_DRIFT, len(plan.bins)))
            if "quantiles" in shares:
                found.append(Use(shares["quantiles"], _QUANTILE_NOISE, _VALUE_DRIFT, _VALUE_SCATTER))
            if "means" in shares:
                asked = [name for name in ("mean", "sum") if name in plan.table.statistics]
                of_mean, of_sum = noise_of_mean(grid := self._grids[plan.measure_name])
                share, spread = shares["means"] / len(asked), of_sum / of_mean
                uses = {
                    "mean": Use(share, of_mean, _VALUE_DRIFT * room_of(grid), _VALUE_SCATTER),
                    "sum": Use(share, of_sum, _COUNT_DRIFT, 1 + spread**2),
                }
                found += [uses[name] for name in asked]
        return found

    def run(self) -> None:
        """One measure after another. Each one's rounds count the contributions again, and so sharpen the count."""
        budgets, of, weights, first = self._budgets, self._of, self._weights, self._found[0]
        if of in budgets:
            self._counted = counts.count(budgets[of], weights)
        for place, found in enumerate(self._found):
            own = {need: budgets[need].part(1 / (len(self._found) - place)) for need in budgets if need not in COUNTS}
            name, history = found.plan.measure_name, self._setting.history
            setting = replace(self._setting, history=replace(history, prefix=found.plan.column("")))
            of_measure = weights.of_measure(name)
            if "histogram" in own:
                self._histogram(found, own["histogram"], setting, of_measure)
            if "means" in own:
                self._means(found, own["means"], setting, of_measure)
            if of in budgets and found is self._found[-1]:
                assert self._counted is not None
                first.counts[of] = counts.total(setting, weights, *self._settle(self._counted))
            if "quantiles" in own:
                self._quantiles(found, own["quantiles"], setting, of_measure)
        assert self._settled is not None
        if weights.profile:
            in_groups = weights.clip / weights.weight[[weights.weight.argmax(), weights.weight.argmin()]]
            first.limits[of] = np.append(in_groups, (weights.clip + self._settled[1].high_clip) / weights.weight.min())

    def _histogram(self, found: Estimates, budget: SubBudget, setting: Setting, weights: Weights) -> None:
        cuts, shifts = below(found.plan.measure, found.plan.edges[1:-1]), self._for_shifts(budget)
        bins, counted = counts.count_bins(budget, weights, cuts, self._counted)
        self._counted, self._settled = counted, None
        kept, losses = self._settle(counted)
        topics = [f"{self._of} from {low:.12g} to {high:.12g}" for low, high in found.plan.bins.values()]
        by_bin = counts.histogram(shifts, setting, weights, cuts, topics, bins, kept.best.mean, losses)
        found.counts |= zip(found.plan.bins, by_bin, strict=True)

    def _means(self, found: Estimates, budget: SubBudget, setting: Setting, weights: Weights) -> None:
        grid = self._grids[found.plan.measure_name]
        shifts = self._for_shifts(budget, room_of(grid))
        sums = "sum" in found.plan.table.statistics and self._counted is None
        moments = measure_moments(budget, setting, weights, grid, sums)
        if self._counted is not None:
            moments = moments.given(moments.count.combined(self._counted))
        self._counted, self._settled = moments.count, None
        kept, losses = self._settle(moments.count)
        found.means = Means.estimate(shifts, setting, weights, moments, kept.best, losses)
        found.contributions = setting.groups.counts_by_cell(kept.best.mean * (1 + losses.growth)) + 1e-9
        limits = np.array([moments.window.low.min(), moments.window.high.max()])
        self._found[0].limits[found.plan.column("values")] = limits

    def _quantiles(self, found: Estimates, budget: SubBudget, setting: Setting, weights: Weights) -> None:
        plan, grid = found.plan, self._grids[found.plan.measure_name]
        for_shifts, levels = self._for_shifts(budget), sorted(set(plan.table.quantiles.values()))
        fitted = measure_curves(budget, setting, weights, grid, np.array(levels), self._counted)
        losses = self._losses(fitted.curves.count.mean)
        self._settled = self._settled or (
            ShrunkCounts(fitted.curves.count, 0 * losses.growth, fitted.curves.count),
            losses,
        )
        shifts = [(0 * losses.growth, Errors.of_noise(0 * losses.growth))] * 2
        if for_shifts:
            shifts = measure_shifts(for_shifts, weights, grid, fitted.curves, losses)
        inversion = Inversion(setting, grid, fitted.curves, fitted.pooling, fitted.floor, losses, shifts)
        figures = inversion.figures(np.array(levels))
        found.quantiles = {name: figures[levels.index(level)] for name, level in plan.table.quantiles.items()}

    def _for_shifts(self, budget: SubBudget, room: float = 1.0) -> SubBudget | None:
        if self._loss_rounds is None:
            return None
        if budget.ordinary:
            return budget.ordinary.part(1)
        weights = self._weights
        enough = _SHIFT_NOISE * float(weights.size @ weights.weight) / self._loss_rounds.high_clip
        return budget.part(
            budget.share_for(enough, _SHIFT_SHARES[0], float(np.clip(room * weights.lost / 2, *_SHIFT_SHARES)))
        )

    def _settle(self, counted: Belief) -> tuple[ShrunkCounts, Losses]:
        """What each group kept, and what it lost."""
        if self._settled is None:
            kept = ShrunkCounts.of(self._setting, counted)
            losses = self._losses(np.maximum(kept.best.mean, np.sqrt(kept.best.variance) / 2))
            self._settled = kept.with_history(self._setting, self._of, losses), losses
        return self._settled

    def _losses(self, kept: Floats) -> Losses:
        if self._settled:
            return self._settled[1]
        return self._loss_rounds.given(kept) if self._loss_rounds else Losses.none(len(kept))


def _published(plan: TablePlan, budget: SubBudget, grouping: Grouping, sizes: Survey, history: History) -> Mask:
    product = plan.product
    wanted = plan.levels[plan.cube.level_of]
    if not product.min_units:
        return wanted
    suppression = Suppression(plan.cube, grouping, sizes, product.min_units, wanted)
    if product.min_units_rule == "strict":
        return wanted & suppression.strict(budget, RISK / len(product.tables), history)
    return wanted & suppression.estimated(budget, product.sample)


def _largest(plan: TablePlan, published: Mask, sizes: Survey, most: int) -> Mask:
    if published.sum() <= most:
        return published
    found = np.zeros(len(published), np.bool_)
    found[np.argsort(plan.cube.roll(sizes.size) * published, kind="stable")[-most:]] = True
    return found
