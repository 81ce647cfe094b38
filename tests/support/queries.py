"""Small tables, and queries on them with the noise taken out."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

from veilpress.measure.noise import Noise
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.query.deriving import with_query
from veilpress.products.query.kind import Query
from veilpress.products.query.presenting import presented
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

PERIOD = Period.parse("2024Q1")
JOBS = ("01", "02", "03")


def spec(unit=True, job=None):
    columns = {
        "job": job or {"role": "dimension", "codes": JOBS},
        "pay": {"role": "measure", "bounds": [0, 100]},
        "town": {"role": "text"},
        "boss": {"role": "text"},
    }
    table = {"by": ["job"], "statistics": ["units"]}
    return Spec.model_validate(
        {
            "version": 1,
            "name": "t",
            "period": "quarter",
            "unit": None if unit else "row",
            "source": {"path": "t.parquet"},
            "columns": columns | ({"employer": {"role": "unit"}} if unit else {}),
            "budget": {"account": "a", "caps": [{"epsilon": 1, "delta": 1e-6}]},
            "products": {"p": {"kind": "tables", "cost": {"rho": 1}, "tables": {"x": table}}},
        }
    )


def snapshot(rows=200, units=60, seed=0):
    rng = np.random.default_rng(seed)

    def gaps(values):
        return pa.array(values, mask=rng.random(rows) < 0.1)

    return pa.table(
        {
            "_unit": rng.integers(0, units, rows),
            "job": gaps(rng.integers(0, 3, rows, np.int32)),
            "pay": gaps(rng.integers(0, 11, rows) * 10.0),
            "town": gaps(rng.choice(["Ayr", "Bath", "1:x"], rows)),
            "boss": gaps(rng.choice(["Ayr", "Bath", "Cork"], rows)),
        }
    )


class Silent(Noise):
    """Adds nothing, and keeps each call's totals, sensitivity and cost."""

    def __init__(self):
        self.calls = []

    def gaussian(self, totals, sensitivity, rho):
        self.calls.append((totals, sensitivity, rho))
        return totals

    def noisy_max(self, scores, sensitivity, rho):
        return self.gaussian(scores, sensitivity, rho).argmax(axis=1)

    laplace, pure_max = gaussian, noisy_max


def query(sql, of=None, **settings):
    cost = {} if "epsilon" in settings else {"rho": Decimal(10**6)}
    derived = with_query(of or spec(), sql, **cost | settings)
    return Query(derived, derived.products["query"], PERIOD)


def ask(sql, rows, noise=None, of=None, **settings):
    made = query(sql, of, **settings)
    result = rehearse(made.spec, "query", PERIOD, rows, noise=noise or Silent())
    return presented(made.statement, result.tables[0].data)
