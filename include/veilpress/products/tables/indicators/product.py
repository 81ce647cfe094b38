"""A product's indicators for one period."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veilpress.arrays import Arrays
from veilpress.errors import UsageError
from veilpress.products.kind import Earlier
from veilpress.products.tables.carried import of_table
from veilpress.products.tables.indicators.layout import lay_out, meaning
from veilpress.products.tables.indicators.plan import IndicatorPlan
from veilpress.products.tables.indicators.sources import Source
from veilpress.products.tables.indicators.working import Working
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Table
from veilpress.spec.periods import Period

_MOST_ROWS, _FEW_ROWS = 2_000_000, 0.02
"""Of a product's indicators together, and the share of its possible rows that counts under a minimum group size."""


@dataclass(frozen=True)
class Indicators:
    tables: Mapping[str, TablePlan]
    period: Period
    others: Sequence[Earlier]
    """The releases of the year's other periods, as far as there are any."""

    @cached_property
    def plans(self) -> list[IndicatorPlan]:
        product = next(iter(self.tables.values())).product
        return [IndicatorPlan(self.tables[each.table], name, self.period) for name, each in product.indicators.items()]

    @property
    def periods_used(self) -> tuple[Period, ...]:
        return self.period.year[:-1] if any(plan.spec.over and plan.is_due for plan in self.plans) else ()

    def check(self) -> None:
        for plan in self.plans:
            plan.check()
        rows = sum(plan.most_rows * (_FEW_ROWS if plan.table.product.min_units else 1) for plan in self.plans)
        if rows > _MOST_ROWS:
            raise UsageError(
                f"A product's indicators may have {_MOST_ROWS:,} rows in all, and these could have {rows:,.0f}. "
                "Ask for fewer, or work them out from coarser tables."
            )

    @cached_property
    def waiting(self) -> dict[str, str]:
        """Why each year's figure that is due cannot be worked out."""
        found = {}
        for plan in (plan for plan in self.plans if plan.spec.over and plan.is_due):
            sources = self._sources(plan)
            if absent := [str(period) for period in self.periods_used if period not in sources]:
                found[plan.name] = f"there is no release of {', '.join(absent)}"
            elif lacking := [
                str(period) for period, each in sources.items() if not all(map(each.has, plan.statistics))
            ]:
                found[plan.name] = f"the release of {', '.join(lacking)} does not have the same table and statistics"
        return found

    @cached_property
    def method(self) -> dict[str, dict[str, Any]]:
        """For the manifest, each indicator that the period has. Equal entries mean equal tables of one release."""
        return {
            plan.name: {
                "of": meaning(plan, self._releases(plan)),
                "table": plan.table.name,
                "statistics": plan.statistics,
                "definition": plan.definition,
                "adds": [f"{each.period}/r{each.revision}" for each in self.others if plan.spec.over],
            }
            for plan in self.plans
            if plan.is_due and plan.name not in self.waiting
        }

    def worked_out(self, tables: Mapping[str, Table], measurement: Arrays, carried: Arrays) -> list[Table]:
        """From this release's tables, its measurement, and what it passes on."""
        found = []
        for plan in (plan for plan in self.plans if plan.name in self.method):
            sources = [*self._sources(plan).values(), Source(plan.table, of_table(carried, plan.table))]
            published = measurement[f"{plan.table.name}.rows"]
            nodes, figures = Working(plan, published, sources).result()
            rows = np.searchsorted(published, nodes)
            found.append(lay_out(plan, tables[plan.table.name], rows, figures, self._releases(plan)))
        return found

    def _sources(self, plan: IndicatorPlan) -> dict[Period, Source]:
        others = self.others if plan.spec.over else ()
        return {each.period: Source(plan.table, of_table(each.carried, plan.table)) for each in others}

    def _releases(self, plan: IndicatorPlan) -> list[str]:
        return [*(each.name for each in self.others), str(self.period)] if plan.spec.over else []
