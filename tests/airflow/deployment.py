"""docker-compose.yml as native processes: its own settings, Connections and `init` script, all on loopback."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.airflow_client import PATIENCE, Client
from harness.specs import wages
from tests.support.manual import examples
from tests.support.programs import program
from veilpress.airflow.launcher import LocalAirflow
from veilpress.home import Home
from veilpress.signing.keys import Signer
from veilpress.stores.place import Place

ROOT = Path(__file__).parents[2]
UNIT, CODE, PAY = "canary-employer", "canary-job", 86753.09
LABEL = "<img src=x onerror=alert(1)> | **Bakers** {{ 7*7 }}"


def write_extract(folder, name, bad_rows=1):
    """Other rows for each name, with marked values among them."""
    rows = wages(list(name.encode()))
    rows = rows.set_column(0, "employer", rows["employer"].cast(pa.string()))
    jobs = ["01"] + [CODE] * bad_rows
    marked = pa.table({"employer": [UNIT] * len(jobs), "job": jobs, "pay": [PAY] * len(jobs)})
    pq.write_table(pa.concat_tables([rows, marked.cast(rows.schema)]), folder / f"{name}.parquet")


def example_secrets():
    """A value for each line of .env.example that has none."""
    names = re.findall(r"^(\w+)=$", (ROOT / ".env.example").read_text(), re.MULTILINE)
    return {name: secrets.token_hex(32) for name in names} | {
        "AIRFLOW_FERNET_KEY": urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        "VEILPRESS_SIGNING_KEY": Signer.generate().secret_text.split()[-1],
    }


def compose_config(variables):
    """It needs no Docker engine, and reads no .env."""
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


@dataclass
class Deployment:
    airflow: LocalAirflow
    home: Home
    """The same ledger and stores, reached without Airflow."""
    secrets: dict[str, str]
    folder: Path

    def log_in(self, user="admin"):
        return Client(self.airflow.url, user, self.secrets["AIRFLOW_ADMIN_PASSWORD"])

    def add_user(self, name, role):
        details = {"first_name": name, "last_name": name, "email": f"{name}@example.org", "roles": [{"name": role}]}
        password = self.secrets["AIRFLOW_ADMIN_PASSWORD"]
        self.log_in().call("POST", "/auth/fab/v1/users", username=name, password=password, **details)
        return self.log_in(name)

    def visit(self, page, path, user="admin"):
        """Open an address in a browser, and log in when asked to."""
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(self.airflow.url + path)
        page.locator("#username").fill(user)
        page.locator("#password").fill(self.secrets["AIRFLOW_ADMIN_PASSWORD"])
        page.locator("#password").press("Enter")
        page.wait_for_url(self.airflow.url + path)

    def charges(self, dataset=None):
        lines = (line for account in self.home.ledger.statement().accounts for line in account.charges)
        return {str(line.release): line for line in lines if dataset in (None, line.dataset)}

    def notices(self, dag, kind):
        file = self.folder / "notices.jsonl"
        sent = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        return [notice["text"] for notice in sent if (notice["dag"], notice["kind"]) == (dag, kind)]


def set_up(folder, port, postgres, s3, site_url):
    """Do what the service `init` does."""
    notifier = {"class": "tests.airflow.file_notifier.FileNotifier", "path": str(folder / "notices.jsonl")}
    given = example_secrets() | {"S3_ACCESS_KEY": s3.access_key, "S3_SECRET_KEY": s3.secret_key}
    options = {
        "VEILPRESS_SITE_URL": site_url,
        "VEILPRESS_NOTIFIERS": json.dumps([notifier | {"kind": "{{ notice.kind }}", "text": "{{ notice.text }}"}]),
    }
    text = compose_config(given | options).stdout.replace("$$", "$")
    for service, native in {
        "airflow-db:5432": f"127.0.0.1:{postgres.port}",
        "ledger-db:5432": f"127.0.0.1:{postgres.port}",
        "http://s3:8333": s3.endpoint,
        "api-server:8080": f"127.0.0.1:{port}",
        "/opt/airflow/include/specs": str(folder / "specs"),
        "overwrite /connections.yaml": f"overwrite {folder}/connections.yaml",
    }.items():
        assert service in text
        text = text.replace(service, native)
    config = json.loads(text)
    services = config["services"]
    for database in (services[name]["environment"] for name in ("airflow-db", "ledger-db")):
        postgres.execute(f"CREATE USER {database['POSTGRES_USER']} PASSWORD '{database['POSTGRES_PASSWORD']}'")
        postgres.execute(f"CREATE DATABASE {database['POSTGRES_USER']} OWNER {database['POSTGRES_USER']}")
    (folder / "connections.yaml").write_text(config["configs"]["connections.yaml"]["content"])

    for_tests = {
        "PYTHONPATH": str(ROOT),
        "VEILPRESS_HOME": str(folder / "local-disk"),
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "AIRFLOW__FAB__AUTH_RATE_LIMITED": "false",
        "AIRFLOW__VEILPRESS__FIRST_RUN_DAYS": "100",
        "AIRFLOW__VEILPRESS__LOW_BUDGET": "3",
        "AIRFLOW__VEILPRESS__REPORT_READERS": "steward, admin",
        "AIRFLOW__VEILPRESS__RETRIES": "8",
        "AIRFLOW__VEILPRESS__RETRY_SECONDS": "2",
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "AIRFLOW"))}
    for part in ("dags", "plugins"):
        shutil.copytree(ROOT / part, folder / part)
    (folder / "dags" / "from_the_manual.py").write_text("\n".join(examples("task-group")["python"]))
    variables = services["scheduler"]["environment"] | for_tests
    airflow = LocalAirflow(folder / "airflow", folder, port, variables, inherited)
    init = airflow.environment | services["init"]["environment"]
    init |= {"VEILPRESS_HOME": str(folder / "init"), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(services["init"]["command"], env=init, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    home = Home(
        folder / "init",
        f"postgresql://ledger:{given['LEDGER_DB_PASSWORD']}@127.0.0.1:{postgres.port}/ledger",
        {name: Place(f"s3://veilpress-{name}", s3.options) for name in ("private", "restricted", "public")},
        given["VEILPRESS_SIGNING_KEY"],
    )
    return Deployment(airflow, home, given, folder)
