"""Seeded rows of awkward shapes, in 10 jobs × 4 sites, for two periods between which a tenth of the units change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from harness.calibration.cases import QUARTILES, Case, dimension, measure, weight

JOBS, SITES = 10, 4
PAY = measure(5_000, 2_000_000, "log")
RATE, AMOUNTS, ALL = [("mean",), ("sum",)], [("mean",), ("sum",), QUARTILES], [("mean",), QUARTILES, ("histogram",)]
COUNTS = [("units",), ("rows",)]
WEIGHTED = [("weighted",), *AMOUNTS, ("histogram",)]


@dataclass(frozen=True)
class Rows:
    random: np.random.Generator
    unit: np.ndarray
    size: np.ndarray
    """Of each row's unit."""
    job: np.ndarray
    site: np.ndarray

    @property
    def odd(self) -> np.ndarray:
        return (self.job == 4) & (self.site == 1)

    def level(self, spread: float = 0.25) -> np.ndarray:
        """A factor for each row's cell."""
        normal = self.random.normal
        effects = normal(0, spread, (JOBS, 1)) + normal(0, spread / 3, SITES) + normal(0, spread / 6, (JOBS, SITES))
        return np.exp(effects)[self.job, self.site]

    def pay(self, spread: float = 0.25) -> np.ndarray:
        of_unit = self.random.lognormal(0, 0.12, self.unit.max() + 1)[self.unit]
        return 50_000 * self.level() * of_unit * self.random.lognormal(0, spread, len(self.unit))

    def factor(self, spread: float) -> np.ndarray:
        return self.random.lognormal(0, spread, len(self.unit))

    @property
    def stratum(self) -> np.ndarray:
        """From a twentieth of the first job's units to half of the last one's."""
        return self.unit % 20 <= self.job

    def chance(self, of_row: np.ndarray | float) -> np.ndarray:
        return self.random.random(len(self.unit)) < of_row


def people(random: np.random.Generator) -> np.ndarray:
    return np.ones(30_000, int)


def patients(random: np.random.Generator) -> np.ndarray:
    return np.minimum(random.zipf(3.2, 22_000), 30)


def employers(random: np.random.Generator) -> np.ndarray:
    return np.ceil(random.lognormal(0.7, 1.2, 9_000)).astype(int)


def giants(random: np.random.Generator) -> np.ndarray:
    return np.minimum(random.zipf(2.05, 9_000), 5_000)


def two_sizes(random: np.random.Generator) -> np.ndarray:
    return np.where(random.random(8_000) < 0.02, random.integers(100, 200, 8_000), random.integers(1, 3, 8_000))


@dataclass(frozen=True)
class Shape:
    sizes: Callable[[np.random.Generator], np.ndarray]
    values: Callable[[Rows], np.ndarray]
    measure: dict
    statistics: list[tuple[str, ...]]
    per: str = "row"
    heaped: bool = False
    set_aside: bool = False
    """Not used for tuning."""
    large_in_odd_cell: bool = False
    weights: Callable[[Rows, np.ndarray], np.ndarray] | None = None
    """Case weights, given the values."""
    most_weight: float = 100_000
    hours: bool = False
    """A second measure, which a tenth of the rows lack."""


SHAPES = {
    "rare flag": Shape(
        patients, lambda r: r.chance(0.015 * r.level(0.6) * r.size**0.5), measure(0, 1), RATE, heaped=True
    ),
    "near-certain flag": Shape(
        people, lambda r: ~r.chance(0.02 * r.level(0.5)), measure(0, 1), RATE, heaped=True, set_aside=True
    ),
    "mostly zero": Shape(
        patients,
        lambda r: r.chance(0.08 * r.level(0.4)) * r.random.lognormal(7, 1, len(r.unit)),
        measure(0, 100_000),
        [*RATE, ("p50", "p95")],
        heaped=True,
    ),
    "heaped": Shape(
        people, lambda r: np.where(r.chance(0.7), np.round(pay := r.pay(), -4), pay), PAY, ALL + COUNTS[1:], heaped=True
    ),
    "a heap in each cell": Shape(
        people, lambda r: 50_000 * r.level() * np.where(r.chance(0.4), 0.9, r.random.lognormal(0, 0.25, len(r.unit))),
        PAY, [QUARTILES], heaped=True,
    ),
    "two peaks": Shape(
        patients, lambda r: r.pay(0.08) * np.where(r.chance(0.35 * r.level()), 3, 1), PAY, ALL, set_aside=True
    ),
    "heavy tail": Shape(
        people, lambda r: r.pay(0) * (0.3 + r.random.pareto(1.8, len(r.unit))), PAY, [*AMOUNTS, ("p10", "p90", "p99")]
    ),
    "one odd cell": Shape(
        patients,
        lambda r: np.ceil(r.random.gamma(2, 2, len(r.unit)) * np.where(r.odd, 3, 1)),
        measure(0, 365),
        AMOUNTS + COUNTS,
        heaped=True,
    ),
    "long left tail": Shape(
        people,
        lambda r: 50 - r.random.lognormal(2, 0.8, len(r.unit)) * r.level(),
        measure(-1000, 1000),
        AMOUNTS,
        set_aside=True,
    ),
    "very uneven units": Shape(giants, Rows.pay, PAY, AMOUNTS + COUNTS),
    "two sizes of unit": Shape(
        two_sizes, lambda r: r.pay() * np.where(r.size > 50, 0.8, 1), PAY, AMOUNTS + COUNTS, set_aside=True
    ),
    "pay rises with size": Shape(employers, lambda r: r.pay() * r.size**0.1, PAY, ALL + COUNTS),
    "pay rises with size, per unit": Shape(employers, lambda r: r.pay() * r.size**0.1, PAY, [*ALL, ("sum",)], "unit"),
    "large units in one cell": Shape(
        employers, lambda r: r.pay() * r.size**0.05, PAY, AMOUNTS + COUNTS, set_aside=True, large_in_odd_cell=True
    ),
    "very uneven weights": Shape(people, Rows.pay, PAY, WEIGHTED, weights=lambda r, _: 50 * r.factor(1.3)),
    "weights fall with pay": Shape(
        people, lambda r: r.pay(0.5), PAY, WEIGHTED, weights=lambda r, pay: 2e7 / pay * r.factor(0.3)
    ),
    "weights by stratum, loose bounds": Shape(
        people, lambda r: r.pay() * np.where(r.stratum, 0.7, 1), PAY, WEIGHTED,
        weights=lambda r, _: np.where(r.stratum, 2.5, 0.04), most_weight=1e9,
    ),
    "weights differ by site": Shape(
        people, Rows.pay, PAY, WEIGHTED, weights=lambda r, _: np.array([100, 30, 200, 1500])[r.site] * r.factor(0.4)
    ),
    "rows of many workers": Shape(
        employers, lambda r: r.pay() * r.size**0.05, PAY, WEIGHTED,
        weights=lambda r, _: np.ceil(3 * r.size**0.3 * r.factor(0.9)),
    ),
    "households, weights rise with pay": Shape(
        patients, lambda r: r.pay(0.4), PAY, WEIGHTED, set_aside=True,
        weights=lambda r, pay: r.chance(0.8) * pay**0.7 * r.factor(0.5),
    ),
    "a few huge weights": Shape(
        people, lambda r: r.chance(0.1 * r.level(0.5)), measure(0, 1), [("weighted",), *RATE], heaped=True,
        set_aside=True, weights=lambda r, _: 1 + r.random.pareto(1.7, len(r.unit)),
    ),
    "two measures": Shape(patients, Rows.pay, PAY, [("rows", "mean", "p50")], hours=True),
}  # fmt: skip


def simulated(name: str, seed: int = 0, share: float = 1.0) -> Case:
    """`share` keeps that part of the units."""
    shape, random = SHAPES[name], np.random.default_rng([seed, *name.encode()])
    sizes = shape.sizes(random)
    sizes = sizes[: int(len(sizes) * share)]
    unit, odds = np.repeat(np.arange(len(sizes)), sizes), 1 / np.arange(2, JOBS + 2)
    own, any_job = (random.choice(JOBS, count, p=odds / odds.sum()) for count in (len(sizes), len(unit)))
    job = np.where(random.random(len(unit)) < 0.6, own[unit], any_job)
    site = random.choice(SITES, len(sizes), p=[0.4, 0.3, 0.2, 0.1])[unit]
    if shape.large_in_odd_cell:
        moved = (sizes[unit] > 40) & (random.random(len(sizes)) < 0.4)[unit]
        job, site = np.where(moved, 4, job), np.where(moved, 1, site)
    made = Rows(random, unit, sizes[unit], job, site)
    numbers = {"value": shape.values(made).astype(float)}
    columns = {"job": dimension(list(range(JOBS))), "site": dimension(list(range(SITES))), "value": shape.measure}
    if shape.weights:
        numbers["weight"], columns["weight"] = 1.0 * shape.weights(made, numbers["value"]), weight(shape.most_weight)
    if shape.hours:
        hours = 38 * made.level(0.1) * made.factor(0.15)
        numbers["hours"], columns["hours"] = np.where(made.chance(0.1), np.nan, hours), measure(0, 100)
    rows = pa.table({"_unit": unit, "job": job.astype(np.int32), "site": site.astype(np.int32), **numbers})
    rows = rows.drop_columns("_unit") if shape.sizes is people else rows
    turn = random.random(len(sizes))[unit]
    later = rows.filter(turn > 0.1)
    if shape.measure is PAY and not shape.heaped:
        later = later.set_column(later.column_names.index("value"), "value", pa.array(later["value"].to_numpy() * 1.03))
    edges = {"edges": [30_000, 45_000, 60_000, 80_000, 120_000]}
    return Case(name, columns, [rows.filter(turn < 0.9), later], shape.statistics, shape.per, 0, shape.heaped, edges)
