"""The true values of a table, worked out by DuckDB from a snapshot, and a release beside them. None is private."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from veilpress.arrays import Floats
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Result

_CLAMPED = 'least(greatest("{}", {!r}), {!r})'


def weighted_quantile(value: Floats, weight: Floats, share: float) -> float:
    """The value at which this share of the weight is reached. If that is just between two values, their middle."""
    order = np.argsort(value)
    reached = np.cumsum(weight[order])
    return float(value[order][np.searchsorted(reached, share * reached[-1] * np.array([1 - 1e-12, 1 + 1e-12]))].mean())


@dataclass(frozen=True)
class Truth:
    plan: TablePlan
    snapshot: pa.Table

    @property
    def keys(self) -> list[str]:
        return [column for name, codes in self.plan.cube.dimensions.items() for column in (name, *codes.parents)]

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each cell and roll-up that has rows: its keys, statistics, `distinct` units, and whether it is a `cell`."""
        plan, table = self.plan, self.plan.table
        if table.measures and plan.by_measure[0] is not plan:
            each = [Truth(one, self.snapshot)._in_columns() for one in plan.by_measure]
            return pd.concat(
                [each[0], *(other.drop(columns=each[0].columns, errors="ignore") for other in each)], axis=1
            )
        statistics = {"units": "count(DISTINCT pair)", "rows": "sum(n)", "distinct": "count(DISTINCT unit)"}
        statistics["distinct_units"] = statistics["distinct"]
        statistics |= {"weighted": "sum(weight)", "sum": "sum(weight * value)", "mean": "avg(value)"}
        statistics |= {name: f"quantile_cont(value, {share})" for name, share in table.quantiles.items()}
        if table.weight:
            statistics |= {"mean": "sum(weight * value) / sum(weight)"} | dict.fromkeys(table.quantiles, "NULL")
        for name, (low, high) in plan.bins.items():
            reach = "<=" if name == list(plan.bins)[-1] else "<"
            statistics[name] = f"sum(weight * (value >= {low!r} AND value {reach} {high!r})::INTEGER)"
        selected = [f'{statistics[name]}::DOUBLE AS "{name}"' for name in (*plan.statistics, "distinct")]
        if listed := bool(table.weight and table.quantiles):
            selected.append("list([value, weight]) AS _weighted")
        chains = [(name, *codes.parents) for name, codes in plan.cube.dimensions.items()]
        levels = product(*([chain[step:] for step in range(len(chain) + 1)] for chain in chains))
        sets = ", ".join("(" + ", ".join(f'"{key}"' for chain in level for key in chain) + ")" for level in levels)
        keys = [f'"{key}"' for key in self.keys]
        contributions = self.contributions  # noqa: F841 - DuckDB finds it by name
        query = f"SELECT {', '.join(keys + selected)} FROM contributions GROUP BY GROUPING SETS ({sets})"
        found: pd.DataFrame = duckdb.execute(query).df()
        for row, pairs in found.pop("_weighted").dropna().items() if listed else ():
            value, weight = np.vstack(pairs).T
            for name, share in table.quantiles.items():
                found.loc[row, name] = weighted_quantile(value, weight, share)
        return found.assign(cell=found[self.keys].notna().all(axis=1))

    def _in_columns(self) -> pd.DataFrame:
        """One measure's values under the whole table's names, in an order that all its measures share."""
        found = self.values.sort_values(self.keys, ignore_index=True)
        return found.rename(columns={name: self.plan.column(name) for name in self.plan.statistics})

    @cached_property
    def contributions(self) -> pa.Table:
        """Each contribution's `unit`, `cell` number, `value`, `weight` and keys. Of several measures, the first."""
        plan, table, snapshot = self.plan.by_measure[0], self.plan.table, self.snapshot
        if "_unit" not in snapshot.column_names:
            snapshot = snapshot.append_column("_unit", pa.array(np.arange(len(snapshot))))
        snapshot = self._by_level(snapshot)
        cell, value, complete = "0::BIGINT", "0", ["true"]
        for name, codes in plan.cube.dimensions.items():
            cell = f'({cell} * {len(codes)} + "{name}")'
            complete.append(f'"{name}" >= 0')
        complete += [f'isfinite("{name}")' for name in table.measures]
        if table.measure:
            value = _CLAMPED.format(plan.measure_name, *plan.measure.bounds)
        weight = _CLAMPED.format(table.weight, *plan.weight.bounds) if plan.weight else "1"
        complete += [f'isfinite("{table.weight}") AND "{table.weight}" > 0'] if table.weight else []
        where = " AND ".join(complete)
        numbers = f"{value}::DOUBLE AS value, {weight}::DOUBLE AS weight"
        rows = f"SELECT _unit AS unit, {cell} AS cell, {numbers} FROM snapshot WHERE {where}"
        of_unit = f"median(value) AS value, count(*) AS n, {'sum(weight)' if table.weight else '1::DOUBLE'} AS weight"
        each = "value, 1 AS n, weight" if table.per == "row" else of_unit
        grouped = "" if table.per == "row" else "GROUP BY unit, cell"
        found = duckdb.sql(f"SELECT unit, cell, hash(unit, cell) AS pair, {each} FROM ({rows}) {grouped}")
        assert found is not None
        contributions = found.to_arrow_table()
        positions = np.unravel_index(contributions["cell"].to_numpy(), plan.cube.shape) if table.by else ()
        for (name, codes), position in zip(plan.cube.dimensions.items(), positions, strict=True):
            for column, texts in {name: codes.codes, **codes.parents}.items():
                contributions = contributions.append_column(column, pa.array(texts).take(position))
        return contributions

    def _by_level(self, snapshot: pa.Table) -> pa.Table:
        """With a column for each name in `by`, and a row once for each different code that it has there."""
        spec = self.plan.spec
        for name in self.plan.table.by:
            column, steps = spec.level(name)
            if steps or column in spec.several:
                places = spec.code_lists[column].positions(steps)
                codes = ", ".join(f'"{each}"' for each in spec.several.get(column, [column]))
                found = f"unnest(list_distinct([$places[code + 1] FOR code IN [{codes}] IF code >= 0]))"
                others = "*" if steps else f'* EXCLUDE ("{name}")'
                query = f'SELECT {others}, {found} AS "{name}" FROM snapshot'
                snapshot = duckdb.default_connection().sql(query, params={"places": places}).to_arrow_table()
        return snapshot

    def beside(self, result: Result) -> pd.DataFrame:
        """The published rows, with each true value as `<statistic>_true`. Empty ones have `distinct` 0."""
        published: pd.DataFrame = next(each for each in result.tables if each.name == self.plan.name).data.to_pandas()
        truth = self.values.drop(columns="cell")
        how: dict[str, Any] = {"on": self.keys, "how": "left"} if self.keys else {"how": "cross"}
        both = published.merge(truth, suffixes=("", "_true"), **how)
        return both.assign(distinct=both["distinct"].fillna(0), cell=both[self.keys].notna().all(axis=1))
