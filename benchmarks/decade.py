"""A long series of payroll releases at the pace that makes ε 7 last 40 quarters, with history and without.

With no folder it releases 40 quarters of the project's simulator. Noise is simulated, and seeded.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.targets import figure, markdown
from benchmarks.workload import write_payroll
from harness.calibration.cases import QUARTILES
from harness.scoring import covered, errors, plan_of, read_snapshot, varied
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.assess.truth import Truth
from veilpress.demo.simulate import FIRST_QUARTER
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

RHO, DECADE, START, JUDGED_AT = "0.0208", 40, Period.parse("2015Q1"), 12
COLUMNS = {
    "published": ("Eligible cells published", "{:.1%}"),
    "dropped": ("Dropping out", "{:.1%}"),
    "error": ("Error", "{:.2%}"),
    "held": ("Intervals that hold", "{:.1%}"),
    "width": ("Half an interval", "{:.1%}"),
}
TARGETS = {"published": {"at_least": 0.55}, "dropped": {"at_most": 0.04}, "error": {"at_most": 0.015}}
TARGETS["held"] = {"at_least": 0.86, "at_most": 0.97}


def scores(spec: Spec, extracts: Iterable[tuple[Period, pa.Table]], runs: int) -> Iterator[dict]:
    """Of each release's cells. A cell is eligible if it truly has the minimum, and drops out if it loses its row."""
    [(name, product)] = spec.products.items()
    series = {(history, run): (None, set()) for history in (True, False) for run in range(runs)}
    for number, (period, snapshot) in enumerate(extracts, 1):
        truth = Truth(plan_of(spec), snapshot)
        eligible = (truth.values["cell"] & (truth.values["distinct"] >= product.min_units)).sum()
        for (history, run), (earlier, before) in series.items():
            noise = SimulatedNoise(1000 * run + number)
            result = rehearse(varied(spec, history=history), name, period, snapshot, earlier, noise)
            rows = truth.beside(result)
            cells = rows[rows["cell"]]
            now = set(cells[truth.keys].itertuples(index=False))
            series[history, run] = Earlier(period, result.carried), now
            widths = [(cells[f"{each}_high"] - cells[f"{each}_low"]) / cells[each] / 2 for each in QUARTILES]
            yield {
                "release": number,
                "history": history,
                "published": len(cells) / eligible,
                "dropped": len(before - now) / len(before) if before else np.nan,
                "error": errors(cells, *QUARTILES).mean(),
                "held": covered(cells, *QUARTILES).mean(),
                "width": np.median(widths),
                "too_small": (rows["distinct"] < product.min_units).sum(),
            }


def report(found: pd.DataFrame, with_targets: bool) -> None:
    """Each year's means, as "with history (without)"."""
    by_year = found.assign(year=(found["release"] + 3) // 4).groupby(["year", "history"]).mean()

    def both(year: int, column: str) -> str:
        return "{} ({})".format(*(COLUMNS[column][1].format(by_year[column][year, each]) for each in (True, False)))

    lines = [[str(year), *(both(year, column) for column in COLUMNS)] for year in by_year.index.unique("year")]
    print(markdown(["Year", *(title for title, _ in COLUMNS.values())], lines), end="\n\n")
    judged = found[found["history"] & (found["release"] == JUDGED_AT)]
    for column, target in TARGETS.items() if with_targets and len(judged) else ():
        figure(
            f"Release {JUDGED_AT}: {COLUMNS[column][0].lower()}", judged[column].mean(), COLUMNS[column][1], **target
        )
    figure("Rows with too few employers, in all releases", found["too_small"].sum(), "{}", at_most=0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decade", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="twelve quarters from 2024Q1 on, with payroll.yaml")
    parser.add_argument("--quarters", type=int, help=f"{JUDGED_AT} of a folder, or {DECADE} of the simulator")
    parser.add_argument("--rows", type=int, default=3_000_000, help="that the simulator makes in each quarter")
    parser.add_argument("--runs", type=int, default=1, help="whose mean is shown")
    parser.add_argument("--rho", default=RHO, help="the cost of each release")
    options = parser.parse_args()
    first, quarters = (FIRST_QUARTER, JUDGED_AT) if options.folder else (START, DECADE)
    periods = [first.shifted(number) for number in range(options.quarters or quarters)]
    with TemporaryDirectory() as scratch:
        if not options.folder:
            write_payroll(Path(scratch), options.rows, len(periods), first)
        spec = varied(load_spec((options.folder or Path(scratch)) / "payroll.yaml"), cost={"rho": options.rho})
        extracts = ((period, read_snapshot(spec, period)) for period in periods)
        report(pd.DataFrame(scores(spec, extracts, options.runs)), with_targets=bool(options.folder))


if __name__ == "__main__":
    main()
