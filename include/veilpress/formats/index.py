"""The index: every release, each ledger's head, the chain of keys and an expiry. Nothing here does I/O.

Each version is kept for good as a *copy*: one object that holds the index and then its signature, so that it is
written whole or not at all. A version holds the hash of the copy before it. `index.json` and its signature repeat the
latest copy's two parts.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from veilpress.errors import VerificationError
from veilpress.formats.documents import FORMAT, encode, readable, sha256
from veilpress.signing.keyring import Keyring, Link
from veilpress.signing.keys import PublicKey, Signer

INDEX = "index.json"
SIGNATURE = ".minisig"
COPIES = "index/"
LIFETIME = timedelta(days=14)


@dataclass(frozen=True)
class Listing:
    """One release in the index."""

    path: str
    dataset: str
    product: str
    period: str
    revision: int
    kind: str
    title: str
    product_title: str
    tables: Sequence[str]
    created: str
    sha256: str
    """Of its manifest."""
    signed_by: str
    withdrawn: Mapping[str, str] | None = None
    """The `time`, and a `notice` for readers. With `lost`, the time when the publisher gave up its files."""

    @property
    def lost(self) -> bool:
        return bool(self.withdrawn and self.withdrawn.get("lost"))


@dataclass(frozen=True)
class Index:
    number: int = 0
    previous: str | None = None
    """None in the first version, and in one that restarts the history after a version or the key was lost."""
    signed: str = ""
    expires: str = ""
    keys: Sequence[Link] = ()
    ledgers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By account, the `length` of its mirror and the `hash` of that line."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that belongs to no release: the catalogue and the public keys."""
    releases: Sequence[Listing] = ()
    """In the order of publication."""

    def find(self, path: str) -> Listing | None:
        return next((listing for listing in self.releases if listing.path == path), None)

    def last(self, dataset: str, product: str) -> Listing | None:
        """The end of a product's chain of manifests."""
        backwards = reversed(self.releases)
        return next((each for each in backwards if (each.dataset, each.product) == (dataset, product)), None)

    def before(self, listing: Listing) -> Listing | None:
        """The release whose manifest this one's follows."""
        return Index(releases=self.releases[: self.releases.index(listing)]).last(listing.dataset, listing.product)

    def may_follow(self, listing: Listing) -> list[Mapping[str, str] | None]:
        """What a manifest may name as the one before it. Where a lost release stood in the chain cannot be shown."""
        kept = Index(releases=[each for each in self.releases if not each.lost]).before(listing)
        product = (listing.dataset, listing.product)
        lost = [each for each in self.releases if each.lost and (each.dataset, each.product) == product]
        return [{"path": each.path, "sha256": each.sha256} if each else None for each in (kept, *lost)]


@dataclass(frozen=True)
class Copy:
    """A version of the index as it is stored. It is trusted only after `keyring`, or through a later copy's hash."""

    content: bytes
    signature: bytes

    @classmethod
    def of(cls, index: Index, signer: Signer) -> "Copy":
        content = encode({"format": FORMAT, **asdict(index)})
        return cls(content, signer.sign(content, INDEX))

    @classmethod
    def parse(cls, stored: bytes) -> "Copy":
        content, start, rest = stored.rpartition(b"untrusted comment: ")
        return cls(content, start + rest)

    @property
    def stored(self) -> bytes:
        return self.content + self.signature

    @property
    def sha256(self) -> str:
        return sha256(self.stored)

    @cached_property
    def index(self) -> Index:
        fields = {name: value for name, value in readable(json.loads(self.content), INDEX).items() if name != "format"}
        fields["releases"] = tuple(Listing(**listing) for listing in fields["releases"])
        return Index(**fields)

    def keyring(self, trusted: PublicKey, number: int) -> Keyring:
        """Check that this is the version `number`, signed by the last of a chain of keys that holds the trusted one."""
        try:
            links = json.loads(self.content)["keys"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise VerificationError(f"{copy_key(number)} is damaged.") from None
        keyring = Keyring.following(links, trusted)
        if not keyring.current.signed(self.content, self.signature, INDEX):
            raise VerificationError(f"{copy_key(number)} is not signed by the current key, {keyring.current.id}.")
        if self.index.number != number:
            raise VerificationError(f"{copy_key(number)} holds another version of the index.")
        return keyring


def copy_key(number: int) -> str:
    return f"{COPIES}{number:08d}.signed"


def claimed_number(content: bytes | None) -> int:
    """Which version an unverified `index.json` says it is, or 0."""
    try:
        number = json.loads(content or b"")["number"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return 0
    return number if type(number) is int and 0 < number < 10**8 else 0
