"""What a consumer may believe, as functions of bytes. Nothing here does I/O or reads the clock.

Trust starts at one key, any of the publisher's chain, and runs one way:

1. The latest index is signed by the chain's last key. A retired key can sign no index.
2. Each index holds the hash of the one before, and only adds to it: releases, withdrawals, keys and ledger lines.
   A version that holds no such hash restarts the history, and must only add to the one that a consumer last saw.
3. The index holds the hash of each manifest and of the catalogue, and a manifest those of its release's files.
4. A mirror reaches the index's head, and the index has each publication and withdrawal that the mirror has.
   Only the current key can sign a mirror past that head.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

from veilpress.consumer import allowances
from veilpress.errors import VerificationError
from veilpress.formats.documents import sha256
from veilpress.formats.history import Version
from veilpress.formats.index import INDEX, SIGNATURE, Copy, Index, Listing, copy_key
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.formats.mirror import Entry, Mirror
from veilpress.signing.keyring import Keyring
from veilpress.signing.keys import PublicKey


class StaleError(VerificationError):
    """What was read is old or absent, not forged. A rollback would explain it, and so would a cache."""


@dataclass(frozen=True)
class Start:
    """The version with which the index's history starts: the first, or a restart."""

    number: int
    signed: str


@dataclass(frozen=True)
class Seen:
    """The latest version of the index that a consumer has verified."""

    number: int
    sha256: str
    start: Start | None = None
    """Set if every version since that one has been verified too."""


@dataclass(frozen=True)
class IndexHistory:
    """An unbroken run of verified versions of the index, up to the latest."""

    copies: Sequence[Copy]
    keyring: Keyring

    @classmethod
    def verified(cls, stored: Sequence[bytes], first: int, trusted: PublicKey) -> "IndexHistory":
        copies = [Copy.parse(each) for each in stored]
        keyring = copies[-1].keyring(trusted, first + len(copies) - 1)
        for number, (earlier, later) in reversed(list(enumerate(pairwise(copies), first))):
            if later.index.previous != earlier.sha256:
                fault = VerificationError if later.index.previous else StaleError  # It was shown before a restart.
                raise fault(f"{copy_key(number)} is not the version that the next one follows.")
            check_only_adds(earlier.index, later.index)
        return cls(copies, keyring)

    @property
    def index(self) -> Index:
        return self.copies[-1].index

    def shown(self, content: bytes | None) -> Index:
        """The version that `index.json` holds. It lags while a publisher works, and before the first it is absent."""
        if content is None and len(self.copies) == self.index.number:
            return Index()
        for copy in self.copies:
            if copy.content == content:
                return copy.index
        raise VerificationError(f"{INDEX} is not one of the signed versions of the index.")

    def is_repeated(self, name: str, digest: str | None, shown: Index) -> bool:
        """Whether a file that repeats the index is that of the shown version, or of a later one."""
        allowed = (repeated(name, copy, copy.index) for copy in self.copies if copy.index.number >= shown.number)
        return (digest is None and not shown.number) or digest in allowed


def repeated(name: str, copy: Copy, index: Index) -> str | None:
    """The SHA-256 that a version gives to its own signature, or to a file that belongs to no release."""
    return sha256(copy.signature) if name == INDEX + SIGNATURE else index.files.get(name)


def version_before(later: Version, name: str, stored: bytes | None) -> Version:
    """`name` says where the bytes came from."""
    earlier = later.before(checked_file(name, stored, str(later.index.previous)))
    if earlier.index.number != later.index.number - 1:
        raise VerificationError(f"{name} holds another version of the index.")
    check_only_adds(earlier.index, later.index)
    return earlier


def check_still_there(seen: Seen, digest: str | None, latest: Index) -> None:
    """`digest` is that of the store's version with the same number."""
    if digest != seen.sha256:
        raise (StaleError if seen.number > latest.number else VerificationError)(
            f"The store was rolled back or replaced: it no longer has the version {seen.number} of the index that was "
            "seen here before."
        )


def check_fresh(index: Index, moment: datetime) -> None:
    if moment >= datetime.fromisoformat(index.expires):
        raise StaleError(
            f"The index expired at {index.expires}, so it may hide later releases and withdrawals. Ask the publisher "
            "to renew it. One release can still be verified by its own path."
        )


def listed_manifest(
    content: bytes | None, signature: bytes | None, listing: Listing, index: Index, keyring: Keyring
) -> Manifest:
    manifest = Manifest(checked_file(f"{listing.path}/{MANIFEST}", content, listing.sha256))
    if _signer(manifest, signature, listing.path, keyring).id != listing.signed_by:
        raise VerificationError(f"{listing.path} is signed by another key than the index says.")
    if manifest.facts["previous"] not in index.may_follow(listing):
        raise VerificationError(f"{listing.path} does not follow the release that the index lists before it.")
    return manifest


def lone_manifest(content: bytes | None, signature: bytes | None, path: str | None, keyring: Keyring) -> Manifest:
    """A manifest that no index vouches for. Without a `path`, it is taken for the release that it says it is."""
    if content is None:
        raise StaleError(f"There is no {MANIFEST} for {path}. Check the address.")
    manifest = Manifest(content)
    _signer(manifest, signature, path or manifest.path, keyring)
    return manifest


def checked_file(name: str, content: bytes | None, digest: str) -> bytes:
    check_digest(name, None if content is None else sha256(content), digest)
    return content or b""


def check_digest(name: str, found: str | None, signed: str) -> None:
    if found is None:
        raise StaleError(f"{name} is missing.")
    if found != signed:
        raise VerificationError(f"{name} has been changed: its SHA-256 is not the one that was signed.")


def check_head(account: str, entries: Sequence[Entry], index: Index) -> None:
    head = index.ledgers.get(account)
    if head and not _holds(entries, head["length"], head["hash"]):
        fault = StaleError if len(entries) < head["length"] else VerificationError
        raise fault(f'The mirror of "{account}" was cut short or replaced: it lacks the head in the index.')


def check_sealed(mirror: Mirror, history: IndexHistory) -> None:
    head = history.index.ledgers.get(mirror.account, {})
    if mirror.head.length > head.get("length", 0) and not mirror.is_signed_by(history.keyring.current):
        raise VerificationError(f'The mirror of "{mirror.account}" has lines that only a retired key vouches for.')


def check_listed(entries: Sequence[Entry], index: Index) -> None:
    """A mirror may be ahead of the index in its charges, but not in its publications and withdrawals."""
    listings = {listing.path: listing for listing in index.releases}
    for entry in entries:
        listing = listings.get(str(entry.release))
        if entry.listed_manifest and (listing is None or listing.sha256 != entry.listed_manifest):
            raise (VerificationError if listing else StaleError)(
                f"The ledger says that {entry.release} was published, and the index does not list that release. It "
                "was dropped or swapped, or the index was rolled back."
            )
        if entry.type == "withdrawal" and listing and not listing.withdrawn:
            raise StaleError(
                f"The ledger says that {entry.release} was withdrawn, and the index does not. It was rolled back."
            )


def check_charged(manifest: Manifest, entries: Sequence[Entry]) -> None:
    charge = manifest.facts["charge"]
    position = charge["position"]
    if not _holds(entries, position, charge["hash"]) or str(entries[position - 1].release) != manifest.path:
        fault = StaleError if len(entries) < position else VerificationError
        raise fault(f'The mirror of "{charge["account"]}" does not hold the charge for {manifest.path}.')
    allowances.check_stated(manifest, entries)


def check_standing(listing: Listing) -> None:
    if withdrawal := listing.withdrawn:
        raise VerificationError(f"{listing.path} was withdrawn at {withdrawal['time']}. {withdrawal['notice']}".strip())


def check_nothing_added(path: str, names: Iterable[str], manifest: Manifest) -> None:
    signed = {MANIFEST, MANIFEST + SIGNATURE, *manifest.files}
    for name in names:
        if name not in signed and not name.rpartition("/")[2].startswith("."):
            raise VerificationError(f"{path} holds the file {name!r}, which its manifest does not list.")


def _holds(entries: Sequence[Entry], position: int, digest: str) -> bool:
    return position == 0 or (position <= len(entries) and entries[position - 1].hash == digest)


def _signer(manifest: Manifest, signature: bytes | None, path: str, keyring: Keyring) -> PublicKey:
    if signature is None:
        raise StaleError(f"{path}/{MANIFEST}{SIGNATURE} is missing.")
    return keyring.verify(manifest.content, signature, f"{path}/{MANIFEST}")


def check_only_adds(earlier: Index, later: Index) -> None:
    where = f"Version {later.number} of the index"
    if list(later.keys[: len(earlier.keys)]) != list(earlier.keys):
        raise VerificationError(f"{where} goes back to a retired key.")
    if len(later.releases) < len(earlier.releases):
        raise VerificationError(f"{where} drops a release.")
    is_renewal = earlier.releases is later.releases
    for was, stands in () if is_renewal else zip(earlier.releases, later.releases, strict=False):
        may_change = was.withdrawn is None or (stands.lost and not was.lost)
        if was != stands and was != (replace(stands, withdrawn=was.withdrawn) if may_change else stands):
            raise VerificationError(f"{where} drops, swaps or reinstates {was.path}.")
    for account, head in earlier.ledgers.items():
        if later.ledgers.get(account, {}).get("length", 0) < head["length"]:
            raise VerificationError(f'{where} takes back lines of the ledger of "{account}".')
