"""Errors and coverage on real and on awkward data, at a small and a large cost, beside a tuned plain histogram."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import plain_histogram
from benchmarks.real_cases import MIN_UNITS, Case, awkward, real
from benchmarks.targets import figure, markdown
from harness.scoring import covered, errors, plan_of, varied
from veilpress.assess.truth import Truth
from veilpress.pipeline.rehearsal import rehearse
from veilpress.spec.periods import Period

QUARTILES = ("p25", "p50", "p75")
OTHERS = ("units", "rows", "mean")
CLEARLY_WORSE = 1.2


def released(case: Case, truth: Truth, statistics: tuple[str, ...], rho: str, runs: int) -> pd.DataFrame:
    """The published cells of all runs, beside their true values."""
    spec = varied(case.spec, {"statistics": statistics}, cost={"rho": rho})
    results = (rehearse(spec, "product", Period.parse("2024Q1"), case.snapshot) for _ in range(runs))
    rows = pd.concat(map(truth.beside, results))
    assert (rows["distinct"] >= MIN_UNITS).all(), "a row has too few units"
    return rows


def score(rows: pd.DataFrame, *statistics: str) -> tuple[float, float]:
    """The mean relative error where the true value is not 0, and the share of intervals that hold the truth."""
    error = errors(rows, *statistics)
    return error[np.isfinite(error)].mean(), covered(rows, *statistics).mean()


def plain(truth: Truth, cells: pd.DataFrame, rho: str) -> float:
    """On the cells that Veilpress published. The histogram spends nothing on finding them."""
    cube = truth.plan.cube
    codes = [pd.Index(each.codes).get_indexer(cells[name]) for name, each in cube.dimensions.items()]
    numbers, first = np.unique(np.ravel_multi_index(codes, cube.shape), return_index=True)
    true = np.array([cells[f"{name}_true"].to_numpy()[first] for name in QUARTILES])
    return plain_histogram.best_error(truth, numbers, true, float(rho))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_data", description=__doc__)
    parser.add_argument("folder", type=Path, help="the real data sets, and their code lists")
    parser.add_argument("--rho", nargs="+", default=["0.1", "10"], help="the costs to try")
    parser.add_argument("--runs", type=int, default=2, help="of each release")
    options = parser.parse_args()

    quartiles, others, ratios = [], [], []
    for case in (*real(options.folder), *awkward()):
        truth = Truth(plan_of(case.spec), case.snapshot)
        for rho in options.rho:
            rows = released(case, truth, OTHERS, rho, options.runs)
            scores = ("{:.1%} ({:.0%})".format(*score(rows[rows["cell"]], name)) for name in OTHERS)
            others.append([case.name, rho, *scores, f"{score(rows[~rows['cell']], *OTHERS)[1]:.0%}"])
            if truth.plan.measure.bounds == (0, 1):  # A rate has no quartiles worth the name.
                continue
            rows = released(case, truth, QUARTILES, rho, options.runs)
            cells = rows[rows["cell"]]
            (error, coverage), peer = score(cells, *QUARTILES), plain(truth, cells, rho)
            ratios.append(error / max(peer, 1e-4))
            coverages = (f"{each:.0%}" for each in (coverage, score(rows[~rows["cell"]], *QUARTILES)[1]))
            quartiles.append([case.name, rho, len(cells) // options.runs, f"{error:.2%}", f"{peer:.2%}", *coverages])

    header = ["Quartiles", "ρ", "Cells", "Error", "Plain histogram", "Coverage", "In roll-ups"]
    print(markdown(header, quartiles), end="\n\n")
    print(markdown(["Error (coverage)", "ρ", *OTHERS, "Coverage in roll-ups"], others), end="\n\n")
    figure("Error over the plain histogram's, at the median", float(np.median(ratios)))
    figure("Error over the plain histogram's, at worst", max(ratios), at_most=CLEARLY_WORSE)


if __name__ == "__main__":
    main()
