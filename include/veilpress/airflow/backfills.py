"""Side effects of Airflow's backfills and forms, as a task can see them. They need no plugin."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from airflow.sdk import Context
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import GetPreviousDagRun, PreviousDagRunResult
from airflow.sdk.execution_time.context import NEVER_EXPIRE

from veilpress.airflow.settings import settings

ASKED_DRY = "veilpress/dry_backfill"
"""The plugin puts this key in a run's configuration when the run's present backfill asked for a dry run."""
_AT_ONCE = timedelta(minutes=10)
"""A busy scheduler may take this long to start a run that is due."""


def why_unasked(context: Context) -> str | None:
    """Why the scheduler made up for a past date, if nobody meant it to.

    A new DAG waits for its next date, but Airflow counts a backfill as a run of the schedule. And its trigger form
    switches a paused DAG on, even for a dry run.
    """
    run, memory = context["dag_run"], context["task_state_store"]
    if run.run_type != "scheduled" or not (run.logical_date and run.start_date) or memory.get("was_due"):
        return None
    late = run.start_date - run.logical_date
    if late > timedelta(days=settings().first_run_days) and _only_backfills_before(run):
        return "a backfill came first"
    if late > _AT_ONCE and _beside_a_dry_run(run):
        return "the DAG was switched on for a dry run"
    memory.set("was_due", True, retention=NEVER_EXPIRE)  # Clearing a run moves its start date.
    return None


def may_be_stale_dry_run(dag_run: Any) -> bool:
    """Whether a run may be dry only because it was before: a backfill with no configuration leaves the old one."""
    return bool(dag_run.run_type == "backfill" and dag_run.clear_number and ASKED_DRY not in (dag_run.conf or {}))


def _only_backfills_before(run: Any) -> bool:
    backfilled = False
    for earlier in _runs_before(run.dag_id, run.logical_date):
        if earlier.run_type == "scheduled":
            return False
        backfilled |= earlier.run_type == "backfill"
    return backfilled


def _beside_a_dry_run(run: Any) -> bool:
    """One that has not started yet was asked for just now."""
    return any(
        (other.conf or {}).get("dry_run") and abs((other.start_date or run.start_date) - run.start_date) < _AT_ONCE
        for other in _runs_before(run.dag_id, run.start_date + _AT_ONCE)
    )


def _runs_before(dag_id: str, date: datetime) -> Iterator[Any]:
    """Latest first. A task's own `get_previous_dagrun` goes back only one."""
    while True:
        answer = task_runner.SUPERVISOR_COMMS.send(GetPreviousDagRun(dag_id=dag_id, logical_date=date))
        assert isinstance(answer, PreviousDagRunResult)
        if (run := answer.dag_run) is None or run.logical_date is None:
            return
        yield run
        date = run.logical_date
