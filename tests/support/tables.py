"""Small tables, and releasing them with no ledger."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
import pyarrow as pa

from veilpress.measure.noise import Noise
from veilpress.mechanisms.calibration import gaussian_scale
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

QUARTILES = ["p25", "p50", "p75"]
EVERYTHING = ["units", "rows", "sum", "mean", "histogram", *QUARTILES]
JOBS, SITES = 12, 4


@dataclass
class SeededNoise(Noise):
    """Noise of the real scale that is quick and repeats, so that a test of accuracy has no false alarms."""

    seed: int = 0
    spent: list[Fraction] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def gaussian(self, totals, sensitivity, rho):
        self.spent.append(rho)
        self.sizes.append(totals.size)
        rng = np.random.default_rng([self.seed, len(self.spent)])
        return totals + np.rint(rng.normal(0, gaussian_scale(sensitivity, rho), totals.shape)).astype(np.int64)


def table_spec(table=None, columns=None, rho=1, unit="firm", **product):
    table = {"by": ["job", "site"], "measure": "pay", "statistics": QUARTILES} | (table or {})
    usual = {
        "job": {"role": "dimension", "codes": [f"{job:02d}" for job in range(JOBS)]},
        "site": {"role": "dimension", "codes": list("abcd")},
        "pay": {"role": "measure", "bounds": [1000, 1_000_000], "scale": "log"},
    }
    product = {"kind": "tables", "cost": {"rho": str(rho)}, "min_units": 0, "tables": {"pay": table}} | product
    return Spec.model_validate(
        {
            "version": 1,
            "name": "firms",
            "period": "quarter",
            "unit": "row" if unit == "row" else None,
            "source": {"path": "none"},
            "columns": ({} if unit == "row" else {unit: {"role": "unit"}}) | usual | (columns or {}),
            "budget": {"account": "firms", "caps": [{"epsilon": 1, "delta": 1e-6}]},
            "products": {"pay": product},
        }
    )


def firms(count=4000, seed=0):
    """A snapshot in which firms differ in size, and the large ones pay more."""
    rng = np.random.default_rng(seed)
    size = np.ceil(rng.lognormal(0.5, 1, count)).astype(int)
    unit = np.repeat(np.arange(count), size)
    job = rng.choice(JOBS, len(unit), p=(odds := 1 / np.arange(2, JOBS + 2)) / odds.sum())
    site = rng.integers(0, SITES, count)[unit]
    level = 10 + 0.1 * job + 0.05 * site + (0.06 * np.log(size) + rng.normal(0, 0.1, count))[unit]
    pay = np.exp(level + rng.normal(0, 0.2, len(unit)))
    return pa.table({"_unit": unit, "job": job.astype(np.int32), "site": site.astype(np.int32), "pay": pay})


def with_pay(snapshot, pay):
    return snapshot.drop_columns("pay").append_column("pay", pa.array(pay, pa.float64()))


def release(spec, snapshot, period="2024Q1", after=None, noise=None):
    """`after` is the period and the result of the release before."""
    earlier = after and Earlier(Period.parse(after[0]), after[1].carried)
    return rehearse(spec, "pay", Period.parse(period), snapshot, earlier, noise or SeededNoise(sum(period.encode())))


def frame(result):
    return result.tables[0].data.to_pandas()


def rounding_of(rows, name):
    """The most by which rounding moves each figure: half of a step that fits 20 times into half its interval."""
    return (rows[f"{name}_high"].fillna(2 * rows[name] - rows[f"{name}_low"]) - rows[f"{name}_low"]) / 80 + 0.01
