"""From a table's figures, in one period or in all of a year's, to an indicator's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilpress.arrays import Integers
from veilpress.products.quotients import Interval
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.indicators.operands import Operand, Range, added, cautions, divided, subtracted
from veilpress.products.tables.indicators.plan import IndicatorPlan, is_own_count
from veilpress.products.tables.indicators.sources import Source
from veilpress.products.tables.plan import TablePlan

_IN_A_CONTRAST = 0.5
"""The correlation of the errors that two rows share. Their cause is one, but it may well bear harder on the one group,
and a contrast must not count on it cancelling. Tuned on the calibration benchmark."""
_OWN_BIAS_STAYS = 0.5
"""The correlation of a row's own bias between periods, as for a change."""


@dataclass(frozen=True)
class Working:
    plan: IndicatorPlan
    published: Integers
    """The nodes that the table has rows for in this release."""
    sources: Sequence[Source]
    """This release's is the last."""

    def result(self) -> tuple[Integers, Operand]:
        """For each of the indicator's rows, a node of the table that has its codes, and its figure."""
        spec = self.plan.spec
        if spec.comparison:
            return self._compared(spec.comparison[0])
        if spec.standardise:
            return self._standardised()
        if spec.population:
            people = self.plan.population_of(self._nodes)
            peopled = np.flatnonzero(people > 0)
            return self._nodes[peopled], self._total(spec.statistic)[peopled].times(spec.per / people[peopled])
        if spec.divided_by:
            return self._nodes, self._quotient(spec.statistic, spec.divided_by).times(spec.per)
        return self._nodes, self._total(spec.statistic)

    @cached_property
    def _nodes(self) -> Integers:
        """Those that have a row in every period."""
        names = self.plan.table.cube.names(self.published)
        return self.published[np.logical_and.reduce([np.isin(names, each.names) for each in self.sources])]

    @cached_property
    def _names(self) -> Integers:
        return self.plan.table.cube.names(self._nodes)

    def _by_period(self, statistic: str, mean: bool = False) -> list[Operand]:
        covers = self.sources[-1].coverage(self._names)
        return [source.operand(statistic, self._names, covers, mean) for source in self.sources]

    def _total(self, statistic: str) -> Operand:
        return _over_periods(self._by_period(statistic), _limits(self.plan.table, statistic))

    def _compared(self, kind: str) -> tuple[Integers, Operand]:
        assert self.plan.compared is not None
        (dimension, step, groups), cube = self.plan.compared, self.plan.table.cube
        steps, code = cube.places(self._nodes)[dimension]
        sides = [np.flatnonzero((steps == step) & (cube.parents[dimension][step][code] == each)) for each in groups]
        _, *paired = np.intersect1d(self._remaining[sides[0]], self._remaining[sides[1]], return_indices=True)
        order = np.argsort(paired[0])
        rows = [side[each[order]] for side, each in zip(sides, paired, strict=True)]
        figures = self._total(self.plan.spec.statistic)
        first, second = figures[rows[0]], figures[rows[1]]
        correlation = _IN_A_CONTRAST * np.sqrt(first.shared * second.shared)
        found = (subtracted if kind == "difference" else divided)(first, second, correlation)
        if kind == "gap":
            found = found.having(1 - found.value, Interval(1 - found.centre, 1 - found.high, 1 - found.low))
        return self._nodes[rows[0]], found

    def _standardised(self) -> tuple[Integers, Operand]:
        """The strata's rates, weighted by the standard. A row needs every stratum that has any weight."""
        plan, cube = self.plan, self.plan.table.cube
        places, people = cube.places(self._nodes), plan.population_of(self._nodes)
        steps, codes = zip(*(places[name] for name in plan.consumed), strict=True)
        weight = plan.standard[np.ravel_multi_index(codes, [len(cube.dimensions[name]) for name in plan.consumed])]
        terms = np.flatnonzero(~np.any(steps, axis=0) & (weight > 0) & (people > 0))
        _, number, strata = np.unique(self._remaining[terms], return_inverse=True, return_counts=True)
        terms = terms[strata[number] == np.count_nonzero(plan.standard)]
        _, first, number = np.unique(self._remaining[terms], return_index=True, return_inverse=True)
        rates = self._total(plan.spec.statistic)[terms].times(plan.spec.per * weight[terms] / people[terms])
        found = added(rates, number, rates.shared, _limits(plan.table, plan.spec.statistic))
        return self._nodes[terms[np.sort(first)]], found[np.argsort(first)]

    @cached_property
    def _remaining(self) -> Integers:
        """For each row, a number that is the same for rows that differ only in the dimensions that are consumed."""
        cube, found = self.plan.table.cube, np.zeros(len(self._nodes), np.int64)
        for name, (steps, code) in cube.places(self._nodes).items():
            if name not in self.plan.consumed:
                groups = np.array(cube.parents[name])
                found = (found * len(groups) + steps) * groups.shape[1] + groups[steps, code]
        return found

    def _quotient(self, top: str, bottom: str) -> Operand:
        table, totals = self.plan.table, (self._total(top), self._total(bottom))
        one, statistic = table.resolve(top)
        if statistic in one.bins and is_own_count(table, bottom):
            return _share(*totals, len(one.bins))
        found = divided(*totals, 0.0)
        if not all(table.resolve(name)[1] == "sum" or is_own_count(table, name) for name in (top, bottom)):
            return found
        by_means = self._by_means(top, bottom)
        with np.errstate(invalid="ignore"):
            width = by_means.high - by_means.low
            better = np.isfinite(width) & ((len(self.sources) == 1) | (width < found.high - found.low))
        return replace(_chosen(better, by_means, found), value=found.value)

    def _by_means(self, top: str, bottom: str) -> Operand:
        """A sum is its count times its mean. So the count's error cancels, however large, and the means' remain.

        A year's quotient is the mean of its periods', weighted by their bottoms, which are in doubt too.
        """
        tops, bottoms = (self._by_period(name, mean=True) for name in (top, bottom))
        quotients, weights = [divided(*each, 0.0) for each in zip(tops, bottoms, strict=True)], self._by_period(bottom)
        with np.errstate(all="ignore"):
            whole = sum(each.value for each in weights)
            parts = [each.times(weight.value / whole) for each, weight in zip(quotients, weights, strict=True)]
            found = _over_periods(parts, (-np.inf, np.inf))
            moved = [
                (each.centre - found.centre) * weight.below for each, weight in zip(quotients, weights, strict=True)
            ]
            doubt, centre = np.linalg.norm(moved, axis=0) / whole, found.centre
            low, high = centre - np.hypot(centre - found.low, doubt), centre + np.hypot(found.high - centre, doubt)
        known = np.logical_and.reduce([each.value > 0 for each in weights])
        low = np.where(known, np.maximum(low, np.min([each.low for each in quotients], axis=0)), np.nan)
        high = np.minimum(high, np.max([each.high for each in quotients], axis=0))
        return found.having(found.value, Interval(centre, low, high))


def _over_periods(parts: Sequence[Operand], limits: Range) -> Operand:
    """Noise is new in each period. What all rows share is taken to be the same in every period too."""
    if len(parts) == 1:
        return parts[0]
    terms, rows = Operand.joined(parts), np.tile(np.arange(len(parts[0].value)), len(parts))
    return added(terms, rows, terms.shared + _OWN_BIAS_STAYS * (terms.lasting - terms.shared).clip(0), limits)


def _share(part: Operand, whole: Operand, bins: int) -> Operand:
    """A bin as a share of its count. The count's noise is that of all the bins, and both lose the same units."""
    with np.errstate(all="ignore"):
        noise = (whole.above * (1 - whole.lasting) / (bins * part.above)).clip(0, 1)
    correlation = np.nan_to_num(noise) + _IN_A_CONTRAST * np.sqrt(part.lasting * whole.lasting)
    found = divided(part, whole, correlation.clip(0, _IN_A_CONTRAST))
    return found.having(found.value, Interval(found.centre, found.low.clip(0, 1), found.high.clip(0, 1)))


def _chosen(first: Mask, one: Operand, other: Operand) -> Operand:
    return cautions(Operand(*np.where(first, one.stacked(), other.stacked())), other)


def _limits(table: TablePlan, column: str) -> Range:
    one, statistic = table.resolve(column)
    least, most = one.measure.bounds if statistic == "sum" else (0, 1)
    return 0 if least >= 0 else -np.inf, 0 if most <= 0 else np.inf
