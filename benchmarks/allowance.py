"""Individual accounting beside the even split, at the same lifetime ε, quarter by quarter.

    python -m benchmarks.allowance [--medicare FILE] [--draws 8] [--only WORD]

The file is that of Medicare's synthetic stays, which docs/method.md names. Every cell is published, so that both ways
are judged on the same rows, and both use shrinkage and history.
"""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.targets import figure, markdown
from harness import patients
from harness.calibration.cases import dimension, measure
from harness.calibration.scores import scored
from harness.patients import Patients, paced, series
from harness.scoring import read_snapshot
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

QUARTERS, STAYS = 40, 20_000
PLANNED = 3.2
"""`cost.allowance` times `periods`, as the manual advises."""
POPULATIONS = {
    "3 in 100 admitted": Patients(STAYS, 0.03),
    "8 in 100 admitted": Patients(STAYS, 0.08),
    "8 in 100, and a chronic ward": Patients(STAYS, 0.08, chronic=0.05),
    "8 in 100, and a small ward of many stays": Patients(STAYS, 0.08, chronic=0.05, visits=5),
    "20 in 100 admitted": Patients(STAYS, 0.2),
}


@dataclass(frozen=True)
class Case:
    name: str
    columns: dict[str, Any]
    tables: dict[str, Any]
    snapshots: list[pa.Table]


def simulated(name: str) -> Case:
    return Case(name, patients.COLUMNS, patients.TABLES, POPULATIONS[name].quarters(QUARTERS))


def medicare(file: Path) -> Case:
    """Each quarter's readmissions are those within it, so a release reads one quarter."""
    readmission = {"admitted": "admission_date", "discharged": "discharge_date", "within_days": 30, "cut_short": True}
    stays = pq.read_table(file, columns=["sex", "state_ssa"])
    codes = {name: sorted(map(str, stays[name].unique().to_pylist())) for name in stays.column_names}
    columns = {
        "state_ssa": dimension(codes["state_ssa"]),
        "sex": dimension(codes["sex"]),
        "born": dimension(list("abcd"), source="birth_year", derive={"bands": [1900, 1925, 1935, 1943]}),
        "readmission": measure(0, 1, derive={"readmission": readmission}),
    }
    tables = {
        "stays": {"by": ["state_ssa", "sex"], "per": "row", "statistics": ["rows"]},
        "readmissions": {"by": ["born", "sex"], "measure": "readmission", "per": "row", "statistics": ["mean"]},
    }
    spec = paced(columns, tables, 12, None, unit="patient_id", path=str(file), period_column="period")
    quarters = [Period.parse("2008Q1").shifted(number) for number in range(12)]
    return Case("Medicare", columns, tables, [read_snapshot(spec, quarter) for quarter in quarters])


def scores(case: Case, spec: Spec, draws: int) -> Iterator[dict[str, Any]]:
    [product] = spec.products.values()
    by_quarter = zip(*(series(spec, case.snapshots, seed) for seed in range(draws)), strict=True)
    for quarter, (snapshot, results) in enumerate(zip(case.snapshots, by_quarter, strict=True), 1):
        for score in scored(spec, product, [snapshot], results, beside_plain=False):
            yield {"quarter": quarter} | asdict(score)


def compared(case: Case, draws: int) -> pd.DataFrame:
    found = []
    for way, share in (("even", None), ("individual", PLANNED / len(case.snapshots))):
        spec = paced(case.columns, case.tables, len(case.snapshots), share)
        found.append(pd.DataFrame(scores(case, spec, draws)).assign(way=way))
    return pd.concat(found)


def report(name: str, found: pd.DataFrame) -> None:
    print(f"\n{name}")
    parts = found.groupby(["table", "rows", "way"])[["error", "coverage", "rarely_held", "badly_wrong", "width"]].mean()
    lines = ([*keys, *(f"{each:.2%}" for each in values)] for keys, values in parts.iterrows())
    print(markdown(["Table", "Rows", "Way", "Error", "Hold", "Rarely held", "Badly wrong", "Half-width"], lines))
    # Counts and rates weigh the same, however many cells each has.
    error = found[found["rows"] == "cells"].pivot_table("error", "quarter", ["way", "table"])
    ratio = (error["individual"] / error["even"]).mean(axis=1)
    print("By year:", " ".join(f"{each:.2f}" for each in ratio.groupby(np.arange(len(ratio)) // 4).mean()))
    overall = error["individual"].mean() / error["even"].mean()
    for table, each in overall.items():
        figure(f"Error beside the even split's: {table}", each, at_most=0.75)
    figure("The same for both, in the worst quarter", ratio.max(), at_most=1)
    last = found[(found["way"] == "individual") & (found["quarter"] > 0.75 * found["quarter"].max())]
    for (table, rows), each in last.groupby(["table", "rows"]):
        figure(f"Last fourth of the series, {table}, {rows}: hold", each["coverage"].mean(), "{:.1%}", at_least=0.86)
        figure("    badly wrong", each["badly_wrong"].mean(), "{:.2%}", at_most=0.002)
        figure("    rarely held", each["rarely_held"].mean(), "{:.2%}", at_most=0.01)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.allowance", description=__doc__)
    parser.add_argument("--medicare", type=Path)
    parser.add_argument("--draws", type=int, default=8, help="of each whole series")
    parser.add_argument("--only", default="", help="the populations whose names have this word")
    options = parser.parse_args()
    for name in POPULATIONS:
        if options.only in name:
            report(name, compared(simulated(name), options.draws))
    if options.medicare:
        report("Medicare", compared(medicare(options.medicare), options.draws))


if __name__ == "__main__":
    main()
