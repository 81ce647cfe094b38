"""The steps, one after another in this process."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from veilpress.charge.ledger import ChargePreview
from veilpress.errors import VeilpressError
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.pipeline.snapshots import Snapshot


def release(run: Run) -> list[str]:
    """Release each of the run's products, and say where they are."""
    with run.recording_refusals(), _validated(run) as snapshot:
        steps.charge(run, snapshot)
        for product in run.products:
            steps.measure(run, product, snapshot)
            steps.estimate(run, product)
        # A product that waits for approval does not hold up the others.
        in_turn = sorted(run.products, key=lambda product: bool(run.spec.products[product].approvers))
        return [steps.publish(run, product) for product in in_turn]


def dry_run(run: Run) -> ChargePreview:
    with _validated(run) as snapshot:
        return steps.preview(run, snapshot)


@contextmanager
def _validated(run: Run) -> Iterator[Snapshot | None]:
    steps.prepare(run)
    snapshot = steps.ingest(run)
    try:
        steps.validate(run, snapshot)
        yield snapshot
    finally:
        with suppress(VeilpressError):  # The next sweep catches up, and the first failure is the one to report.
            steps.clean(run, snapshot)
