"""Releasing a range of periods, with one run of the DAG for each.

A release builds on the last one published and may wait for its approvers, so each run starts when the one before it
has succeeded.
"""

from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowSkipException
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import TriggerDagRun

from veilpress.airflow.operators import StepOperator
from veilpress.airflow.redaction import redacted
from veilpress.airflow.run_parameters import RunParameters, caption, run_id_for
from veilpress.errors import RefusedError, UsageError
from veilpress.progress import log

_LOOK_SECONDS = 15
_FOR_EVER = 10 * 365 * 86400


class ReleaseRangeOperator(StepOperator, BaseSensorOperator):
    """It holds no worker between its looks, and keeps nothing: a period's run is found again by its id."""

    in_range = True

    def __init__(self, **kwargs: Any) -> None:
        kwargs.update(mode="reschedule", poke_interval=_LOOK_SECONDS, timeout=_FOR_EVER)
        super().__init__(**kwargs)

    def execute(self, context: Context) -> None:
        BaseSensorOperator.execute(self, context)

    def poke(self, context: Context) -> bool:
        return redacted(lambda: self._advance(self.parameters(context), context))

    def _advance(self, asked: RunParameters, context: Context) -> bool:
        """Whether every period is done. If not, the first that is not has a run by now."""
        if not asked.is_range:
            raise AirflowSkipException("This run is for one period.")
        if self.dag.max_active_runs == 1:
            raise UsageError("A range needs two runs at once. Nothing was charged. Raise the DAG's max_active_runs.")
        instance = context["ti"]
        for period in asked.periods:
            run_id = run_id_for(caption([period], asked.revision, asked.dry_run), context["run_id"])
            if not instance.get_dr_count(self.dag_id, run_ids=[run_id]):
                conf = asked.model_dump(include={"input", "revision", "dry_run", "accept_changes"}) | {"period": period}
                task_runner.SUPERVISOR_COMMS.send(TriggerDagRun(dag_id=self.dag_id, run_id=run_id, conf=conf))
            state = instance.get_dagrun_state(self.dag_id, run_id)
            if state == "failed":
                raise RefusedError(
                    f"The run of {period} has failed, so no later period was started. See why in the run {run_id}. "
                    "Mend and clear that run, then clear this task to go on."
                )
            if state != "success":
                log.info("Waiting for %s, in the run %s.", period, run_id)
                return False
        return True
