"""The restricted mode: a query from an analyst who may not see rows.

The analyst chooses the SQL, the period and the cost. Whatever can be refused from those and from public values is
refused in full words. From the moment that the extract is opened there are two outcomes, the noisy answer and one fixed
refusal, and nothing else is written.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress

from veilpress.errors import ExtractError, UsageError
from veilpress.home import Home
from veilpress.pipeline import query
from veilpress.pipeline.asked import Asked
from veilpress.pipeline.query import Answer

_NOT_ANSWERED = (
    "The query was not answered, for a reason that only the operator may see. Ask them to run it with "
    '"veilpress query". Asking it again is never charged twice.'
)
_STDOUT, _STDERR = 1, 2


def answer(home: Home, asked: Asked) -> Answer:
    _check_period(home, asked)
    prepared = query.prepare(home, asked)
    if prepared.joins_rows:  # One matching row can set off billions of joined ones, and the analyst has a clock.
        raise UsageError("In the restricted mode only code lists can be joined. Nothing was charged.")
    with _silenced(), suppress(Exception):
        return query.answer(prepared)
    raise ExtractError(_NOT_ANSWERED)


def _check_period(home: Home, asked: Asked) -> None:
    """Where rows are picked by their period, a free choice of period would ask whether any row has that date."""
    spec, period = asked.source.spec, asked.source.period
    if (spec.source.period_column or spec.source.query) and not home.ledger.has_charge(spec.name, period):
        raise UsageError(
            f'{period} of "{spec.name}" is not open to analysts until the operator has released or queried it. '
            "Nothing was charged."
        )


@contextmanager
def _silenced() -> Iterator[None]:
    """Down to the file descriptors, to which compiled libraries and child processes write."""
    sys.stdout.flush()
    sys.stderr.flush()
    disabled, saved = logging.root.manager.disable, {number: os.dup(number) for number in (_STDOUT, _STDERR)}
    with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        try:
            logging.disable()
            for number in saved:
                os.dup2(nowhere.fileno(), number)
            yield
        finally:
            logging.disable(disabled)
            for number, copy in saved.items():
                os.dup2(copy, number)
                os.close(copy)
