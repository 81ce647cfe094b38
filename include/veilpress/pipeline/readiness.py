"""Reading all that a release will need, apart from its rows, while a fault still costs nothing."""

from collections.abc import Sequence

from veilpress.charge.events import Charge
from veilpress.charge.request import ChargeRequest
from veilpress.deployment.binding import check_parts, record_parts
from veilpress.deployment.witness import keep_witness
from veilpress.errors import LedgerError
from veilpress.pipeline.run import Run, protected_unit
from veilpress.publish.releasing import check_next_in_turn, check_publishable
from veilpress.spending.turns import check_record


def check_ready(run: Run, requests: Sequence[ChargeRequest]) -> None:
    """`requests` start with those of the run's products."""
    home = run.home
    check_parts(home, restricted=_is_restricted(run))
    for audience in {run.producer(product).audience for product in run.products}:
        check_publishable(home, audience)
    is_on_allowance = False
    for product, request in zip(run.products, requests, strict=False):
        producer, release = run.producer(product), request.release
        store = home.store(producer.audience)
        is_taken = store.keys(f"{release}/")  # Read before the ledger: a faster run is charged before it uploads.
        if home.ledger.find(release):
            continue
        if is_taken:
            raise LedgerError(
                f"{store.url(release.path)} holds files, and the ledger has no charge for them. Nothing was charged. "
                "If they were released from here, the ledger has gone back in time: restore a later back-up of it or "
                "of its journal. If they are somebody else's, move them away."
            )
        for earlier in dict.fromkeys((request.previous, *request.uses)):
            producer.read_history(earlier)
        if producer.audience == "public":
            check_next_in_turn(home, release)
        is_on_allowance |= bool(request.cost.individual)
    if is_on_allowance:
        check_record(home, run.spec.budget.account, run.spec.name, protected_unit(run.spec))


def charge_when_ready(run: Run, requests: Sequence[ChargeRequest]) -> list[Charge]:
    """It checks again, since a scheduled run may have waited weeks for its extract."""
    check_ready(run, requests)
    run.home.ledger.preview(requests)  # A charge that is refused binds nothing.
    record_parts(run.home, restricted=_is_restricted(run))
    charges = run.home.ledger.charge_all(requests)
    keep_witness(run.home, run.spec.budget.account)
    return charges


def _is_restricted(run: Run) -> bool:
    return any(run.producer(product).audience == "restricted" for product in run.products)
