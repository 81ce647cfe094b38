"""Veilpress in Airflow: a task group and a DAG for a spec, the Privacy budget page, and a launcher for one machine.

Airflow parses the DAG files every half minute, so what they import reads only specs and settings. The steps, with
their heavy libraries, are imported when a task runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from veilpress.airflow.dag import release_dag
    from veilpress.airflow.group import ReleaseTaskGroup

__all__ = ["ReleaseTaskGroup", "release_dag"]

# The launcher is in this package, and must set Airflow's configuration before anything imports Airflow.
_LAZY = {"ReleaseTaskGroup": "veilpress.airflow.group", "release_dag": "veilpress.airflow.dag"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
