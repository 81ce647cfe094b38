"""Real processes that run the command, forked from one that has done the slow imports, so that hundreds are cheap.

For the same reason Great Expectations runs in the forked process itself, and not in a child of it.
"""

import itertools
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

STEPS = ("prepare", "ingest", "validate", "charge", "measure", "estimate", "publish", "clean")
KILLED = -signal.SIGKILL


@dataclass(frozen=True)
class Job:
    words: list[str]
    environment: dict[str, str]
    die_before_step: str | None = None
    die_after_write: int | None = None
    """Counts writes to the stores and commits of the ledger, from 0."""
    kill_after: float | None = None
    """Seconds."""
    largest_file: int | None = None
    """Bytes, past which the kernel refuses to write."""


@dataclass(frozen=True)
class Ended:
    code: int
    output: str
    seconds: float


@contextmanager
def forks():
    """A function that runs jobs, all at once, and says how each ended."""
    quiet = {"GX_ANALYTICS_ENABLED": "false", "AWS_EC2_METADATA_DISABLED": "true", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[1],
        env={name: value for name, value in os.environ.items() if not name.startswith("VEILPRESS_")} | quiet,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as parent:

        def run(*jobs):
            print(json.dumps([asdict(job) for job in jobs]), file=parent.stdin, flush=True)
            return [Ended(*each) for each in json.loads(parent.stdout.readline())]

        yield run


def _die(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)


def _die_after_write(number):
    from sqlalchemy.engine.default import DefaultDialect

    from veilpress.stores.folder import FolderStore
    from veilpress.stores.s3 import S3Store

    writes = itertools.count()

    def counted(write):
        def run(*arguments, **named):
            result = write(*arguments, **named)
            return _die() if next(writes) == number else result

        return run

    in_folders = [(FolderStore, name) for name in ("put", "create", "swap")]
    for owner, name in [*in_folders, (S3Store, "_write"), (DefaultDialect, "do_commit")]:
        setattr(owner, name, counted(getattr(owner, name)))


def _work(job, output):
    from veilpress.cli import main
    from veilpress.pipeline import steps

    os.environ.update(job.environment)
    tempfile.tempdir = None
    os.dup2(output, 1)
    os.dup2(output, 2)
    if job.die_before_step:
        setattr(steps, job.die_before_step, _die)
    if job.die_after_write is not None:
        _die_after_write(job.die_after_write)
    if job.largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (job.largest_file, job.largest_file))
    code = main(job.words)
    sys.stdout.flush()
    return code


def _run(jobs):
    (gate, opener), running = os.pipe(), []
    for job in jobs:
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            code = 99
            try:
                os.close(opener)
                os.read(gate, 1)
                code = _work(job, writer)
            finally:
                os._exit(code)
        os.close(writer)
        running.append((job, pid, reader))
    os.close(gate)
    os.close(opener)
    started = time.monotonic()
    for job, pid, reader in running:
        if job.kill_after is not None:
            time.sleep(job.kill_after)
            os.kill(pid, signal.SIGKILL)
        with os.fdopen(reader) as output:
            text = output.read()
        yield os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), text, time.monotonic() - started


def _serve():
    import gc
    import importlib
    import pkgutil

    sys.modules["pyspark"] = None  # Great Expectations would import it for nothing.
    from veilpress.validate import runner, worker

    for package in ("charge", "products.tables", "ingest", "measure", "pipeline", "publish", "publish.site", "stores"):
        package = importlib.import_module(f"veilpress.{package}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if not (module.ispkg or "spark" in module.name):
                importlib.import_module(module.name)
    for name in ("opendp.measurements", "psycopg", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"):
        importlib.import_module(name)
    runner.open_context()
    worker.start = lambda: None
    worker.ask.__code__ = _ask_here.__code__  # Others hold the function itself, as a default argument.
    gc.freeze()
    for line in sys.stdin:
        print(json.dumps(list(_run([Job(**each) for each in json.loads(line)]))), flush=True)


def _ask_here(request):
    from veilpress.validate import runner

    return runner.answer(json.loads(json.dumps(request)))


if __name__ == "__main__":
    _serve()
