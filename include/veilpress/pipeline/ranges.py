"""Ranges of periods, such as `2024Q1..2024Q4`: one run for each period, and one decision about their whole cost."""

from collections.abc import Sequence
from datetime import UTC, datetime

from veilpress.charge.ledger import ChargePreview
from veilpress.charge.request import ChargeRequest
from veilpress.errors import ExtractMissingError, LedgerError, UsageError
from veilpress.home import Home
from veilpress.ingest import needs, other_periods
from veilpress.ingest.reading import extract_exists
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.progress import log
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


def runs_of(
    home: Home,
    spec: Spec,
    periods: str,
    revision: int = 1,
    input: str | None = None,
    product: str | None = None,
    accept_changes: bool = False,
) -> list[Run]:
    """In the order in which they are to be released, since each may build on the one before."""
    return [
        Run.of(home, spec, str(period), revision, input, product, accept_changes=accept_changes)
        for period in Period.parse_range(periods, spec.period)
    ]


def prepare(runs: Sequence[Run]) -> ChargePreview:
    """Check all that can be known without the extracts, and say what the runs would cost together."""
    first, source = runs[0], runs[0].spec.source
    where = first.input or source.path
    if len(runs) > 1 and where and "{period}" not in where and source.period_column is None:
        raise UsageError(
            f"{where} would be read for every period of {name_of(runs)}. Nothing was charged. Write {{period}} in its "
            "path, give the spec a source.period_column, or release one period at a time."
        )
    for run in runs:
        for product in run.products:
            run.producer(product).check()
    for warning in first.spec.warnings:
        log.warning("Warning: %s", warning)
    expected = preview(runs, [run.request(product) for run in runs for product in run.products])
    steps.prepare(first)  # The stores, the expectations and the cluster are the same for every period.
    return expected


def preview(runs: Sequence[Run], requests: Sequence[ChargeRequest]) -> ChargePreview:
    """What charging all the runs' requests in turn would do. If one would be refused, all are."""
    try:
        return runs[0].home.ledger.preview(requests)
    except LedgerError as refusal:
        if len(runs) == 1:
            raise
        raise LedgerError(f"The range {name_of(runs)} is refused as a whole. {refusal}") from None


def check_extracts(runs: Sequence[Run]) -> None:
    """Refuse a range that would stop halfway for want of an extract."""
    for run in runs:
        if missing := missing_extract(run):
            needed = f", which {run.period} reads too," * (missing != run.period)
            raise ExtractMissingError(
                f"The extract of {missing}{needed} is not there, so the range {name_of(runs)} is refused as a whole. "
                "Nothing was charged. Put it where the spec's source says, or shorten the range."
            )


def missing_extract(run: Run) -> Period | None:
    """The first period whose rows the run still needs and has not got. Stays that are yet to happen count as that."""
    if run.is_charged():
        return None
    spec, linked = run.spec, needs.linked(run.spec, run.products)
    if not extract_exists(spec, run.period, run.input, run.home):
        return run.period
    for other in linked.other_periods(run.period):
        if not extract_exists(spec, other, other_periods.input_for(spec, other, run.input), run.home):
            return other
    for stays in (each.readmission for each in linked.links.values()):
        if (
            stays
            and not stays.cut_short
            and other_periods.followed_until(stays, run.period) >= datetime.now(UTC).date()
        ):
            return run.period.shifted(1)
    return None


def name_of(runs: Sequence[Run]) -> str:
    return f"{runs[0].period}..{runs[-1].period}"
