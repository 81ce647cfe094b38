"""prepare → ingest → validate → charge → measure → estimate → publish → clean.

Any step may be run again, or twice at once, on any worker: each reads what it needs from the ledger and the private
store, and what it stores is written once. Between steps there passes only a snapshot's key.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from veilpress.charge.ledger import ChargePreview
from veilpress.charge.request import ChargeRequest, LinkedExtract
from veilpress.errors import ExtractMissingError, LedgerError, UnavailableError, UsageError
from veilpress.ingest import needs, other_periods
from veilpress.ingest.extract import Extract
from veilpress.ingest.reading import read_extract
from veilpress.pipeline import expiry, on_spark, retention, reviewing, snapshots, summaries
from veilpress.pipeline.measurements import is_measured, sampling_secret_key
from veilpress.pipeline.readiness import charge_when_ready, check_ready
from veilpress.pipeline.run import Run, protected_unit
from veilpress.pipeline.snapshots import Snapshot
from veilpress.progress import log, step
from veilpress.publish.frozen import is_frozen
from veilpress.publish.releasing import publish_release
from veilpress.scratch import scratch_folder
from veilpress.spending import turns
from veilpress.validate.verdict import check_expectations, validate_extract


def prepare(run: Run) -> ChargePreview:
    """Check all that can be known without the extract, and say what the run would cost."""
    for product in run.products:
        run.producer(product).check()
    for other in () if run.is_charged() else needs.linked(run.spec, run.products).other_periods(run.period):
        other_periods.input_for(run.spec, other, run.input)  # It refuses a source that is one file for all periods.
    requests = [run.request(product) for product in run.products]
    check_ready(run, requests)
    expected = run.home.ledger.preview(requests)
    check_expectations(run.spec)
    on_spark.check(run)
    return expected


def ingest(run: Run) -> Snapshot | None:
    """Store a snapshot. There is none if the extract has gone since the charge, which then has what it needs."""
    with step(f"Reading the extract of {run.period}"), scratch_folder() as scratch:
        folder = snapshots.new_folder(run.snapshot_folder)
        try:
            if on_spark.reads(run):
                extract = on_spark.read(run, run.period, scratch, folder)
            else:
                extract = read_extract(run.spec, run.period, run.input, scratch, run.home, run.products)
        except ExtractMissingError:
            if run.input is None and run.is_charged():
                return None
            raise
        plans = {product: run.spec.plan(product) for product in run.products}
        return snapshots.store(run.home, folder, extract, plans)


def validate(run: Run, snapshot: Snapshot | None, pending: Sequence[Snapshot] = ()) -> None:
    """An extract that was charged for has passed already, and `charge` refuses any other.

    `pending` are the earlier extracts of a range's dry run, which no charge records.
    """
    if snapshot is None or run.is_charged():
        return
    facts = snapshots.facts(run.home.private, snapshot)
    try:
        with step("Validating"), run.rows(snapshot.sha256, snapshot) as rows:
            ask, extract = on_spark.validator(run, rows), Extract(rows, facts["fingerprint"], facts["profile"])
            review = None
            if run.is_operators:
                standing = summaries.standing(run.home, run.spec.name)
                review = reviewing.review(run, run.period, extract, standing, pending)
            report = validate_extract(run.spec, run.period, rows, extract.profile, run.home.private, ask, review)
            log.info("The report is at %s", report)
            for product in run.products:
                run.producer(product).vet(rows)
            _check_ids(run, rows)
    except UnavailableError:
        if not run.is_charged():  # Otherwise a faster run has finished and deleted the rows.
            raise


def preview(run: Run, snapshot: Snapshot | None) -> ChargePreview:
    """What `charge` would do, for a dry run."""
    return run.home.ledger.preview(charge_requests(run, snapshot))


def charge(run: Run, snapshot: Snapshot | None) -> None:
    """Charge every product, or none."""
    if snapshot is None:
        return
    if not snapshots.has_rows(run.home.private, snapshot) and not run.is_charged():
        raise UsageError("This run's copy of the extract has been deleted. Run the release from its first step.")
    with step("Charging"):
        charges = charge_when_ready(run, charge_requests(run, snapshot))
    if any(each.snapshot == snapshot.sha256 for each in charges):
        summaries.keep(run.home.private, run.spec.name, snapshot)


def measure(run: Run, product: str, snapshot: Snapshot | None) -> None:
    release = run.charge(product).release
    if not is_measured(run.home, release):
        _draw(run, product, snapshot)
    run.home.private.delete(sampling_secret_key(release))  # Amplification by subsampling rests on its secrecy.
    retention.sweep(run.home, run.spec)


def estimate(run: Run, product: str) -> None:
    """Turn the noisy measurement into the release's files, and freeze them."""
    charged, release = run.charge(product), run.release(product)
    if is_frozen(run.home.private, release):
        return
    if not is_measured(run.home, release):
        raise LedgerError(f"{release} has not been measured. Run the release from its first step.")
    with step(f"Estimating {release}"):
        run.producer(product).estimate(charged)


def publish(run: Run, product: str) -> str:
    """Sign and upload the frozen release, and say where it is."""
    release, approvers = run.charge(product).release, run.spec.products[product].approvers
    decision = run.home.ledger.decision(release)
    if decision is not None and not decision.approved:
        raise LedgerError(f"{release} was rejected, so it is not published. The charge stands.")
    if approvers and decision is None:
        raise LedgerError(
            f"{release} is measured, and needs the approval of {' or '.join(approvers)} before it is published. "
            f"Trigger the DAG release_{run.spec.name} for this period in Airflow; that costs nothing more."
        )
    with step(f"Publishing {release}"):
        return publish_release(run.home, release)


def clean(run: Run, snapshot: Snapshot | None) -> None:
    """After a run has ended, well or not, delete the rows that it no longer needs, and the reports that are due."""
    retention.sweep(run.home, run.spec, snapshot)
    expiry.try_to_delete_expired(run.home, run.spec)


def _check_ids(run: Run, rows: Path) -> None:
    """Once is enough, since the run's products have the same units."""
    on_allowance = (run.release(product) for product in run.products if run.producer(product).cost().individual)
    if release := next((each for each in on_allowance if not run.home.ledger.find(each)), None):
        turns.check_ids(run.home, run.spec.budget.account, release, rows)


def _draw(run: Run, product: str, snapshot: Snapshot | None) -> None:
    charged, release, producer = run.charge(product), run.release(product), run.producer(product)
    run.home.ledger.confirm(release)
    # In this order: a faster run measures before it uploads.
    if run.home.store(producer.audience).keys(f"{release}/") and not is_measured(run.home, release):
        raise LedgerError(
            f"Files of {release} have gone out. The record of what was drawn for it is lost, so nothing more is drawn. "
            f"Restore its measurement from a back-up, or pay for --revision {release.revision + 1}."
        )
    try:
        with step(f"Measuring {release}"), ExitStack() as stack:

            @cache
            def rows() -> Path:
                return stack.enter_context(run.rows(charged.snapshot, snapshot))

            weights = None
            if charged.cost.individual:
                turn = turns.take_turn(run.home, charged, protected_unit(run.spec), rows)
                weights = partial(turns.weights_of, run.home, charged.account, turn)
            producer.measure(charged, rows, snapshots.new_folder(run.snapshot_folder), weights)
    except (UnavailableError, turns.WeightsLostError):
        if not is_measured(run.home, release):  # Otherwise a faster run has finished and deleted the rows.
            raise


def charge_requests(run: Run, snapshot: Snapshot | None) -> list[ChargeRequest]:
    if snapshot is None or (not snapshots.has_facts(run.home.private, snapshot) and run.is_charged()):
        return []  # The extract has gone since the charge, or a task was cleared after its snapshot had expired.
    facts = snapshots.facts(run.home.private, snapshot)
    requests = [run.request(product, facts["fingerprint"], snapshot.sha256) for product in run.products]
    linked, profile = needs.linked(run.spec, run.products), facts["profile"]
    has_other_links = profile.get("linked_columns", []) != sorted(linked.links)
    has_other_links |= profile.get("adds_leavers", False) != needs.adds_leavers(run.spec, run.products)
    if has_other_links or any(request.plan != facts["plans"].get(request.release.product) for request in requests):
        raise UsageError("The spec has changed since the extract was read. Run the release from its first step.")
    return [with_linked(request, facts) for request in requests]


def with_linked(request: ChargeRequest, facts: Mapping[str, Any]) -> ChargeRequest:
    """The request, naming the rows of each period that it reads."""
    read = facts["profile"].get("linked_periods", {})
    periods = (each for each in (request.release.period, *request.also_reads) if str(each) in read)
    extracts = (LinkedExtract(each, read[str(each)]["fingerprint"], read[str(each)]["digest"]) for each in periods)
    return replace(request, linked=tuple(extracts))
