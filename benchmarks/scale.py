"""How a release's cost grows with its rows, on each engine, and what that means for a billion."""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

from benchmarks.peers.work import Work
from benchmarks.speed_workloads import multiplied, release
from benchmarks.targets import figure, markdown
from harness.spark import cluster_environment


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("folder", type=Path, help="simulated payroll, with payroll.yaml")
    parser.add_argument("--engine", choices=["local", "spark"], default="spark")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 4, 10], help="copies of the extract in each run")
    options = parser.parse_args()
    folder = options.folder.resolve()
    millions = [times * pq.read_metadata(Work(folder).file).num_rows / 1e6 for times in options.times]
    runs = []
    for times in options.times:
        with TemporaryDirectory(ignore_cleanup_errors=True) as spark:
            own = options.engine == "spark" and "VEILPRESS_SPARK_MASTER" not in os.environ
            env = cluster_environment(Path(spark), megabytes=1024, quick=False) if own else {}
            runs.append(release(multiplied(folder, times, options.engine), env))
        print(f"{times} × the extract took {runs[-1].cpu:.0f} s of CPU", file=sys.stderr)
    lines = (
        (f"{size:g}", f"{used.wall:.0f} s" if used.quiet else "(busy)", f"{used.cpu:.0f} s", f"{used.peak:.1f} GB")
        for size, used in zip(millions, runs, strict=True)
    )
    print(markdown(("Million rows", "Wall", "CPU", "Memory of all processes"), lines), end="\n\n")
    if len(runs) > 1:
        slope, fixed = np.polyfit(millions, [used.cpu for used in runs], 1)
        figure("CPU time whatever the rows", fixed, "{:.0f} s")
        figure("CPU time for each million rows", slope, "{:.1f} s")
        figure("A billion rows, by extrapolation", (fixed + 1000 * slope) / 60, "{:.0f} core-minutes")


if __name__ == "__main__":
    main()
