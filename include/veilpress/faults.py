"""Unexpected exceptions, turned into errors that are safe to show. A library's message may quote a row."""

import traceback
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from veilpress.errors import UnavailableError, VeilpressError

P = ParamSpec("P")
T = TypeVar("T")


def as_fault(error: Exception) -> VeilpressError:
    """All that may be shown of an unexpected exception: its type, and in a note where it happened."""
    fault = VeilpressError(f"a fault in Veilpress ({type(error).__name__}). Please report it.")
    fault.add_note("".join(traceback.format_tb(error.__traceback__)))
    return fault


def without_row_values(work: Callable[P, T]) -> Callable[P, T]:
    """The function, raising only a VeilpressError."""

    @wraps(work)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        failure: VeilpressError
        try:
            return work(*args, **kwargs)
        except (VeilpressError, BrokenPipeError):
            raise
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            failure = UnavailableError(f"{error.strerror or type(error).__name__}{where}. Mend that and run it again.")
        except Exception as error:
            if isinstance(error, TypeError) and error.__traceback__ and not error.__traceback__.tb_next:
                raise  # The call had the wrong arguments, and no work began.
            failure = as_fault(error)
        raise failure  # Out here it is not chained to the first exception.

    return guarded
