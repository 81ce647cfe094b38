"""One operator for each step of `pipeline/steps.py`. Only a snapshot's key passes between them, through XCom."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, BaseOperator, BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowSensorTimeout, AirflowSkipException

from veilpress.airflow.notices import Notice, send
from veilpress.airflow.redaction import redacted
from veilpress.airflow.run_parameters import RunParameters, read_parameters
from veilpress.airflow.settings import settings
from veilpress.airflow.specs import Dataset
from veilpress.errors import ExtractMissingError
from veilpress.progress import log

if TYPE_CHECKING:
    from collections.abc import Callable

    from veilpress.pipeline.run import Run
    from veilpress.pipeline.snapshots import Snapshot


class Step(BaseOperator):
    """A task of a release."""

    ui_color = "#e4e9f7"
    in_dry_run = True
    """Each task that spends or publishes skips a dry run itself, whatever state the one before it was given."""

    def __init__(self, *, dataset: Dataset, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dataset = dataset

    def execute(self, context: Context) -> Any:
        return self.attempt(context, lambda run: self.work(run, context))

    def work(self, run: "Run", context: Context) -> Any:
        raise NotImplementedError

    def parameters(self, context: Context) -> RunParameters:
        dag_run = context["dag_run"]
        return read_parameters(self.dataset, dag_run.run_type, dag_run.logical_date, dag_run.conf or {})

    def attempt(self, context: Context, work: "Callable[[Run], Any]") -> Any:
        def recorded() -> Any:
            parameters = self.parameters(context)
            if parameters.dry_run and not self.in_dry_run:
                raise AirflowSkipException("This is a dry run. The log of the task preview has the cost.")

            from veilpress.airflow.connections import airflow_home
            from veilpress.pipeline.run import Run

            run = Run.of(airflow_home(), self.dataset.spec, parameters.period, parameters.revision, parameters.input)
            with nullcontext() if parameters.dry_run else run.recording_refusals():
                return work(run)

        return redacted(recorded)


class ProductStep(Step):
    """A task that is there once for each product."""

    in_dry_run = False

    def __init__(self, *, product: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.product = product


class Prepare(Step):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        log.info("This run is for %s of %s, revision %d.", run.period, run.spec.name, run.revision)
        steps.prepare(run)


class WaitForExtract(Step, BaseSensorOperator):
    """It holds no worker between its looks. A run that somebody triggered does not wait: they are told at once."""

    def __init__(self, **kwargs: Any) -> None:
        chosen = settings()
        super().__init__(
            mode="reschedule", poke_interval=chosen.look_seconds, timeout=chosen.wait_days * 86400, **kwargs
        )

    def execute(self, context: Context) -> None:
        try:
            BaseSensorOperator.execute(self, context)
        except AirflowSensorTimeout:
            pass
        else:
            return
        self.attempt(context, self._give_up)

    def poke(self, context: Context) -> bool:
        return not redacted(lambda: self.parameters(context).is_timed) or bool(self.attempt(context, self._has_come))

    def _has_come(self, run: "Run") -> bool:
        from veilpress.ingest.reading import extract_exists

        found = run.is_charged() or extract_exists(run.spec, run.period, run.input, run.home)
        log.info("The extract of %s is %s.", run.period, "there" if found else "not there yet")
        return found

    def _give_up(self, run: "Run") -> None:
        raise ExtractMissingError(
            f"The extract of {run.period} did not come within {self.timeout / 86400:g} days. Nothing was charged. "
            f"Once it is where the source in {self.dataset.file.name} says, clear this task to go on."
        )


class Ingest(Step):
    def work(self, run: "Run", context: Context) -> str | None:
        from veilpress.pipeline import steps

        snapshot = steps.ingest(run)
        return snapshot.key if snapshot else None


class Validate(Step):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.validate(run, _snapshot(context))


class Preview(Step):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        for line in str(steps.preview(run, _snapshot(context))).splitlines():
            log.info("%s", line)


class Charge(Step):
    in_dry_run = False

    def work(self, run: "Run", context: Context) -> None:
        from veilpress.airflow.outlook import warning_of_low_budget
        from veilpress.pipeline import steps

        steps.charge(run, _snapshot(context))
        for account in run.home.ledger.statement().accounts:
            if warning := warning_of_low_budget(account, run.spec.name, settings().low_budget):
                send(Notice("low_budget", f'The budget of "{account.name}" is running low', warning), context)


class Measure(ProductStep):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.measure(run, self.product, _snapshot(context))


class Estimate(ProductStep):
    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.estimate(run, self.product)


class Publish(ProductStep):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        name = f"{self.dataset.spec.name}/{self.product}"
        self.outlets = [Asset(name=name, uri=f"veilpress://{name}", group="veilpress")]

    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        url = steps.publish(run, self.product)
        log.info("Published %s", url)
        event = context["outlet_events"][self.outlets[0]]
        event.extra = {"period": str(run.period), "revision": run.revision, "url": url}


class Clean(Step):
    def execute(self, context: Context) -> None:
        if redacted(lambda: _snapshot(context)) is None:
            raise AirflowSkipException("This run stored no rows.")
        super().execute(context)

    def work(self, run: "Run", context: Context) -> None:
        from veilpress.pipeline import steps

        steps.clean(run, _snapshot(context))


def _snapshot(context: Context) -> "Snapshot | None":
    from veilpress.pipeline.snapshots import Snapshot

    key = context["ti"].xcom_pull(task_ids="ingest")
    return Snapshot(key) if key else None
