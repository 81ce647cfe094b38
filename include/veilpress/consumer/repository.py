"""Fetching what `checks` needs, from a store that a publisher may be changing at the same time."""

import codecs
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from veilpress.consumer import checks
from veilpress.consumer.checks import IndexHistory, Seen, StaleError, Start
from veilpress.errors import UsageError, VerificationError
from veilpress.formats.history import FEW_VERSIONS, HISTORY, History, Version
from veilpress.formats.index import INDEX, SIGNATURE, Copy, Listing, claimed_number, copy_key
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.formats.mirror import Entry, Mirror, mirror_key, verify_mirror
from veilpress.signing.keyring import Keyring
from veilpress.signing.keys import PublicKey
from veilpress.stores import open_readable
from veilpress.stores.base import Readable
from veilpress.stores.names import RELEASE_PATH

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")

_RELEASE = re.compile(rf"(.+)/({RELEASE_PATH})")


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

    It never goes back past a restart of the history. With `full`, it reads each version from its own file even if the
    history file has it.
    """

    def __init__(
        self,
        store: Readable,
        trusted: PublicKey,
        since: int | None = None,
        seen: Seen | None = None,
        *,
        full: bool = False,
    ) -> None:
        self.store, self._trusted, self._full = store, trusted, full
        self._stored: list[bytes] = []
        content = store.get(INDEX)
        self._first = claimed_number(content) or 1
        self._advance(content)
        self.start = self._go_back(min(since or self._first, seen.number if seen else self._first), seen)

    @property
    def seen(self) -> Seen:
        return Seen(self.history.index.number, self.history.copies[-1].sha256, self.start)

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
        shown, digest = self.shown, self.store.digest(name)
        if self.history.is_repeated(name, digest, shown):
            return
        self._advance(self.store.get(INDEX))  # It may be newer than the index that was read before it.
        if self.history.is_repeated(name, digest, shown):
            return
        if digest is None:
            raise StaleError(f"{name} is missing.")
        for version in self._earlier(1):
            if digest == checks.repeated(name, version.copy, version.index):
                raise StaleError(f"{name} is out of date: it belongs to the index of {version.index.signed}.")
        raise VerificationError(f"{name} is not what the index says it is.")

    def mirror(self, account: str) -> list[Entry]:
        content, before = self.store.get(mirror_key(account)), self.history.index
        if content is None:
            raise StaleError(f"{mirror_key(account)} is missing.")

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
                f"There is no index at {self.store.url()}. Give the address of the whole store, where index.json is, "
                "or of one release, such as .../2024Q1/r1. If it is right, nothing is published yet."
            )
        if self._first + len(self._stored) <= max(claimed_number(content), self._first):
            missing = copy_key(self._first + len(self._stored))
            raise StaleError(f"{missing} is missing: the store was rolled back, or {INDEX} was changed.")
        self.history = IndexHistory.verified(self._stored, self._first, self._trusted)
        self.shown = self.history.shown(content)

    def _go_back(self, number: int, seen: Seen | None) -> Start | None:
        """Where the history starts, if all of it is now verified, by this run or by those that `seen` stands for."""
        digests = {copy.index.number: copy.sha256 for copy in self.history.copies}
        oldest = self.history.copies[0].index
        for version in self._earlier(number):
            oldest, digests[version.index.number] = version.index, version.sha256
        if seen and seen.number < oldest.number:  # It is from before a restart.
            copy = Copy.parse(self.store.get(copy_key(seen.number)) or b"")
            checks.check_still_there(seen, copy.sha256, self.history.index)
            checks.check_only_adds(copy.index, oldest)
        elif seen:
            checks.check_still_there(seen, digests.get(seen.number), self.history.index)
        if oldest.previous is None or oldest.number == 1:
            return Start(oldest.number, oldest.signed)
        return seen.start if seen else None

    def _earlier(self, number: int) -> Iterator[Version]:
        """The verified versions before the first that was read, back to this one. Only one is held at a time."""
        version = Version.of(self.history.copies[0])
        stored = self.store.get(HISTORY) if version.index.number - number >= FEW_VERSIONS else None
        history = None if stored is None else History.parse(stored)
        while version.index.number > number and version.index.previous is not None:
            if history and history.number == version.index.number and history.sha256 != version.sha256:
                raise StaleError(f"{HISTORY} is not the history of this index.")
            name, packed = copy_key(version.index.number - 1), history.before(version) if history else None
            if packed is None:
                version = checks.version_before(version, name, self.store.get(name))
            else:
                version = checks.version_before(version, f"Version {version.index.number - 1} in {HISTORY}", packed)
                if self._full:
                    checks.checked_file(name, self.store.get(name), version.sha256)
            yield version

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
        address = os.path.abspath(os.path.expanduser(address)).replace(os.sep, "/")
    elif not address.lower().startswith("s3://"):
        address = re.split("[#?]", address)[0]  # A page keeps its search there.
    address = re.sub(r"/(index\.html|index\.json|datapackage\.json)?([#?][^/]*)?$", "", address)
    if not os.path.splitdrive(address)[1]:  # The root of a disk.
        address += "/"
    found = _RELEASE.fullmatch(address)
    return (open_readable(found[1], options), found[2]) if found else (open_readable(address, options), None)


def trusted_key(key: str | os.PathLike[str]) -> PublicKey:
    """From a key file, or from its text."""
    if isinstance(key, str) and re.search(r"(^|\n)RW[A-Za-z0-9+/]{54}\s*$", key):
        return PublicKey.parse(key)
    try:
        content = Path(key).expanduser().read_bytes()
    except OSError as error:
        shown = "The key" if len(str(key)) > 150 else f"The key file {key}"  # It may be a secret key's text.
        raise UsageError(f"{shown} cannot be read ({error.strerror}). Use the publisher's release.pub.") from None
    # Windows PowerShell's ">" writes UTF-16, and Notepad may put a mark before UTF-8.
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return PublicKey.parse(content.decode(encoding, errors="replace"), f"The file {key}")


def has_index(store: Readable) -> bool:
    return store.get(INDEX) is not None or store.get(copy_key(1)) is not None


def _signed_manifest(store: Readable, folder: str) -> tuple[bytes | None, bytes | None]:
    return store.get(folder + MANIFEST), store.get(folder + MANIFEST + SIGNATURE)
