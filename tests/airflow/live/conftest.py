import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.airflow_client import free_port
from harness.specs import write_spec
from tests.airflow.deployment import LABEL, set_up, write_extract


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """A web server for a copy of the public store."""
    folder = tmp_path_factory.mktemp("site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="package")
def deployment(tmp_path_factory, postgres_server, s3_server, site):
    folder = tmp_path_factory.mktemp("deployment")
    (specs := folder / "specs").mkdir()
    (specs / "jobs.csv").write_text(f"job,title\n01,{LABEL}\n02,Welders\n03,Pilots\n")
    write_spec(
        specs,
        ("name: wages", "name: reviewed"),
        ("account: employers", "account: reviewers"),
        ("{period}.parquet", "reviewed-{period}.parquet"),
        ("[01, 02, 03]", "jobs.csv"),
        ("min_units: 10", "min_units: 10\n    approvers: [approver]"),
    ).rename(specs / "reviewed.yaml")
    half_a_year_ago = (datetime.now(UTC) - timedelta(days=183)).month
    for name, when in {
        "yearly": f"period: year\nschedule: 0 0 1 {half_a_year_ago} *",
        "payroll": "period: quarter\nschedule: {asset: payroll_extract}",
        "untouched": f"period: quarter\nschedule: 0 {(datetime.now(UTC).hour - 3) % 24} * * *",
    }.items():
        own = [("name: wages", f"name: {name}"), ("employers", name), ("{period}", f"{name}-{{period}}")]
        write_spec(specs, *own, ("period: quarter", when)).rename(specs / f"{name}.yaml")
    write_spec(specs, ("period: quarter", "period: quarter\nschedule: 0 6 15 1,4,7,10 *"), ("7.0", "4.5"))
    (specs / "broken.yaml").write_text("version: 1\nnmae: broken\n")
    for name in ("2024Q1", "2023Q4", "reviewed-2024Q1", "reviewed-2024Q2", "reviewed-2024Q3"):
        write_extract(specs, name)
    write_extract(specs, "bad", bad_rows=500)
    made = set_up(folder, free_port(), postgres_server, s3_server, site[1])
    with made.airflow.running():
        yield made


@pytest.fixture(scope="package")
def admin(deployment):
    client = deployment.log_in()
    for dag in ("release_wages", "release_reviewed"):
        client.switch_on(dag)
    return client


@pytest.fixture(scope="package")
def approver(deployment):
    return deployment.add_user("approver", "Op")
