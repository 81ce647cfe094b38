"""Repeating a case's release, and what the repeats show of each kind of statistic."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import binom

from harness.calibration.plain import Plain
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.assess.truth import Truth
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec

FIRST = Period.parse("2024Q1")
_RARELY = 0.75
_SMALL = 0.25
"""An error is relative to the true value, or to this share of the rows' median true value if that is more."""


@dataclass(frozen=True)
class Score:
    table: str
    kind: str
    rows: str
    """`cells` or `roll-ups`."""
    figures: int
    """In all the draws together."""
    coverage: float
    rarely_held: float
    """The share of rows whose interval held in under 75% of their draws, less what chance gives at 90%."""
    badly_wrong: float
    error: float
    plain_error: float
    width: float
    at_least: float
    distinct_rows: int


@dataclass(frozen=True)
class Judged:
    """One table of a spec, with its true values by node."""

    plan: TablePlan
    snapshot: pa.Table

    @cached_property
    def truth(self) -> Truth:
        return Truth(self.plan, self.snapshot)

    @cached_property
    def _index(self) -> pd.Index:
        keys = self.plan.cube.keys(np.arange(self.plan.cube.nodes))
        return _names(
            pa.table({name: pa.array(texts).take(pa.array(at, mask=at < 0)) for name, (texts, at) in keys.items()})
        )

    def nodes(self, rows: pa.Table) -> np.ndarray:
        return (
            self._index.get_indexer(_names(rows.select(self.truth.keys)))
            if self.truth.keys
            else np.zeros(len(rows), int)
        )

    @cached_property
    def true(self) -> dict[str, np.ndarray]:
        values = self.truth.values
        nodes, found = self.nodes(pa.Table.from_pandas(values)), {}
        for name in self.plan.statistics:
            found[name] = np.full(self.plan.cube.nodes, np.nan if name in self.plan.averages else 0.0)
            found[name][nodes] = values[name]
        return found


def _names(keys: pa.Table) -> pd.Index:
    texts = [column.cast(pa.string()).fill_null("") for column in keys.columns]
    return pd.Index(pc.binary_join_element_wise(*texts, "\0").to_pylist())


def series(spec: Spec, snapshots: Sequence[pa.Table], seed: int) -> Result:
    """The last of one release for each snapshot."""
    [product], earlier = spec.products, None
    for number, snapshot in enumerate(snapshots):
        result = rehearse(spec, product, FIRST.shifted(number), snapshot, earlier, SimulatedNoise(100 * seed + number))
        earlier = Earlier(FIRST.shifted(number), result.carried)
    return result


def calibrate(spec: Spec, snapshots: Sequence[pa.Table], draws: int, beside_plain: bool = True) -> Iterator[Score]:
    """Scores of the last release, and of its changes if there is one before it."""
    [product] = spec.products.values()
    results = [series(spec, snapshots, seed) for seed in range(draws)]
    return scored(spec, product, snapshots, results, beside_plain)


def scored(
    spec: Spec, product: TablesSpec, snapshots: Sequence[pa.Table], results: Sequence[Result], beside_plain: bool = True
) -> Iterator[Score]:
    """`results` are draws of the last snapshot's release."""
    for place, name in enumerate(product.tables):
        judged = [Judged(TablePlan(spec, product, name), snapshot) for snapshot in snapshots[-2:]]
        now, tables = judged[-1], [result.tables[place].data for result in results]
        nodes, by_kind = [now.nodes(table) for table in tables], defaultdict(dict)
        for statistic, true in now.true.items():
            one, bare = now.plan.resolve(statistic)
            kind = "quantiles" if bare in one.table.quantiles else bare.partition("_")[0]
            by_kind[one.measure_name, kind][statistic] = true
            if len(judged) > 1:
                by_kind[one.measure_name, f"{kind} change"][f"{statistic}_change"] = true - judged[0].true[statistic]
        method = [result.method["tables"][name] for result in results]
        rho = np.mean([each["rho"] - each.get("rho_for_min_units", 0) for each in method])
        rho /= sum(" " not in kind for _, kind in by_kind)
        of_measure = {
            one.measure_name: now if one is now.plan else replace(now, plan=one) for one in now.plan.by_measure
        }
        for (measure, kind), true in by_kind.items():
            sizes = {column: np.abs(now.true[column.removesuffix("_change")]) for column in true}
            if kind.startswith("histogram"):  # An empty bin of a large row is judged by the size of its other bins.
                usual = _SMALL * np.mean(list(sizes.values()), axis=0)
                sizes = {column: np.maximum(size, usual) for column, size in sizes.items()}
            plain_rho = rho if beside_plain and " " not in kind else 0
            yield from _scores(of_measure[measure], kind, tables, nodes, true, sizes, plain_rho)


def _scores(
    judged: Judged, kind: str, tables: list, nodes: list, true: dict, sizes: dict, rho: float
) -> Iterator[Score]:
    cube, node = judged.plan.cube, np.concatenate(nodes)
    value, low, high = (
        np.array([np.concatenate([table[name + end].to_numpy().astype(float) for table in tables]) for name in true])
        for end in ("", "_low", "_high")
    )
    truth, size = (np.array([each[node] for each in by_name.values()]) for by_name in (true, sizes))
    known, open_ended, high = ~np.isnan(truth + value), np.isnan(high), np.nan_to_num(high, nan=np.inf)
    low = np.nan_to_num(low, nan=-np.inf)
    outside = np.maximum(low - truth, truth - high).clip(0) * (np.abs(truth - value) > 1e-6 * size)
    badly = (np.abs(value - truth) >= size / 10) & (outside > np.where(open_ended, 2 * (value - low), high - low))
    unique = np.unique(node)
    settings = list(Plain(judged.truth, unique).estimates(kind, rho)) if rho else []
    settings = [{judged.plan.column(name): values for name, values in each.items()} for each in settings]
    plain = np.array([[np.abs(each[name] - true[name][unique]).mean(axis=0) for name in true] for each in settings])
    best = None
    for rows, chosen in (("cells", node < cube.cells), ("roll-ups", node >= cube.cells)):
        if not (counted := known & chosen).any():
            continue
        scale = np.maximum(size, max(_SMALL * (np.median(size[counted]) or np.mean(size[counted])), 1e-12))
        plain_error = np.nan
        if settings:
            errors = (plain[:, :, np.searchsorted(unique, node)] / scale)[:, counted].mean(axis=1)
            best = errors.argmin() if best is None else best
            plain_error = errors[best]
        figure = (np.arange(len(true))[:, None] * cube.nodes + node)[counted]
        _, which, draws = np.unique(figure, return_inverse=True, return_counts=True)
        held, often = np.bincount(which, outside[counted] == 0), draws >= len(tables) / 2
        by_chance = binom.cdf(np.ceil(_RARELY * draws) - 1, draws, 0.9)
        yield Score(
            judged.plan.name,
            kind,
            rows,
            int(counted.sum()),
            held.sum() / draws.sum(),
            max(0.0, ((held < _RARELY * draws) - by_chance)[often].mean()) if often.any() else 0.0,
            badly[counted].mean(),
            (np.abs(value - truth) / scale)[counted].mean(),
            plain_error,
            np.median(((high - low) / scale / 2)[counted & ~open_ended]) if (counted & ~open_ended).any() else np.nan,
            open_ended[counted].mean(),
            len(draws),
        )
