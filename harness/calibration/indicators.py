"""Indicators for any case, and what repeats of its release show of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.calibration.cases import Case
from harness.calibration.scores import FIRST, Judged, Score, _scores
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.assess.true_indicators import TrueIndicator
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.products.tables.indicators.plan import IndicatorPlan, adds_up_over_time
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

_QUOTIENTS = {"sum": "rows", "histogram_2": "rows", "rows": "units", "p75": "p25"}


def with_indicators(spec: Spec, indicators: dict) -> Spec:
    [(name, product)] = spec.products.items()
    return spec.changed(products={name: dict(product) | {"indicators": indicators}})


def spec_with_indicators(case: Case, statistics: tuple[str, ...], folder: Path, year: bool, **keys: float) -> Spec:
    """Every kind that the statistics allow. A name starts with its kind, and two underscores end that.

    The two commonest codes of the last dimension are compared, and rates are standardised over the first.
    """
    spec = case.spec(statistics, **keys)
    table, snapshot, found = TablePlan(spec, spec.products["product"], "all"), case.snapshots[0], {}
    first, *_, last = table.cube.dimensions
    commonest = np.argsort(-np.bincount(snapshot[last].drop_null().to_numpy().clip(0)))[1::-1]
    pair = {last: [table.cube.dimensions[last].codes[each] for each in commonest]}
    rate = {"population": _population(table, snapshot, folder), "per": 1000, "standardise": {"over": [first]}}
    for name in [each for each in table.statistics if each not in table.bins or each == "histogram_2"]:
        own, what = {"table": "all", "statistic": name}, "averages" if name in table.averages else "totals"
        if year and adds_up_over_time(table, name):
            own, what = own | {"over": "year"}, "years"
            found[f"year__{name}"] = own
        elif year:
            continue
        found |= {f"{kind}_of_{what}__{name}": own | {kind: pair} for kind in ("ratio", "difference")}
        if name not in table.averages:
            found[f"standardised_{what}__{name}"] = own | rate
        bottom = _QUOTIENTS.get(name, "")
        if bottom in table.statistics and not (bottom == "units" and (year or spec.unit == "row")):
            found[f"quotient_of_{what}__{name}"] = own | {"divided_by": bottom}
    return with_indicators(spec, found)


def _population(table: TablePlan, snapshot: pa.Table, folder: Path) -> str:
    """About 50 people for each row, were the dimensions independent."""
    dimensions, people = table.cube.dimensions, np.array(50.0 * len(snapshot))
    for name, codes in dimensions.items():
        counts = np.bincount(snapshot[name].drop_null().to_numpy().clip(0), minlength=len(codes)) + 1
        people = np.multiply.outer(people, counts / counts.sum())
    people = people.ravel() * np.random.default_rng(0).lognormal(0, 0.3, people.size)
    index = pd.MultiIndex.from_product([each.codes for each in dimensions.values()], names=list(dimensions))
    pd.DataFrame({"population": np.ceil(people).astype(int)}, index).to_csv(path := folder / "population.csv")
    return str(path)


def last_release(spec: Spec, snapshots: Sequence[pa.Table], seed: int) -> Result:
    """Of one snapshot, or of one for each period of a year."""
    [product], earlier = spec.products, []
    for period, snapshot in zip(_first(spec).year, snapshots, strict=False):
        noise = SimulatedNoise(100 * seed + len(earlier))
        result = rehearse(spec, product, period, snapshot, earlier[-1] if earlier else None, noise, tuple(earlier))
        earlier.append(Earlier(period, result.carried))
    return result


def calibrate_indicators(spec: Spec, snapshots: Sequence[pa.Table], draws: int) -> Iterator[Score]:
    [product] = spec.products.values()
    results = [{each.name: each.data for each in last_release(spec, snapshots, seed).tables} for seed in range(draws)]
    judged = {name: [Judged(TablePlan(spec, product, name), each) for each in snapshots] for name in product.tables}
    for name, indicator in product.indicators.items():
        periods = judged[indicator.table][0 if indicator.over else -1 :]
        true = TrueIndicator(IndicatorPlan(periods[-1].plan, name, _first(spec)), [each.truth for each in periods])
        tables, kind = [result[name] for result in results], name.partition("__")[0].replace("_", " ")
        nodes, values = [true.nodes(table) for table in tables], {"value": true.by_node}
        for score in _scores(periods[-1], kind, tables, nodes, values, {"value": np.abs(true.by_node)}, 0):
            yield replace(score, table=name)


def _first(spec: Spec) -> Period:
    return Period(FIRST.first_month, spec.period)
