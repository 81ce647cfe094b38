"""`airflow ...` as the launcher's child: it ends when the launcher does, and its tasks start warm."""

import os
import signal
import sys
import time
from importlib import import_module

_FOR_TASKS = (
    "airflow.dag_processing.dagbag",
    "veilpress.airflow.approval",
    "veilpress.airflow.connections",
    "veilpress.airflow.conventions",
    "veilpress.airflow.page.app",
    "veilpress.products.tables.agreement",
    "veilpress.engines.local",
    "veilpress.pipeline.steps",
    "veilpress.stores.s3",
    "pandas",
)


def main() -> None:
    _end_with_launcher()

    from airflow.__main__ import main as airflow

    if sys.argv[1] == "scheduler":
        # Each task is a fork of the scheduler, and would otherwise spend longer importing than working.
        for name in _FOR_TASKS:
            import_module(name)
        import_module("veilpress.spec.dataset").Spec.model_rebuild()
    airflow()  # type: ignore[no-untyped-call]


def _end_with_launcher() -> None:
    """The launcher holds the other end of standard input, which closes even if the launcher is killed.

    A process watches it, not a thread, because Airflow forks.
    """
    if os.fork() == 0:
        os.read(0, 1)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        time.sleep(10)
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
