"""Fetching what `checks` needs, from a store that a publisher may be changing at the same time."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from veilpress.consumer import checks
from veilpress.consumer.checks import IndexHistory, Seen
from veilpress.errors import UsageError, VerificationError
from veilpress.formats.index import INDEX, SIGNATURE, Copy, Listing, claimed_number, copy_key
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.formats.mirror import Entry, Mirror, mirror_key, verify_mirror
from veilpress.signing.keyring import Keyring
from veilpress.signing.keys import PublicKey
from veilpress.stores import open_readable
from veilpress.stores.base import Readable

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")

_RELEASE = re.compile(r"(.+)/([a-z][a-z0-9_]*/[a-z][a-z0-9_]*/[0-9]{4}(?:Q[1-4]|-[0-9]{2})?/r[0-9]+)")


@dataclass(frozen=True)
class VerifiedRelease:
    """A release whose manifest holds. Each file is checked against it as it is read."""

    store: Readable
    folder: str
    """The start of its keys in the store."""
    manifest: Manifest
    listing: Listing | None = None

    @classmethod
    def alone(cls, store: Readable, path: str | None, keyring: Keyring) -> "VerifiedRelease":
        """Without a `path`, the store is the release's own folder."""
        folder = f"{path}/" if path else ""
        return cls(store, folder, checks.lone_manifest(*_signed_manifest(store, folder), path, keyring))

    def read(self, name: str) -> bytes:
        if name not in self.manifest.files:
            raise UsageError(f'{self.manifest.path} has no file "{name}".')
        return checks.checked_file(self.folder + name, self.store.get(self.folder + name), self.manifest.files[name])

    def table(self, name: str) -> "pa.Table":
        from veilpress.formats.parquet import from_parquet

        return from_parquet(self.read(f"{name}.parquet"))


class Repository:
    """A public store, with its index verified from the version `since`, or else from the one that is shown.

    It never goes back past a restart of the history.
    """

    def __init__(self, store: Readable, trusted: PublicKey, since: int | None = None, seen: Seen | None = None) -> None:
        self.store, self._trusted = store, trusted
        self._stored: list[bytes] = []
        content = store.get(INDEX)
        self._first = claimed_number(content) or 1
        self._advance(content)
        self._go_back(min(since or self._first, seen.number if seen else self._first))
        if seen:
            self.history.check_follows(seen, store.get(copy_key(seen.number)) if seen.number < self._first else None)

    def release(self, path: str) -> VerifiedRelease:
        index, keyring = self.history.index, self.history.keyring
        listing = index.find(path)
        if listing is None:
            return VerifiedRelease.alone(self.store, path, Keyring((keyring.current,)))
        if listing.lost:
            checks.check_standing(listing)
        manifest = checks.listed_manifest(*_signed_manifest(self.store, f"{path}/"), listing, index, keyring)
        return VerifiedRelease(self.store, f"{path}/", manifest, listing)

    def check_repeated(self, name: str) -> None:
        shown, content = self.shown, self.store.get(name)
        self._caught_up(lambda: self.history.check_repeated(name, content, shown))

    def mirror(self, account: str) -> list[Entry]:
        content, before = self.store.get(mirror_key(account)), self.history.index
        if content is None:
            raise VerificationError(f"{mirror_key(account)} is missing.")

        def verified() -> list[Entry]:
            entries = verify_mirror(content, account, self.history.keyring)
            checks.check_head(account, entries, before)
            checks.check_sealed(Mirror.parse(content, account), self.history)
            checks.check_listed(entries, self.shown)
            return entries

        return self._caught_up(verified)

    def _caught_up(self, check: Callable[[], T]) -> T:
        """What was read after the index may be newer than it, so a failure counts only against a newer reading."""
        try:
            return check()
        except VerificationError:
            self._advance(self.store.get(INDEX))
            return check()

    def _advance(self, content: bytes | None) -> None:
        self._stored += self._copies(self._first + len(self._stored))
        if content is None and not self._stored:
            raise VerificationError(
                f"There is no index at {self.store.url()}. Check the address; it may be that nothing is published yet."
            )
        if self._first + len(self._stored) <= max(claimed_number(content), self._first):
            missing = copy_key(self._first + len(self._stored))
            raise VerificationError(f"{missing} is missing: the store was rolled back, or {INDEX} was changed.")
        self.history = IndexHistory.verified(self._stored, self._first, self._trusted)
        self.shown = self.history.shown(content)

    def _go_back(self, number: int) -> None:
        first, previous = self._first, self.history.start.previous
        while self._first > number and previous is not None:
            self._first -= 1
            name = copy_key(self._first)
            self._stored.insert(0, checks.checked_file(name, self.store.get(name), previous))
            previous = Copy.parse(self._stored[0]).index.previous
        if self._first < first:
            self.history = IndexHistory.verified(self._stored, self._first, self._trusted)

    def _copies(self, first: int) -> Iterator[bytes]:
        for number in count(first):
            if (stored := self.store.get(copy_key(number))) is None:
                return
            yield stored
            if claimed_number(Copy.parse(stored).content) != number:
                return  # It will fail its check. Some web servers answer every address with the same page.


def locate(url: str | os.PathLike[str], options: Mapping[str, str] | None = None) -> tuple[Readable, str | None]:
    """The store that an address leads into, and the path of the release that it names, if it names one."""
    address = os.fspath(url)
    if "://" not in address:
        address = os.path.abspath(os.path.expanduser(address))
    address = re.sub(r"/(index\.html|index\.json|datapackage\.json)?([#?][^/]*)?$", "", address) or "/"
    found = _RELEASE.fullmatch(address)
    return (open_readable(found[1], options), found[2]) if found else (open_readable(address, options), None)


def trusted_key(key: str | os.PathLike[str]) -> PublicKey:
    """From a key file, or from its text."""
    if isinstance(key, str) and re.search(r"(^|\n)RW[A-Za-z0-9+/]{54}\s*$", key):
        return PublicKey.parse(key)
    try:
        return PublicKey.parse(Path(key).expanduser().read_text(errors="replace"), f"The file {key}")
    except OSError as error:
        shown = "The key" if len(str(key)) > 150 else f"The key file {key}"  # It may be a secret key's text.
        raise UsageError(f"{shown} cannot be read ({error.strerror}). Use the publisher's release.pub.") from None


def has_index(store: Readable) -> bool:
    return store.get(INDEX) is not None or store.get(copy_key(1)) is not None


def _signed_manifest(store: Readable, folder: str) -> tuple[bytes | None, bytes | None]:
    return store.get(folder + MANIFEST), store.get(folder + MANIFEST + SIGNATURE)
