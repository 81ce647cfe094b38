"""The error of the quartiles of simulated payroll, beside its targets."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.targets import figure
from harness.scoring import covered, errors, plan_of, read_snapshot, varied
from veilpress.assess.truth import Truth
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

QUARTILES = ("p25", "p50", "p75")
CHANGES = tuple(f"{name}_change" for name in QUARTILES)
LARGE, RISE, RISERS = 100, 1.1, 8
FIRST = Period.parse("2024Q1")

PERCENT, FINE = "{:.1%}", "{:.2%}"
TARGETS = {
    "First release: mean error": {"form": FINE, "at_most": 0.016},
    "First release: 95th percentile": {"form": FINE, "at_most": 0.065},
    "First release: intervals that hold the truth": {"form": PERCENT, "at_least": 0.86, "at_most": 0.97},
    "First release: the same in the smallest fifth": {"form": PERCENT, "at_least": 0.8},
    "Fourth release: mean error": {"form": FINE, "at_most": 0.012},
    "Fourth release: intervals that hold the truth": {"form": PERCENT, "at_least": 0.86, "at_most": 0.97},
    "Fourth release: the same in the smallest fifth": {"form": PERCENT, "at_least": 0.8},
    "A 10% rise: the share that shows at once": {"form": PERCENT, "at_least": 0.7},
    "strict: large cells that are published": {"form": PERCENT, "at_least": 0.55},
    "strict: rows with too few employers": {"form": "{:.1f}", "at_most": 0},
    "estimated: large cells that are published": {"form": PERCENT, "at_least": 0.9},
    "estimated: rows with too few employers": {"form": "{:.0f}"},
    "strict: cells": {"form": "{:.0f}"},
    "estimated: cells": {"form": "{:.0f}"},
}
Figures = Iterator[tuple[str, float]]


def release(spec: Spec, quarter: int, snapshot: pa.Table, before: Result | None = None) -> Result:
    period = FIRST.shifted(quarter)
    return rehearse(spec, "pay", period, snapshot, before and Earlier(period.shifted(-1), before.carried))


def series(spec: Spec, truths: list[Truth]) -> Figures:
    """Four releases with suppression off, so that hiding hard cells earns nothing."""
    results: list[Result] = []
    for quarter, truth in enumerate(truths):
        results.append(release(spec, quarter, truth.snapshot, results[-1] if results else None))
    yield from _scores("First release", _large(truths[0], results[0]))
    yield from _scores("Fourth release", last := _large(truths[3], results[3]))

    before = last[truths[2].keys].merge(truths[2].values, how="left")
    true = {f"{name}_change_true": last[f"{name}_true"].to_numpy() - before[name].to_numpy() for name in QUARTILES}
    yield "Fourth release: intervals that hold the true change", covered(last.assign(**true), *CHANGES).mean()
    yield from _rise(spec, truths[3], last, results[2])


def suppression(spec: Spec, truth: Truth) -> Figures:
    large = (truth.values["cell"] & (truth.values["distinct"] >= LARGE)).sum()
    for rule in ("strict", "estimated"):
        rows = truth.beside(release(varied(spec, min_units=LARGE, min_units_rule=rule), 0, truth.snapshot))
        cells = rows[rows["cell"]]
        yield f"{rule}: large cells that are published", (cells["distinct"] >= LARGE).sum() / large
        yield f"{rule}: rows with too few employers", (rows["distinct"] < LARGE).sum()
        yield f"{rule}: cells", len(cells)
        yield f"{rule}: their mean error", errors(cells, *QUARTILES).mean()


def _large(truth: Truth, result: Result) -> pd.DataFrame:
    rows = truth.beside(result)
    return rows[rows["cell"] & (rows["distinct"] >= LARGE)]


def _scores(name: str, cells: pd.DataFrame) -> Figures:
    smallest = cells[cells["distinct"] <= cells["distinct"].quantile(0.2)]
    yield f"{name}: mean error", errors(cells, *QUARTILES).mean()
    yield f"{name}: 95th percentile", np.quantile(errors(cells, *QUARTILES), 0.95)
    yield f"{name}: intervals that hold the truth", covered(cells, *QUARTILES).mean()
    yield f"{name}: the same in the smallest fifth", covered(smallest, *QUARTILES).mean()


def _rise(spec: Spec, truth: Truth, cells: pd.DataFrame, before: Result) -> Figures:
    """The fourth release again, with pay raised in a few occupations, picked at random among those with large cells."""
    codes = np.random.default_rng().choice(cells["occupation"].unique(), RISERS, replace=False)
    risen = np.isin(truth.snapshot["occupation"], [spec.code_lists["occupation"].codes.index(code) for code in codes])
    pay = pc.multiply(truth.snapshot["annual_pay"], np.where(risen, RISE, 1))
    raised = truth.snapshot.drop_columns("annual_pay").append_column("annual_pay", pay)
    rows = _large(truth, release(spec, 3, raised, before))
    rows = rows[rows["occupation"].isin(codes)]
    shown = np.log(rows["p50"] / rows["p50_true"]).groupby(rows["occupation"]).mean() / np.log(RISE)
    yield "A 10% rise: the share that shows at once", shown.mean()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="four quarters of 5 million rows of payroll, with payroll.yaml")
    parser.add_argument("--runs", type=int, default=5, help="whose mean is shown")
    parser.add_argument("--rho", default="0.1", help="the cost of each release")
    options = parser.parse_args()
    spec = varied(load_spec(options.folder / "payroll.yaml"), min_units=0, cost={"rho": options.rho})
    truths = [Truth(plan_of(spec), read_snapshot(spec, FIRST.shifted(quarter))) for quarter in range(4)]
    found = defaultdict(list)
    for _ in range(options.runs):
        for name, value in (*series(spec, truths), *suppression(spec, truths[0])):
            found[name].append(value)
    for name, values in found.items():
        figure(name, float(np.mean(values)), **TARGETS.get(name, {"form": FINE}))


if __name__ == "__main__":
    main()
