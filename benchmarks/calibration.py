"""How often intervals hold the truth, and the error beside the plain estimator's, on awkward shapes and real tables.

With no arguments it needs nothing outside the project. Noise is simulated, and seeded.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.real_tables import SET_ASIDE, real_tables
from benchmarks.targets import figure, markdown
from harness.calibration.cases import Case
from harness.calibration.scores import FIRST, calibrate
from harness.calibration.shapes import SHAPES, simulated
from harness.scoring import read_snapshot
from veilpress.spec.loading import load_spec

SETTINGS = {
    "ρ 0.005": {"rho": 0.005},
    "ρ 0.05, sample 0.9, second release": {"rho": 0.05, "sample": 0.9},
    "ρ 0.5, several tables": {"rho": 0.5, "several": True},
}
LEAST_COVERAGE, MOST_COVERAGE, MOST_RARELY_HELD, MOST_BADLY_WRONG, MOST_ERROR = 0.86, 0.97, 0.01, 0.002, 1.1
PERCENT, FINE = "{:.1%}", "{:.2%}"


def of_case(make: Callable[[], Case], draws: int) -> list[dict]:
    case, found = make(), []
    for statistics in case.statistics:
        for setting, keys in SETTINGS.items():
            snapshots = case.snapshots[: 2 if "second" in setting else 1]
            about = {"case": case.name, "setting": setting, "heaped": case.heaped}
            found += [about | asdict(each) for each in calibrate(case.spec(statistics, **keys), snapshots, draws)]
    print(case.name, file=sys.stderr)
    return found


def of_folder(folder: Path, draws: int) -> list[dict]:
    spec, about = load_spec(folder / "spec.yaml"), {"case": folder.name, "setting": "its own", "heaped": True}
    return [about | asdict(each) for each in calibrate(spec, [read_snapshot(spec, FIRST)], draws)]


def jobs(options: argparse.Namespace) -> Iterator[tuple[str, bool, Callable[[], list[dict]]]]:
    """Each case's name, whether it was set aside, and its scoring."""
    for name, shape in SHAPES.items():
        yield name, shape.set_aside, partial(of_case, partial(simulated, name), options.draws)
    for name in real_tables(options.data) if options.data else ():
        yield name, name.startswith(SET_ASIDE), partial(of_case, partial(_real, options.data, name), options.draws)
    for folder in sorted(options.cases.iterdir()) if options.cases else ():
        yield folder.name, False, partial(of_folder, folder, options.draws)


def _real(folder: Path, name: str) -> Case:
    return real_tables(folder)[name]()


def pooled(scores: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Shares are of all the figures together, and the error is the geometric mean of the ratios."""

    def of_group(group: pd.DataFrame) -> pd.Series:
        shares = ("coverage", "rarely_held", "badly_wrong", "at_least")
        found = {name: np.average(group[name], weights=group["figures"]) for name in shares}
        ratio = (group["error"] / group["plain_error"]).replace([0, np.inf], np.nan)
        return pd.Series(found | {"ratio": np.exp(np.log(ratio).mean()), "heaped": float(group["heaped"].any())})

    return scores.groupby(list(keys), sort=False).apply(of_group)


def report(scores: pd.DataFrame) -> None:
    by_kind = pooled(
        scores.assign(kind=scores["kind"].str.replace(r".* change", "changes", regex=True)), "kind", "rows"
    )
    header = ["Statistic", "Rows", "Intervals that hold", "Rarely held", "Badly wrong", "Error over plain"]
    lines = [
        [*key, f"{each.coverage:.1%}", f"{each.rarely_held:.1%}", f"{each.badly_wrong:.2%}", f"{each.ratio:.2f}"]
        for key, each in by_kind.sort_index().iterrows()
    ]
    print(markdown(header, lines).replace("nan", ""), end="\n\n")
    each, [(_, whole)] = pooled(scores, "case", "kind", "rows"), pooled(scores.assign(all=0), "all").iterrows()
    figure("Intervals that hold the truth", whole.coverage, PERCENT, MOST_COVERAGE, LEAST_COVERAGE)
    figure("Rows whose interval holds in under 75% of draws", whole.rarely_held, PERCENT, MOST_RARELY_HELD)
    figure("Badly wrong figures", whole.badly_wrong, FINE, MOST_BADLY_WRONG)
    figure("Error over the plain estimator's, on average", whole.ratio, at_most=2 / 3)
    misses = {
        "hold too seldom": each["coverage"][each["coverage"] < LEAST_COVERAGE],
        "hold too often": each["coverage"][
            (each["coverage"] > MOST_COVERAGE) & (each["heaped"] + each["at_least"] == 0)
        ],
        "have too many rows that rarely hold": each["rarely_held"][each["rarely_held"] > MOST_RARELY_HELD],
        "have too many badly wrong": each["badly_wrong"][each["badly_wrong"] > MOST_BADLY_WRONG],
        "have over a tenth more error than plain": each["ratio"][each["ratio"] > MOST_ERROR],
    }
    for what, missed in misses.items():
        figure(f"Of {len(each)} tables' statistics, those that {what}", len(missed), "{}", 0)
        for key, value in missed.sort_values(ascending="seldom" in what).head(5).items():
            print(f"    {', '.join(key)}: {value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real data sets and their code lists")
    parser.add_argument(
        "--cases", type=Path, help="a folder of folders, each with a spec.yaml and its extract of 2024Q1"
    )
    parser.add_argument("--only", default="", help="a pattern for the cases' names")
    parser.add_argument("--draws", type=int, default=20, help="of each release")
    parser.add_argument("--csv", type=Path, help="write every score here")
    options = parser.parse_args()
    chosen = [(aside, job) for name, aside, job in jobs(options) if re.search(options.only, name)]
    with ProcessPoolExecutor() as pool:
        running = [(aside, pool.submit(job)) for aside, job in chosen]
        scores = pd.DataFrame([each | {"set_aside": aside} for aside, job in running for each in job.result()])
    if options.csv:
        scores.to_csv(options.csv, index=False)
    for aside, part in scores.groupby("set_aside"):
        print(f"\n{'Set aside' if aside else 'Used for tuning'}: {', '.join(part['case'].unique())}\n")
        report(part)


if __name__ == "__main__":
    main()
