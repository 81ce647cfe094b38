"""Each statistic's error with history over that without, and its calibration late in a series.

The series are 40 simulated quarters of payroll and of hospital stays, and the real tables that have several periods.
No row is suppressed, so that both series have the same rows and the same noise.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.calibration import LEAST_COVERAGE, MOST_BADLY_WRONG, MOST_COVERAGE, MOST_ERROR, MOST_RARELY_HELD
from benchmarks.real_tables import real_tables
from benchmarks.targets import figure, markdown
from harness.calibration.cases import Case, dimension, measure
from harness.calibration.scores import FIRST, scored
from harness.scoring import varied
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.demo import simulate
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.spec.dataset import Spec

QUARTERS, JUDGED = 40, 3
"""The length of a simulated series, and how many of a series' last releases are scored."""
REAL = ("H-1B data jobs by job", "Illinois schools by job", "Illinois staff", "Medicare payments")
STATISTICS = (("units", "rows"), ("sum", "mean"), ("histogram",))


def simulated(name: str, extracts: Iterator[pa.Table], unit: str, by: list[str], amount: str, most: float) -> Case:
    tables = list(islice(extracts, QUARTERS))
    codes = {column: pc.unique(tables[0][column]).sort() for column in by}
    snapshots = [
        pa.table(
            {"_unit": np.unique(table[unit], return_inverse=True)[1], amount: table[amount]}
            | {column: pc.index_in(table[column], codes[column]) for column in by}
        )
        for table in tables
    ]
    columns = {column: dimension(codes[column].to_pylist()) for column in by} | {amount: measure(100, most, "log")}
    return Case(name, columns, snapshots, [])


def cases(data: Path | None) -> dict[str, Callable[[], Case]]:
    payroll = simulate.payroll(60_000), "employer_id", ["occupation", "region"], "annual_pay", 400_000
    stays = simulate.hospital_stays(5_000), "patient_id", ["diagnosis", "sex"], "cost", 100_000
    made = {"Simulated payroll": payroll, "Simulated stays": stays}
    found = {name: partial(simulated, name, *each) for name, each in made.items()}
    return found | {name: real_tables(data)[name] for name in (REAL if data else ())}


def scores(spec: Spec, snapshots: list[pa.Table], draws: int) -> Iterator[dict]:
    """Without history a release owes nothing to the earlier ones, so those are left out. Changes are too."""
    [(name, product)], results = spec.products.items(), [None] * draws
    judged_from = max(len(snapshots) - JUDGED, 1)
    for number in range(0 if product.history else judged_from, len(snapshots)):
        for draw, before in enumerate(results):
            earlier = before and Earlier(FIRST.shifted(number - 1), before.carried)
            noise = SimulatedNoise(100 * draw + number)
            results[draw] = rehearse(spec, name, FIRST.shifted(number), snapshots[number], earlier, noise)
        if number >= judged_from:
            yield from map(asdict, scored(spec, product, [snapshots[number]], results, beside_plain=False))


def report(found: pd.DataFrame) -> None:
    error = found.pivot_table("error", ["case", "kind", "rows"], "history")
    ratio = error[True] / error[False]
    kinds = list(found["kind"].unique())
    lines = [
        [case, *("{:.2f}, {:.2f}".format(*ratio[case, kind][["cells", "roll-ups"]]) for kind in kinds)]
        for case in found["case"].unique()
    ]
    print(markdown(["Cells, roll-ups", *kinds], lines), end="\n\n")
    figure("The most error over that without history", ratio.max(), at_most=MOST_ERROR)
    for history, own in found.groupby("history"):
        held, rarely, badly = np.average(own[["coverage", "rarely_held", "badly_wrong"]], 0, own["figures"])
        prefix = "With history" if history else "Without"
        figure(f"{prefix}: intervals that hold the truth", held, "{:.1%}", MOST_COVERAGE, LEAST_COVERAGE)
        figure(f"{prefix}: rows whose interval rarely holds", rarely, "{:.1%}", MOST_RARELY_HELD)
        figure(f"{prefix}: badly wrong figures", badly, "{:.2%}", MOST_BADLY_WRONG)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real data sets and their code lists")
    parser.add_argument("--only", default="", help="a pattern for the cases' names")
    parser.add_argument("--draws", type=int, default=4, help="of each series")
    parser.add_argument("--rho", type=float, default=0.02, help="the cost of each release")
    parser.add_argument("--csv", type=Path, help="write every score here")
    options = parser.parse_args()
    found = pd.DataFrame(
        each | {"case": case.name, "history": history}
        for case in (make() for name, make in cases(options.data).items() if re.search(options.only, name))
        for statistics in STATISTICS
        for history in (True, False)
        for spec in [varied(case.spec(statistics, options.rho), history=history, min_units=0)]
        for each in scores(spec, case.snapshots, options.draws)
    )
    if options.csv:
        found.to_csv(options.csv, index=False)
    report(found)


if __name__ == "__main__":
    main()
