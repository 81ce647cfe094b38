"""Rehearsing a product at one setting, and comparing what it would publish with the true values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

from veilpress.assess.plan.scoring import Accuracy, Score, eligible_cells, score, score_indicator
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.assess.true_indicators import TrueIndicator
from veilpress.assess.truth import Truth
from veilpress.pipeline.kinds import measured_kind
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.tables.indicators.plan import IndicatorPlan
from veilpress.products.tables.plan import TablePlan
from veilpress.spec.budget import LEAST_RHO, AllowanceSpec, CostSpec
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec

FEWEST_REPEATS, _MOST_REPEATS = 3, 30
_FIGURES_WANTED = 200
"""The mean of this many absolute normal errors has a standard error of 5%: √(π/2 − 1) / √200."""
_MOST_ROWS_A_SETTING = 1_000_000
"""Repeats beyond the fewest stop here, which keeps a setting to seconds."""


@dataclass(frozen=True, order=True)
class TrialSetting:
    rho: Decimal
    min_units: int
    sample: float
    allowance_part: Fraction = Fraction(0)
    """A release on the allowance has no guarantee apart from it, so its `rho` is the whole allowance and its ordinary
    charge together. This is the allowance's part of that."""

    @property
    def allowance(self) -> Fraction:
        return Fraction(self.rho) * self.allowance_part

    @property
    def ordinary(self) -> Fraction:
        return Fraction(self.rho) - self.allowance


@dataclass(frozen=True)
class Trial:
    setting: TrialSetting
    tables: dict[str, Score]
    indicators: dict[str, Accuracy | None] = field(default_factory=dict)
    """They have no part in the goal: a gap near 0 has a large relative error at any cost."""

    @property
    def error(self) -> float | None:
        """That of the worst table, if every table has one."""
        return self.tables[self.worst].error

    @property
    def worst(self) -> str:
        """The table with the largest error."""
        return max(self.tables, key=lambda name: math.inf if (error := self.tables[name].error) is None else error)

    @property
    def share(self) -> float:
        return min(score.share for score in self.tables.values())


def priced(spec: Spec, settings: Mapping[str, TrialSetting]) -> Spec:
    """The spec with just these products, each at its setting."""
    products, budget = {}, spec.budget
    for name, setting in settings.items():
        product = spec.products[name]
        assert isinstance(product, TablesSpec)
        if setting.allowance:
            budget = budget.model_copy(update={"allowance": AllowanceSpec(rho=as_decimal(setting.allowance))})
        cost = CostSpec(rho=as_decimal(setting.ordinary), allowance=product.cost.allowance)
        keys = {"cost": cost, "min_units": setting.min_units, "sample": setting.sample}
        products[name] = _at_once(product).model_copy(update=keys)
    return spec.changed(products=products, budget=budget)


def as_decimal(rho: Fraction) -> Decimal:
    return max(Decimal(rho.numerator) / rho.denominator, LEAST_RHO)


def _at_once(product: TablesSpec) -> TablesSpec:
    """A trial scores one period, so a year's figure is tried as that period's. A whole year's error is no larger."""
    indicators = {key: each.model_copy(update={"over": None}) for key, each in product.indicators.items()}
    return product.model_copy(update={"indicators": indicators})


class Trials:
    """Each setting is tried once, however often it is asked for."""

    def __init__(self, spec: Spec, name: str, period: Period, snapshot: pa.Table, repeats: int | None) -> None:
        product = spec.products[name]
        assert isinstance(product, TablesSpec)
        measured_kind(spec, name, period).check()
        self.product = product = _at_once(product)
        self._spec, self._name, self._period, self._snapshot = spec, name, period, snapshot
        self._truths = {table: Truth(TablePlan(spec, product, table), snapshot) for table in product.tables}
        self._indicators = [
            TrueIndicator(IndicatorPlan(self._truths[each.table].plan, key, period), [self._truths[each.table]])
            for key, each in product.indicators.items()
        ]
        self._tried: dict[TrialSetting, Trial] = {}
        self.repeats = repeats or self._enough_repeats()

    def at(self, setting: TrialSetting) -> Trial:
        if setting not in self._tried:
            spec = priced(self._spec, {self._name: setting})
            results = [
                rehearse(spec, self._name, self._period, self._snapshot, noise=SimulatedNoise())
                for _ in range(self.repeats)
            ]
            scores = {name: score(truth, results, setting.min_units) for name, truth in self._truths.items()}
            indicators = {each.plan.name: score_indicator(each, results) for each in self._indicators}
            self._tried[setting] = Trial(setting, scores, indicators)
        return self._tried[setting]

    def _enough_repeats(self) -> int:
        """A table of few cells needs more, or its error would be a matter of luck."""
        cells = min(eligible_cells(truth, self.product.min_units) for truth in self._truths.values())
        affordable = _MOST_ROWS_A_SETTING // max(len(self._snapshot), 1)
        return max(FEWEST_REPEATS, min(math.ceil(_FIGURES_WANTED / max(cells, 1)), affordable, _MOST_REPEATS))
