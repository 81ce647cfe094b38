"""Airflow on this machine: its components as child processes, listening on loopback alone.

`airflow standalone` would open a log server on every interface. This module does not import Airflow, which reads its
configuration once, on import.
"""

import fcntl
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from base64 import urlsafe_b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from veilpress.errors import UnavailableError, UsageError
from veilpress.progress import log, step
from veilpress.stores import open_store

USER = "admin"

_COMPONENTS = {"api-server": (), "dag-processor": (), "scheduler": ("--skip-serve-logs",)}
_SECONDS_TO_START = 600
_SECONDS_TO_STOP = 8
_MOST_DEATHS, _SECONDS_OF_DEATHS = 5, 600
"""A component that dies more often than this has a fault that a restart does not cure."""


@dataclass
class LocalAirflow:
    folder: Path
    """Airflow's own state: its database, logs and secrets."""
    project: Path
    """Holds `dags/` and `plugins/`."""
    port: int = 8080
    overrides: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Environment variables that have the last word."""
    inherited: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    children: dict[str, "subprocess.Popen[bytes]"] = field(default_factory=dict, init=False)
    _deaths: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list), init=False, repr=False)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def password(self) -> str:
        return self._secrets("passwords.json", USER, size=16)[USER]

    @property
    def environment(self) -> dict[str, str]:
        """Settings of another Airflow on this machine are left out, so that its database is never touched."""
        keys = self._secrets("secrets.json", "api", "jwt", "fernet")
        own: dict[str, dict[str, object]] = {
            "core": {
                "dags_folder": self.project / "dags",
                "plugins_folder": self.project / "plugins",
                "load_examples": False,
                "parallelism": 2,
                "hostname_callable": "socket.gethostname",
                "simple_auth_manager_users": f"{USER}:admin",
                "simple_auth_manager_passwords_file": self.folder / "passwords.json",
                "fernet_key": urlsafe_b64encode(bytes.fromhex(keys["fernet"])).decode(),
            },
            "api": {"host": "127.0.0.1", "port": self.port, "base_url": self.url, "secret_key": keys["api"]},
            "api_auth": {"jwt_secret": keys["jwt"]},
            # SQLite's default of 5 s for a lock is soon over while a backfill writes its runs, and the scheduler dies.
            "database": {"sql_alchemy_conn": f"sqlite:///{self.folder.absolute() / 'airflow.db'}?timeout=60"},
            # A restarted scheduler takes over the tasks of the last one at this check.
            "scheduler": {"orphaned_tasks_check_interval": 30},
            "dag_processor": {"parsing_processes": 1, "print_stats_interval": 0},
            "logging": {"colored_console_log": False},
            # The default of 5 s is too short for a laptop that is busy measuring.
            "workers": {"execution_api_timeout": 60},
        }
        foreign = ("AIRFLOW__", "AIRFLOW_HOME", "AIRFLOW_CONFIG")
        welcome = ("AIRFLOW__VEILPRESS__", "AIRFLOW__SECRETS__", "AIRFLOW__SMTP__")
        return {
            "AIRFLOW__VEILPRESS__REPORT_READERS": USER,  # Who started it can read the reports on the disk anyway.
            **{k: v for k, v in self.inherited.items() if k.startswith(welcome) or not k.startswith(foreign)},
            **{f"AIRFLOW__{part}__{key}".upper(): str(value) for part in own for key, value in own[part].items()},
            "AIRFLOW_HOME": str(self.folder),
            "no_proxy": ",".join(filter(None, ["127.0.0.1", self.inherited.get("no_proxy")])),
            "DO_NOT_TRACK": "1",
            **self.overrides,
        }

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Two schedulers on one SQLite database would start each task twice."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "launcher.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"Another Airflow is running from {self.folder}. Use that one, or stop it.") from None
            yield

    def migrate(self) -> None:
        with step("Setting up Airflow's database"):
            self.run("migrate", "veilpress.airflow.component", "db", "migrate")

    def run(self, name: str, module: str, *words: str) -> None:
        """Run a module to its end with this Airflow's settings, and its output in `<name>.log`."""
        child = self._spawn(name, module, *words)
        try:
            if child.wait():
                raise self._stopped(name)
        finally:
            _stop(child)

    @contextmanager
    def running(self) -> Iterator["LocalAirflow"]:
        """From when all components are healthy, until the context ends. The database must be migrated."""
        self.password  # noqa: B018 - Airflow would otherwise make one up, and write it to its log
        try:
            with step("Starting Airflow"):
                for name in _COMPONENTS:
                    self._start(name)
                self._wait_until_healthy()
            yield self
        finally:
            while self.children:  # In reverse, since a task that is ending still reports to the API server.
                _stop(self.children.popitem()[1])

    def restart_stopped(self) -> None:
        """Start each component again that has died, unless it keeps dying."""
        for name in self._stopped_components():
            now = time.monotonic()
            self._deaths[name] = [*(then for then in self._deaths[name] if now - then < _SECONDS_OF_DEATHS), now]
            if len(self._deaths[name]) > _MOST_DEATHS:
                raise self._stopped(name)
            log.warning("%s Starting it again.", self._stopped(name))
            _stop(self.children[name])  # What it leaves behind may hold the port or the database's lock.
            self._start(name)

    def _stopped_components(self) -> list[str]:
        return [name for name, child in self.children.items() if child.poll() is not None]

    def _start(self, name: str) -> None:
        self.children[name] = self._spawn(name, "veilpress.airflow.component", name, *_COMPONENTS[name])

    def _spawn(self, name: str, module: str, *words: str) -> "subprocess.Popen[bytes]":
        environment = self.environment
        with (self.folder / f"{name}.log").open("ab") as output:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", module, *words],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _wait_until_healthy(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not self._is_healthy():
            for name in self._stopped_components():
                raise self._stopped(name)
            if time.monotonic() > deadline:
                raise UnavailableError(f"Airflow did not start in time. Its logs are in {self.folder}.")
            time.sleep(0.5)

    def _is_healthy(self) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"{self.url}/api/v2/monitor/health", timeout=30) as answer:
                health: dict[str, Any] = json.load(answer)
        except OSError:
            return False
        return all(health[part]["status"] == "healthy" for part in ("metadatabase", "scheduler", "dag_processor"))

    def _stopped(self, name: str) -> UnavailableError:
        return UnavailableError(f"Airflow's {name} has stopped. The reason is in {self.folder / name}.log.")

    def _secrets(self, name: str, *keys: str, size: int = 32) -> dict[str, str]:
        """Made at the first start, in a file that only this user can read."""
        fresh = json.dumps({key: secrets.token_hex(size) for key in keys}).encode()
        kept: dict[str, str] = json.loads(open_store(str(self.folder), secret=True).settle(name, fresh))
        return kept


def claim_port(port: int) -> int:
    """The port, if it is free on loopback. With 0, any free one."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except (OSError, OverflowError):
            raise UsageError(f"Port {port} is in use or cannot be opened. Choose another with --port.") from None
        return int(probe.getsockname()[1])


def _stop(child: "subprocess.Popen[bytes]") -> None:
    """Ask it to end, and then end whatever is left of the process group that it leads."""
    for _ in range(3):  # The DAG processor swallows a signal that comes while it refreshes its folder.
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_STOP)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.communicate()
