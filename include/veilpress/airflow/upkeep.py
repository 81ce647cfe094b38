"""The tasks of the daily DAG."""

from typing import Any

from airflow.sdk import BaseOperator, Context

from veilpress.airflow.redaction import redacted
from veilpress.airflow.specs import Dataset
from veilpress.progress import log


class Doctor(BaseOperator):
    """`veilpress doctor` as a task, which fails if there is a fault."""

    def execute(self, context: Context) -> None:
        redacted(_examine)


class RenewIndex(BaseOperator):
    """In a DAG without a `Doctor`, such as a copy of an earlier `dags/upkeep.py`, it does that task's work too."""

    def execute(self, context: Context) -> None:
        redacted(self._renew)
        if not any(isinstance(task, Doctor) for task in self.dag.tasks):
            redacted(_examine)

    def _renew(self) -> None:
        from veilpress.airflow.connections import airflow_home
        from veilpress.publish.releasing import renew

        home = airflow_home()
        renew(home)
        log.info("Renewed the index of %s", home.public.url())


class DeleteExpiredRows(BaseOperator):
    def __init__(self, *, datasets: list[Dataset], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.datasets = datasets

    def execute(self, context: Context) -> None:
        redacted(self._sweep)

    def _sweep(self) -> None:
        from veilpress.airflow.connections import airflow_home
        from veilpress.pipeline.expiry import delete_expired
        from veilpress.pipeline.retention import sweep
        from veilpress.scratch import sweep_scratch

        home = airflow_home()
        sweep_scratch()
        for dataset in self.datasets:  # All rows go first, in case the store lets no report be deleted.
            sweep(home, dataset.spec)
        for dataset in self.datasets:
            delete_expired(home, dataset.spec)
            log.info("Deleted the copies and reports of %s that were past their time", dataset.spec.name)


def _examine() -> None:
    from veilpress.airflow.connections import airflow_home
    from veilpress.deployment.doctor import examine, raise_faults

    found = examine(airflow_home())
    for diagnosis in found:
        log.info("%s", diagnosis)
    raise_faults(found)
