"""Indicators for any case, and what repeats of its release show of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.calibration.cases import Case
from harness.calibration.plain import Plain
from harness.calibration.scores import FIRST, Judged, Score, _scores
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.assess.true_indicators import TrueIndicator
from veilpress.assess.truth import Truth
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.products.tables.indicators.plan import IndicatorPlan, adds_up_over_time
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


def with_indicators(spec: Spec, indicators: dict) -> Spec:
    [(name, product)] = spec.products.items()
    return spec.changed(products={name: dict(product) | {"indicators": indicators}})


def spec_with_indicators(case: Case, statistics: tuple[str, ...], folder: Path, year: bool, **keys: float) -> Spec:
    """Every kind that the statistics allow. A name starts with its kind, and two underscores end that.

    The two commonest codes of the last dimension are compared. Rates are standardised over the first that can be.
    """
    spec = case.spec(statistics, **keys)
    table, found = TablePlan(spec, spec.products["product"], "all"), {}
    cube, cell = table.cube, Truth(table, case.snapshots[0]).contributions["cell"].to_numpy()
    positions = zip(cube.dimensions.items(), np.unravel_index(cell, cube.shape), strict=True)
    counts = {name: np.bincount(position, minlength=len(codes)) for (name, codes), position in positions}
    last, over = table.table.by[-1], next(name for name in table.table.by if name not in table.overlapping)
    pair = {last: [cube.dimensions[last].codes[each] for each in np.argsort(-counts[last])[1::-1]]}
    rate = {"population": _population(table, counts, folder), "per": 1000}
    for name in [each for each in table.statistics if each not in table.bins or each.endswith("histogram_2")]:
        own, what = {"table": "all", "statistic": name}, "averages" if name in table.averages else "totals"
        if year and adds_up_over_time(table, name):
            own, what = own | {"over": "year"}, "years"
            found[f"year__{name}"] = own
        elif year:
            continue
        found[f"difference_of_{what}__{name}"] = own | {"difference": pair}
        if name in table.averages:
            found[f"gap__{name}"] = own | {"gap": pair}
        else:
            found[f"ratio_of_{what}__{name}"] = own | {"ratio": pair}
            found[f"rate_of_{what}__{name}"] = own | rate
            found[f"standardised_{what}__{name}"] = own | rate | {"standardise": {"over": [over]}}
        if (bottom := _divisor(table, name)) and (not year or adds_up_over_time(table, bottom)):
            found[f"quotient_of_{what}__{name}"] = own | {"divided_by": bottom}
    return with_indicators(spec, found)


def _divisor(table: TablePlan, column: str) -> str | None:
    one, statistic = table.resolve(column)
    count = "weighted" if table.weight else "rows"
    usual = {"sum": count, "histogram_2": count, "weighted": "rows", "p75": one.column("p25")}
    found = (usual | ({} if table.spec.unit == "row" else {"rows": "units"})).get(statistic)
    return found if found in table.statistics else None


def _population(table: TablePlan, counts: dict[str, np.ndarray], folder: Path) -> str:
    """About 50 people for each contribution, were the dimensions independent. `counts` are by code."""
    dimensions, people = table.cube.dimensions, np.array(50.0 * next(iter(counts.values())).sum())
    for each in counts.values():
        people = np.multiply.outer(people, (each + 1) / (each + 1).sum())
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


def calibrate_indicators(
    spec: Spec, snapshots: Sequence[pa.Table], draws: int, beside_plain: bool = True
) -> Iterator[Score]:
    """The plain estimator's indicator is the same formula on its figures, and is judged on the same rows."""
    [product] = spec.products.values()
    results = [last_release(spec, snapshots, seed) for seed in range(draws)]
    published = [{each.name: each.data for each in result.tables} for result in results]
    judged = {name: [Judged(TablePlan(spec, product, name), each) for each in snapshots] for name in product.tables}
    plain = {name: [_plain(each, results) for each in periods] for name, periods in judged.items() if beside_plain}
    for name, indicator in product.indicators.items():
        used = slice(0 if indicator.over else -1, None)
        periods, tables = judged[indicator.table][used], [each[name] for each in published]
        true = TrueIndicator(IndicatorPlan(periods[-1].plan, name, _first(spec)), [each.truth for each in periods])
        nodes, kind = [true.nodes(table) for table in tables], name.partition("__")[0].replace("_", " ")
        against, errors = (nodes, {"value": true.by_node}, {"value": np.abs(true.by_node)}, 0), {}
        if beside_plain:
            others = _plain_tables(true, plain[indicator.table][used], tables, nodes)
            errors = {score.rows: score.error for score in _scores(periods[-1], kind, others, *against)}
        for score in _scores(periods[-1], kind, tables, *against):
            yield replace(score, table=name, plain_error=errors.get(score.rows, np.nan))


def _plain(judged: Judged, results: Sequence[Result]) -> dict[str, np.ndarray]:
    """Each statistic as draws × nodes, at the setting that is best for the table's published rows."""
    plan, kinds, found = judged.plan, defaultdict(list), {}
    for column in plan.statistics:
        one, bare = plan.resolve(column)
        kinds[one.measure_name, "quantiles" if bare in one.table.quantiles else bare.partition("_")[0]].append(column)
    method = [result.method["tables"][plan.name] for result in results]
    rho = np.mean([each["rho"] - each.get("rho_for_min_units", 0) for each in method]) / len(kinds)
    shown = judged.nodes(next(each.data for each in results[0].tables if each.name == plan.name))

    def error(setting: dict[str, np.ndarray]) -> float:
        true = np.array([judged.true[column][shown] for column in setting])[:, None]
        scale = np.maximum(np.abs(true), np.nanmedian(np.abs(true)) / 4 + 1e-12)
        return np.nanmean(np.abs(np.array(list(setting.values()))[..., shown] - true) / scale)

    for (_, kind), columns in kinds.items():
        one = plan.resolve(columns[0])[0]
        truth = judged.truth if one is plan else Truth(one, judged.snapshot)
        settings = Plain(truth, np.arange(plan.cube.nodes)).estimates(kind, rho)
        found |= min(({one.column(name): values for name, values in each.items()} for each in settings), key=error)
    return found


def _plain_tables(true: TrueIndicator, periods: list[dict], tables: list[pa.Table], nodes: list) -> list[pa.Table]:
    """One beside each of the tables, with no interval. The periods of a year take different draws."""
    names, found = true.plan.statistics, []
    draws = len(periods[0][names[0]])
    values = [
        true.given([{name: each[name][(draw + at) % draws] for name in names} for at, each in enumerate(periods)])
        for draw in range(min(draws, len(tables)))
    ]
    for table, rows, by_node in zip(tables, nodes, cycle(values)):
        value = np.where(table["value"].is_valid(), by_node[rows], np.nan)
        found.append(pa.table(dict.fromkeys(("value", "value_low", "value_high"), value)))
    return found


def _first(spec: Spec) -> Period:
    return Period(FIRST.first_month, spec.period)
