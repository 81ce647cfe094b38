"""The `[veilpress]` section of Airflow's configuration, also set as `AIRFLOW__VEILPRESS__WAIT_DAYS` and so on."""

from typing import Any

from airflow.sdk.configuration import conf
from pydantic import BaseModel, ConfigDict, Field, Json, ValidationError

from veilpress.errors import UsageError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    first_run_days: float = Field(default=1, gt=0, le=10_000)
    """How long after a date of its schedule a new DAG that is switched on still runs for that date."""
    wait_days: float = Field(default=30, gt=0)
    """How long a scheduled run waits for its extract."""
    look_seconds: float = Field(default=1800, gt=0)
    """How often it looks."""
    retries: int = Field(default=4, ge=0)
    """How often a task is tried again after a fault that may pass."""
    retry_seconds: float = Field(default=60, gt=0)
    """The first pause between tries. It doubles each time."""
    low_budget: int = Field(default=2, ge=0)
    """A budget is low when it has room for no more than this many further periods."""
    notifiers: Json[list[dict[str, Any]]] = Field(default_factory=list)
    """For each notifier its `class`, and its arguments."""
    site_url: str | None = Field(default=None, pattern=r"^https?://")
    """Where consumers read the public store, for links."""
    report_readers: str = ""
    """The Airflow users, separated by commas, who may open validation reports, which hold true values."""


def settings() -> Settings:
    given = {key: value for key in Settings.model_fields if (value := conf.get("veilpress", key, fallback=None))}
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"Airflow's setting [veilpress] {fault['loc'][0]} is wrong: {fault['msg']}.") from None
