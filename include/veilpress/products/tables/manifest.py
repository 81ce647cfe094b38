"""What the manifest says of a product of tables: its method, and just what each figure estimates."""

import math
from collections.abc import Mapping
from typing import Any

from veilpress.arrays import Arrays
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.wording import meaning, overlap
from veilpress.spec.products.tables import COUNTS, TablesSpec

UNCHECKED = (
    "Veilpress 0.1.0 measured this release. Its rates, means and totals can be further off than their intervals say, "
    "so every figure is flagged."
)


def table_method(plan: TablePlan, own: Arrays, limits: Arrays) -> dict[str, Any]:
    """`limits` are those of `Estimates`."""
    table = plan.table
    found: dict[str, Any] = {"rho": float(own["rho"]), "cells": plan.cube.cells, "history": bool(own["remembered"])}
    if "rho_for_min_units" in own:
        found["rho_for_min_units"] = float(own["rho_for_min_units"])
    if own.get("cut_short"):
        found["smallest_rows_left_out"] = True
    if isinstance(table.measure, tuple):
        found |= {"per": table.per, "measures": {one.measure_name: _of_measure(one) for one in plan.by_measure}}
    elif table.measure:
        found |= {"measure": table.measure, "per": table.per} | _of_measure(plan)
    if plan.weight:
        found |= {"weight": table.weight, "weight_bounds": list(plan.weight.bounds)}
    if plan.overlapping:
        found["overlapping"] = plan.overlapping
    if table.max_error:
        found["max_error"] = table.max_error
    return found | {"estimates": {name: _estimate(*plan.resolve(name), limits) for name in plan.statistics}}


def _of_measure(plan: TablePlan) -> dict[str, list[float]]:
    return {"bounds": list(plan.measure.bounds)} | ({"edges": plan.edges.tolist()} if plan.bins else {})


def summary(product: TablesSpec, history_from: str | None) -> str:
    sentences = ["Each unit's contribution was bounded, and discrete Gaussian noise was added to every total."]
    if product.sample < 1:
        sentences.append(f"A sample of {100 * product.sample:g}% of the rows stands for the whole extract.")
    if product.shrinkage:
        sentences.append("Small cells lean on cells like them, within their own intervals.")
    if history_from:
        sentences.append(f"The noisy results of {history_from} were used to sharpen these.")
    if product.min_units:
        sure = "almost surely has" if product.min_units_rule == "strict" else "is estimated to have"
        sentences.append(f"Each row {sure} {product.min_units} units or more, and other cells have no row.")
    sentences.append(
        "Each 90% interval comes from its row's own noisy totals, and allows for noise, sampling and bounding. "
        "Privacy hides any single unit, so one that is far larger than all others can be missed."
    )
    if any(table.weight for table in product.tables.values()):
        sentences.append("Where the weights are a survey's, no interval covers that survey's own sampling error.")
    return " ".join(sentences)


def _estimate(plan: TablePlan, statistic: str, limits: Arrays) -> Mapping[str, Any]:
    """What a statistic estimates, and the most that one unit counts for in it."""
    counted, values = plan.counted(statistic), limits.get(plan.column("values"))
    text = f"{meaning(plan, statistic)} It is of all the period's rows"
    text += f" that have a value for: {', '.join(sorted(plan.columns))}." if plan.columns else "."
    text += "".join(f" {overlap(plan, name)}" for name in plan.overlapping)
    if statistic not in COUNTS:
        text += " A value outside {:.12g} to {:.12g} counts as that bound.".format(*plan.measure.bounds)
    found: dict[str, Any] = {}
    if plan.weight and counted == "weighted":
        text += " A weight outside {:.12g} to {:.12g} counts as that bound.".format(*plan.weight.bounds)
    if plan.weight:
        text += " A row whose weight is 0 or less is left out."
    if plan.spec.unit == "row" and counted != "weighted":
        found["unit_counts_up_to"] = 1
    elif counted in limits:
        cap = (1 if plan.spec.unit == "row" else plan.max_rows) or math.inf
        cap *= plan.weight.bounds[1] if plan.weight and counted == "weighted" else 1
        least, most, in_all = (_two_digits(min(each, cap)) for each in limits[counted])
        things = {"rows": "rows", "weighted": "in weight"}.get(counted, "times")
        text += (
            f" In a cell's own totals a unit counts up to {most:,g} {things} (up to {least:,g} in the smallest cells). "
            f"What that leaves out is added back from totals in which a unit counts up to {in_all:,g}, and what is "
            "beyond those is a guess."
        )
        found |= {"unit_counts_up_to": in_all, "unit_counts_in_a_cell_up_to": most}
    if statistic in ("sum", "mean") and values is not None and tuple(values) != plan.measure.bounds:
        text += f" Far values of {plan.measure_name} were clamped, and what that took was estimated for all cells"
        text += " together."
    return {"of": text} | found


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}") if value % 1 else float(value)
