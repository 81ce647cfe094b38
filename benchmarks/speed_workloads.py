"""Larger and wider extracts, made from the simulated payroll, and releasing one of them."""

import io
import json
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import yaml

from benchmarks import ROOT, WORK, usage
from benchmarks.peers.work import PERIOD

VEILPRESS = (sys.executable, "-m", "veilpress")


def release(spec: Path, env: Mapping[str, object] | None = None, code: int = 0) -> usage.Usage:
    """The whole command, in a new home."""
    with TemporaryDirectory() as home:
        env = {**(env or {}), "VEILPRESS_HOME": home}
        usage.run(*VEILPRESS, "init", env=env)
        return usage.run(*VEILPRESS, "release", spec, "--period", PERIOD, env=env, code=code)


def checkout(commit: str) -> dict[str, Path]:
    """The environment in which `veilpress` is that commit of this repository."""
    folder = WORK / "speed" / commit
    if not folder.exists():
        archive = subprocess.run(["git", "archive", commit, "include"], cwd=ROOT, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return {"PYTHONPATH": folder / "include"}


def multiplied(folder: Path, times: int, engine: str = "local") -> Path:
    """The spec of an extract of several copies, each with employers of its own and slightly different pay."""
    copy = """
        SELECT * REPLACE (
            employer_id + {0} * 100_000_000::BIGINT AS employer_id,
            employee_id + {0} * 100_000_000::BIGINT AS employee_id,
            round(annual_pay * (0.99 + 0.02 * random()), 2) AS annual_pay
        ) FROM extract
    """
    spec = _spec(folder) | {"engine": engine}
    if times > 1:
        spec["source"]["path"] = _extract(folder, f"times-{times}", " UNION ALL ".join(map(copy.format, range(times))))
    return _written(spec, f"times-{times}-{engine}")


def widened(folder: Path, *by: str) -> Path:
    """The spec of a table by some of `job`, `site` and `grade`, which have a thousand codes each."""
    spec = _spec(folder)
    query = """
        SELECT employer_id, annual_pay, (hash(occupation, education) % 1000)::TEXT AS job,
            (employer_id % 1000)::TEXT AS site, (employee_id % 1000)::TEXT AS grade
        FROM extract
    """
    spec["source"]["path"] = _extract(folder, "wide", query)
    spec["columns"] = {name: spec["columns"][name] for name in ("employer_id", "annual_pay")}
    spec["columns"] |= {name: {"role": "dimension", "codes": list(map(str, range(1000)))} for name in by}
    product = spec["products"]["pay"]
    product["min_units"] = 0
    product["tables"] = {"wide": product["tables"]["by_occupation_region"] | {"by": by}}
    return _written(spec, "-".join(by))


def varied(folder: Path, name: str, tables: Mapping[str, dict], grades: int = 5, min_units: int = 100) -> Path:
    """The spec of these tables on the first 2 million rows, which gain the dimensions `band`, `shift` and `grade`."""
    query = f"""
        SELECT employer_id, occupation, region, annual_pay, (employee_id % 5)::TEXT AS band,
            (employer_id % 4)::TEXT AS shift, (hash(employee_id) % {grades})::TEXT AS grade
        FROM extract LIMIT 2_000_000
    """
    spec = _spec(folder)
    spec["source"]["path"] = _extract(folder, f"varied-{grades}", query)
    spec["columns"].pop("employee_id", None)
    for column, codes in (("band", 5), ("shift", 4), ("grade", grades)):
        spec["columns"][column] = {"role": "dimension", "codes": list(map(str, range(codes)))}
    product = spec["products"]["pay"]
    usual = product["tables"]["by_occupation_region"]
    product |= {"min_units": min_units, "tables": {table: usual | keys for table, keys in tables.items()}}
    return _written(spec, name)


def _spec(folder: Path) -> dict:
    spec = yaml.safe_load((folder / "payroll.yaml").read_text())
    spec["source"]["path"] = str(folder / f"{PERIOD}.parquet")
    for name in ("occupation", "region"):
        spec["columns"][name]["codes"] = str(folder / f"{name}s.csv")
    return spec


def _extract(folder: Path, name: str, query: str) -> str:
    path = WORK / "speed" / f"{folder.name}-{name}.parquet"
    if not path.exists():
        print(f"Writing {path} ...", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with duckdb.connect() as connection:
            connection.read_parquet(str(folder / f"{PERIOD}.parquet")).create_view("extract")
            connection.sql(query).write_parquet(f"{path}.new", compression="zstd", row_group_size=2**20)
        Path(f"{path}.new").rename(path)
    return str(path)


def _written(spec: dict, name: str) -> Path:
    path = WORK / "speed" / f"{name}.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(json.loads(json.dumps(spec)), sort_keys=False))
    return path
