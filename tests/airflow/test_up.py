import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from harness.airflow_client import PATIENCE, Client, eventually, free_port
from harness.specs import write_extracts, write_spec
from veilpress.airflow.launcher import LocalAirflow
from veilpress.errors import UnavailableError, UsageError
from veilpress.spec.release_id import ReleaseId


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_up_gives_a_login_that_approves_restarts_a_component_stays_on_loopback_and_stops(home, veilpress, tmp_path):
    spec = write_spec(tmp_path, ("min_units: 10", "min_units: 10\n    approvers: [admin]"))
    write_extracts(tmp_path, "2024Q1")
    assert "needs the approval of admin" in veilpress("release", spec, "--period", "2024Q1").err

    port, foreign = free_port(), tmp_path / "foreign.db"
    variables = {"VEILPRESS_SPECS": str(tmp_path), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{foreign}"}
    command = [sys.executable, "-m", "veilpress", "up", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as up:
        try:
            said = up.stdout.readline() + up.stdout.readline()
            login = re.fullmatch(r"Airflow is at (\S+)\nLog in as (\w+) with the password (\w{32})\n", said).groups()
            client = Client(*login)
            children = psutil.Process(up.pid).children()
            next(child for child in children if "scheduler" in " ".join(child.cmdline())).kill()
            client.switch_on("release_wages")
            run = client.trigger("release_wages", period="2024Q1")
            run.reaches("product_pay.approve", "awaiting_input")
            run.answer("product_pay.approve", "Approve")
            run.succeeds()

            family = psutil.Process(up.pid).children(recursive=True)
            pids = {process.pid for process in family}
            sockets = [each for each in psutil.net_connections() if each.pid in pids and each.status == "LISTEN"]
            assert {tuple(each.laddr) for each in sockets} == {("127.0.0.1", port)}
        finally:
            up.send_signal(signal.SIGTERM)
        assert up.wait(PATIENCE) == 0
    eventually(lambda: not any(map(is_running, family)), "the children to end")

    assert home.ledger.published("wages", "pay") == [ReleaseId.from_path("wages/pay/2024Q1/r1")]
    assert not foreign.exists()
    assert (home.folder / "airflow" / "passwords.json").stat().st_mode & 0o077 == 0
    assert not [log for log in (home.folder / "airflow").rglob("*.log") if login[2] in log.read_text()]


def test_a_component_ends_when_the_launcher_is_gone():
    """Its standard input closes however the launcher ends, even by SIGKILL."""
    script = "import time, veilpress.airflow.component as it; it._end_with_launcher(); time.sleep(3600)"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, start_new_session=True) as component:
        component.stdin.close()
        assert component.wait(PATIENCE) == -signal.SIGTERM


def test_a_port_in_use_is_refused_before_anything_is_made(veilpress, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        outcome = veilpress("up", "--port", other.getsockname()[1])
    assert outcome.code == 2
    assert "Choose another with --port" in outcome.err
    assert not (tmp_path / "home").exists()


def test_a_second_airflow_in_one_home_is_refused(tmp_path):
    first, second = LocalAirflow(tmp_path, tmp_path), LocalAirflow(tmp_path, tmp_path)
    with first.claimed(), pytest.raises(UsageError, match="Another Airflow is running"), second.claimed():
        pass


def test_a_component_that_keeps_dying_ends_the_launcher(tmp_path, monkeypatch):
    airflow, started = LocalAirflow(tmp_path, tmp_path), []

    def start(name):
        started.append(name)
        airflow.children[name] = subprocess.Popen(["true"], start_new_session=True)
        airflow.children[name].wait()

    monkeypatch.setattr(airflow, "_start", start)
    start("scheduler")
    for _ in range(5):
        airflow.restart_stopped()
    with pytest.raises(UnavailableError, match="scheduler has stopped"):
        airflow.restart_stopped()
    assert started == ["scheduler"] * 6
