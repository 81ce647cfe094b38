"""A real PostgreSQL server on loopback."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.ports import POSTGRES, free_ports


@dataclass(frozen=True)
class PostgresServer:
    port: int
    password: str

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://veilpress:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement: str) -> None:
        import psycopg

        with psycopg.connect(self.url(), autocommit=True, connect_timeout=60) as connection:
            connection.execute(statement)

    def new_url(self) -> str:
        """An empty database."""
        name = f"ledger_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)


def find_programs() -> Path | None:
    """The folder of the server's programs. Debian's comes first, since the user that it runs as can read it."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


@contextmanager
def postgres(*, durable: bool = False) -> Iterator[PostgresServer]:
    """Only a `durable` server waits for the disk."""
    programs = find_programs()
    assert programs, "PostgreSQL (initdb) is not on PATH"
    # Not under pytest's folder, which only its owner may enter.
    with TemporaryDirectory(prefix="veilpress-postgres-") as name:
        folder, server = Path(name), PostgresServer(free_ports(POSTGRES)[0], secrets.token_hex(12))
        (folder / "password").write_text(server.password)
        how = {"cwd": folder, "env": {"LC_ALL": "C", "TZ": "UTC"}}
        if os.geteuid() == 0:  # The server refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ["-Ddata", "-Uveilpress", "-EUTF8", "--auth=scram-sha-256", "--pwfile=password", "--no-sync"]
        made = subprocess.run([programs / "initdb", *options], capture_output=True, text=True, **how)
        assert made.returncode == 0, made.stderr
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": server.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "shared_buffers": "32MB",
            "fsync": "on" if durable else "off",
        }
        command = [programs / "postgres", "-Ddata", *(f"-c{name}={value}" for name, value in settings.items())]
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **how)
        try:
            _wait_for(server, process, folder / "log")
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def _wait_for(server: PostgresServer, process: subprocess.Popen, log: Path) -> None:
    import psycopg

    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        if "ready to accept connections" in log.read_text():
            with suppress(psycopg.OperationalError):
                return server.execute("SELECT 1")
        time.sleep(0.05)
    raise AssertionError(f"PostgreSQL did not start:\n{log.read_text()}")
