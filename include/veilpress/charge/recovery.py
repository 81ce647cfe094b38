"""Checking the whole ledger against its copies, and restoring it from them."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from veilpress.charge.copies import JOURNAL, Journal, Mirrors, behind, journal_key
from veilpress.charge.events import Charge, Event, reserved_by
from veilpress.charge.repository import EVENTS, TOTALS, LedgerRepository, event_row, running_totals
from veilpress.errors import LedgerError, VerificationError
from veilpress.formats.mirror import Entry, Head, Mirror, check_allowance, mirror_key, read_entries, verify_mirror
from veilpress.signing.keyring import read_keyring

SET_ASIDE = "journal-set-aside/"

_START_AFRESH = 'Put an empty database in its place and run "veilpress ledger rebuild".'


@dataclass(frozen=True)
class LedgerCheck:
    events: int
    heads: Mapping[str, Head]
    not_copied: int
    """Events that a writer has committed and not yet journalled or mirrored. The next writer copies them."""


def verify(repository: LedgerRepository, journal: Journal, mirrors: Mirrors) -> LedgerCheck:
    mirrored, keys = _mirrored(mirrors), set(journal.store.keys(JOURNAL))
    events = _checked_events(repository)
    chains = _chains(events)
    _check_prefixes(chains, mirrored)
    for account, entries in mirrored.items():
        if len(entries) > len(chains.get(account, ())):
            raise behind(f"its mirror {mirrors.store.url(mirror_key(account))}")

    journalled = max(map(_sequence, keys), default=0)
    if journalled > len(events):
        raise behind(f"its journal in {journal.store.url(JOURNAL)}")
    mirrors.check_index(repository)
    waiting = 0
    for event in events:
        in_mirror = event.entry is not None and event.entry.position <= len(mirrored.get(event.account, ()))
        if (event.sequence <= journalled or in_mirror) and not _is_journalled(journal, event):
            raise VerificationError(
                f'{journal.store.url(journal_key(event.sequence))} is gone. "veilpress ledger rebuild" writes it again.'
            )
        waiting += event.sequence > journalled or (event.entry is not None and not in_mirror)
    return LedgerCheck(len(events), {account: chain[-1].head for account, chain in chains.items()}, waiting)


def restore(repository: LedgerRepository, journal: Journal, mirrors: Mirrors, without_journal: bool) -> int:
    """Add the events that the ledger lacks, and say how many. The caller holds the lock."""
    (mirrored, by_another_key), events = _claimed(mirrors), _checked_events(repository)
    held = len(events)
    _check_prefixes(_chains(events), mirrored)
    for event in events:
        if not _is_journalled(journal, event):
            journal.store.create(journal_key(event.sequence), event.text.encode())
    while (more := _read(journal, journal_key(len(events) + 1))) and more.comes_after(events[-1] if events else None):
        events.append(more)
        repository.add(more)
    chains = _chains(events)
    _check_prefixes(chains, mirrored)

    strays = [key for key in journal.store.keys(JOURNAL) if _sequence(key) > len(events)]
    lacking = [entry for account, entries in mirrored.items() for entry in entries[len(chains.get(account, ())) :]]
    if not strays and not lacking:
        return len(events) - held
    if doubted := by_another_key & {entry.account for entry in lacking}:
        raise VerificationError(
            f"{mirrors.store.url(mirror_key(min(doubted)))} is not signed by this worker's key, and has entries that "
            "the journal lacks. Whoever holds a retired key could have written them, so none was taken. Check that "
            "this is the right public store. Restore the journal or the ledger from a back-up; or, if the key that "
            "signed it never leaked, rebuild with that. Without one of these, what was spent cannot be recovered."
        )
    if not without_journal:
        raise LedgerError(
            f"The journal breaks off at {journal.store.url(journal_key(len(events) + 1))}, and more was recorded. "
            "Check that this is the right private store, or restore it from a back-up. If the journal is lost for "
            'good, "veilpress ledger rebuild --without-journal" takes the charges from the mirror alone.'
        )
    return len(events) - held + _salvage(repository, journal, lacking, strays)


def _salvage(repository: LedgerRepository, journal: Journal, lacking: list[Entry], strays: list[str]) -> int:
    """Go on past a break in the journal: with the mirrors' entries, and with whatever can be read after the break.

    Any mark may have been in the lost part. So no charge from before is ever drawn for again: see `Ledger.confirm`.
    """
    found = [event for key in strays if (event := _read(journal, key))]
    details = {event.entry: event.details for event in found if event.entry}
    entries = sorted({*lacking, *details}, key=lambda entry: (entry.position, entry.account))
    gap = repository.next("gap", "", None, None, {})
    repository.add(gap)
    for entry in entries:
        if not entry.follows(repository.head(entry.account)):
            raise VerificationError(f'The chain of "{entry.account}" cannot be joined at entry {entry.position}.')
        kept = {**details.get(entry, {}), "recovered": True}
        repository.add(repository.next(entry.fields["type"], entry.account, entry.release, entry, kept))
    private = [event for event in found if event.entry is None]
    for event in private:
        repository.add(repository.next(event.type, event.account, event.release, None, event.details))

    for key in strays:
        content = journal.store.get(key) or b""
        journal.store.put(f"{SET_ASIDE}{_sequence(key):010d}-{hashlib.sha256(content).hexdigest()[:16]}.json", content)
    # The gap is journalled before the strays go, so that a rebuild that is killed here cannot hide the loss.
    journal.store.put(journal_key(gap.sequence), gap.text.encode())
    for key in set(strays) - {journal_key(gap.sequence)}:
        journal.store.delete(key)
    return len(entries) + len(private)


def _checked_events(repository: LedgerRepository) -> list[Event]:
    """All events, if they form one chain and every other column and total follows from them."""
    events: list[Event] = []
    for row in repository.rows(EVENTS):
        try:
            event = Event.parse(row["text"])
            intact = event.comes_after(events[-1] if events else None) and event_row(event) == row
            if event.type == "charge":
                Charge.of(event)  # It must be readable before it is added up.
            elif event.type == "reservation":
                reserved_by(event)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            intact = False
        if not intact:
            raise VerificationError(f"The ledger's chain breaks at event {len(events) + 1}. {_START_AFRESH}")
        events.append(event)
    stored = repository.rows(TOTALS, "sequence <= :seen", seen=len(events))
    if {frozenset(row.items()) for row in stored} != {frozenset(row.items()) for row in running_totals(events)}:
        raise VerificationError(f"The ledger's totals are not the sums of its charges. {_START_AFRESH}")
    return events


def _chains(events: Iterable[Event]) -> dict[str, list[Entry]]:
    chains: dict[str, list[Entry]] = {}
    for event in events:
        if event.entry:
            chain = chains.setdefault(event.account, [])
            if not event.entry.follows(chain[-1].head if chain else Head()):
                raise VerificationError(f'The chain of "{event.account}" breaks at event {event.sequence}.')
            chain.append(event.entry)
    for chain in chains.values():
        check_allowance(chain)
    return chains


def _mirrored(mirrors: Mirrors) -> dict[str, list[Entry]]:
    keyring = read_keyring(mirrors.store, mirrors.signer().public)
    return {account: verify_mirror(content, account, keyring) for account, content in _contents(mirrors).items()}


def _claimed(mirrors: Mirrors) -> tuple[dict[str, list[Entry]], set[str]]:
    """Each account's entries, and the accounts whose mirror this key did not sign.

    Those entries are only ever compared with the ledger's, so a rebuild needs neither the index nor a lost key.
    """
    parsed = [Mirror.parse(content, account) for account, content in _contents(mirrors).items()]
    key = mirrors.signer().public
    return (
        {mirror.account: read_entries(mirror) for mirror in parsed},
        {mirror.account for mirror in parsed if not mirror.is_signed_by(key)},
    )


def _contents(mirrors: Mirrors) -> dict[str, bytes]:
    return {account: mirrors.store.get(mirror_key(account)) or b"" for account in mirrors.accounts()}


def _check_prefixes(chains: Mapping[str, list[Entry]], mirrored: Mapping[str, list[Entry]]) -> None:
    for account, entries in mirrored.items():
        for own, signed in zip(chains.get(account, ()), entries, strict=False):
            if own != signed:
                raise VerificationError(
                    f"Entry {signed.position} of {mirror_key(account)} is signed, and the ledger or its journal has "
                    f"another in its place. Check that the database and the stores belong together. {_START_AFRESH}"
                )


def _is_journalled(journal: Journal, event: Event) -> bool:
    key = journal_key(event.sequence)
    content = journal.store.get(key)
    if content not in (None, event.text.encode()):
        raise VerificationError(
            f"{journal.store.url(key)} is not the ledger's event {event.sequence}. If that file is damaged, delete it "
            f'and run "veilpress ledger rebuild". If another ledger wrote it, this one is wrong. {_START_AFRESH}'
        )
    return content is not None


def _read(journal: Journal, key: str) -> Event | None:
    with suppress(ValueError):
        return Event.parse(journal.store.get(key) or b"")
    return None


def _sequence(key: str) -> int:
    """0 for a file that is no part of the journal."""
    number = key.removeprefix(JOURNAL).removesuffix(".json")
    return int(number) if number.isdecimal() and key == journal_key(int(number)) else 0
