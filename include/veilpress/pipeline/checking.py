"""Validating a spec and an extract. It needs no key, does without a ledger, keeps no rows and draws nothing."""

from contextlib import ExitStack, suppress
from datetime import UTC, datetime

from veilpress.charge.events import Charge
from veilpress.errors import VeilpressError
from veilpress.home import Home
from veilpress.ingest.rules import Rules
from veilpress.pipeline.run import Run
from veilpress.progress import log, step
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.validate.verdict import check_expectations, validate_extract


def check(home: Home, spec: Spec, period: str | None, input: str | None, accept_changes: bool = False) -> str | None:
    """Where the extract's report is, if there was an extract to check."""
    current = str(Period.containing(datetime.now(UTC).date(), spec.period))
    run = Run.of(home, spec, period or current, input=input, accept_changes=accept_changes)
    Rules(run.spec, run.period)  # Preparing them checks the code lists, the aliases and the conditions.
    producers = [run.producer(product) for product in run.products]
    for producer in producers:
        producer.check()
    check_expectations(run.spec)
    for warning in run.spec.warnings:
        log.warning("Warning: %s", warning)
    _warn_of_short_schedule(run)
    if period is None and input is None:
        return None

    from veilpress.ingest import parts
    from veilpress.ingest.reading import read_extract
    from veilpress.pipeline import expiry, on_spark, reviewing, snapshots

    named = run.period if period else None
    on_spark.check(run)
    expiry.try_to_delete_expired(home, run.spec)
    with step("Reading and validating the extract"), ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        if on_spark.reads(run):
            folder = snapshots.new_folder(run.snapshot_folder)
            stack.callback(parts.delete, home.private, folder)
            extract = on_spark.read(run, named, scratch, folder)
        else:
            extract = read_extract(run.spec, named, input, scratch, home)
        ask = on_spark.validator(run, extract.rows)
        review = reviewing.review(run, named, extract, _standing(run) if named else {})
        report = validate_extract(run.spec, named, extract.rows, extract.profile, home.private, ask, review)
        for producer in producers:
            producer.vet(extract.rows)
    return report


def _warn_of_short_schedule(run: Run) -> None:
    with suppress(VeilpressError):  # The first release says it too, and cannot do without the ledger.
        for warning in run.home.ledger.short_schedules([run.outline(product) for product in run.products]):
            log.warning("Warning: %s", warning)


def _standing(run: Run) -> dict[Period, Charge]:
    from veilpress.charge.database import NoTablesError
    from veilpress.pipeline import summaries

    try:
        return summaries.standing(run.home, run.spec.name)
    except NoTablesError:
        return {}
    except VeilpressError as error:
        log.warning("Warning: The extract is not compared with other periods, for want of the ledger. %s", error)
        return {}
