"""One operator for each step of `pipeline/steps.py`.

Through XCom pass only a snapshot's key and, where they came from templates, the run's parameters.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from airflow.sdk import Asset, BaseOperator, BaseSensorOperator, Context, get_current_context
from airflow.sdk.exceptions import AirflowSensorTimeout, AirflowSkipException

from veilpress.airflow import backfills
from veilpress.airflow.notices import Notice, send
from veilpress.airflow.redaction import redacted
from veilpress.airflow.run_parameters import (
    RunOrigin,
    RunParameters,
    caption,
    read_arguments,
    read_form,
    span,
)
from veilpress.airflow.settings import settings
from veilpress.airflow.specs import ASSET_SCHEME, Dataset
from veilpress.airflow.wording import in_the_forms_words
from veilpress.errors import ExtractMissingError, RefusedError, UsageError, VeilpressError
from veilpress.progress import log

if TYPE_CHECKING:
    from veilpress.pipeline.run import Run
    from veilpress.pipeline.snapshots import Snapshot

T = TypeVar("T")
_LONGEST_MONTH = 31

Sibling = TypeVar("Sibling", bound="StepOperator")


class StepOperator(BaseOperator):
    """A task of a release."""

    ui_color = "#e4e9f7"
    in_dry_run: ClassVar = True
    """Each task that spends or publishes skips a dry run itself, whatever state the one before it was given."""
    in_range: ClassVar = False
    """Likewise, the run of a range leaves each period's steps to that period's own run."""

    def __init__(self, *, dataset: Dataset, **kwargs: Any) -> None:
        # Airflow's lists of tasks and of required actions have this column, and no other that a task can fill.
        kwargs.setdefault("map_index_template", "{{ task.caption() }}")
        super().__init__(**kwargs)
        self.dataset = dataset

    def execute(self, context: Context) -> Any:
        return self.attempt(context, lambda run: self.work(run, context))

    def work(self, run: "Run", context: Context) -> Any:
        raise NotImplementedError

    def attempt(self, context: Context, work: "Callable[[Run], T]") -> T:
        """Do some work for the run's first period. A refusal is listed on the Privacy budget page."""

        def recorded() -> T:
            asked = self.parameters(context)
            if asked.is_range and not self.in_range:
                raise AirflowSkipException("Each period of this range has a run of its own.")
            if asked.dry_run and not self.in_dry_run:
                raise AirflowSkipException("This is a dry run. The log of the task preview has the cost.")
            (run,) = self.runs(asked, asked.periods[:1])
            try:
                return work(run)
            except RefusedError as refusal:
                reason = "Dry run: " * asked.dry_run + in_the_forms_words(str(refusal))
                with suppress(VeilpressError):
                    run.home.ledger.record_refusal(run.spec.budget.account, run.spec.name, span(asked.periods), reason)
                raise

        return redacted(recorded)

    def parameters(self, context: Context) -> RunParameters:
        first = self.upstream(PrepareOperator)
        if not first.has_arguments:
            return first.parameters(context)
        kept = self.pull(first, context)
        if not kept:
            raise UsageError(f"The task {first.task_id} has not said what to release. Clear this run from that task.")
        return RunParameters.model_validate(kept)

    def runs(self, asked: RunParameters, periods: Sequence[str]) -> "list[Run]":
        from veilpress.airflow.connections import airflow_home
        from veilpress.pipeline.run import Run

        home, product = airflow_home(), self.upstream(PrepareOperator).only_product
        return [
            Run.of(home, self.dataset.spec, period, asked.revision, asked.input, product, asked.accept_changes)
            for period in periods
        ]

    def snapshot(self, run: "Run", context: Context) -> "Snapshot | None":
        """What `ingest` stored. There is none only where the release was charged, and its extract has gone since."""
        from veilpress.pipeline.snapshots import Snapshot

        ingest = self.upstream(IngestOperator)
        key = self.pull(ingest, context)
        if key and key.startswith(run.snapshot_folder):
            return Snapshot(key)
        if not run.is_charged():
            raise UsageError(
                f"The task {ingest.task_id} has stored no copy of the extract of {run.period}. Nothing was charged. "
                "Clear this run from that task."
            )
        return None

    def caption(self) -> str:
        """The period, and whether the run is dry. A run that cannot say is refused by its tasks, and not here."""
        try:
            asked = self.parameters(get_current_context())
        except UsageError:
            return self.dataset.spec.name
        return f"{caption(asked.periods, asked.revision, asked.dry_run)} ({self.dataset.spec.name})"

    def upstream(self, kind: type[Sibling]) -> Sibling:
        """This release's task of a kind, which is the nearest one, whatever groups they are in."""
        found: list[Any] = [self]
        for task in found:
            if isinstance(task, kind) and task.dataset.spec.name == self.dataset.spec.name:
                return task
            found += [each for each in task.upstream_list if each not in found]
        raise UsageError(f"The task {self.task_id} needs a {kind.__name__} before it. Use ReleaseTaskGroup.")

    def pull(self, task: "StepOperator", context: Context) -> Any:
        instance = context["ti"]
        return instance.xcom_pull(task_ids=task.task_id, map_indexes=instance.map_index)


class ProductOperator(StepOperator):
    """A task that is there once for each product."""

    in_dry_run = False

    def __init__(self, *, product: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.product = product


class PrepareOperator(StepOperator):
    """Settles what the run releases, and shows the whole cost.

    It alone has templates, so that no later task can render them to another period.
    """

    template_fields: Sequence[str] = ("arguments",)
    in_range = True

    def __init__(
        self,
        *,
        arguments: dict[str, Any] | None = None,
        hosted: bool = False,
        only_product: str | None = None,
        **kwargs: Any,
    ) -> None:
        """`hosted` says that the DAG, with its form and its schedule, is somebody else's."""
        super().__init__(**kwargs)
        self.arguments = {name: value for name, value in (arguments or {}).items() if value is not None}
        self.hosted, self.only_product = hosted, only_product
        self.has_arguments = hosted or bool(self.arguments)

    def parameters(self, context: Context) -> RunParameters:
        origin = RunOrigin.of(context["dag_run"])
        if self.hosted:
            return read_arguments(self.dataset, origin, self.arguments, context["params"])
        return read_form(self.dataset, origin, self.arguments, others=list(self.dag.params))

    def work(self, run: "Run", context: Context) -> dict[str, Any] | None:
        from veilpress.pipeline import ranges

        asked = self.parameters(context)
        log.info("This run of %s is for %s.", run.spec.name, caption(asked.periods, asked.revision, asked.dry_run))
        if not self.hosted and (cause := backfills.why_unasked(context)):
            raise AirflowSkipException(
                f"Airflow started this run only because {cause}, and nobody asked for {run.period}. "
                "Nothing was charged. To release it, trigger a run with that Period."
            )
        if asked.is_range and not any(getattr(task, "in_range", False) for task in self.downstream_list):
            raise UsageError(
                f"This DAG releases one period in a run, and was asked for {span(asked.periods)}. Nothing was charged. "
                'Give each period a run of its own, or use a DAG from release_dag, or "veilpress release".'
            )
        runs = self.runs(asked, asked.budgeted)
        _log_lines(ranges.prepare(runs))
        if asked.is_range:
            ranges.check_extracts(runs)
        return asked.model_dump(mode="json") if self.has_arguments else None


class WaitForExtractOperator(StepOperator, BaseSensorOperator):
    """It holds no worker between its looks.

    A run that somebody triggered does not wait, and nor does the backfill of a date long past, which would hold up
    the runs after it: `ingest` says at once that the extract is missing. A release that reads later periods waits
    until those have ended, and then as long as any other.
    """

    def __init__(self, **kwargs: Any) -> None:
        chosen, spec = settings(), kwargs["dataset"].spec
        days = chosen.wait_days + _LONGEST_MONTH * spec.linked(spec.products).months_ahead(spec.period)
        kwargs.update(mode="reschedule", poke_interval=chosen.look_seconds, timeout=days * 86400)
        super().__init__(**kwargs)

    def execute(self, context: Context) -> None:
        try:
            BaseSensorOperator.execute(self, context)
        except AirflowSensorTimeout:
            pass
        else:
            return
        self.attempt(context, self._give_up)

    def poke(self, context: Context) -> bool:
        asked, run = redacted(lambda: self.parameters(context)), context["dag_run"]
        due = run.logical_date and run.logical_date + timedelta(seconds=self.timeout)
        overdue = run.run_type == "backfill" and due is not None and due < datetime.now(UTC)
        if not asked.is_range and (overdue or not asked.may_wait):
            return True
        return self.attempt(context, self._has_come)

    def _has_come(self, run: "Run") -> bool:
        from veilpress.pipeline.ranges import missing_extract

        missing = missing_extract(run)
        log.info("The extract of %s is %s.", missing or run.period, "not there yet" if missing else "there")
        return missing is None

    def _give_up(self, run: "Run") -> None:
        from veilpress.pipeline.ranges import missing_extract

        missing = missing_extract(run) or run.period
        raise ExtractMissingError(
            f"The extract of {missing} did not come within {self.timeout / 86400:g} days. Nothing was charged. "
            f"Once it is where the source in {self.dataset.file.name} says, clear this task to go on."
        )


class IngestOperator(StepOperator):
    def work(self, run: "Run", context: Context) -> str | None:
        from veilpress.pipeline import steps

        snapshot = steps.ingest(run)
        return snapshot.key if snapshot else None


class ValidateOperator(StepOperator):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.validate(run, self.snapshot(run, context))


class PreviewOperator(StepOperator):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        _log_lines(steps.preview(run, self.snapshot(run, context)))
        dag_run = context["dag_run"]
        if (dag_run.conf or {}).get("dry_run") and backfills.may_be_stale_dry_run(dag_run):
            raise UsageError(
                f"{run.period} was not released: its run was a dry run before, and Airflow has kept that setting. "
                'To release it, backfill again with Dry run off and "Override parameters on existing runs" ticked, or '
                "trigger a single run. If you meant another dry run, all is well."
            )


class ChargeOperator(StepOperator):
    in_dry_run = False

    def work(self, run: "Run", context: Context) -> None:
        from veilpress.airflow.outlook import warning_of_low_budget
        from veilpress.pipeline import steps

        short = run.home.ledger.short_schedules([run.outline(product) for product in run.products])
        steps.charge(run, self.snapshot(run, context))
        for each in short:
            send(Notice("low_budget", f'The budget of "{run.spec.budget.account}" will not last', each), context)
        for account in run.home.ledger.statement().accounts:
            if warning := warning_of_low_budget(account, run.spec.name, settings().low_budget):
                send(Notice("low_budget", f'The budget of "{account.name}" is running low', warning), context)


class MeasureOperator(ProductOperator):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.measure(run, self.product, self.snapshot(run, context))


class EstimateOperator(ProductOperator):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.estimate(run, self.product)


class PublishOperator(ProductOperator):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        spec = self.dataset.spec
        name = f"{spec.name}/{self.product}"
        # The page has no specs, and learns here which DAGs release a dataset and under which caps.
        budget = spec.budget.model_dump(mode="json", exclude_defaults=True)
        budget["caps"] = [cap for cap in budget["caps"] if "analyst" not in cap]  # Analysts' names are not public.
        self.outlets = [Asset(name=name, uri=ASSET_SCHEME + name, group="veilpress", extra={"budget": budget})]

    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps, supplements

        url = steps.publish(run, self.product)
        for each in (url, *supplements.publish(run, self.product).values()):
            log.info("Published %s", each)
        event = context["outlet_events"][self.outlets[0]]
        event.extra = {"period": str(run.period), "revision": run.revision, "url": url}


class CleanOperator(StepOperator):
    def execute(self, context: Context) -> None:
        if not redacted(lambda: self.pull(self.upstream(IngestOperator), context)):
            raise AirflowSkipException("This run stored no rows.")
        super().execute(context)

    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.clean(run, self.snapshot(run, context))


def _log_lines(text: object) -> None:
    for line in str(text).splitlines():
        log.info("%s", line)
