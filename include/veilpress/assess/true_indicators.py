"""The true values of an indicator: its formula on a table's true values. None is private."""

from collections.abc import Sequence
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
        nodes, values = self._rows
        found = np.full(self.plan.table.cube.nodes, np.nan)
        found[nodes] = np.where(np.isfinite(values), values, np.nan)
        return found

    def nodes(self, published: pa.Table) -> Integers:
        """The node that stands for each of these rows."""
        return self._find(published.select(self.plan.keys).to_pandas(), self._rows[0], self.plan.keys)

    @cached_property
    def _rows(self) -> tuple[Integers, Floats]:
        everywhere = np.arange(self.plan.table.cube.nodes)
        with np.errstate(all="ignore"):
            nodes, found = Working(self.plan, everywhere, [self._exact(each) for each in self.truths]).result()
        return nodes, found.value

    def _exact(self, truth: Truth) -> Source:
        """A cell with no rows has a true count or sum, which is 0, but no true mean or quantile."""
        table, everywhere = self.plan.table, np.arange(self.plan.table.cube.nodes)
        present, carried = self._find(truth.values, everywhere, truth.keys), dict[str, Floats | Integers]()
        for name in self.plan.statistics:
            true = np.full(len(everywhere), np.nan if name in table.averages else 0.0)
            true[present] = truth.values[name]
            carried[carried_as(table, name)] = Figures(true, true, true, true, 0 * true, 0 * true).stacked()
        return Source(table, {**carried, "names": table.cube.names(everywhere)})

    def _find(self, rows: pd.DataFrame, among: Integers, keys: list[str]) -> Integers:
        if not keys:
            return among.repeat(len(rows))
        codes = self.plan.table.cube.keys(among)
        known = pd.MultiIndex.from_arrays([np.array([*codes[key][0], ""], object)[codes[key][1]] for key in keys])
        return among[known.get_indexer(pd.MultiIndex.from_frame(rows[keys].astype(object).fillna("")))]
