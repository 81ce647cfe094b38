"""A listener in the scheduler, which looks at each run of a release as it starts and ends."""

from contextlib import suppress
from typing import Any

from airflow.listeners import hookimpl
from sqlalchemy.orm import object_session

from veilpress.airflow.backfills import ASKED_DRY
from veilpress.airflow.form import frequency_of
from veilpress.airflow.run_parameters import RunOrigin, caption_of
from veilpress.errors import UsageError

_PREFIX = "Veilpress: "


@hookimpl
def on_dag_run_running(dag_run: Any, msg: str) -> None:
    if frequency := frequency_of(dag_run.dag):
        _follow_backfill(dag_run)
        if not dag_run.note or dag_run.note.startswith(_PREFIX):  # A person's note stays.
            with suppress(UsageError):  # The run's first task says what is wrong.
                dag_run.note = _PREFIX + caption_of(RunOrigin.of(dag_run), frequency)


@hookimpl
def on_dag_run_success(dag_run: Any, msg: str) -> None:
    """A run whose tasks were all skipped shows as a success, and must not pass for a release."""
    if (dag_run.note or "").startswith(_PREFIX) and dag_run.run_type == "scheduled":
        first = dag_run.get_task_instance("prepare", session=object_session(dag_run))
        if first and first.state == "skipped":
            dag_run.note += " was not released. The log of prepare says why."


def _follow_backfill(dag_run: Any) -> None:
    """A dry run stays dry only if its present backfill says so. Airflow would keep it for one that says nothing."""
    if dag_run.backfill and (dag_run.conf or {}).get("dry_run"):
        asked = dag_run.backfill.dag_run_conf or {}
        dag_run.conf = {**asked, ASKED_DRY: True} if asked.get("dry_run") else asked
