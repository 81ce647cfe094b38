"""Two side effects of Airflow's backfills, as a task can see them. They need no plugin."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from airflow.sdk import Context
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import GetPreviousDagRun, PreviousDagRunResult
from airflow.sdk.execution_time.context import NEVER_EXPIRE

from veilpress.airflow.settings import settings

ASKED_DRY = "veilpress/dry_backfill"
"""The plugin puts this key in a run's configuration when the run's present backfill asked for a dry run."""


def is_unasked_catch_up(context: Context) -> bool:
    """Whether the scheduler made this run only because a backfill came first.

    A new DAG waits for its next date. But Airflow counts a backfill as a run of the schedule, and then makes up for
    the latest date, however long ago that was.
    """
    run, memory = context["dag_run"], context["task_state_store"]
    if run.run_type != "scheduled" or not (run.logical_date and run.start_date) or memory.get("was_due"):
        return False
    if run.start_date - run.logical_date > timedelta(days=settings().first_run_days) and _only_backfills_before(run):
        return True
    memory.set("was_due", True, retention=NEVER_EXPIRE)  # Clearing a run moves its start date.
    return False


def may_be_stale_dry_run(dag_run: Any) -> bool:
    """Whether a run may be dry only because it was before: a backfill with no configuration leaves the old one."""
    return bool(dag_run.run_type == "backfill" and dag_run.clear_number and ASKED_DRY not in (dag_run.conf or {}))


def _only_backfills_before(run: Any) -> bool:
    backfilled = False
    for earlier in _runs_before(run):
        if earlier.run_type == "scheduled":
            return False
        backfilled |= earlier.run_type == "backfill"
    return backfilled


def _runs_before(run: Any) -> Iterator[Any]:
    """Latest first. A task's own `get_previous_dagrun` goes back only one."""
    while True:
        answer = task_runner.SUPERVISOR_COMMS.send(GetPreviousDagRun(dag_id=run.dag_id, logical_date=run.logical_date))
        assert isinstance(answer, PreviousDagRunResult)
        if (run := answer.dag_run) is None:
            return
        yield run
