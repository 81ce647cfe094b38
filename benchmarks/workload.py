"""Write a folder for the payroll benchmarks: simulated quarters in 4,800 cells, their code lists and a spec."""

import argparse
from pathlib import Path

import numpy as np

from veilpress.demo import simulate
from veilpress.spec.periods import Period

SPEC = """\
version: 1
name: payroll
period: quarter
source: {path: "{period}.parquet"}
columns:
  employer_id: {role: unit}
  occupation: {role: dimension, codes: occupations.csv, parents: [major_group]}
  region: {role: dimension, codes: regions.csv, parents: [area]}
  annual_pay: {role: measure, bounds: [10000, 400000], scale: log}
budget:
  account: employers
  caps: [{epsilon: 7.0, delta: 1.0e-6}]
products:
  pay:
    kind: tables
    cost: {rho: 0.095}
    sample: 0.9
    min_units: 100
    tables:
      by_occupation_region: {by: [occupation, region], measure: annual_pay, statistics: [p25, p50, p75]}
"""


def write_payroll(folder: Path, rows: int, quarters: int, first: Period) -> None:
    random = np.random.default_rng(1)
    folder.mkdir(parents=True, exist_ok=True)
    typical = random.lognormal(10.8, 0.25, (30, 1)) * random.lognormal(0, 0.15, (30, 20))
    occupations = [f"{group:02d}{job:02d},{group:02d},{pay:.0f}\n" for (group, job), pay in np.ndenumerate(typical)]
    (folder / "occupations.csv").write_text("".join(["occupation,major_group,typical_pay\n", *occupations]))
    (folder / "regions.csv").write_text("".join(["region,area\n", *(f"r{each},a{each // 2}\n" for each in range(8))]))
    (folder / "payroll.yaml").write_text(SPEC)
    simulate.write_extracts(folder, simulate.payroll(rows, lists=folder, first=first), quarters, first)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--quarters", type=int, default=4)
    parser.add_argument("--start-year", type=int, default=2024)
    options = parser.parse_args()
    write_payroll(options.folder, options.rows, options.quarters, Period.parse(f"{options.start_year}Q1"))


if __name__ == "__main__":
    main()
