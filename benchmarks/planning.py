"""The error that `veilpress plan` predicts, beside the error that releases then have.

FOLDER holds a folder for each case, with `spec.yaml` and `2024Q1.parquet`. A case's units are split at random into two
halves. One is the real extract, which is released many times with the real noise, and the other is the stand-in.
The plan is also made without a stand-in, from the real half's size alone.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from benchmarks.targets import figure, markdown
from veilpress.assess.plan.scoring import Score, score
from veilpress.assess.plan.simulation import EASY, HARD, MIDDLING, Simulation, SimulationSize
from veilpress.assess.plan.stand_in import real_extract
from veilpress.assess.plan.trials import FEWEST_REPEATS, Trials, TrialSetting
from veilpress.assess.truth import Truth
from veilpress.home import Home
from veilpress.measure.rows import UNIT
from veilpress.pipeline.rehearsal import rehearse
from veilpress.pipeline.setup import initialise
from veilpress.products.tables.plan import TablePlan
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

PERIOD = Period.parse("2024Q1")
FACTOR = 1.5

Errors = dict[tuple[str, str], float]
"""By table and statistic. NaN where nothing was published."""


def halves(spec: Spec) -> tuple[pa.Table, pa.Table]:
    with TemporaryDirectory() as folder:
        home = Home.from_environment({"VEILPRESS_HOME": folder})
        initialise(home)
        rows = real_extract(home, spec, PERIOD, None).snapshot
    unit = np.unique(units_of(rows), return_inverse=True)[1]
    first = (np.random.default_rng(0).permutation(unit.max() + 1) % 2 == 0)[unit]
    return rows.filter(first), rows.filter(~first)


def units_of(rows: pa.Table) -> np.ndarray:
    return rows[UNIT].to_numpy() if UNIT in rows.column_names else np.arange(len(rows))


def errors_of(scores: dict[str, Score]) -> Errors:
    return {
        (table, name): each.error if each else np.nan
        for table, scored in scores.items()
        for name, each in scored.statistics.items()
    }


def compare(spec: Spec, releases: int) -> Iterator[tuple[tuple[str, str], list[float]]]:
    """For each statistic: its real error, the stand-in's, and the three scenarios'."""
    real, stand_in = halves(spec)
    ((name, product),) = spec.products.items()
    results = [rehearse(spec, name, PERIOD, real) for _ in range(releases)]
    truths = {table: Truth(TablePlan(spec, product, table), real) for table in product.tables}
    found = [errors_of({table: score(truth, results, product.min_units) for table, truth in truths.items()})]

    size = SimulationSize(len(np.unique(units_of(real))), len(real), guessed=False)
    setting = TrialSetting(product.cost.rho, product.min_units, product.sample)
    for rows in (stand_in, *map(Simulation(spec, [product], size).snapshot, (EASY, MIDDLING, HARD))):
        repeats = None if rows is stand_in else FEWEST_REPEATS
        found.append(errors_of(Trials(spec, name, PERIOD, rows, repeats).at(setting).tables))
    for key in found[0]:
        yield key, [errors[key] for errors in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--releases", type=int, default=20)
    options = parser.parse_args()
    errors = []
    print(markdown(["Case", "Table", "Statistic", "Real", "Stand-in", "Easy", "Middling", "Hard"], []))
    for file in sorted(options.folder.glob("*/spec.yaml")):
        for key, found in compare(load_spec(file), options.releases):
            errors.append(found)
            shown = ("none" if np.isnan(error) else f"{error:.1%}" for error in found)
            print("|", " | ".join([file.parent.name, *key, *shown]), "|", flush=True)

    # A statistic of which nothing is published counts as infinitely wrong, and two such agree.
    real, stand_in, *scenarios = np.nan_to_num(errors, nan=np.finfo(np.float32).max).T
    factors = np.maximum(stand_in / real, real / stand_in)
    figure("With a stand-in: the largest factor between plan and releases", factors.max(), at_most=FACTOR)
    figure("  the median factor", np.median(factors))
    figure(f"  statistics within a factor of {FACTOR}", np.mean(factors <= FACTOR), "{:.0%}")
    spanned = (np.min(scenarios, axis=0) <= real) & (real <= np.max(scenarios, axis=0))
    figure("Without one: statistics whose real error the scenarios span", spanned.mean(), "{:.0%}")
    figure("  those whose real error is above all three", np.mean(real > np.max(scenarios, axis=0)), "{:.0%}")


if __name__ == "__main__":
    main()
