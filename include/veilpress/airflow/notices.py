"""Telling people, through any of Airflow's notifiers. A notifier's templates see the notice as `notice`."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from veilpress.airflow.settings import settings
from veilpress.errors import UsageError
from veilpress.progress import log

_LOG_WIDTH = 70
"""Characters that fit beside the grid in Airflow's log view, which does not wrap, on a laptop."""


@dataclass(frozen=True)
class Notice:
    kind: Literal["refusal", "failure", "low_budget", "approval"]
    subject: str
    text: str


def notifiers() -> list[Callable[[dict[str, Any]], None]]:
    """Made afresh for each notice, since a notifier renders its templates in place."""
    made = []
    for number, arguments in enumerate(settings().notifiers, 1):
        try:
            made.append(resolve_name(arguments.pop("class"))(**arguments))
        except Exception as error:
            raise UsageError(
                f"Notifier {number} in Airflow's setting [veilpress] notifiers cannot be made ({type(error).__name__})."
                ' It needs a "class" that is installed, and the arguments that this class takes.'
            ) from None
    return made


def send(notice: Notice, context: Context) -> None:
    log.warning("%s. %s", notice.subject, notice.text)
    _deliver(notice, context)


def _deliver(notice: Notice, context: Context) -> None:
    """A notifier that fails stops neither the others nor the release."""
    try:
        recipients = notifiers()
    except UsageError as error:
        log.error("%s", error)
        return
    for notifier in recipients:
        try:
            notifier({**context, "notice": notice})
        except Exception as error:
            log.error("%s could not send the notice (%s).", type(notifier).__name__, type(error).__name__)


def notify_of_failure(context: Context) -> None:
    """The callback of a task that has failed for good. Only a `redacted` exception's words are passed on."""
    error, task = context.get("exception"), context["ti"]
    where = f"{task.dag_id} at {task.task_id}"
    if type(error) is AirflowFailException:
        notice = Notice("refusal", f"Veilpress refused {where}", str(error))
    else:
        reason = str(error) if type(error) is AirflowException else "The task was stopped. Its log may say why."
        notice = Notice("failure", f"Veilpress failed in {where}", reason)
    _deliver(notice, context)
    # Airflow has logged the exception on one line above its traceback, and folds away what callbacks log.
    log.info("::endgroup::")
    lines = textwrap.wrap(notice.text, _LOG_WIDTH, break_long_words=False, break_on_hyphens=False)
    log.error("%s", "\n".join([f"{notice.subject}:", *lines]))
