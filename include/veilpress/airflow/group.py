"""A release's tasks, for any DAG."""

import os
from collections.abc import Mapping
from typing import Any

from airflow.sdk import TaskGroup, chain

from veilpress.airflow import operators
from veilpress.airflow.approval import ApproveOperator
from veilpress.airflow.conventions import task_defaults
from veilpress.airflow.specs import Dataset, find_dataset

_PLACEMENT = ("pool", "pool_slots", "queue", "executor", "executor_config")


class ReleaseTaskGroup(TaskGroup):
    """The tasks that release one period of a spec, inside a DAG of your own.

    `period`, `input`, `revision`, `dry_run` and `accept_changes` take a value, a template or another task's output.
    `pool`, `pool_slots`, `queue`, `executor` and `executor_config` place the heavy tasks: ingest, validate, measure
    and estimate. All other arguments are a `TaskGroup`'s.
    """

    def __init__(
        self,
        spec: str | os.PathLike[str] | Dataset,
        *,
        group_id: str | None = None,
        period: Any = None,
        input: Any = None,
        revision: Any = None,
        dry_run: Any = None,
        accept_changes: Any = None,
        product: str | None = None,
        **kwargs: Any,
    ) -> None:
        dataset, heavy = find_dataset(spec), take_placement(kwargs)
        super().__init__(group_id=group_id or dataset.dag_id, **kwargs)
        self.default_args = task_defaults({**self.dag.default_args, **self.default_args})
        arguments = {
            "period": period,
            "input": input,
            "revision": revision,
            "dry_run": dry_run,
            "accept_changes": accept_changes,
        }
        with self.dag, self:
            first = operators.PrepareOperator(
                task_id="prepare", dataset=dataset, arguments=arguments, hosted=True, only_product=product
            )
            add_steps(first, heavy)


def take_placement(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Removes and returns the arguments that say where the heavy tasks run."""
    return {name: kwargs.pop(name) for name in _PLACEMENT if name in kwargs}


def add_steps(prepare: operators.PrepareOperator, heavy: Mapping[str, Any]) -> None:
    """Add the tasks that follow `prepare` to the current DAG and group."""
    dataset = prepare.dataset
    chain(
        prepare,
        operators.WaitForExtractOperator(task_id="wait_for_extract", dataset=dataset),
        operators.IngestOperator(task_id="ingest", dataset=dataset, **heavy),
        operators.ValidateOperator(task_id="validate", dataset=dataset, **heavy),
        operators.PreviewOperator(task_id="preview", dataset=dataset),
        charge := operators.ChargeOperator(task_id="charge", dataset=dataset),
    )
    # A teardown runs whatever happened, and has no say in whether the run succeeded.
    clean = operators.CleanOperator(task_id="clean", dataset=dataset).as_teardown()
    for name in dataset.products(prepare.only_product):
        own: dict[str, Any] = {"dataset": dataset, "product": name}
        with TaskGroup(f"product_{name}", group_display_name=name):
            chain(
                charge,
                operators.MeasureOperator(task_id="measure", **own, **heavy),
                operators.EstimateOperator(task_id="estimate", **own, **heavy),
                *([ApproveOperator(task_id="approve", **own)] if dataset.spec.products[name].approvers else []),
                operators.PublishOperator(task_id="publish", **own),
                clean,
            )
