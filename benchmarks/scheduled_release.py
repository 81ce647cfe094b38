"""Release a spec, as it is, as a DAG run under a running Airflow scheduler into an S3 bucket, and verify it.

    python -m benchmarks.scheduled_release SPEC --period 2024Q1

It starts SeaweedFS (`weed`) and Airflow on loopback, with a ledger of its own, and leaves nothing behind. It also
reports the true error of tables, so run it only on data whose true values you may see.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from benchmarks import ROOT
from benchmarks.targets import figure, markdown
from harness.airflow_client import Client, free_port
from harness.calibration.scores import scored
from harness.s3 import seaweed
from harness.scoring import read_snapshot
from veilpress import fetch, verify
from veilpress.airflow.launcher import USER, LocalAirflow
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.frozen import read_frozen
from veilpress.publish.result import Result, Table
from veilpress.publish.unlisted import read_release
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--period", required=True)
    options = parser.parse_args()
    spec = load_spec(options.spec)
    dag = f"release_{spec.name}"

    with tempfile.TemporaryDirectory() as scratch, seaweed(Path(scratch, "s3")) as s3:
        for name in [name for name in os.environ if name.startswith(("VEILPRESS_", "AIRFLOW", "AWS_"))]:
            del os.environ[name]
        os.environ.update(
            s3.environment,
            VEILPRESS_HOME=f"{scratch}/home",
            VEILPRESS_SPECS=str(options.spec.absolute().parent),
            **{f"VEILPRESS_{store}_URL": s3.new_url() for store in ("PRIVATE", "RESTRICTED", "PUBLIC")},
        )
        initialise(home := Home.from_environment())
        only_triggered = {"AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false", "AIRFLOW__VEILPRESS__RETRIES": "0"}
        airflow = LocalAirflow(Path(scratch, "airflow"), ROOT, free_port(), only_triggered)
        airflow.migrate()
        with airflow.running():
            client = Client(airflow.url, USER, airflow.password)
            client.switch_on(dag)
            started = time.perf_counter()
            tasks = client.trigger(dag, period=options.period).succeeds().tasks()
            figure(f"The run of {dag}, {len(tasks)} tasks", time.perf_counter() - started, "{:.0f} s")

        url, key = home.public.url(), home.folder / "keys" / "release.pub"
        for name, product in spec.products.items():
            (release,) = home.ledger.published(spec.name, name)
            audience = read_frozen(home.private, release).audience
            if audience == "public":
                verify(url, key)
            else:
                unlisted = read_release(home, audience, release)
                for file in unlisted.manifest.files:
                    unlisted.read(file)
            print(f"Verified {getattr(home, audience).url(release.path)} in the {audience} store")
            if product.kind == "tables":
                compare(spec, name, Period.parse(options.period), url, key, read_frozen(home.private, release).method)


def compare(spec: Spec, product: str, period: Period, url: str, key: Path, method: Mapping) -> None:
    """Score what a consumer fetches."""
    names = spec.products[product].tables
    fetched = {name: pa.Table.from_pandas(fetch(url, key, product=product, table=name)) for name in names}
    result = Result("", method, tuple(Table(name, rows, ()) for name, rows in fetched.items()))
    lines = [
        [
            *(each.table, each.kind, each.rows, each.figures),
            *(f"{share:.1%}" for share in (each.coverage, each.badly_wrong, each.error, each.plain_error)),
        ]
        for each in scored(spec, spec.products[product], [read_snapshot(spec, period)], [result])
    ]
    header = ["Table", "Statistic", "Rows", "Figures", "Intervals that hold", "Badly wrong", "Error", "Plain error"]
    print(markdown(header, lines))


if __name__ == "__main__":
    main()
