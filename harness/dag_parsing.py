"""Parsing the DAG folder with many specs, and watching what that touches."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SPECS = 50


def write_specs(folder: Path) -> None:
    """Copies of the examples. Their code lists and extracts are left behind, so reading one would fail."""
    examples = sorted((ROOT / "include" / "specs").glob("example_*.yaml"))
    folder.mkdir(exist_ok=True)
    for number in range(SPECS):
        example = examples[number % len(examples)]
        text = example.read_text(encoding="utf-8").replace(f"name: {example.stem}", f"name: dataset_{number}")
        (folder / f"{number}.yaml").write_text(text, encoding="utf-8")


def parse() -> dict:
    """In a fresh process."""
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    touched = []

    def watch(event: str, arguments: tuple) -> None:
        is_data = event == "open" and str(arguments[0]).endswith((".csv", ".parquet", ".db", ".key", ".jsonl"))
        if is_data or event in ("sqlite3.connect", "socket.connect"):
            touched.append(f"{event} {arguments[0]}")

    sys.addaudithook(watch)
    wall, cpu = time.perf_counter(), time.process_time()
    bag = DagBag(ROOT / "dags")
    parsed = time.perf_counter()
    cpu = time.process_time() - cpu
    for dag in bag.dags.values():
        DagSerialization.to_dict(dag)
    heavy = ("duckdb", "pyarrow", "great_expectations", "opendp", "boto3", "veilpress.charge.ledger")
    return {
        "wall": parsed - wall,
        "cpu": cpu,
        "serialising": time.perf_counter() - parsed,
        "dags": sum(name.startswith("release_") for name in bag.dags),
        "errors": bag.import_errors,
        "touched": touched + [f"import {name}" for name in heavy if name in sys.modules],
    }


def parse_afresh(folder: Path) -> dict:
    """With the specs in `folder/specs`."""
    variables = {
        "AIRFLOW_HOME": folder / "airflow",
        "VEILPRESS_HOME": folder / "home",
        "VEILPRESS_SPECS": folder / "specs",
    }
    script = "import json, harness.dag_parsing as it; print(json.dumps(it.parse()))"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=os.environ | variables)
    return json.loads(printed.splitlines()[-1])
