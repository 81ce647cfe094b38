"""What all of Veilpress's DAGs have in common."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, CronTriggerTimetable

from veilpress.airflow.notices import notifiers, notify_of_failure
from veilpress.airflow.settings import settings
from veilpress.airflow.specs import Specs
from veilpress.errors import UsageError
from veilpress.spec.dataset import AssetSchedule


def timetable(schedule: str | AssetSchedule) -> Any:
    """Named outright, since what a bare cron expression makes of a run's date depends on Airflow's configuration.

    The DAGs have no start date. With one, switching a DAG on for its first dry run would also pay for a release.
    """
    if isinstance(schedule, AssetSchedule):
        # Not `Asset.ref`: Airflow starts a run on a reference, but hands it none of the events.
        return Asset(name=schedule.asset, uri=schedule.uri or schedule.asset)
    return CronTriggerTimetable(schedule, timezone="UTC", run_immediately=timedelta(days=settings().first_run_days))


def task_defaults(own: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The tasks' `default_args`. A DAG's `own` come first, and its failure callbacks are kept beside the notice."""
    chosen, own = settings(), own or {}
    callbacks = own.get("on_failure_callback") or []
    others = [each for each in (callbacks if isinstance(callbacks, list) else [callbacks]) if each != notify_of_failure]
    return {
        "owner": "veilpress",
        "retries": chosen.retries,
        "retry_delay": timedelta(seconds=chosen.retry_seconds),
        "retry_exponential_backoff": 2.0,
        "max_retry_delay": timedelta(hours=1),
        **own,
        "on_failure_callback": [*others, notify_of_failure],
    }


def raise_faults(specs: Specs) -> None:
    """Fail with all that is wrong in the specs and the notifiers, for Airflow to show as an import error."""
    faults = list(specs.faults)
    try:
        notifiers()
    except UsageError as error:
        faults.append(str(error))
    if faults:
        raise UsageError("\n".join(faults))
