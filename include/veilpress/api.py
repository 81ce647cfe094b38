"""The Python API: what `veilpress check`, `release`, `query` and `budget` do. The command line calls it.

Each function works on the home that the environment names, and raises the errors of `veilpress.errors`. Progress and
warnings go to the logger `veilpress`. What is heavy is imported by the function that needs it.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from veilpress.errors import UsageError, VeilpressError
from veilpress.faults import without_row_values
from veilpress.home import Home
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from veilpress.charge.ledger import BudgetStatement, ChargePreview
    from veilpress.pipeline.asked import Amount
    from veilpress.pipeline.in_process import Published

__all__ = ["CheckResult", "ReleaseResult", "budget", "check", "explain", "load_spec", "query", "release"]

SpecOrPath: TypeAlias = Spec | str | os.PathLike[str]
Input: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pa.Table | Mapping[str, pd.DataFrame | pa.Table]"
"""A path, a table, or a table for each period."""


@dataclass(frozen=True)
class CheckResult:
    """A spec that is valid, with its extract if one was named."""

    dataset: str
    report: str | None
    """Where the extract's validation report is. It holds true values, so it is in the private store."""

    def __str__(self) -> str:
        extract = f"\nThe extract is valid. The report is at {self.report}" if self.report else ""
        return f'The spec of "{self.dataset}" is valid.{extract}'


@dataclass(frozen=True)
class ReleaseResult:
    """What a release cost, and where it went."""

    cost: "ChargePreview"
    """Of all its periods together, as it stood before the first charge."""
    published: "tuple[Published, ...]"
    """In the order of publication. A dry run has none."""

    def __str__(self) -> str:
        return "\n".join(f"Published {each.url}" for each in self.published) or str(self.cost)


@without_row_values
def check(
    spec: SpecOrPath, period: str | None = None, *, input: "Input | None" = None, accept_changes: bool = False
) -> CheckResult:
    """Validate a spec and, given a period or an input, its extract. It spends nothing."""
    from veilpress.pipeline import checking

    with _opened(spec, input) as (spec, path):
        report = checking.check(Home.from_environment(), spec, period, path, accept_changes=accept_changes)
    return CheckResult(spec.name, report)


@without_row_values
def release(
    spec: SpecOrPath,
    period: str,
    *,
    input: "Input | None" = None,
    product: str | None = None,
    revision: int = 1,
    dry_run: bool = False,
    accept_changes: bool = False,
) -> ReleaseResult:
    """Charge, measure, sign and publish a period, or a range such as `2024Q1..2024Q4`. Doing it again is free."""
    from veilpress.pipeline import in_process, ranges

    with _opened(spec, input) as (spec, path):
        runs = ranges.runs_of(Home.from_environment(), spec, period, revision, path, product, accept_changes)
        return ReleaseResult(in_process.dry_run(*runs), ()) if dry_run else ReleaseResult(*in_process.release(*runs))


@without_row_values
def query(
    spec: SpecOrPath,
    sql: str,
    *,
    period: str,
    rho: "Amount | None" = None,
    epsilon: "Amount | None" = None,
    delta: "Amount | None" = None,
    max_rows: int | None = None,
    analyst: str | None = None,
    revision: int | None = None,
    others: Sequence[SpecOrPath | tuple[SpecOrPath, str]] = (),
    input: "Input | None" = None,
) -> "pd.DataFrame":
    """The noisy answer to one SELECT. Asked again, it is the stored answer, unless `revision` names the next one.

    `others` are the specs of the datasets to join, each alone or with its period.
    """
    from veilpress.pipeline.asked import Asked
    from veilpress.pipeline.query import answer, prepare

    with _opened(spec, input) as (spec, path):
        asked = Asked.of(spec, sql, period, rho, epsilon, delta, max_rows, analyst, revision, _joined(others), path)
        found = answer(prepare(Home.from_environment(), asked))
    found.log_remarks()
    frame: pd.DataFrame = found.table.to_pandas()
    return frame


@without_row_values
def explain(
    spec: SpecOrPath,
    sql: str,
    *,
    period: str,
    rho: "Amount | None" = None,
    epsilon: "Amount | None" = None,
    delta: "Amount | None" = None,
    max_rows: int | None = None,
    analyst: str | None = None,
    revision: int | None = None,
    others: Sequence[SpecOrPath | tuple[SpecOrPath, str]] = (),
) -> str:
    """What `query` would cost, and the error to expect. It reads no extract and spends nothing."""
    from veilpress.pipeline.asked import Asked
    from veilpress.pipeline.query import explanation

    asked = Asked.of(_loaded(spec), sql, period, rho, epsilon, delta, max_rows, analyst, revision, _joined(others))
    return explanation(Home.from_environment(), asked)


@without_row_values
def budget() -> "BudgetStatement":
    """Every account's caps, its charges and what is left."""
    return Home.from_environment().ledger.statement()


def _loaded(spec: SpecOrPath) -> Spec:
    if not isinstance(spec, Spec | str | os.PathLike):
        raise UsageError(f"A spec is a path, or what load_spec returns, and not a {type(spec).__name__}.")
    return spec if isinstance(spec, Spec) else load_spec(Path(spec))


def _joined(others: Sequence[SpecOrPath | tuple[SpecOrPath, str]]) -> list[tuple[Spec, str | None]]:
    return [(_loaded(each[0]), each[1]) if isinstance(each, tuple) else (_loaded(each), None) for each in others]


@contextmanager
def _opened(spec: SpecOrPath, input: "Input | None") -> Iterator[tuple[Spec, str | None]]:
    """The spec, and the input as a path. A table fits this machine, and Spark's executors could not see its file."""
    spec = _loaded(spec)
    if isinstance(input, str) and not input.strip():  # As from a shell variable that was never set.
        raise UsageError("The input is empty. Name a file, or leave the input out to read the spec's source.")
    if input is None or isinstance(input, str | os.PathLike):
        yield spec, None if input is None else os.fspath(input)
        return
    from veilpress.ingest.in_memory import write_table

    with scratch_folder() as scratch:
        path = Path(scratch, "{period}.parquet" if isinstance(input, Mapping) else "input.parquet")
        named = {path: ("The input table", input)}
        if isinstance(input, Mapping):
            by_period = {Period.parse(str(period), spec.period): table for period, table in input.items()}
            named = {path.with_stem(str(each)): (f"The input table of {each}", by_period[each]) for each in by_period}
        for file, (_, table) in named.items():
            write_table(table, spec, file)
        try:
            yield spec.changed(engine="local"), str(path)
        except VeilpressError as error:  # The caller has never heard of that file.
            message = str(error)
            for file, (name, _) in named.items():
                message = message.replace(str(file), name)
            error.args = (re.sub(rf"{re.escape(str(scratch))}\S+\.parquet", "the input tables", message),)
            raise
