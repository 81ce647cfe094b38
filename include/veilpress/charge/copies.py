"""The ledger's two copies outside its database: the private journal and the public mirrors.

An event is committed, then journalled, then mirrored, each in order. So a copy is always a prefix of the ledger, and
whoever comes next can finish what a killed writer began. A copy that holds more than the ledger proves that the ledger
has forgotten something. To see that without a lock, the copy is read before the ledger.
"""

import json
from collections.abc import Callable
from contextlib import suppress

from veilpress.charge.identity import Identity, not_the_store
from veilpress.charge.repository import LedgerRepository
from veilpress.errors import LedgerError, VerificationError
from veilpress.formats.mirror import FOLDER, Head, Mirror, body_of, mirror_key
from veilpress.signing.keyring import Keyring, read_keyring
from veilpress.signing.keys import PublicKey, Signer
from veilpress.stores.base import Store

JOURNAL = "journal/"


def journal_key(sequence: int) -> str:
    return f"{JOURNAL}{sequence:010d}.json"


class NeedsRebuildError(LedgerError):
    """A part of the deployment has gone back in time."""


class LedgerBehindError(NeedsRebuildError):
    """That part is the ledger."""


def behind(copy: str) -> LedgerError:
    return LedgerBehindError(
        f"The ledger is behind {copy}: it was deleted, emptied or restored from an old copy, or this is the wrong "
        'database. Nothing is released until it is whole again. Run "veilpress ledger rebuild".'
    )


def diverged(copy: str) -> LedgerError:
    return LedgerError(
        f"The ledger and {copy} tell different histories: one was changed, or two ledgers share a store. Nothing is "
        'released until they agree. Run "veilpress ledger verify" to see where they part.'
    )


class Journal:
    """One object for each event, written once."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def check(self, repository: LedgerRepository) -> None:
        last = repository.last()
        length = last.sequence if last else 0
        if self.store.exists(journal_key(length + 1)) and not repository.any(sequence=length + 1):
            raise behind(f"its journal in {self.store.url(JOURNAL)}")
        if last and self.store.get(journal_key(length)) not in (None, last.text.encode()):
            raise diverged(self.store.url(journal_key(length)))

    def catch_up(self, repository: LedgerRepository) -> None:
        last = repository.last()
        kept = last.sequence if last else 0
        while kept and not self.store.exists(journal_key(kept)):
            kept -= 1
        # The last event that is there is compared too: its hash stands for all before it.
        for event in repository.events("sequence >= :kept", kept=kept):
            key, content = journal_key(event.sequence), event.text.encode()
            if self.store.settle(key, content) != content:
                raise diverged(self.store.url(key))


class Mirrors:
    def __init__(self, store: Store, signer: Callable[[], Signer]) -> None:
        self.store, self.signer = store, signer
        self._verified: tuple[bytes, PublicKey, Mirror] | None = None

    def accounts(self) -> list[str]:
        names = (key.removeprefix(FOLDER) for key in self.store.keys(FOLDER))
        return [name.removesuffix(".jsonl") for name in names if name.endswith(".jsonl") and "/" not in name]

    def check(self, repository: LedgerRepository) -> None:
        for account in self.accounts():
            if (content := self.store.get(mirror_key(account))) is not None:
                self._prefix(repository, account, content)

    def check_index(self, repository: LedgerRepository) -> None:
        """The index names each mirror's length, and so remembers a mirror that was lost along with the ledger."""
        try:
            heads = json.loads(self.store.get("index.json") or b"")["ledgers"]
            lengths = {account: int(head["length"]) for account, head in heads.items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            return  # There is none yet, or it is damaged, which publishing reports.
        for account, length in lengths.items():
            if repository.head(account).length < length:
                raise LedgerError(
                    f'{self.store.url("index.json")} knows of more entries for "{account}" than the ledger and its '
                    f"mirror hold. Nothing is released until they are back. Restore {mirror_key(account)} or the "
                    'private store\'s journal from a back-up, and run "veilpress ledger rebuild".'
                )

    def catch_up(self, repository: LedgerRepository, journal: Journal, account: str) -> Head:
        """Sign all of an account's entries into its mirror, and say where it then ends."""
        key, signer = mirror_key(account), self.signer()
        while True:
            content, mirror, signed = self.intact(repository, account)
            new = repository.entries(account, after=mirror.head.length)
            journal.catch_up(repository)
            if signed and not new:
                return mirror.head
            # After a rotation the new key signs a mirror afresh, and a worker with the old key leaves it alone.
            keyring = self._keyring(signer)
            if not new and (keyring is None or keyring.current != signer.public):
                return mirror.head
            if keyring:
                keyring.check_current(signer.public)
            if self.store.swap(key, content, mirror.sealed_with(body_of(new), signer)):
                return new[-1].head if new else mirror.head

    def intact(self, repository: LedgerRepository, account: str) -> tuple[bytes | None, Mirror, bool]:
        """A mirror whose every entry is the ledger's: its bytes, its parts, and whether this key signed it."""
        content, key = self.store.get(mirror_key(account)), self.signer().public
        if content is None:
            return None, Mirror.empty(account), True
        mirror = self._prefix(repository, account, content)
        # Comparing a long mirror with the one that was just verified is quicker than hashing it again.
        if (verified := self._verified) and verified[:2] == (content, key):
            return content, verified[2], True
        if signed := mirror.is_signed_by(key):
            self._verified = (content, key, mirror)
        elif not body_of(repository.entries(account)).startswith(mirror.body):
            raise self._damaged(account)
        return content, mirror, signed

    def _prefix(self, repository: LedgerRepository, account: str, content: bytes) -> Mirror:
        where = f"its mirror {self.store.url(mirror_key(account))}"
        try:
            mirror = Mirror.parse(content, account)
        except VerificationError:
            raise self._damaged(account) from None
        event = repository.any(account=account, position=min(max(mirror.head.length, 0), 2**31 - 1))
        if event is None or event.entry is None:
            raise behind(where)
        if event.entry.head != mirror.head:
            raise diverged(where)
        return mirror

    def _keyring(self, signer: Signer) -> Keyring | None:
        """None if the index is damaged or is another publisher's, which publishing reports."""
        with suppress(VerificationError):
            return read_keyring(self.store, signer.public)
        return None

    def _damaged(self, account: str) -> LedgerError:
        return LedgerError(
            f"The mirror {self.store.url(mirror_key(account))} is damaged, so nothing shows that the ledger is whole. "
            'Restore it from a back-up, or delete it and run "veilpress ledger rebuild".'
        )


def check_copies(repository: LedgerRepository, journal: Journal, mirrors: Mirrors | None = None) -> None:
    """Fail if catching up would write the ledger's copies into a wrong store, or hide that a store went back in time.

    A killed writer leaves the copies a little behind. But a charge is in both before a round of it is marked or it is
    published, so a copy that lacks such a charge has lost it.
    """
    identity = Identity.read(repository)
    if identity:
        identity.check_label("private", journal.store)
    if identity and mirrors:
        identity.check_place("public", mirrors.store)
    progress = [event for type in ("round", "publication") if (event := repository.last(type=type))]
    if not progress:
        return
    release = max(progress, key=lambda event: event.sequence).release
    assert release is not None
    for charge in repository.about(release, "charge"):
        if journal.store.exists(journal_key(charge.sequence)):
            continue
        if identity is None and not journal.store.exists(journal_key(1)):
            raise not_the_store("private", journal.store, None)
        raise NeedsRebuildError(
            f"The private store {journal.store.url()} is older than the ledger: it has no record of {release}. If "
            'it was restored from a back-up, run "veilpress ledger rebuild", which says what is lost.'
        )
    if mirrors and not mirrors.accounts():
        raise not_the_store("public", mirrors.store, identity)
