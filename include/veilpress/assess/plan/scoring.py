"""How far simulated releases of a table are from its true values.

A statistic's error is the weighted absolute percentage error, Σ |published − true| / Σ |true| over the finest cells.
Unlike a mean of each cell's ratio it is defined where a rate or a count is 0, and a rate that is published as 0 has an
error of 100% however small it is.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from veilpress.assess.true_indicators import TrueIndicator
from veilpress.assess.truth import Truth
from veilpress.publish.result import Result


@dataclass(frozen=True)
class Accuracy:
    """Of one statistic, over all repeats. A histogram's bins count as one statistic."""

    miss: float
    """The mean of |published − true|."""
    miss_p95: float
    size: float
    """The mean of |true|, which is above 0."""
    flagged: float
    """The share of the figures that carry a flag."""

    @property
    def error(self) -> float:
        return self.miss / self.size


@dataclass(frozen=True)
class Score:
    """Of one table's finest cells."""

    statistics: dict[str, Accuracy | None]
    """None where no figure was published, or the true values of all are 0."""
    published: float
    """How many of the eligible cells have all their figures, on average."""
    eligible: float
    """The cells that truly have `min_units` units, and one at least."""

    @property
    def worst(self) -> str:
        """The statistic with the largest error. An accurate count must not hide a poor rate beside it."""
        return max(self.statistics, key=lambda name: each.error if (each := self.statistics[name]) else math.inf)

    @property
    def error(self) -> float | None:
        return worst.error if (worst := self.statistics[self.worst]) else None

    @property
    def share(self) -> float:
        return self.published / self.eligible if self.eligible else 0.0


def score(truth: Truth, results: Sequence[Result], min_units: int) -> Score:
    plan = truth.plan
    both = pd.concat([truth.beside(result) for result in results])
    both = both[both["cell"]]
    columns = {
        one.column(name): [one.column(each) for each in (one.bins if name == "histogram" else [name])]
        for one in plan.by_measure
        for name in plan.table.statistics
    }
    whole = both[plan.statistics].notna().all(axis=1) & (both["distinct"] >= max(min_units, 1))
    return Score(
        {name: _accuracy(both, each, additive=name not in plan.averages) for name, each in columns.items()},
        int(whole.sum()) / len(results),
        eligible_cells(truth, min_units),
    )


def pooled(scores: Sequence[Score]) -> Score:
    """The mean over several periods. A statistic counts in those in which it has a figure."""

    def mean(name: str) -> Accuracy | None:
        known = [astuple(each) for score in scores if (each := score.statistics[name])]
        return Accuracy(*map(float, np.mean(known, axis=0))) if known else None

    published, eligible = np.mean([(each.published, each.eligible) for each in scores], axis=0)
    return Score({name: mean(name) for name in scores[0].statistics}, float(published), float(eligible))


def published_cells(truth: Truth, result: Result) -> set[tuple[str, ...]]:
    """The codes of the finest cells that have a row."""
    rows = next(each for each in result.tables if each.name == truth.plan.name).data.select(truth.keys).to_pylist()
    return {tuple(row.values()) for row in rows if None not in row.values()}


def score_indicator(true: TrueIndicator, results: Sequence[Result]) -> Accuracy | None:
    """In its finest rows."""
    tables = [each.data for result in results for each in result.tables if each.name == true.plan.name]
    both = pd.concat([each.to_pandas().assign(value_true=true.by_node[true.nodes(each)]) for each in tables])
    return _accuracy(both[both[true.plan.keys].notna().all(axis=1)], ["value"], additive=False)


def eligible_cells(truth: Truth, min_units: int) -> int:
    return int((truth.values["cell"] & (truth.values["distinct"] >= max(min_units, 1))).sum())


def _accuracy(both: pd.DataFrame, columns: list[str], *, additive: bool) -> Accuracy | None:
    """A cell with no rows has a true count or sum, which is 0, but no true mean or quantile."""
    true = both[[f"{name}_true" for name in columns]].to_numpy(np.float64)
    true = np.nan_to_num(true) if additive else true
    misses = np.abs(both[columns].to_numpy(np.float64) - true)
    known = ~np.isnan(misses)
    if not true[known].any():
        return None
    flagged = both.reindex(columns=[f"{name}_flag" for name in columns]).to_numpy(object, na_value="") != ""
    return Accuracy(
        float(misses[known].mean()),
        float(np.quantile(misses[known], 0.95)),
        float(np.abs(true[known]).mean()),
        float(flagged[known].mean()),
    )
