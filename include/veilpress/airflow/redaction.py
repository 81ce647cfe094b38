"""What a task may say. Airflow keeps logs and shows them to people who may not see rows."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from veilpress.airflow.wording import in_the_forms_words
from veilpress.errors import RefusedError, VeilpressError
from veilpress.faults import as_fault
from veilpress.progress import log

T = TypeVar("T")


def redacted(work: Callable[[], T]) -> T:
    """Do the work, with only Veilpress's own words getting out. A refusal fails at once; anything else is retried."""
    failure: Exception
    try:
        with _libraries_silenced():
            return work()
    except AirflowSkipException:
        raise
    except RefusedError as refusal:
        failure = AirflowFailException(in_the_forms_words(str(refusal)))
    except VeilpressError as error:
        failure = AirflowException(in_the_forms_words(str(error)))
    except OSError as error:  # Unlike the command line, without the file's name, which may be a unit's.
        failure = AirflowException(f"{error.strerror or type(error).__name__}. Mend that on the worker.")
    except Exception as error:
        fault = as_fault(error)
        log.error("The fault was here:\n%s", *fault.__notes__)
        failure = AirflowException(f"The task met {fault}")
    # Raised out here, it has no link to the first exception, whose message, cause or variables may hold a row.
    raise failure


@contextmanager
def _libraries_silenced() -> Iterator[None]:
    """A library's warning may quote a value, and at the level DEBUG boto3 logs what it sends."""

    def is_safe(record: logging.LogRecord) -> bool:
        return record.name.partition(".")[0] in (log.name, "airflow")

    handlers = list(logging.root.handlers)
    for handler in handlers:
        handler.addFilter(is_safe)
    try:
        with warnings.catch_warnings():
            # Not a filter, since a library that is imported later may put its own in front.
            warnings.showwarning = lambda *_, **__: None
            yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_safe)
