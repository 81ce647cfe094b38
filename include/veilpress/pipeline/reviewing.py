"""Gathering what the review of an extract needs from the ledger and the private store."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from veilpress.charge.events import Charge
from veilpress.ingest.extract import Extract
from veilpress.ingest.parts import PartListing
from veilpress.pipeline import summaries
from veilpress.pipeline.run import Run
from veilpress.pipeline.snapshots import Snapshot
from veilpress.progress import log
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec
from veilpress.validate import changes, emptiness, heavy_rows, plausibility
from veilpress.validate.checks import Check
from veilpress.validate.review import Review
from veilpress.validate.summary import Summary

_PERIODS_COMPARED = 14
"""The nearest ones: a month itself, the twelve before it, and the one that last year's was compared with."""
_FAR_MONTHS = 24
"""Further than a release that was missed once or twice, and nearer than most slips in a year's digits."""


def review(
    run: Run,
    period: Period | None,
    extract: Extract,
    standing: Mapping[Period, Charge],
    pending: Sequence[Snapshot] = (),
) -> Review:
    """With no `period`, the rows are those of all periods, and are compared with nothing.

    `pending` are the extracts that a dry run of a range would have released by now.
    """
    spec, private = run.spec, run.home.private
    summary = Summary.of(period, extract.fingerprint, extract.profile)
    checks = [*plausibility.bounds(spec, run.products, extract.profile, summary), *plausibility.coverage(spec, summary)]
    checks += _of_tables(run, summary, extract.rows)
    checks += changes.of_linked_periods(str(period), extract.profile)
    history = {each.period: summaries.of_snapshot(private, each) for each in pending}
    if period:
        checks += [*_odd_period(period, {*standing, *history}), *_idle_revisions(run, extract.fingerprint)]
        near = sorted((each for each in standing if each.frequency == spec.period), key=lambda each: _gap(each, period))
        history = summaries.load(private, spec.name, [standing[each] for each in near[:_PERIODS_COMPARED]]) | history
        if (nearest := next((each for each in near if each != period), None)) and nearest not in history:
            log.info("No summary of %s is left, so the extract is not compared with it.", nearest)
    return Review.of(spec, summary, checks, history, run.accept_changes)


def _of_tables(run: Run, summary: Summary, snapshot: Path) -> Iterator[Check]:
    rows = None if PartListing.read(snapshot) else snapshot  # Under Spark, the driver reads no rows.
    for name in run.products:
        if isinstance(run.spec.products[name], TablesSpec):
            cost = run.producer(name).cost()
            rho = float(cost.rho + cost.individual)
            yield from emptiness.of_product(run.spec, name, rho, summary, rows)
            yield from heavy_rows.of_product(run.spec, name, rho, rows) if rows else ()


def _odd_period(period: Period, others: Collection[Period]) -> Iterator[Check]:
    if not others or period in others:
        return
    nearest, earliest, latest = min(others, key=lambda each: _gap(each, period)), min(others), max(others)
    if (gap := _gap(nearest, period)) > _FAR_MONTHS:
        said = f"{period} is far from the dataset's other periods, of which {nearest} is the nearest."
        yield Check(
            "the months to the nearest period", gap, _FAR_MONTHS, f"{gap}", "warning", said, "Check the period."
        )
    elif not earliest < period < latest:
        if period > latest:
            skipped = period.first_month - latest.last_month - 1
            said = f"{period.shifted(-1)} is skipped: the latest period so far is {latest}."
        else:
            skipped = earliest.first_month - period.last_month - 1
            said = f"{period.shifted(1)} is skipped: the earliest period so far is {earliest}."
        yield Check("the months that are skipped", skipped, 0, f"{skipped}", "warning", said, "Check the period.")


def _idle_revisions(run: Run, fingerprint: str) -> Iterator[Check]:
    """A revision that would pay again for the rows and the plan of an earlier one."""
    for product in run.products if run.revision > 1 else ():
        asked = (run.period, fingerprint, run.spec.plan(product))
        charges = run.home.ledger.charges(run.spec.name, product)
        same = [each.release for each in charges if (each.release.period, each.fingerprint, each.plan) == asked]
        if same and run.release(product) not in same:
            yield Check(
                f'the revisions of "{product}" with the same rows and plan',
                len(same),
                0,
                ", ".join(map(str, same)),
                "warning",
                f"Nothing has changed since {same[-1]}, yet revision {run.revision} is charged in full.",
                "Check that this is the corrected extract.",
            )


def _gap(one: Period, other: Period) -> int:
    return abs(one.first_month - other.first_month)
