"""How long Airflow takes to parse the DAG folder with 50 specs, and what it touches on the way.

    python -m benchmarks.dag_parsing

Airflow's own import is left out, as it is in the DAG processor, which forks for each file.
"""

import statistics
import tempfile
from pathlib import Path

from benchmarks.targets import figure
from harness.dag_parsing import SPECS, parse_afresh, write_specs

RUNS = 3


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_specs(Path(scratch, "specs"))
        runs = [parse_afresh(Path(scratch)) for _ in range(RUNS)]
    assert all(run["dags"] == SPECS and not run["errors"] for run in runs), runs

    def median(name: str) -> float:
        return statistics.median(run[name] for run in runs)

    figure(f"Parsing the DAG folder with {SPECS} specs, median of {RUNS}", median("wall"), "{:.2f} s", at_most=2)
    figure("  in CPU time", median("cpu"), "{:.2f} s")
    figure("Airflow's serialising of those DAGs afterwards", median("serialising"), "{:.2f} s")
    figure("Data files, databases and sockets opened", sum(len(run["touched"]) for run in runs), "{}", at_most=0)


if __name__ == "__main__":
    main()
