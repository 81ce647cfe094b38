"""Saying what long work is doing. The command line shows these lines, with a bar on a terminal; Airflow logs them."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
T = TypeVar("T")

log = logging.getLogger("veilpress")
"""Its lines are public: no row value, unit id or exact count."""


@dataclass
class StepUnderWay:
    done: Callable[[], float] | None = None
    """The share that is done. Without it, a bar only shows that work goes on."""


draw_bar: ContextVar[Callable[[StepUnderWay], AbstractContextManager[None]] | None] = ContextVar("bar", default=None)
"""Set by the command line alone, and only on a terminal."""
_under_way: ContextVar[StepUnderWay | None] = ContextVar("step", default=None)


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Log a line, and keep a bar up meanwhile. A step within another gets only the line."""
    log.info("%s ...", doing)
    started, own = time.monotonic(), StepUnderWay()
    bar = draw_bar.get() if _under_way.get() is None and log.isEnabledFor(logging.INFO) else None
    outer = _under_way.set(own)
    try:
        with bar(own) if bar else nullcontext():
            yield
    finally:
        _under_way.reset(outer)
    log.debug("%s took %.2f s", doing, time.monotonic() - started)


def follow(done: Callable[[], float]) -> None:
    """Let the present step's bar show this share. It is as public as a line, so it never counts rows or bytes."""
    if under_way := _under_way.get():
        under_way.done = done


def step_over(doing: str, work: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    """A step that works through items whose number does not depend on rows."""
    results: list[T] = []
    with step(doing):
        follow(lambda: len(results) / max(len(items), 1))
        for item in items:
            results.append(work(item))
    return results
