"""The true values of an indicator: its formula on a table's true values. None is private."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from veilpress.arrays import Floats, Integers
from veilpress.assess.truth import Truth
from veilpress.products.tables.carried import carried_as
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.indicators.plan import IndicatorPlan
from veilpress.products.tables.indicators.sources import Source
from veilpress.products.tables.indicators.working import Working


@dataclass(frozen=True)
class TrueIndicator:
    plan: IndicatorPlan
    truths: Sequence[Truth]
    """Of its table: in one period, or in each of a year's."""

    @cached_property
    def by_node(self) -> Floats:
        """At the node that stands for each row, its true value. It is NaN elsewhere, and where there is none."""
        return self._by_node(*self._rows)

    def given(self, periods: Sequence[Mapping[str, Floats]]) -> Floats:
        """The same, had the table's statistics these values by node in each period."""
        return self._by_node(*self._formula(periods))

    def nodes(self, published: pa.Table) -> Integers:
        """The node that stands for each of these rows."""
        return self._find(published.select(self.plan.keys).to_pandas(), self._rows[0], self.plan.keys)

    @cached_property
    def _rows(self) -> tuple[Integers, Floats]:
        return self._formula([self._true(each) for each in self.truths])

    def _by_node(self, nodes: Integers, values: Floats) -> Floats:
        found = np.full(self.plan.table.cube.nodes, np.nan)
        found[nodes] = np.where(np.isfinite(values), values, np.nan)
        return found

    def _formula(self, periods: Sequence[Mapping[str, Floats]]) -> tuple[Integers, Floats]:
        table, everywhere = self.plan.table, np.arange(self.plan.table.cube.nodes)

        def exact(statistics: Mapping[str, Floats]) -> Source:
            carried = {
                carried_as(table, name): Figures(each, each, each, each, 0 * each, 0 * each).stacked()
                for name, each in statistics.items()
            }
            return Source(table, {**carried, "names": table.cube.names(everywhere)})

        with np.errstate(all="ignore"):
            nodes, found = Working(self.plan, everywhere, [exact(each) for each in periods]).result()
        return nodes, found.value

    def _true(self, truth: Truth) -> dict[str, Floats]:
        """A cell with no rows has a true count or sum, which is 0, but no true mean or quantile."""
        table, found = self.plan.table, {}
        present = self._find(truth.values, np.arange(table.cube.nodes), truth.keys)
        for name in self.plan.statistics:
            found[name] = np.full(table.cube.nodes, np.nan if name in table.averages else 0.0)
            found[name][present] = truth.values[name]
        return found

    def _find(self, rows: pd.DataFrame, among: Integers, keys: list[str]) -> Integers:
        if not keys:
            return among.repeat(len(rows))
        codes = self.plan.table.cube.keys(among)
        known = pd.MultiIndex.from_arrays([np.array([*codes[key][0], ""], object)[codes[key][1]] for key in keys])
        return among[known.get_indexer(pd.MultiIndex.from_frame(rows[keys].astype(object).fillna("")))]
