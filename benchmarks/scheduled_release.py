"""Release a spec, as it is, as a DAG run under a running Airflow scheduler into an S3 bucket, and verify it.

    python -m benchmarks.scheduled_release SPEC --period 2024Q1

It starts SeaweedFS (`weed`) and Airflow on loopback, with a ledger of its own, and leaves nothing behind. Where a
table has quantiles and the source is one Parquet file with no derived columns, it also reports their true error, so
run it only on data whose true values you may see.
"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks import ROOT
from benchmarks.targets import figure
from harness.airflow_client import Client, free_port
from harness.s3 import seaweed
from veilpress import fetch, verify
from veilpress.airflow.launcher import USER, LocalAirflow
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.frozen import read_frozen
from veilpress.publish.unlisted import read_release
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec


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
            for table_name, table in getattr(product, "tables", {}).items():
                published = fetch(url, key, product=name, table=table_name)
                cells = published.dropna(subset=list(table.by))
                figure(f"{table_name}: cells published", len(cells), "{}")
                figure("  roll-up rows", len(published) - len(cells), "{}")
                compare(spec, options.period, table, product.min_units, cells)


def compare(spec: Spec, period: str, table, min_units: int, cells: pd.DataFrame) -> None:
    quantiles = [name for name in table.statistics if re.fullmatch(r"p\d+", name)]
    path, by = Path(spec.source.path.replace("{period}", period)), list(table.by)
    if not quantiles or cells.empty or path.suffix != ".parquet" or not path.is_file() or spec.unit == "row":
        return
    rows = pd.read_parquet(path)
    if not {*by, table.measure, spec.unit_name} <= set(rows):
        return
    if spec.source.period_column:
        rows = rows[rows[spec.source.period_column].astype(str) == period]
    rows = rows.astype(dict.fromkeys(by, str))
    for column in by:
        rows = rows[rows[column].isin(spec.code_lists[column].codes)]
    units = rows.groupby(by)[spec.unit_name].nunique()
    if table.per == "unit":
        rows = rows.groupby([*by, spec.unit_name])[table.measure].median().reset_index()
    cells = cells.set_index(by)
    truth = {
        name: rows.groupby(by)[table.measure].quantile(int(name[1:]) / 100).reindex(cells.index) for name in quantiles
    }
    errors = pd.concat([(cells[name] / true - 1).abs() for name, true in truth.items()])
    held = pd.concat([true.between(cells[f"{name}_low"], cells[f"{name}_high"]) for name, true in truth.items()])
    figure(f"  cells that truly have {min_units} units", int((units >= min_units).sum()), "{}")
    figure("  published cells with fewer", int((units.reindex(cells.index, fill_value=0) < min_units).sum()), "{}", 0)
    figure(f"  mean relative error of {', '.join(quantiles)}", errors.mean(), "{:.1%}")
    figure("  its 95th percentile", errors.quantile(0.95), "{:.1%}")
    figure("  90% intervals that hold the true value", held.mean(), "{:.0%}")


if __name__ == "__main__":
    main()
