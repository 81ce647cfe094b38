"""`kind: tables`."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veilpress.arrays import Arrays, Integers
from veilpress.errors import UsageError
from veilpress.intervals import LEVEL
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.kind import Kind
from veilpress.products.tables import manifest
from veilpress.products.tables.carried import FORMAT, PARTS, carried_as, figures_of, of_table, stored, under
from veilpress.products.tables.coverage import coverage, moved_by_bounds
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.history import History, aligned, is_broken
from veilpress.products.tables.indicators.product import Indicators
from veilpress.products.tables.layout import Before, column_names, lay_out
from veilpress.products.tables.limits import check_limits, most_rows
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.rounding import rounded_tables
from veilpress.publish.result import Result
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec


@dataclass(frozen=True)
class Tables(Kind[TablesSpec]):
    @cached_property
    def _plans(self) -> list[TablePlan]:
        return [TablePlan(self.spec, self.product, name) for name in sorted(self.product.tables)]

    @cached_property
    def indicators(self) -> Indicators:
        return Indicators({plan.name: plan for plan in self._plans}, self.period, self.others)

    def periods_used(self) -> tuple[Period, ...]:
        return self.indicators.periods_used

    def check(self) -> None:
        check_limits(self._plans)
        for plan in self._plans:
            for name, times in Counter(name.lower() for name in column_names(plan)).items():
                if times > 1:
                    raise UsageError(f'The table "{plan.name}" would have two columns named "{name}". Rename one.')
            if any(len(one.bins) == 1 for one in plan.by_measure):
                raise UsageError(f'The edges of the table "{plan.name}" are outside its measure\'s bounds. Move them.')
        for name in self.spec.read_by(self.product):
            self.spec.shapes(name)
        self.indicators.check()
        self._earlier_of(self._plans[0])  # Reading it checks its format.

    def plan(self, measurer: Measurer) -> Arrays:
        """Each round is placed by the estimates so far, so the measurement holds the estimates themselves."""
        # These bring in SciPy, which `check` can do without.
        from veilpress.products.tables.agreement import agreed
        from veilpress.products.tables.budget import SubBudget
        from veilpress.products.tables.grid import Grids
        from veilpress.products.tables.population import Population
        from veilpress.products.tables.table import measure_table

        budget, used = SubBudget.whole(measurer), [plan.columns for plan in self._plans]
        whole, differing = float(budget.rho), frozenset.union(*used) - frozenset.intersection(*used)
        weights = {plan.table.weight or "": plan.weight.bounds[1] for plan in self._plans if plan.weight}
        population = Population.survey(budget, self.spec.unit == "row", tuple(sorted(differing)), weights)
        months = (self.period.first_month - self.previous.period.first_month) if self.previous else 0
        left, parts = float(budget.rho), budget.divide({plan.name: plan.allocation for plan in self._plans})
        grids = Grids(population.units)
        tables, found = [], dict[str, Any](format=np.array(FORMAT))
        for plan in self._plans:
            earlier = under(self._earlier_of(plan), "history") if self.product.history else {}
            history = History(plan, earlier, max(1, months // self.period.months))
            rho = float(parts[plan.name].rho) * whole / left  # With its share of the rounds that all tables have.
            tables += measure_table(plan, parts[plan.name], population, grids, history, most_rows(plan, self._plans))
            table = tables[-len(plan.by_measure)]
            arrays = {"rows": table.groups.rows, "rho": np.array(rho), "remembered": np.array(bool(history.used))}
            arrays |= {"rho_for_min_units": np.array(table.rho_for_min_units), "cut_short": np.array(table.cut_short)}
            arrays |= {f"limits.{name}": values for name, values in table.limits.items()}
            arrays |= {f"history.{name}": values for name, values in history.carried.items()}
            found |= {f"{plan.name}.{name}": values for name, values in arrays.items()}
        figures = agreed(tables, population.gaps | self.spec.linkage.gaps(self.spec.linked(self.spec.products)))
        del tables, table
        for plan in self._plans:
            found |= {f"{plan.name}.{name}": values for name, values in stored(plan, figures.pop(plan.name)).items()}
        return found

    def estimate(self, measurement: Arrays) -> Result:
        if measurement.get("format", 1) > FORMAT:
            raise UsageError("A newer Veilpress measured this release. Upgrade Veilpress to finish it.")
        unchecked = "format" not in measurement
        tables, method, carried = {}, {}, {"format": np.array(FORMAT)}
        for plan in self._plans:
            own = under(measurement, plan.name)
            names, covers = plan.cube.names(own["rows"]), coverage(plan, own["rows"])
            figures = {name: figures_of(values) for name, values in under(own, "figures").items()}
            before = self._before(plan, names, covers, figures)
            tables[plan.name] = lay_out(plan, own["rows"], figures, before, unchecked)
            since = self.previous if before else None
            method[plan.name] = manifest.table_method(plan, own, under(own, "limits")) | {
                "change_since": since and str(since.period),
                "change_since_revision": since and since.revision,
            }
            passed_on: dict[str, Any] = {"names": names, "coverage": covers}
            for name in plan.amounts:
                passed_on[carried_as(plan, name, "bounds")] = np.array(plan.resolve(name)[0].measure.bounds)
            for name in figures if before else ():
                if before and (broken := before.broken(name)).any():
                    passed_on[carried_as(plan, name, "broken")] = broken
            passed_on |= {"max_error": np.array(plan.table.max_error)} if plan.table.max_error else {}
            passed_on |= {"follow_up_cut_short": np.array(True)} if plan.linked.is_cut_short else {}
            for part in PARTS:
                passed_on |= {carried_as(plan, name, part): values for name, values in under(own, part).items()}
            passed_on |= {name: values for name, values in own.items() if name.startswith("history.")}
            carried |= {f"{plan.meaning}.{plan.name}.{name}": values for name, values in passed_on.items()}

        product, remembered = self.product, any(each["history"] for each in method.values())
        history_from = str(self.previous.period) if self.previous and remembered else None
        parameters = {
            "noise": "discrete Gaussian",
            "sample": product.sample,
            "min_units": product.min_units,
            "min_units_rule": product.min_units_rule,
            "interval": LEVEL,
            "shrinkage": product.shrinkage,
            "history": remembered,
            "history_from": history_from,
            "tables": method,
        }
        parameters |= {"indicators": self.indicators.method} if product.indicators else {}
        indicators = self.indicators.worked_out(tables, measurement, carried)
        summary = manifest.UNCHECKED if unchecked else manifest.summary(product, history_from)
        shown = rounded_tables([*(tables[name] for name in product.tables), *indicators])
        return Result(summary, parameters, shown, {}, carried)

    def _earlier_of(self, plan: TablePlan) -> Arrays:
        return of_table(self.previous.carried, plan) if self.previous else {}

    def _before(self, plan: TablePlan, names: Integers, covers: Integers, now: dict[str, Figures]) -> Before | None:
        earlier = self._earlier_of(plan)
        if self.previous is None or not any(carried_as(plan, name) in earlier for name in now):
            return None

        def figures(statistic: str) -> Figures | None:
            lines = earlier.get(carried_as(plan, statistic))
            return None if lines is None else figures_of(aligned(lines, earlier["names"], names), now[statistic])

        recoded = is_broken(earlier.get("coverage"), earlier["names"], names, covers)

        def broken(statistic: str) -> Mask:
            bounds = earlier.get(carried_as(plan, statistic, "bounds"))
            if bounds is None or tuple(bounds) == plan.resolve(statistic)[0].measure.bounds:
                return recoded  # Counts have no bounds, and format 1 did not record them.
            then = figures(statistic)
            assert then is not None
            return recoded | moved_by_bounds(plan, statistic, bounds, then, now[statistic])

        return Before(self.previous.name, figures, broken)
