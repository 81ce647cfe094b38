"""Progress bars on a terminal. They show no count, rate or time, since all three follow the size of the extract."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from veilpress.progress import StepUnderWay, draw_bar

_WIDTH = 30


@contextmanager
def bars_on_a_terminal(lines: "logging.StreamHandler[TextIO]") -> Iterator[None]:
    """Draw each step's bar below the `lines`, unless they go to a file or a pipe."""
    before = draw_bar.set(partial(_bar, lines) if lines.stream and lines.stream.isatty() else None)
    try:
        yield
    finally:
        draw_bar.reset(before)


@contextmanager
def _bar(lines: "logging.StreamHandler[TextIO]", step: StepUnderWay) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.spinner import Spinner
    from rich.table import Table

    terminal, spinner = lines.stream, Spinner("line")  # Where there is no colour, only the spinner shows life.

    def drawn() -> Table:
        row = Table.grid(padding=(0, 1))
        row.add_row(spinner, ProgressBar(1, step.done(), _WIDTH) if step.done else ProgressBar(None, width=_WIDTH))
        return row

    console = Console(file=terminal, soft_wrap=True)
    try:
        with Live(console=console, get_renderable=drawn, refresh_per_second=8, transient=True, redirect_stdout=False):
            lines.setStream(sys.stderr)  # By now it is Rich's, which prints above the bar.
            yield
    finally:
        lines.setStream(terminal)
