"""What a DAG run was asked to do, by the person who triggered it or by its date.

The parameters are a function of the run's type, logical date and configuration. None of them changes when a task
is cleared or retried, so neither does the period.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from veilpress.airflow.specs import Dataset
from veilpress.errors import UsageError
from veilpress.spec.periods import Period

_TIMED = ("scheduled", "backfill")


class _Form(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    period: str | None = None
    input: str | None = None
    revision: int = 1
    dry_run: bool = False


class RunParameters(_Form):
    period: str
    is_timed: bool
    """The schedule or a backfill made the run, so its extract may be yet to come."""


def read_parameters(
    dataset: Dataset, run_type: str, logical_date: datetime | None, conf: Mapping[str, Any]
) -> RunParameters:
    """It reads the run's own configuration, not its params: Airflow can be set to ignore a `dry_run` in those."""
    try:
        asked = _Form.model_validate({key: value for key, value in conf.items() if not key.startswith("airflow/")})
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(
            f'The run\'s configuration is wrong at "{fault["loc"][0]}" ({fault["msg"]}). '
            f"Trigger a new run with only these keys: {', '.join(_Form.model_fields)}."
        ) from None
    frequency = dataset.spec.period
    period = Period.parse(asked.period, frequency) if asked.period else None
    is_timed = run_type in _TIMED
    if is_timed and logical_date:
        ended = Period.containing(logical_date.astimezone(UTC).date(), frequency).shifted(-1)
        if period not in (None, ended):
            raise UsageError(f"This run's date stands for {ended}, not {period}. Leave the period empty in a backfill.")
        period = ended
    if period is None:
        latest = Period.containing(datetime.now(UTC).date(), frequency).shifted(-1)
        raise UsageError(
            f'This run does not say which period to release. Nothing was charged. Trigger a new run with "period" '
            f"filled in; the last {frequency} that ended is {latest}."
        )
    source = (asked.input or "").strip() or None
    if source and "://" not in source:
        source = str(dataset.file.parent / source)
    return RunParameters(
        period=str(period), input=source, revision=asked.revision, dry_run=asked.dry_run, is_timed=is_timed
    )
