"""The tasks of the daily DAG."""

from typing import Any

from airflow.sdk import BaseOperator, Context

from veilpress.airflow.redaction import redacted
from veilpress.airflow.specs import Dataset
from veilpress.progress import log


class RenewIndex(BaseOperator):
    def execute(self, context: Context) -> None:
        redacted(self._renew)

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
        from veilpress.pipeline.retention import sweep

        home = airflow_home()
        for dataset in self.datasets:
            sweep(home, dataset.spec)
            log.info("Deleted the copies of %s that were past their time", dataset.spec.name)
