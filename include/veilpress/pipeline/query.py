"""Answering a query by the steps of a release, under the period's next running number for queries.

Whether a query is charged or gets its stored answer follows from the question and the ledger, never from the rows. So a
stored answer is given without opening the extract, and a new revision is charged even if no row has changed.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from veilpress.charge.cost import Cost
from veilpress.charge.ledger import RevisionTakenError
from veilpress.charge.request import ChargeRequest
from veilpress.errors import LedgerError, UsageError, VeilpressError
from veilpress.home import Home
from veilpress.ingest.extract import Extract
from veilpress.pipeline import snapshots, steps
from veilpress.pipeline.asked import Asked
from veilpress.pipeline.measurements import is_measured
from veilpress.pipeline.query_run import QueryRun, stack
from veilpress.pipeline.readiness import charge_when_ready
from veilpress.pipeline.run import protected_unit
from veilpress.pipeline.snapshots import Snapshot
from veilpress.products.query.deriving import PRODUCT, query_of, share_of, with_query
from veilpress.products.query.explaining import explained
from veilpress.products.query.kind import Query
from veilpress.products.query.presenting import presented
from veilpress.progress import log
from veilpress.publish.frozen import frozen_tables, read_frozen
from veilpress.scratch import scratch_folder

_WORTH_A_WARNING = 0.02

_Copies = list[tuple[QueryRun, Snapshot]]


@dataclass(frozen=True)
class PreparedQuery:
    """A query that has passed every check that needs no rows."""

    run: QueryRun
    """The run that has paid for the answer, or else the one that is to pay."""
    revision: int
    """Which of the question's answers it is, from 1."""
    next_revision: int

    @property
    def joins_rows(self) -> bool:
        """Whether it joins a dataset to another or to itself, and not only to code lists."""
        return len(_query(self.run).measured.relation.datasets) > 1


@dataclass(frozen=True)
class Answer:
    """A noisy table, with remarks that follow from it and from the ledger alone."""

    table: pa.Table
    cost: str
    warnings: tuple[str, ...]

    def log_remarks(self) -> None:
        log.info("%s", self.cost)
        for warning in self.warnings:
            log.warning("%s", warning)


def explanation(home: Home, asked: Asked) -> str:
    """It reads no extract, draws nothing and records nothing."""
    run = _run(home, asked)
    try:
        found = _looked_up(run, asked.revision)
        outlook = _stored(found) if found.run.paid else str(home.ledger.preview([run.request(PRODUCT)]))
    except LedgerError as refusal:
        outlook = f"The ledger would refuse it: {refusal}"
    return "\n".join([outlook, *explained(_query(run))])


def prepare(home: Home, asked: Asked) -> PreparedQuery:
    run = _run(home, asked)
    with run.recording_refusals():
        while True:
            found = _looked_up(run.renumbered(), asked.revision)
            with suppress(RevisionTakenError):  # Another query has just taken the number.
                if not found.run.paid:
                    steps.prepare(found.run)
                return found


def answer(prepared: PreparedQuery) -> Answer:
    run, warnings = prepared.run, []
    with run.recording_refusals():
        if run.paid:
            _resume(run, prepared.next_revision)
            cost = _stored(prepared)
            if run.input:
                warnings.append(f"The input was not read. {cost}")
        else:
            with _read(run) as (snapshot, copies):
                run = _charged(prepared, snapshot, copies)
                steps.measure(run, PRODUCT, snapshot)
            cost = f"Charged ρ {run.charge(PRODUCT).rho:g} as {run.release(PRODUCT)}."
        steps.estimate(run, PRODUCT)
        steps.publish(run, PRODUCT)
    statement, release, private = _query(run).statement, run.release(PRODUCT), run.home.private
    bounding = read_frozen(private, release).method["bounding"]
    for heading in statement.outputs:
        lost = max((bounding[name]["lost"] for name in statement.stored_for(heading) if name in bounding), default=0)
        if lost >= _WORTH_A_WARNING:
            warnings.append(f"{heading}: scaling the largest units down took about {lost:.0%} of the rows' weight.")
    if run.spec.linked([PRODUCT]).is_cut_short:
        warnings.append(
            f"It is cut short: the last stays of {run.period} are left out, and a rate may be a little low."
        )
    return Answer(presented(statement, frozen_tables(private, release)[0].data), cost, tuple(warnings))


def _run(home: Home, asked: Asked) -> QueryRun:
    """The run that would be charged."""
    sources = [replace(each, spec=each.spec.at(each.period)) for each in (asked.source, *asked.others)]
    own, others = sources[0], sorted(sources[1:], key=lambda each: each.spec.name)
    account = own.spec.budget.account
    if len({each.spec.name for each in sources}) < len(sources):
        raise UsageError("A dataset is given twice. A query reads one period of each; a self-join needs no --with.")
    for other in others:
        if other.spec.budget.account != account:
            raise UsageError(f'"{other.spec.name}" is not on the account "{account}", so it cannot be joined.')
    derived = with_query(
        own.spec,
        asked.sql,
        rho=asked.rho,
        epsilon=asked.epsilon,
        delta=asked.delta,
        max_rows=asked.max_rows,
        others=[each.spec for each in others],
    )
    joined = [each for each in others if each.spec.name in query_of(derived).others]
    run = QueryRun.next(home, derived, own.period, own.input)
    run = replace(run, analyst=asked.analyst)
    _query(run).check()
    _check_analyst(run)
    read = [own, *joined] if joined else []
    parts = (QueryRun.next(home, share_of(derived, each.spec), each.period, each.input) for each in read)
    return replace(run, parts=tuple(parts))


def _check_analyst(run: QueryRun) -> None:
    """Once an account caps analysts, leaving the name out or making one up must not be a way round."""
    budget = run.spec.budget
    held = [cap for each in run.home.ledger.statement().accounts if each.name == budget.account for cap in each.caps]
    capped = {name for name in [cap.analyst for cap in held] + [cap.analyst for cap in budget.caps] if name}
    if capped and run.analyst not in capped:
        raise UsageError(
            f'"{budget.account}" caps its analysts, so give --analyst with one of: {", ".join(sorted(capped))}. '
            "Nothing was charged."
        )


def _looked_up(run: QueryRun, revision: int | None) -> PreparedQuery:
    answers = run.answers()
    wanted, following = revision or len(answers) or 1, len(answers) + 1
    if wanted > following:
        raise LedgerError(
            f"That would skip a revision of this query. Nothing was charged. The next is --revision {following}."
        )
    if wanted == following:
        return PreparedQuery(run, wanted, following + 1)
    paid = answers[wanted - 1]
    if run.home.ledger.withdrawal(paid.release(PRODUCT)) is not None:
        raise LedgerError(
            f"This was asked as {paid.release(PRODUCT)}, which was withdrawn. Nothing was charged. For a new answer, "
            f"pay for --revision {following}."
        )
    return PreparedQuery(paid, wanted, following)


def _stored(found: PreparedQuery) -> str:
    charge = found.run.charge(PRODUCT)
    return (
        f"This was asked as {charge.release} on {charge.time[:10]}, so it is free, and is about the rows of that day. "
        f"To read the extract again, pay for --revision {found.next_revision}."
    )


@contextmanager
def _read(run: QueryRun) -> Iterator[tuple[Snapshot, _Copies]]:
    """The snapshot to measure, and each dataset's own, validated."""
    with ExitStack() as cleaning:
        copies = []
        for part in run.parts or (run,):
            copy = steps.ingest(part)
            assert copy is not None
            cleaning.callback(_clean, part, copy)
            steps.validate(part, copy)
            copies.append((part, copy))
        snapshot = copies[0][1]
        if run.parts:
            with scratch_folder() as scratch:
                stack(run.spec, copies, path := Path(scratch, "rows.parquet"))
                stacked = Extract(path, _facts(*copies[0])["fingerprint"], {})
                snapshot = snapshots.store(run.home, snapshots.new_folder(run.snapshot_folder), stacked, {})
            cleaning.callback(_clean, run, snapshot)
        yield snapshot, copies


def _charged(prepared: PreparedQuery, snapshot: Snapshot, copies: _Copies) -> QueryRun:
    """The run that pays for this revision: a new one, or that of a twin which was asked at the same time."""
    run, fingerprints = prepared.run, [_facts(*each)["fingerprint"] for each in copies]
    plan = run.on_rows(fingerprints).spec.plan(PRODUCT)
    text = {"period": str(run.period), "plan": plan, "sql": query_of(run.spec).sql, "analyst": run.analyst}
    run.home.ledger.record_note(run.spec.budget.account, run.spec.name, "query", text)
    while True:
        # Numbers are taken before the search, so that a twin charged in between takes these very ones.
        paying = run.renumbered().on_rows(fingerprints)
        own = steps.with_linked(paying.request(PRODUCT, fingerprints[0], snapshot.sha256), _facts(*copies[0]))
        requests = [own, *(_pin(*each) for each in copies[1:])]
        if twins := run.answers()[prepared.revision - 1 :]:
            return twins[0]
        with suppress(RevisionTakenError):
            charge_when_ready(paying, requests)
            return paying


def _pin(part: QueryRun, copy: Snapshot) -> ChargeRequest:
    """A charge of nothing, which holds a joined dataset to its account and unit, and its rows to their period."""
    release, known = part.renumbered().release(PRODUCT), _facts(part, copy)
    plan, unit = known["plans"][PRODUCT], protected_unit(part.spec)
    pin = ChargeRequest(release, "query", part.spec.budget, Cost(), plan, known["fingerprint"], copy.sha256, unit=unit)
    return steps.with_linked(replace(pin, also_reads=part.reads(PRODUCT)), known)


def _resume(run: QueryRun, next_revision: int) -> None:
    """Finish a measurement on the copy that its charge pins. Reading the extract would show whether it has changed."""
    charge = run.charge(PRODUCT)
    pinned = [each for each in snapshots.copies(run.home.private, run.period_folder) if each.sha256 == charge.snapshot]
    interrupted = not is_measured(run.home, charge.release)
    if interrupted and not pinned:
        raise LedgerError(
            f"{charge.release} was charged, and the private store has lost its copy of the rows. Restore that from a "
            f"back-up, or pay for --revision {next_revision}."
        )
    steps.measure(run, PRODUCT, None)
    if interrupted and len(pinned) == 1:  # Of several, one may be another query's, which is about to pin it.
        _clean(run, pinned[0])


def _facts(run: QueryRun, snapshot: Snapshot) -> dict[str, Any]:
    return snapshots.facts(run.home.private, snapshot)


def _clean(run: QueryRun, own: Snapshot) -> None:
    with suppress(VeilpressError):  # The next sweep catches up, and the first failure is the one to report.
        steps.clean(run, own)


def _query(run: QueryRun) -> Query:
    return Query(run.spec, query_of(run.spec), run.period)
