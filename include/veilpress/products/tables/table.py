"""One table, from its part of the charge to its figures."""

from dataclasses import replace

import numpy as np

from veilpress.mechanisms.tallies import EstimatedCounts, Grouping
from veilpress.products.tables.averages import histogram, means
from veilpress.products.tables.counts import Census, census
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.history import History
from veilpress.products.tables.marks import below
from veilpress.products.tables.pieces import Pieces
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.purse import Purse
from veilpress.products.tables.quantiles import quantiles
from veilpress.products.tables.ruler import Ruler
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.suppression import RISK, Suppression
from veilpress.products.tables.survey import Survey, survey


def measure_table(plan: TablePlan, purse: Purse, history: History) -> tuple[Pieces, dict[str, Figures]]:
    """Spend all of the purse."""
    table, product, needs = plan.table, plan.product, plan.needs
    ballot = Grouping(table.by, table.measure)
    sizes = survey(purse, plan.cube, ballot)
    published = _published(plan, purse, ballot, sizes)
    pieces = Pieces.choose(plan.cube, sizes, published, purse.sd(1 / len(needs)), product.min_units)
    setting = Setting(pieces, replace(ballot, per_row=plan.votes == "rows"), product.sample, product.shrinkage, history)
    if needs.keys() & {"means", "quantiles"}:
        # Time grows with the number of curves times the number of marks on each.
        marks = int(np.clip(6000 / max(len(pieces.measured), len(pieces.rows) / 4) ** 0.5, 48, 500))
        ruler = Ruler.survey(purse, setting.ballot, plan.measure, sizes.units, marks)

    appetites = np.array(list(needs.values()))
    shares = appetites / np.cumsum(appetites[::-1])[::-1]
    purses = {name: purse.part(share) for name, share in zip(needs, shares, strict=True)}
    counted = _counted(plan, purses, pieces, ballot)
    found = {name: each.figures(pieces, product.min_units) for name, each in counted.items()}
    if "means" in needs:
        averages = means(purses["means"], setting, ruler)
        found["mean"] = averages.mean(pieces, counted.get(plan.votes))
        if "sum" in table.statistics:
            found["sum"] = averages.sum(pieces, counted[plan.votes])
    if "histogram" in needs:
        cuts = below(plan.measure, plan.edges[1:-1])
        found |= zip(plan.bins, histogram(purses["histogram"], setting, cuts, counted[plan.votes]), strict=True)
    if "quantiles" in needs:
        levels = sorted(set(table.quantiles.values()))
        figures = quantiles(purses["quantiles"], setting, ruler, np.array(levels))
        found |= {name: figures[levels.index(level)] for name, level in table.quantiles.items()}
    return pieces, {name: found[name] for name in plan.statistics}


def _published(plan: TablePlan, purse: Purse, ballot: Grouping, sizes: Survey) -> Mask:
    product = plan.product
    wanted: Mask = (plan.cube.level_of == 0) | plan.table.roll_ups
    if not product.min_units:
        return wanted
    suppression = Suppression(plan.cube, ballot, sizes, product.min_units, wanted)
    if product.min_units_rule == "strict":
        return wanted & suppression.strict(purse, RISK / len(product.tables))
    return wanted & suppression.estimated(purse, product.sample)


def _counted(plan: TablePlan, purses: dict[str, Purse], pieces: Pieces, ballot: Grouping) -> dict[str, Census]:
    product, found = plan.product, dict[str, Census]()
    for of in ("units", "rows"):
        if of in purses:
            tally = EstimatedCounts(pieces.slots(ballot), of, product.sample)
            found[of] = census(purses[of], pieces, tally, product.shrinkage, product.min_units)
    if len(found) == 2:
        # Where noise gives a cell more units than rows, the two meet halfway.
        units, rows = found["units"], found["rows"]
        middle = np.ceil((units.cells + rows.cells) / 2)
        found["units"] = replace(units, cells=np.minimum(units.cells, middle))
        found["rows"] = replace(rows, cells=np.where(units.cells > rows.cells, middle, rows.cells))
    elif found and plan.spec.unit == "row":
        found["rows"] = found["units"]
    return found
