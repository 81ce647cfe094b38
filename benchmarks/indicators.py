"""How often indicators' intervals hold the truth, and their errors, on awkward shapes and real tables.

With no arguments it needs nothing outside the project. Noise is simulated, and seeded.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.calibration import (
    FINE,
    LEAST_COVERAGE,
    MOST_BADLY_WRONG,
    MOST_COVERAGE,
    MOST_ERROR,
    MOST_RARELY_HELD,
    PERCENT,
)
from benchmarks.real_tables import real_tables
from benchmarks.targets import figure, markdown
from harness.calibration.cases import QUARTILES, Case
from harness.calibration.indicators import calibrate_indicators, spec_with_indicators
from harness.calibration.shapes import simulated
from harness.scoring import read_snapshot
from veilpress.spec.loading import load_spec

SHAPES = ("rare flag", "heavy tail", "one odd cell", "two sizes of unit", "pay rises with size", "very uneven units")
REAL = (
    "Hourly wages, weighted",
    "Readmissions",
    "Medicare payments",
    "H-1B data jobs by job",
    "H-1B data jobs by employer",
    "Days and medicines in hospital",
    "Groups: stays by any diagnosis",
    "Groups: H-1B employers by parents",
    "Illinois schools by job",
)
_SHARES = ("coverage", "rarely_held", "badly_wrong", "at_least")
_STYLES = dict.fromkeys(_SHARES, ".1%") | {"badly_wrong": ".2%", "error": ".1%", "ratio": ".2f"}


def of_case(make: Callable[[], Case], rho: float, draws: int) -> Iterator[dict]:
    """Totals have a row for every cell, as a standardised rate needs. A year has the case's two periods in turn."""
    case = make()
    asked, every_cell = {name for each in case.statistics for name in each}, replace(case, min_units=0)
    runs = [(case, ("mean", *QUARTILES * ("p50" in asked)), False)]
    if case.per == "row":
        totals = ("weighted" if "weighted" in asked else "rows", "sum")
        runs.append((every_cell, (*totals, *sorted(asked & {"units", "histogram"})), False))
        runs += [(every_cell, totals, True)] * (len(case.snapshots) > 1)
    else:
        runs.append((every_cell, ("distinct_units" if "distinct_units" in asked else "units",), False))
    for each, statistics, year in runs:
        snapshots = (each.snapshots * 4)[: 4 if year else 1]
        with tempfile.TemporaryDirectory() as folder:
            spec = spec_with_indicators(each, statistics, Path(folder), year, rho=rho)
            yield from map(asdict, calibrate_indicators(spec, snapshots, draws))


def of_spec(path: Path, draws: int) -> Iterator[dict]:
    spec = load_spec(path)
    return map(asdict, calibrate_indicators(spec, [read_snapshot(spec, None)], draws))


def jobs(options: argparse.Namespace) -> Iterator[tuple[str, Callable[[], Iterator[dict]]]]:
    for name in SHAPES:
        yield name, partial(of_case, partial(simulated, name), options.rho, options.draws)
    for name in REAL if options.data else ():
        yield name, partial(of_case, real_tables(options.data)[name], options.rho, options.draws)
    for path in options.spec:
        yield path.stem, partial(of_spec, path, options.draws)


def pooled(scores: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Shares are of all the figures together, and the error is that of the middle indicator."""

    def of_group(group: pd.DataFrame) -> pd.Series:
        shares = {name: np.average(group[name], weights=group["figures"]) for name in _SHARES}
        ratio = (group["error"] / group["plain_error"]).replace([0, np.inf], np.nan)
        return pd.Series(shares | {"error": group["error"].median(), "ratio": np.exp(np.log(ratio).mean())})

    return scores.groupby(list(keys), sort=False).apply(of_group)


def report(scores: pd.DataFrame) -> None:
    for keys in (("kind", "rows"), ("case", "rows")):
        header = [*map(str.capitalize, keys), "Intervals that hold", "Rarely held", "Badly wrong", "Open", "Error"]
        header.append("Error over plain")
        lines = [
            [*key, *(f"{each[name]:{style}}" for name, style in _STYLES.items())]
            for key, each in pooled(scores, *keys).sort_index().iterrows()
        ]
        print(markdown(header, lines), end="\n\n")
    [(_, whole)] = pooled(scores.assign(all=0), "all").iterrows()
    figure("Intervals that hold the truth", whole.coverage, PERCENT, MOST_COVERAGE, LEAST_COVERAGE)
    figure("Rows whose interval holds in under 75% of draws", whole.rarely_held, PERCENT, MOST_RARELY_HELD)
    figure("Badly wrong figures", whole.badly_wrong, FINE, MOST_BADLY_WRONG)
    figure("Error over the plain estimator's, on average", whole.ratio, at_most=2 / 3)
    each = pooled(scores, "case", "kind", "rows")
    misses = {
        "hold too seldom": each["coverage"][each["coverage"] < LEAST_COVERAGE],
        "have too many rows that rarely hold": each["rarely_held"][each["rarely_held"] > MOST_RARELY_HELD],
        "have too many badly wrong": each["badly_wrong"][each["badly_wrong"] > MOST_BADLY_WRONG],
        "have over a tenth more error than plain": each["ratio"][each["ratio"] > MOST_ERROR],
    }
    for what, missed in misses.items():
        figure(f"Of {len(each)} cases' kinds, those that {what}", len(missed), "{}", 0)
        for key, value in missed.sort_values(ascending="seldom" in what).head(5).items():
            print(f"    {', '.join(key)}: {value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.indicators", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real data sets and their code lists")
    parser.add_argument(
        "--spec", type=Path, action="append", default=[], help="one with one product and its indicators"
    )
    parser.add_argument("--only", default="", help="a pattern for the cases' names")
    parser.add_argument("--rho", type=float, default=0.1, help="of each case's release")
    parser.add_argument("--draws", type=int, default=20, help="of each release")
    parser.add_argument("--csv", type=Path, help="write every score here")
    options, scores = parser.parse_args(), []
    for name, job in jobs(options):
        if re.search(options.only, name):
            print(name, file=sys.stderr)
            scores += [each | {"case": name} for each in job()]
    if options.csv:
        pd.DataFrame(scores).to_csv(options.csv, index=False)
    report(pd.DataFrame(scores))


if __name__ == "__main__":
    main()
