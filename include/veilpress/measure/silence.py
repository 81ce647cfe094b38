"""Keeping what code says while it reads rows from depending on them.

An overflow that NumPy warns of, or a library's log line or error, may happen only if some row exists, and then tells
that it does. So while rows are read, nothing is warned of or logged, and every unforeseen error becomes the same one.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import ParamSpec, TypeVar

import numpy as np

from veilpress.errors import VeilpressError

P = ParamSpec("P")
T = TypeVar("T")

_WITHHELD = (
    "Measuring failed. The cause is withheld, because it may quote a row. Check that there is enough memory, and run "
    'the same command again; that costs nothing more. "veilpress audit" tries the same rounds on made-up rows.'
)


class _Muting:
    """Warnings and logging are set for the whole process, so they stay muted until the last thread is done."""

    def __init__(self) -> None:
        self._lock, self._readers, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
                self._undo.callback(logging.disable, logging.root.manager.disable)
                logging.disable(logging.CRITICAL)
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                self._undo.close()


_MUTING = _Muting()


@contextmanager
def muted() -> Iterator[None]:
    """No warning and no log line. NumPy's handling of overflows is set for each thread."""
    with _MUTING, np.errstate(all="ignore"):
        yield


def withholding(read: Callable[P, T], *args: P.args, **keys: P.kwargs) -> T:
    """Call something that reads rows. An error leaves without its causes and its frames, which hold rows."""
    try:
        return read(*args, **keys)
    except VeilpressError as error:
        shown = type(error)(str(error))
    except Exception:
        shown = VeilpressError(_WITHHELD)
    raise shown  # Outside the handlers, so that the first error is not chained to it.


def silenced(read: Callable[P, T]) -> Callable[P, T]:
    """The same function, muted and withholding in whichever thread or process it is called."""
    return partial(_silently, read)


def _silently(read: Callable[P, T], *args: P.args, **keys: P.kwargs) -> T:
    with muted():
        return withholding(read, *args, **keys)
