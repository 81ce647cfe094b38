"""An Airflow DAG `release_<name>` for each spec."""

from pathlib import Path

from airflow.sdk import DAG, TaskGroup, chain, get_parsing_context

from veilpress.airflow import tasks
from veilpress.airflow.approval import Approve
from veilpress.airflow.conventions import task_defaults, timetable
from veilpress.airflow.form import form
from veilpress.airflow.specs import Dataset, read_specs

ON_CALL = """
Releases one period of a dataset, with noise, under a budget that lasts. A scheduled run releases the period that has
just ended. To trigger a run, fill in **Period**.

### When it fails
The last lines of the failed task's log give the cause and the way out. A refusal fails at once; a store or database
that does not answer is retried. **Clearing a task is always safe**: it costs nothing more and gives the same bytes.

| Task | What happened | Charged? | What to do |
| --- | --- | --- | --- |
| `prepare` | The period, spec or set-up is wrong, or a cap is reached | No | Mend it. Caps are the privacy officer's |
| `wait_for_extract` | The extract never came | No | Ask the steward, then clear the task |
| `ingest`, `validate` | The extract was refused | No | Send the steward the message, then clear from `ingest` |
| `preview`, `charge` | The ledger refused | No | Ask the privacy officer, then clear from `ingest` |
| `measure`, `estimate` | A worker or store failed | Yes | Clear the task |
| `approve` | An approver rejected it | Yes | Nothing, or a new revision |
| `publish` | A store or the key failed | Yes | Clear the task |
| `clean` | A copy of the rows is left | | Nothing: `veilpress_upkeep` deletes it |

A new **Revision** is charged in full and never refunded, so do not use one to get past a failure.
"""


def release_dag(dataset: Dataset) -> DAG:
    spec = dataset.spec
    with DAG(
        dataset.dag_id,
        description=spec.title or None,
        doc_md=ON_CALL,
        schedule=timetable(dataset.cron),
        catchup=False,
        params=form(dataset),
        default_args=task_defaults(),
        tags=["veilpress", spec.budget.account],
    ) as dag:
        chain(
            tasks.Prepare(task_id="prepare", dataset=dataset),
            tasks.WaitForExtract(task_id="wait_for_extract", dataset=dataset),
            tasks.Ingest(task_id="ingest", dataset=dataset),
            tasks.Validate(task_id="validate", dataset=dataset),
            tasks.Preview(task_id="preview", dataset=dataset),
            charge := tasks.Charge(task_id="charge", dataset=dataset),
        )
        # A teardown runs whatever happened, and has no say in whether the run succeeded.
        clean = tasks.Clean(task_id="clean", dataset=dataset).as_teardown()
        for name, product in spec.products.items():
            with TaskGroup(f"product_{name}", group_display_name=name):
                chain(
                    charge,
                    tasks.Measure(task_id="measure", dataset=dataset, product=name),
                    tasks.Estimate(task_id="estimate", dataset=dataset, product=name),
                    *([Approve(task_id="approve", dataset=dataset, product=name)] if product.approvers else []),
                    tasks.Publish(task_id="publish", dataset=dataset, product=name),
                    clean,
                )
    return dag


for each in read_specs(Path(__file__).parents[1]).datasets:
    if get_parsing_context().dag_id in (None, each.dag_id):  # A task needs only its own DAG.
        release_dag(each)
