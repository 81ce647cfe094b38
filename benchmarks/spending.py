"""What the spending record adds to a release of many units, when it already holds as many."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import usage
from benchmarks.speed_workloads import VEILPRESS
from benchmarks.targets import figure, markdown

SPEC = """\
version: 1
name: stays
period: year
source: {{path: "{{period}}.parquet"}}
columns:
  patient: {{role: unit}}
  ward: {{role: dimension, codes: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}}
budget: {{account: patients, caps: [{{epsilon: 7, delta: 1.0e-6}}]{allowance}}}
products:
  counts:
    kind: tables
    cost: {cost}
    tables:
      by_ward: {{by: [ward], statistics: [rows]}}
"""
BUDGETS = {
    "Without an allowance": {"allowance": "", "cost": "{rho: 0.05}"},
    "On the allowance": {"allowance": ", allowance: {rho: 0.6}", "cost": "{rho: 0.002, allowance: 0.08}"},
}
YEARS = (2023, 2024)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spending", description=__doc__)
    parser.add_argument("--units", type=int, default=10_000_000, help="in each extract; a tenth of them return")
    parser.add_argument("--text", action="store_true", help="ids of 20 characters, in place of integers")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        for number, year in enumerate(YEARS):
            _write_extract(folder / f"{year}.parquet", options.units, number * options.units * 9 // 10, options.text)
        runs = {label: _second_release(folder, budget) for label, budget in BUDGETS.items()}
    lines = (
        (label, f"{used.wall:.1f} s{'' if used.quiet else ' (busy)'}", f"{used.cpu:.1f} s", f"{used.peak:.2f} GB")
        for label, used in runs.items()
    )
    print(markdown(("The second release", "Wall", "CPU", "Memory"), lines), end="\n\n")
    plain, on_allowance = runs.values()
    if plain.quiet and on_allowance.quiet:
        figure("Added wall time", on_allowance.wall - plain.wall, "{:.1f} s", at_most=20)
    figure("Added CPU time", on_allowance.cpu - plain.cpu, "{:.1f} s", at_most=20)
    figure("Added memory", on_allowance.peak - plain.peak, "{:.2f} GB", at_most=1)


def _write_extract(path: Path, units: int, first: int, as_text: bool) -> None:
    """One row for each unit, in no order."""
    rng = np.random.default_rng(first)
    ids = pa.array(first + rng.permutation(units))
    if as_text:
        ids = pc.utf8_lpad(ids.cast(pa.string()), 20, "p")
    pq.write_table(pa.table({"patient": ids, "ward": rng.integers(0, 10, units, np.int8)}), path)


def _second_release(folder: Path, budget: dict[str, str]) -> usage.Usage:
    (spec := folder / "stays.yaml").write_text(SPEC.format(**budget), encoding="utf-8")
    with TemporaryDirectory() as home:
        env = {"VEILPRESS_HOME": home}
        usage.run(*VEILPRESS, "init", env=env)
        _, second = (usage.run(*VEILPRESS, "release", spec, "--period", year, env=env) for year in YEARS)
        return second


if __name__ == "__main__":
    main()
