"""Filling the attack game from simulated payroll or from a steward's extract."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.arrays import Floats, Integers
from veilpress.assess.attack.game import CELLS
from veilpress.demo import simulate
from veilpress.errors import ExtractError, UsageError
from veilpress.home import Home
from veilpress.measure.evaluators.grouping import contributions_of
from veilpress.measure.rows import UNIT, Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.tallies import Grouping
from veilpress.products.tables.plan import TablePlan
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec


def attacked_product(spec: Spec, named: str | None) -> str:
    fitting = [name for name, product in spec.products.items() if isinstance(product, TablesSpec)]
    if not fitting:
        raise UsageError(f'The attacks are on tables, and "{spec.name}" has none. "veilpress audit" tests every kind.')
    if named is not None and named not in fitting:
        raise UsageError(f'"{spec.name}" has no product of tables named "{named}". It has: {", ".join(fitting)}.')
    return named or fitting[0]


def simulated() -> list[Floats]:
    jobs = next(simulate.payroll(40_000))
    occupation = jobs["occupation"].combine_chunks().dictionary_encode()
    table = pa.table({UNIT: jobs["employer_id"], "occupation": occupation.indices, "pay": jobs["annual_pay"]})
    layout = Layout({"occupation": len(occupation.dictionary)}, {"pay": (0, 1e7)})
    return _values(table, layout, Grouping(("occupation",), "pay"))


def of_extract(spec: Spec, product: str, period: Period | None, input: str | None, home: Home) -> list[Floats]:
    """The values of the product's first table with a measure. The ledger notes the use before a row is read."""
    from veilpress.ingest.reading import read_extract

    settings = spec.products[product]
    assert isinstance(settings, TablesSpec)
    table = max(settings.tables, key=lambda name: settings.tables[name].measure is not None)
    home.ledger.record_note(spec.budget.account, spec.name, "attack", {"period": str(period or "all")})
    with scratch_folder() as scratch:
        rows = pq.read_table(read_extract(spec, period, input, scratch, home).rows)
    return _values(rows, Layout.of(spec, product), TablePlan(spec, settings, table).grouping)


def _values(table: pa.Table, layout: Layout, grouping: Grouping) -> list[Floats]:
    """Each unit's median in each of the largest cells, or its number of rows where there is no measure."""
    made = contributions_of(grouping, Rows.from_arrow(table, layout, SamplingKey(b"")))
    if not len(made.cell):
        raise ExtractError('No row has all the columns of the table. "veilpress check" says what is wrong with them.')
    value = _scaled(made.value if grouping.measure else made.rows)
    cells, sizes = np.unique(made.cell, return_counts=True)
    return [value[made.cell == cell] for cell in cells[np.argsort(-sizes)[:CELLS]]]


def _scaled(values: Floats | Integers) -> Floats:
    """From the 2nd percentile to the 98th, so no value goes further in the units that it came in."""
    low, high = np.quantile(values, [0.02, 0.98])
    return np.asarray(((values - low) / (high - low or 1)).clip(0, 1), np.float64)
