"""`kind: tables`."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veilpress.arrays import Arrays
from veilpress.errors import UsageError
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.kind import Kind
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.history import History, aligned
from veilpress.products.tables.layout import column_names, lay_out
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.purse import Purse
from veilpress.publish.result import Result
from veilpress.spec.products.tables import TablesSpec

MOST_CELLS = 2_000_000
MOST_LEVELS = 256
MOST_CELL_LEVELS = 2**26
MOST_FIGURES = 30_000_000

_FORMAT = 1


@dataclass(frozen=True)
class Tables(Kind[TablesSpec]):
    @cached_property
    def _plans(self) -> list[TablePlan]:
        return [TablePlan(self.spec, self.product, name) for name in sorted(self.product.tables)]

    def check(self) -> None:
        if (cells := sum(plan.cube.cells for plan in self._plans)) > MOST_CELLS:
            raise UsageError(
                f"The tables of a product may have {MOST_CELLS:,} cells, and these have {cells:,}. "
                'Use fewer columns in "by", or shorter code lists.'
            )
        for plan in self._plans:
            cells, levels = plan.cube.cells, math.prod(height + 1 for height in plan.cube.heights)
            if levels > (most := min(MOST_LEVELS, MOST_CELL_LEVELS // cells)):
                raise UsageError(
                    f'The table "{plan.name}" can be rolled up in {levels:,} ways, and one of its size in {most} at '
                    'most. Use fewer columns in "by", or fewer parents.'
                )
            if cells * len(plan.statistics) > MOST_FIGURES:
                raise UsageError(
                    f'The table "{plan.name}" has more than {MOST_FIGURES:,} figures. Use fewer statistics or edges.'
                )
            for name, times in Counter(name.lower() for name in column_names(plan)).items():
                if times > 1:
                    raise UsageError(f'The table "{plan.name}" would have two columns named "{name}". Rename one.')
            if len(plan.bins) == 1:
                raise UsageError(f'The edges of the table "{plan.name}" are outside its measure\'s bounds. Move them.')
        self._earlier  # noqa: B018 - reading it checks its format

    def plan(self, measurer: Measurer) -> Arrays:
        """Each round is placed by the estimates so far, so the measurement holds the estimates themselves."""
        from veilpress.products.tables.table import measure_table  # It brings in SciPy, which `check` can do without.

        purse, found = Purse(measurer, measurer.rho_left), dict[str, Any]()
        appetites = [plan.appetite for plan in self._plans]
        periods = (self.period.first_month - self.previous.period.first_month) if self.previous else 0
        for number, plan in enumerate(self._plans):
            part = purse.part(appetites[number] / sum(appetites[number:]))
            earlier = _under(self._earlier_of(plan), "history") if self.product.history else {}
            history = History(earlier, max(1, periods // self.period.months))
            rho = float(part.rho)
            pieces, figures = measure_table(plan, part, history)
            arrays = {"rows": pieces.rows, "rho": np.array(rho), "remembered": np.array(bool(history.used))}
            arrays |= {f"figures.{name}": each.stacked() for name, each in figures.items()}
            arrays |= {f"history.{name}": values for name, values in history.carried.items()}
            found |= {f"{plan.name}.{name}": values for name, values in arrays.items()}
        return found

    def estimate(self, measurement: Arrays) -> Result:
        tables, method, carried = {}, {}, {"format": np.array(_FORMAT)}
        for plan in self._plans:
            own, earlier = _under(measurement, plan.name), self._earlier_of(plan)
            names = plan.cube.names(own["rows"])
            figures = {name: Figures(*values) for name, values in _under(own, "figures").items()}
            changes = {
                name: each.since(Figures(*aligned(earlier[key], earlier["names"], names)))
                for name, each in figures.items()
                if (key := _carried_as(plan, name)) in earlier
            }
            since = self.previous.period if self.previous and changes else None
            tables[plan.name] = lay_out(plan, own["rows"], figures, changes, since)
            method[plan.name] = self._method(plan, own) | {"change_since": since and str(since)}
            passed_on = {"names": names} | {_carried_as(plan, name): each.stacked() for name, each in figures.items()}
            passed_on |= {name: values for name, values in own.items() if name.startswith("history.")}
            carried |= {f"{plan.meaning}.{plan.name}.{name}": values for name, values in passed_on.items()}

        product, remembered = self.product, any(each["history"] for each in method.values())
        parameters = {
            "noise": "discrete Gaussian",
            "sample": product.sample,
            "min_units": product.min_units,
            "min_units_rule": product.min_units_rule,
            "interval": 0.9,
            "shrinkage": product.shrinkage,
            "history": remembered,
            "history_from": str(self.previous.period) if self.previous and remembered else None,
            "tables": method,
        }
        return Result(
            self._summary(remembered), parameters, tuple(tables[name] for name in product.tables), {}, carried
        )

    @cached_property
    def _earlier(self) -> Arrays:
        carried = self.previous.carried if self.previous else {}
        if carried.get("format", 0) > _FORMAT:
            raise UsageError("A newer Veilpress made the release before this one. Upgrade Veilpress to follow it.")
        return carried

    def _earlier_of(self, plan: TablePlan) -> Arrays:
        """What the table passed on, or else one that meant the same under a name that is gone."""
        alike = _under(self._earlier, plan.meaning)
        renamed = sorted({key.partition(".")[0] for key in alike} - set(self.product.tables))
        return _under(alike, plan.name) or (_under(alike, renamed[0]) if renamed else {})

    def _method(self, plan: TablePlan, own: Arrays) -> dict[str, Any]:
        table = plan.table
        found: dict[str, Any] = {"rho": float(own["rho"]), "cells": plan.cube.cells, "history": bool(own["remembered"])}
        if table.measure:
            found |= {"measure": table.measure, "per": table.per, "bounds": list(plan.measure.bounds)}
        return found | ({"edges": plan.edges.tolist()} if plan.bins else {})

    def _summary(self, remembered: bool) -> str:
        product = self.product
        sentences = ["Each unit's contribution was bounded, and discrete Gaussian noise was added to every total."]
        if product.sample < 1:
            sentences.append(f"A sample of {100 * product.sample:g}% of the rows stands for the whole extract.")
        if product.shrinkage:
            sentences.append("Small cells lean on cells like them.")
        if remembered and self.previous:
            sentences.append(f"The noisy results of {self.previous.period} were used to sharpen these.")
        if product.min_units:
            sure = "almost surely has" if product.min_units_rule == "strict" else "is estimated to have"
            sentences.append(f"Each row {sure} {product.min_units} units or more, and other cells have no row.")
        return " ".join([*sentences, "The 90% intervals allow for noise, sampling and bounding."])


def _under(arrays: Arrays, prefix: str) -> Arrays:
    return {name[len(prefix) + 1 :]: values for name, values in arrays.items() if name.startswith(f"{prefix}.")}


def _carried_as(plan: TablePlan, statistic: str) -> str:
    """A bin goes by its edges, so that it is never compared with another that once had its number."""
    return f"figures.{plan.bins.get(statistic, statistic)}"
