"""The steps, one after another in this process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from veilpress.charge.ledger import ChargePreview
from veilpress.errors import VeilpressError
from veilpress.pipeline import ranges, steps, supplements
from veilpress.pipeline.run import Run
from veilpress.pipeline.snapshots import Snapshot
from veilpress.progress import log
from veilpress.spec.release_id import ReleaseId


@dataclass(frozen=True)
class Published:
    release: ReleaseId
    url: str


def release(*runs: Run) -> tuple[ChargePreview, tuple[Published, ...]]:
    """Release each run's products in turn, if all the runs fit the caps. It says what they cost and where they are."""
    with runs[0].recording_refusals():
        cost = ranges.prepare(runs)
        log.info("%s", replace(cost, notices=cost.notices if len(runs) > 1 else (), short_schedules=()))
        if len(runs) > 1:
            ranges.check_extracts(runs)
    for warning in cost.short_schedules:
        log.warning("Warning: %s", warning)
    published: list[Published] = []
    for run in runs:
        try:
            published += _release(run)
        except VeilpressError:
            if published:
                log.warning("The range stopped at %s. Earlier periods are released, and free to run again.", run.period)
            raise
    return cost, tuple(published)


def dry_run(*runs: Run) -> ChargePreview:
    ranges.prepare(runs)
    requests = []
    pending: list[Snapshot] = []
    for run in runs:
        with _validated(run, pending) as snapshot:
            requests += steps.charge_requests(run, snapshot)
        if snapshot:
            pending.append(snapshot)
    return ranges.preview(runs, requests)


def _release(run: Run) -> list[Published]:
    with run.recording_refusals(), _validated(run) as snapshot:
        steps.charge(run, snapshot)
        for product in run.products:
            steps.measure(run, product, snapshot)
            steps.estimate(run, product)
        # A product that waits for approval does not hold up the others.
        in_turn = sorted(run.products, key=lambda product: bool(run.spec.products[product].approvers))
        published = []
        for product in in_turn:
            published.append(Published(run.release(product), steps.publish(run, product)))
            published += (Published(*each) for each in supplements.publish(run, product).items())
        return published


@contextmanager
def _validated(run: Run, pending: Sequence[Snapshot] = ()) -> Iterator[Snapshot | None]:
    snapshot = steps.ingest(run)
    try:
        steps.validate(run, snapshot, pending)
        yield snapshot
    finally:
        with suppress(VeilpressError):  # The next sweep catches up, and the first failure is the one to report.
            steps.clean(run, snapshot)
