"""The ledger, as the rest of Veilpress uses it.

- Writers take one lock, so a check and the charge that it allows are one step.
- Whatever is written is in the journal, and if it is public in the signed mirror, before the call returns.
- Recording the same thing again changes nothing, so after any fault the way out is to call again.
- A ledger that is behind its journal or a mirror charges nothing and confirms nothing.
- Nothing is recorded while a store is not this ledger's, or the private one has gone back in time.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from fractions import Fraction
from functools import partial
from typing import Any

from veilpress.charge import amendments, recovery
from veilpress.charge.admission import ChargePreview, RevisionTakenError, admit, notices, preview_of
from veilpress.charge.amendments import Amendment
from veilpress.charge.copies import JOURNAL, Journal, Mirrors, behind, check_copies, journal_key
from veilpress.charge.database import Database, NoTablesError, locked, server_time
from veilpress.charge.events import Charge, Decision, Event, EventType, manifest_of
from veilpress.charge.identity import Identity
from veilpress.charge.pacing import short_schedules
from veilpress.charge.repository import LedgerRepository
from veilpress.charge.request import ChargeRequest
from veilpress.charge.statement import BudgetStatement, draw_up
from veilpress.charge.turns import Turn, TurnHistory, append_turn
from veilpress.charge.units import unit_in_manifest
from veilpress.errors import LedgerError, UsageError, VerificationError
from veilpress.formats.mirror import Head, canonical, mirror_key
from veilpress.progress import log
from veilpress.signing.keyring import read_keyring
from veilpress.signing.keys import Signer
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.base import Store

__all__ = [
    "Amendment",
    "BudgetStatement",
    "Charge",
    "ChargePreview",
    "Decision",
    "Head",
    "Ledger",
    "RevisionTakenError",
]


class Ledger:
    def __init__(self, url: str, public: Store, private: Store, signer: Callable[[], Signer]) -> None:
        self._database, self._journal, self._mirrors = Database(url), Journal(private), Mirrors(public, signer)
        self._published_unit = partial(unit_in_manifest, (public, private))

    def migrate(self) -> None:
        """Make or upgrade the tables."""
        self._database.migrate()

    def preview(self, requests: Sequence[ChargeRequest]) -> ChargePreview:
        """What `charge_all` would do, or its refusal. It does the same work, and undoes it."""
        with self._whole() as repository, locked(repository.connection, keep=False):
            return preview_of(repository, requests, self._published_unit)

    def short_schedules(self, requests: Sequence[ChargeRequest]) -> tuple[str, ...]:
        """The warnings that a preview would have. It needs no key, and does without a ledger."""
        try:
            with self._open() as repository:
                return short_schedules(repository, requests)
        except NoTablesError:
            return short_schedules(None, requests)

    def charge(self, request: ChargeRequest) -> Charge:
        """The release's charge: a new one, or the first, if that was for the same plan and rows."""
        return self.charge_all([request])[0]

    def charge_all(self, requests: Sequence[ChargeRequest]) -> list[Charge]:
        """Charge all of them or none."""
        accounts = sorted({request.budget.account for request in requests})
        with self._whole() as repository:
            for account in accounts:  # A missing key or a changed mirror is found before anything is charged.
                self._mirrors.intact(repository, account)
            with locked(repository.connection):
                charges = [charge for charge, _ in admit(repository, requests, self._published_unit)]
                warnings = notices(repository, requests)
            for account in accounts:
                self._mirrors.catch_up(repository, self._journal, account)
        for warning in warnings:
            log.warning("%s", warning)
        return charges

    def find(self, release: ReleaseId) -> Charge | None:
        with self._recent() as repository:
            return repository.charge(release)

    def charges(self, dataset: str, product: str) -> list[Charge]:
        """In the order in which they were made."""
        with self._recent() as repository:
            return [Charge.of(event) for event in repository.events(dataset=dataset, product=product, type="charge")]

    def allowance(self, account: str) -> Fraction | None:
        """The ρ that was reserved for each of the account's units to spend."""
        with self._recent() as repository:
            return repository.allowance(account)

    def has_charge(self, dataset: str, period: Period) -> bool:
        """Whether any product was charged for that period."""
        with self._recent() as repository:
            return repository.any(dataset=dataset, period=str(period), type="charge") is not None

    def confirm(self, release: ReleaseId) -> None:
        """Fail unless noise may be drawn for a release: its charge is in the signed mirror, and no mark is lost."""
        # Read before the marks: a release is marked before the first of its files goes out.
        published = self._mirrors.store.keys(f"{release.path}/")
        with self._whole() as repository:
            charge = _charged(repository, release)
            self._mirrors.catch_up(repository, self._journal, charge.account)
            gap = charge.details.get("recovered") or repository.any("sequence > :own", own=charge.sequence, type="gap")
            if gap or (published and not repository.about(release, "round")):
                raise LedgerError(
                    f"The record of what was drawn for {release} is lost, so nothing more is drawn for it. Restore "
                    f"its measurement from a back-up, or pay for --revision {release.revision + 1}."
                )

    def rounds(self, release: ReleaseId) -> dict[int, str]:
        """The digest of each round that is marked as stored. The marks are in the journal by then."""
        with self._recent(writing=True) as repository:
            marks = repository.about(release, "round")
            self._journal.catch_up(repository)
        return {mark.details["round"]: mark.details["digest"] for mark in marks}

    def mark_round(self, release: ReleaseId, number: int, digest: str) -> None:
        if self._once("round", release, {"round": number, "digest": digest}).details["digest"] != digest:
            raise LedgerError(
                f"Round {number} of {release} is marked already, with other content. Restore the round from a back-up, "
                f"or pay for --revision {release.revision + 1}."
            )

    def turns(self, account: str, *, writing: bool = True) -> TurnHistory:
        """For a writer, the turns are in the journal by then."""
        with self._recent(writing=writing) as repository:
            history = TurnHistory.read(repository, account)
            if writing:
                self._journal.catch_up(repository)
        return history

    def commit_turn(self, account: str, turn: Turn, after: Turn | None) -> bool:
        """Compare and swap: whether the turn was recorded, which it is only if `after` is still the latest."""
        with self._recent(writing=True) as repository:
            with locked(repository.connection):
                is_recorded = append_turn(repository, account, turn, after)
            self._journal.catch_up(repository)
        return is_recorded

    def decide(self, release: ReleaseId, approved: bool, by: str) -> Decision:
        """The decision that stands, which is the first."""
        return Decision.of(self._once("decision", release, {"approved": approved, "by": by}))

    def decision(self, release: ReleaseId) -> Decision | None:
        with self._whole(writing=False) as repository:
            return next(map(Decision.of, repository.about(release, "decision")), None)

    def record_published(self, release: ReleaseId, manifest_sha256: str, listed: bool = True) -> None:
        """Every publication enters the mirror, so that no restored back-up forgets that its noise has been seen.

        The manifest's hash does so only for a release that is `listed` in the public index.
        """
        details = {} if listed else {"manifest": manifest_sha256}
        public = {"release": release.path, "manifest": manifest_sha256 if listed else None}
        if manifest_of(self._once("publication", release, details, public)) != manifest_sha256:
            raise LedgerError(
                f"{release} was published with another manifest, and a release is never replaced. Restore the first "
                f"from a back-up, or pay for --revision {release.revision + 1}."
            )

    def published(self, dataset: str, product: str) -> list[ReleaseId]:
        """By period and revision, without those that were withdrawn."""
        with self._recent() as repository:
            events = repository.events("type IN ('publication', 'withdrawal')", dataset=dataset, product=product)
        withdrawn = {event.release for event in events if event.type == "withdrawal"}
        return sorted(event.release for event in events if event.release and event.release not in withdrawn)

    def withdraw(self, release: ReleaseId, reason: str, notice: str = "") -> None:
        """Nothing is refunded. The mirror says that it happened, and the journal why and what readers were told."""
        if not reason.strip():
            raise UsageError("A withdrawal needs a reason. Give one with --reason.")
        self._once("withdrawal", release, {"reason": reason, "notice": notice}, public={"release": release.path})

    def withdrawal(self, release: ReleaseId) -> str | None:
        """The reason why a release was withdrawn, if it was. It is empty if it was lost with the journal."""
        with self._recent() as repository:
            return next(
                (str(event.details.get("reason", "")) for event in repository.about(release, "withdrawal")), None
            )

    def amend(self, amendment: Amendment, *, dry_run: bool = False) -> list[str]:
        """Give an account a spec's caps, and say what changed."""
        with self._whole() as repository:
            read_keyring(self._mirrors.store, self._mirrors.signer().public)  # Consumers must know the key.
            with locked(repository.connection, keep=not dry_run):
                said = amendments.amend(repository, amendment, self._published_unit)
            if not dry_run:
                self._mirrors.catch_up(repository, self._journal, amendment.budget.account)
        return said

    def record_refusal(self, account: str, dataset: str, period: Period | str, reason: str) -> None:
        self._remark("refusal", account, {"dataset": dataset, "period": str(period), "reason": reason})

    def record_note(self, account: str, dataset: str, what: str, details: Mapping[str, Any] | str = "") -> None:
        """Record a use of rows that the promise does not cover. `details` is text, or anything that JSON can hold."""
        kept = details if isinstance(details, str) else dict(details)
        self._remark("note", account, {"dataset": dataset, "what": what, "details": kept})

    def heads(self) -> dict[str, Head]:
        """Where each account's mirror ends, once it holds all that the ledger does."""
        with self._whole() as repository:
            return {
                account: self._mirrors.catch_up(repository, self._journal, account) for account in repository.accounts()
            }

    def statement(self) -> BudgetStatement:
        with self._whole(writing=False) as repository:
            return draw_up(repository.events())

    def events(self, *types: EventType) -> list[Event]:
        """Those of these types, oldest first, as the database has them: it may be behind its copies."""
        with self._open() as repository:
            found = [event for type in types for event in repository.events(type=type)]
        return sorted(found, key=lambda event: event.sequence)

    def identity(self) -> Identity | None:
        """There is none before the first charge, nor in a ledger that only an earlier version has used."""
        with self._open() as repository:
            return Identity.read(repository)

    def change_identity(self, change: Callable[[Identity | None], Identity | None]) -> None:
        """Record what `change` makes of the identity, if that is another."""
        with self._recent(writing=True) as repository:
            with locked(repository.connection):
                before = Identity.read(repository)
                after = change(before)
                if after and canonical(asdict(after)) != canonical(before and asdict(before)):
                    repository.record("identity", "", None, asdict(after))
            self._journal.catch_up(repository)

    def check_stores(self) -> None:
        """Fail unless the private and the public store are this ledger's, and it is not behind them."""
        with self._whole():
            pass

    def latest_time(self) -> str | None:
        """When the latest event was recorded."""
        with self._open() as repository:
            return last.time if (last := repository.last()) else None

    def server_time(self) -> datetime | None:
        """The time on the database's server, if it has one."""
        with self._open() as repository:
            return server_time(repository.connection)

    def verify(self) -> recovery.LedgerCheck:
        """Check every event against its neighbours, the totals, the journal and the mirrors. It writes nothing."""
        try:
            with self._open() as repository:
                return recovery.verify(repository, self._journal, self._mirrors)
        except LedgerError as refusal:
            raise VerificationError(str(refusal)) from None

    def rebuild(self, *, without_journal: bool = False, before_signing: Callable[[], None] = lambda: None) -> int:
        """Add what the journal and the mirrors have and the ledger lacks, and the other way round.

        It returns how many events the ledger gained. The caller has made sure that these are the ledger's stores,
        and may check the key against the restored events `before_signing` the mirrors.
        """
        self._mirrors.signer()
        self.migrate()
        with self._open() as repository:
            with locked(repository.connection):
                restored = recovery.restore(repository, self._journal, self._mirrors, without_journal)
            self._journal.catch_up(repository)
            before_signing()
            for account in repository.accounts():
                self._mirrors.catch_up(repository, self._journal, account)
            self._mirrors.check_index(repository)
        return restored

    def _once(
        self, type: EventType, release: ReleaseId, details: Mapping[str, Any], public: Mapping[str, Any] | None = None
    ) -> Event:
        """Record something about a charged release, unless it is there. Returns the event that stands."""
        with self._whole() if public else self._recent(writing=True) as repository:
            if public:
                self._mirrors.signer()
            with locked(repository.connection):
                account, number = _charged(repository, release).account, details.get("round")
                same = (event for event in repository.about(release, type) if event.details.get("round") == number)
                event = next(same, None) or repository.record(type, account, release, details, public)
            if public:
                self._mirrors.catch_up(repository, self._journal, account)
            else:
                self._journal.catch_up(repository)
        return event

    def _remark(self, type: EventType, account: str, details: Mapping[str, Any]) -> None:
        with self._whole() as repository:
            with locked(repository.connection):
                repository.record(type, account, None, details)
            self._journal.catch_up(repository)

    @contextmanager
    def _whole(self, *, writing: bool = True) -> Iterator[LedgerRepository]:
        """The repository, if it has forgotten nothing of any account. A mere reader puts up with a wrong store."""
        with self._open() as repository:
            if writing:
                check_copies(repository, self._journal, self._mirrors)
            self._mirrors.check(repository)
            self._journal.check(repository)
            self._mirrors.check_index(repository)
            yield repository

    @contextmanager
    def _recent(self, *, writing: bool = False) -> Iterator[LedgerRepository]:
        """The tables, if not behind the journal. That reads a few small objects, where `_whole` reads every mirror."""
        with self._open() as repository:
            if writing:
                check_copies(repository, self._journal)
            self._journal.check(repository)
            yield repository

    @contextmanager
    def _open(self) -> Iterator[LedgerRepository]:
        try:
            with self._database.connected() as connection:
                yield LedgerRepository(connection)
        except NoTablesError:
            for account in self._mirrors.accounts():
                raise behind(f"its mirror {self._mirrors.store.url(mirror_key(account))}") from None
            if self._journal.store.exists(journal_key(1)):
                raise behind(f"its journal in {self._journal.store.url(JOURNAL)}") from None
            raise


def _charged(repository: LedgerRepository, release: ReleaseId) -> Event:
    for event in repository.about(release, "charge"):
        return event
    raise LedgerError(f'{release} has not been charged. "veilpress budget" lists the releases that have.')
