"""Rehearsing a product at one setting, and comparing what it would publish with the true values."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from veilpress.arrays import Floats
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.assess.truth import Truth
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Result
from veilpress.spec.budget import CostSpec
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec


@dataclass(frozen=True, order=True)
class TrialSetting:
    rho: Decimal
    min_units: int
    sample: float


@dataclass(frozen=True)
class Score:
    """Of one table's finest cells, over all repeats."""

    error: float | None
    """The mean relative error of the published figures, if there were any."""
    error_p95: float | None
    published: float
    eligible: int
    """The cells that truly have `min_units` units, and one at least."""

    @property
    def share(self) -> float:
        return min(self.published / self.eligible, 1.0) if self.eligible else 0.0


@dataclass(frozen=True)
class Trial:
    setting: TrialSetting
    tables: dict[str, Score]

    @property
    def error(self) -> float | None:
        """That of the worst table, if every table has one."""
        errors = [score.error for score in self.tables.values() if score.error is not None]
        return max(errors) if len(errors) == len(self.tables) else None

    @property
    def share(self) -> float:
        return min(score.share for score in self.tables.values())


class Trials:
    """Each setting is tried once, however often it is asked for."""

    def __init__(self, spec: Spec, name: str, period: Period, snapshot: pa.Table, repeats: int) -> None:
        product = spec.products[name]
        assert isinstance(product, TablesSpec)
        self.product = product
        self._spec, self._name, self._period, self._snapshot, self._repeats = spec, name, period, snapshot, repeats
        self._truths = {table: Truth(TablePlan(spec, product, table), snapshot) for table in product.tables}
        self._tried: dict[TrialSetting, Trial] = {}

    def at(self, setting: TrialSetting) -> Trial:
        if setting not in self._tried:
            keys = {"cost": CostSpec(rho=setting.rho), "min_units": setting.min_units, "sample": setting.sample}
            spec = self._spec.changed(products={self._name: self.product.model_copy(update=keys)})
            results = [
                rehearse(spec, self._name, self._period, self._snapshot, noise=SimulatedNoise())
                for _ in range(self._repeats)
            ]
            scores = {name: score(truth, results, setting.min_units) for name, truth in self._truths.items()}
            self._tried[setting] = Trial(setting, scores)
        return self._tried[setting]


def score(truth: Truth, results: list[Result], min_units: int) -> Score:
    both = pd.concat([truth.beside(result) for result in results])
    both = both[both["cell"] & (both["distinct"] > 0)]
    errors = _relative_errors(truth.plan, both)
    eligible = int((truth.values["cell"] & (truth.values["distinct"] >= max(min_units, 1))).sum())
    if not errors.size:
        return Score(None, None, len(both) / len(results), eligible)
    return Score(float(errors.mean()), float(np.quantile(errors, 0.95)), len(both) / len(results), eligible)


def _relative_errors(plan: TablePlan, both: pd.DataFrame) -> Floats:
    """A bin is compared with its whole histogram, and an amount near 0 with a hundredth of its bounds' range."""
    errors = []
    for name in plan.statistics:
        true = both[f"{name}_true"].to_numpy(np.float64)
        size = np.abs(true)
        if name in plan.bins:
            size = both[[f"{each}_true" for each in plan.bins]].to_numpy(np.float64).sum(axis=1)
        elif name in plan.table.amounts and plan.measure.scale == "linear":
            size = np.maximum(size, np.ptp(plan.measure.bounds) / 100)
        errors.append(np.abs(both[name].to_numpy(np.float64) - true) / size)
    found: Floats = np.concatenate(errors)
    return found[~np.isnan(found)]
