"""Answering a query by the steps of a release. Its revision is the period's running number for queries."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from veilpress.charge.cost import Cost
from veilpress.charge.ledger import RevisionTakenError
from veilpress.charge.request import ChargeRequest
from veilpress.errors import LedgerError, UsageError, VeilpressError
from veilpress.home import Home
from veilpress.ingest.extract import Extract
from veilpress.pipeline import snapshots, steps
from veilpress.pipeline.query_run import QueryRun, stack
from veilpress.pipeline.snapshots import Snapshot
from veilpress.products.query.deriving import PRODUCT, query_of, share_of, with_extracts, with_query
from veilpress.products.query.explaining import explained
from veilpress.products.query.kind import Query
from veilpress.products.query.presenting import presented
from veilpress.progress import log
from veilpress.publish.frozen import frozen_tables, read_frozen
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

_WORTH_A_WARNING = 0.02


@dataclass(frozen=True)
class Source:
    spec: Spec
    period: Period
    input: str | None = None


@dataclass(frozen=True)
class Asked:
    sql: str
    source: Source
    others: Sequence[Source] = ()
    rho: Decimal | None = None
    epsilon: Decimal | None = None
    delta: Decimal | None = None
    max_rows: int | None = None
    analyst: str | None = None


def explain(home: Home, asked: Asked) -> str:
    """It reads no extract, draws nothing and records nothing."""
    run, _ = _runs(home, asked)
    lines = list(explained(_query(run)))
    if paid := run.paid_for(None):
        return "\n".join(
            [f"It was asked as {paid.release(PRODUCT)}, and is free unless the rows have changed.", *lines]
        )
    try:
        outlook = str(home.ledger.preview([run.request(PRODUCT)]))
    except LedgerError as refusal:
        outlook = f"The ledger would refuse it: {refusal}"
    return "\n".join([outlook, *lines])


def answer(home: Home, asked: Asked) -> pa.Table:
    run, parts = _runs(home, asked)
    with run.recording_refusals():
        if not (parts or run.paid_for(None)):
            # The same request may be free, or take another number, by the time that the rows are read.
            with suppress(RevisionTakenError):
                steps.prepare(run)
        with _read(run, parts) as (run, snapshot, copies):
            run = _charged(run, snapshot, copies)
            steps.measure(run, PRODUCT, snapshot)
        steps.estimate(run, PRODUCT)
        steps.publish(run, PRODUCT)
    statement, release = _query(run).statement, run.release(PRODUCT)
    bounding = read_frozen(home.private, release).method["bounding"]
    for heading, name in statement.outputs.items():
        if name in bounding and bounding[name]["lost"] >= _WORTH_A_WARNING:
            lost = f"{bounding[name]['lost']:.0%}"
            log.warning("%s: scaling the largest units down took about %s of the rows' weight.", heading, lost)
    return presented(statement, frozen_tables(home.private, release)[0].data)


def _runs(home: Home, asked: Asked) -> tuple[QueryRun, list[QueryRun]]:
    """The run that is charged and, for a join of datasets, a run that reads each of them."""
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
    run = replace(run, analyst=asked.analyst, also_reads=tuple(each.period for each in joined))
    _query(run).check()
    _check_analyst(run)
    read = [own, *joined] if joined else []
    return run, [QueryRun.next(home, share_of(derived, each.spec), each.period, each.input) for each in read]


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


Copies = list[tuple[QueryRun, Snapshot]]


@contextmanager
def _read(run: QueryRun, parts: list[QueryRun]) -> Iterator[tuple[QueryRun, Snapshot | None, Copies]]:
    """The snapshot to measure, and each dataset's own. There is none if the extract has gone since it was paid for."""
    with ExitStack() as cleaning:

        def swept(owner: QueryRun, snapshot: Snapshot | None) -> Snapshot | None:
            cleaning.callback(_sweep, owner, snapshot)
            return snapshot

        if not parts:
            snapshot = swept(run, steps.ingest(run.paid_for(None) or run))
            yield run, snapshot, [(run, snapshot)] if snapshot else []
            return
        copies = [(part, copy) for part in parts if (copy := swept(part, steps.ingest(part)))]
        facts = [_facts(*each) for each in copies]
        extracts = [
            f"{part.period} {part.spec.plan(PRODUCT)} {known['fingerprint']}"
            for part, known in zip(parts, facts, strict=True)
        ]
        run = replace(run, spec=with_extracts(run.spec, extracts))
        with TemporaryDirectory(prefix="veilpress-") as scratch:
            stack(run.spec, copies, path := Path(scratch, "rows.parquet"))
            stacked = Extract(path, facts[0]["fingerprint"], {})
            snapshot = swept(run, snapshots.store(run.home, snapshots.new_folder(run.snapshot_folder), stacked, {}))
        yield run, snapshot, copies


def _charged(run: QueryRun, snapshot: Snapshot | None, copies: Copies) -> QueryRun:
    """The run that pays for this question on these rows: an earlier one, or else a new one."""
    ledger, fingerprint = run.home.ledger, _facts(run, snapshot)["fingerprint"] if snapshot else None
    noted = False
    while True:
        run = run.renumbered()  # Before the search, so that a twin charged in between takes this number.
        if paid := run.paid_for(fingerprint):
            log.info("This was asked as %s, so it costs nothing more.", paid.release(PRODUCT))
            return paid
        assert snapshot
        requests = [run.request(PRODUCT, fingerprint or "", snapshot.sha256), *(_pin(*each) for each in copies[1:])]
        with suppress(RevisionTakenError):
            if not noted:
                steps.prepare(run)
                for part, copy in copies:
                    steps.validate(part, copy)
                text = {"period": str(run.period), "plan": requests[0].plan, "sql": query_of(run.spec).sql}
                ledger.record_note(run.spec.budget.account, run.spec.name, "query", text | {"analyst": run.analyst})
                noted = True
            charge, *_ = ledger.charge_all(requests)
            log.info("Charged ρ %g as %s.", charge.rho, charge.release)
            return run


def _pin(part: QueryRun, copy: Snapshot) -> ChargeRequest:
    """A charge of nothing, which holds a joined dataset to its account and its rows to their period."""
    release, known = part.renumbered().release(PRODUCT), _facts(part, copy)
    return ChargeRequest(
        release, "query", part.spec.budget, Cost(), known["plans"][PRODUCT], known["fingerprint"], copy.sha256
    )


def _facts(run: QueryRun, snapshot: Snapshot) -> dict[str, Any]:
    return snapshots.facts(run.home.private, snapshot)


def _sweep(run: QueryRun, own: Snapshot | None) -> None:
    with suppress(VeilpressError):  # The next sweep catches up, and the first failure is the one to report.
        steps.clean(run, own)


def _query(run: QueryRun) -> Query:
    return Query(run.spec, query_of(run.spec), run.period)
