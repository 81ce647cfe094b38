"""The daily Airflow DAG that keeps the index fresh and the private store free of old rows."""

from pathlib import Path

from airflow.sdk import DAG

from veilpress.airflow.conventions import task_defaults, timetable
from veilpress.airflow.specs import read_specs
from veilpress.airflow.upkeep import DeleteExpiredRows, Doctor, RenewIndex

ON_CALL = """
Signs the public index afresh, checks the deployment as `veilpress doctor` does, and deletes the rows and private
reports that are past their time. It spends nothing.

### When it fails
Mend what the log names and clear the task, or leave it to tomorrow's run.

| Task | If it keeps failing |
| --- | --- |
| `renew_index` | After 14 days consumers see the index as expired. Releasing still works |
| `doctor` | Releases may be refused, or consumers unable to verify. Each `fault` line says what to do |
| `delete_expired_rows` | Rows and reports stay in the private store for longer than the spec says. Tell the steward |
"""

with DAG(
    "veilpress_upkeep",
    description="Renew the public index, check the deployment, and delete old copies of rows",
    doc_md=ON_CALL,
    schedule=timetable("@daily"),
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=False,
    default_args=task_defaults(),
    tags=["veilpress"],
):
    RenewIndex(task_id="renew_index")
    Doctor(task_id="doctor")
    DeleteExpiredRows(task_id="delete_expired_rows", datasets=read_specs(Path(__file__).parents[1]).datasets)
