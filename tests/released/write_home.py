"""Writes `home.tar.xz` and `recorded.json` with the released code, commit 6a1ca0a. No test runs it.

    git worktree add ../released 6a1ca0a
    pip install time-machine
    PYTHONPATH=../released/include python tests/released/write_home.py

The clock is set back, so that the index has expired and every snapshot is old whenever the tests run. The keys in the
archive protect nothing. Noise has no seed, so each run writes another home: run it only to add a state to this one.
"""

import contextlib
import csv
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import time_machine

import veilpress
from veilpress.cli import main
from veilpress.measure.rounds import StoredRounds
from veilpress.pipeline import steps
from veilpress.spec.loading import load_spec

HERE = Path(__file__).parent.absolute()
WRITTEN_AT = "2025-01-15T12:00:00+00:00"
SPEC = "include/specs/wages.yaml"
QUERY = "SELECT region, COUNT(*) AS n, AVG(pay) AS mean_pay FROM wages GROUP BY region"
EMPLOYERS = 200


def write_extracts():
    Path("extracts").mkdir()
    for quarter in range(1, 5):
        rng = random.Random(quarter)
        with open(f"extracts/2024Q{quarter}.csv", "w", newline="") as file:
            extract = csv.writer(file)
            extract.writerow(["employer", "job", "region", "pay", "sick_at_work"])
            for employer in range(EMPLOYERS):
                for job in (1 + employer % 3, 1 + (employer + 1) % 3):
                    pay = round(rng.lognormvariate(10.4 + job / 5, 0.2))
                    region = ("north", "south")[employer % 2]
                    extract.writerow([f"E{employer:03d}", f"0{job}", region, pay, rng.choice(["no", "yes"])])
    Path("extracts/jobs.csv").write_text("job,region\n01,north\n03,south\n")


def run(*words, code=0):
    out = io.TextIOWrapper(io.BytesIO(), write_through=True)
    with contextlib.redirect_stdout(out):
        assert main(words) == code, words
    return out.buffer.getvalue().decode()


def release(period, product, code=0):
    run("release", SPEC, "--period", period, "--product", product, code=code)


def interrupt(period, product, stopping):
    with stopping:
        release(period, product, code=130)


def before_step(name):
    return patch.object(steps, name, side_effect=KeyboardInterrupt)


def after_rounds(count):
    settle = StoredRounds.settle

    def stopping(self, number, draw):
        content = settle(self, number, draw)
        if number + 1 == count:
            raise KeyboardInterrupt
        return content

    return patch.object(StoredRounds, "settle", stopping)


def write_home():
    run("init")
    shutil.copy("home/keys/release.pub", "first.pub")
    run("release", SPEC, "--period", "2024Q1")
    run("verify", "home/public", "--key", "first.pub", "--state", "consumer.json")
    answer = run("query", SPEC, QUERY, "--period", "2024Q1", "--rho", "0.2")
    token = run("model", "issue", SPEC, "--product", "forecast", "payroll-app").strip()

    run("keys", "rotate")
    run("pseudonyms", "rotate", "university")
    run("budget", "amend", SPEC, "--reason", "The test of an amendment", "--allow-reuse", "2023Q4")
    for product in ("pay", "answers", "rows"):
        release("2024Q2", product)
    run("withdraw", "wages/answers/2024Q2/r1", "--reason", "A wrong form", "--notice", "Do not use it.")

    interrupt("2024Q2", "totals", before_step("publish"))
    interrupt("2024Q3", "totals", before_step("estimate"))
    interrupt("2024Q3", "pay", after_rounds(2))
    interrupt("2024Q3", "forecast", after_rounds(2))
    interrupt("2024Q3", "answers", after_rounds(1))

    predict = ("predict", SPEC, "--input", "extracts/jobs.csv", "--access-log", os.devnull, "--product")
    return {
        "written_at": WRITTEN_AT,
        "query": {"sql": QUERY, "answer": answer},
        "token": token,
        "forecasts": {product: run(*predict, product) for product in ("forecast", "network")},
        "budget": json.loads(run("budget", "--json")),
    }


def plans():
    specs = map(load_spec, sorted(Path("include/specs").glob("*.yaml")))
    return {spec.name: {product: spec.plan(product) for product in spec.products} for spec in specs}


def dags(scratch):
    command = [sys.executable, HERE / "describe_dags.py", scratch, "dags.json"]
    subprocess.run(command, check=True, env=os.environ | {"AIRFLOW_HOME": str(scratch / "airflow")})
    return json.loads(Path("dags.json").read_text())


def archive(scratch):
    def anonymous(member):
        if member.isfile():
            content = Path(member.name).read_bytes()
            assert not any(bytes(path) in content for path in (scratch, HERE, Path(sys.prefix))), member.name
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(HERE / "home.tar.xz", "w:xz") as tar:
        for name in ("home", "extracts", "first.pub", "consumer.json"):
            tar.add(name, filter=anonymous)


if __name__ == "__main__":
    assert not Path(veilpress.__file__).is_relative_to(HERE.parents[1]), "Set PYTHONPATH to the released code."
    for name in [name for name in os.environ if name.startswith("VEILPRESS_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        scratch = Path(folder)
        os.environ.update(VEILPRESS_HOME=str(scratch / "home"), LOGNAME="officer", GX_ANALYTICS_ENABLED="false")
        shutil.copytree(HERE / "project", scratch, dirs_exist_ok=True)
        write_extracts()
        with time_machine.travel(WRITTEN_AT):
            recorded = write_home()
        recorded |= {"plans": plans(), "airflow": dags(scratch)}
        archive(scratch)
    (HERE / "recorded.json").write_text(json.dumps(recorded, indent=1, sort_keys=True) + "\n")
