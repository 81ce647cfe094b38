"""What a DAG run was asked to release: by its form, its date, its Asset events or the arguments of a task group.

None of a run's own properties changes when a task is cleared or retried, so neither does the period.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from veilpress.airflow.specs import Dataset
from veilpress.errors import UsageError
from veilpress.spec.periods import Frequency, Period

_TIMED = ("scheduled", "backfill")
_RESERVED = ("airflow/", "veilpress/")
"""Keys of a run's configuration that no person wrote."""


@dataclass(frozen=True)
class RunOrigin:
    """How a DAG run came about."""

    run_type: str
    logical_date: datetime | None = None
    conf: Mapping[str, Any] = field(default_factory=dict)
    events: Sequence[Mapping[str, Any]] = ()
    """The `extra` of each Asset event that started it."""

    @classmethod
    def of(cls, dag_run: Any) -> "RunOrigin":
        """From a task's DAG run, or from the scheduler's."""
        events = dag_run.consumed_asset_events if dag_run.run_type == "asset_triggered" else ()
        return cls(dag_run.run_type, dag_run.logical_date, dag_run.conf or {}, [event.extra or {} for event in events])

    @property
    def is_timed(self) -> bool:
        """Whether the schedule or a backfill made it, so that its date stands for a period."""
        return self.run_type in _TIMED and self.logical_date is not None


class _Form(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    period: str | None = None
    input: str | None = None
    revision: int = 1
    dry_run: bool = False
    accept_changes: bool = False


ARGUMENTS = tuple(_Form.model_fields)


class RunParameters(BaseModel):
    model_config = ConfigDict(frozen=True)

    periods: tuple[str, ...]
    """In order. Where there are several, each gets a run of its own."""
    budgeted: tuple[str, ...]
    """The periods whose cost must fit before any is charged. A backfill's run is only one of them."""
    input: str | None
    revision: int
    dry_run: bool
    accept_changes: bool
    may_wait: bool
    """Whether the extract may be yet to come."""

    @property
    def is_range(self) -> bool:
        return len(self.periods) > 1


def read_form(
    dataset: Dataset, origin: RunOrigin, arguments: Mapping[str, Any] | None = None, others: Collection[str] = ()
) -> RunParameters:
    """The parameters of a run of a release's own DAG. `arguments` stand where the form was left as it was.

    It reads the run's configuration and not its params, in which Airflow can be set to ignore a `dry_run`. A key that
    is neither the form's nor among the DAG's `others` is refused.
    """
    ignored = set(others) - set(ARGUMENTS)
    conf = {key: value for key, value in origin.conf.items() if key not in ignored and not key.startswith(_RESERVED)}
    advice = f"Trigger a new run with only these keys: {', '.join(ARGUMENTS)}."
    filled = _validated(conf, "The run's configuration", advice, strict=True).model_dump(exclude_defaults=True)
    given = _from_arguments(arguments or {})
    asked = given.model_copy(update={key: value for key, value in filled.items() if value != ""})
    return _resolved(dataset, origin, asked, by_date=origin.is_timed and not given.period, may_wait=origin.is_timed)


def read_arguments(
    dataset: Dataset, origin: RunOrigin, arguments: Mapping[str, Any], params: Mapping[str, Any]
) -> RunParameters:
    """The parameters of a task group in somebody else's DAG, whose configuration is that DAG's own business.

    Only its switches and its `period` are heeded: a DAG that says "dry run" must not spend.
    """
    host = {**params, **origin.conf}
    switches = _from_arguments({name: host.get(name) for name in ("dry_run", "accept_changes")})
    given = _from_arguments(arguments)
    asked = given.model_copy(update=switches.model_dump(exclude_defaults=True))
    if not given.period:
        asked = asked.model_copy(update={"period": _from_arguments({"period": origin.conf.get("period")}).period})
    by_date, may_wait = origin.is_timed and not given.period, origin.is_timed and not given.input
    return _resolved(dataset, origin, asked, by_date=by_date, may_wait=may_wait)


def period_before(date: datetime, frequency: Frequency) -> Period:
    """The period that a run's date stands for: the last one that had ended by then."""
    return Period.containing(date.astimezone(UTC).date(), frequency).shifted(-1)


def caption(periods: Sequence[object], revision: int, dry_run: bool) -> str:
    """A run in a few words, such as "2024Q1, revision 2, dry run"."""
    words = [span(periods), *[f"revision {revision}"] * (revision != 1), *["dry run"] * dry_run]
    return ", ".join(words)


def caption_of(origin: RunOrigin, frequency: Frequency) -> str:
    """The caption of a run of a release's own DAG, for those who have no spec."""
    asked = _from_arguments({name: origin.conf.get(name) for name in ("period", "revision", "dry_run")})
    periods = _periods(origin, asked.period, frequency, origin.is_timed)
    return caption(periods, asked.revision, _is_dry(origin, asked))


def span(periods: Sequence[object]) -> str:
    return str(periods[0]) if len(periods) == 1 else f"{periods[0]}..{periods[-1]}"


def run_id_for(words: str, suffix: str) -> str:
    """A run id that starts with a caption, in the characters that Airflow allows."""
    return f"{words.replace('..', '_to_').replace(',', '').replace(' ', '_')}__{suffix}"


def _resolved(dataset: Dataset, origin: RunOrigin, asked: _Form, *, by_date: bool, may_wait: bool) -> RunParameters:
    frequency = dataset.spec.period
    periods = _periods(origin, asked.period, frequency, by_date)
    budgeted = Period.parse_range(asked.period, frequency) if asked.period else periods
    source = (asked.input or "").strip() or None
    if source and "://" not in source:
        source = str(dataset.file.parent / source)
    return RunParameters(
        periods=tuple(map(str, periods)),
        budgeted=tuple(map(str, budgeted)),
        input=source,
        revision=asked.revision,
        dry_run=_is_dry(origin, asked),
        accept_changes=asked.accept_changes,
        may_wait=may_wait,
    )


def _is_dry(origin: RunOrigin, asked: _Form) -> bool:
    return asked.dry_run or any(_from_arguments({"dry_run": event.get("dry_run")}).dry_run for event in origin.events)


def _periods(origin: RunOrigin, written: str | None, frequency: Frequency, by_date: bool) -> tuple[Period, ...]:
    named = Period.parse_range(written, frequency) if written else ()
    if by_date and origin.logical_date:
        ended = period_before(origin.logical_date, frequency)
        if named and ended not in named:
            raise UsageError(
                f"This run's date stands for {ended}, not {written}. Nothing was charged. To release {written}, "
                "trigger a single run with that as its Period."
            )
        return (ended,)
    if named:
        return named
    if origin.events:
        return _named_by(origin.events, frequency)
    raise UsageError(
        "This run does not say which period to release. Nothing was charged. Trigger a new run with the period "
        f"filled in; the last {frequency} that ended is {period_before(datetime.now(UTC), frequency)}."
    )


def _named_by(events: Sequence[Mapping[str, Any]], frequency: Frequency) -> tuple[Period, ...]:
    """Airflow gives one run all the events that came since the last."""
    if not all(event.get("period") for event in events):
        raise UsageError(
            "An Asset event that started this run names no period. Nothing was charged. Give each event an extra like "
            f'{{"period": "{Period(2024 * 12, frequency)}"}}, or trigger a run with the period filled in.'
        )
    return tuple(sorted({each for event in events for each in Period.parse_range(str(event["period"]), frequency)}))


def _from_arguments(arguments: Mapping[str, Any]) -> _Form:
    """Rendered templates, in which every value is text and a null reads "None"."""
    if "input" in arguments and str(arguments["input"]).strip() in ("None", ""):
        raise UsageError(
            "The input of this release came out empty, so there is no extract to read. Nothing was charged. "
            "Have the task before it return the extract's path or URL."
        )
    given = {key: value for key, value in arguments.items() if value not in (None, "None", "")}
    if "input" in given and hasattr(given["input"], "joinpath"):  # A Path, or Airflow's ObjectStoragePath.
        given["input"] = str(given["input"])
    return _validated(given, "An argument of the release", "Correct it in the DAG's file or params.", strict=False)


def _validated(values: Mapping[str, Any], whose: str, advice: str, *, strict: bool) -> _Form:
    try:
        return _Form.model_validate(values, strict=strict)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f'{whose} is wrong at "{fault["loc"][0]}" ({fault["msg"]}). {advice}') from None
