"""A spec's own DAG."""

import os
from typing import Any

from airflow.sdk import DAG

from veilpress.airflow.conventions import task_defaults, timetable
from veilpress.airflow.form import form
from veilpress.airflow.group import add_steps, take_placement
from veilpress.airflow.operators import PrepareOperator
from veilpress.airflow.range_operator import ReleaseRangeOperator
from veilpress.airflow.specs import Dataset, find_dataset

_ON_CALL = """
Releases a dataset, with noise, under a budget that lasts. A scheduled run releases the period that has just ended. To
release others, trigger a single run and fill in **Period**, with one period or a range such as `2024Q1..2024Q4`.

### When it fails
The last lines of the failed task's log give the cause and the way out. A refusal fails at once; a store or database
that does not answer is retried. **Clearing a task is always safe**: it costs nothing more and gives the same bytes.

| Task | What happened | Charged? | What to do |
| --- | --- | --- | --- |
| `prepare` | The period, spec or set-up is wrong, or a cap is reached | No | Mend it. Caps are the privacy officer's |
| `release_range` | The run of one period failed | Those before it | Mend and clear that run, then clear this task |
| `wait_for_extract` | The extract never came | No | Ask the steward, then clear the task |
| `ingest`, `validate` | The extract was refused | No | Send the steward the message, then clear from `ingest` |
| `preview`, `charge` | The ledger refused | No | Ask the privacy officer, then clear from `ingest` |
| `measure`, `estimate` | A worker or store failed | Yes | Clear the task |
| `approve` | It was rejected, or the answer came too late to count | Yes | Nothing, or a new revision |
| `publish` | A store or the key failed | Yes | Clear the task |
| `clean` | A copy of the rows is left | | Nothing: `veilpress_upkeep` deletes it |

A new **Revision** is charged in full and never refunded, so do not use one to get past a failure.
"""


def release_dag(
    spec: str | os.PathLike[str] | Dataset,
    *,
    period: str | None = None,
    input: str | None = None,
    revision: int | str | None = None,
    **kwargs: Any,
) -> DAG:
    """The DAG `release_<name>`, with the spec's schedule and a form for triggering it.

    `period`, `input` and `revision` take a value or a template, for runs whose form leaves them as they are. The
    heavy tasks are placed as in `ReleaseTaskGroup`. All other arguments are a `DAG`'s.
    """
    dataset, heavy = find_dataset(spec), take_placement(kwargs)
    defaults: dict[str, Any] = {
        "dag_id": dataset.dag_id,
        "description": dataset.spec.title or None,
        "doc_md": _ON_CALL,
        "schedule": timetable(dataset.schedule),
        "catchup": False,
    }
    merged: dict[str, Any] = {
        "params": {**form(dataset, ranges=True, dated=period is None), **kwargs.get("params", {})},
        "default_args": task_defaults(kwargs.get("default_args")),
        "tags": ["veilpress", dataset.spec.budget.account, *kwargs.get("tags", ())],
    }
    with DAG(**defaults | kwargs | merged) as dag:
        arguments = {"period": period, "input": input, "revision": revision}
        prepare = PrepareOperator(task_id="prepare", dataset=dataset, arguments=arguments)
        prepare >> ReleaseRangeOperator(task_id="release_range", dataset=dataset)
        add_steps(prepare, heavy)
    return dag
