"""Verifying every byte of a public store, or of one release."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from veilpress.consumer import checks
from veilpress.consumer.checks import Seen
from veilpress.consumer.repository import Repository, VerifiedRelease, has_index, locate, trusted_key
from veilpress.consumer.state import recall, remember
from veilpress.errors import VerificationError
from veilpress.formats.documents import now
from veilpress.formats.index import COPIES, INDEX, SIGNATURE, copy_key
from veilpress.formats.manifest import MANIFEST
from veilpress.formats.mirror import mirror_key
from veilpress.signing.keyring import Keyring
from veilpress.signing.keys import PublicKey
from veilpress.stores.base import DeniedError, Readable, Store


@dataclass(frozen=True)
class Verified:
    releases: Sequence[str]
    """The paths of the releases that were checked, the withdrawn ones too."""
    withdrawn: Sequence[str]
    key: PublicKey
    """The publisher's current key, as far as the store shows."""
    notes: Sequence[str]
    """What the signatures say nothing about."""
    seen: Seen | None = None
    expires: str | None = None


def verify(
    url: str | os.PathLike[str],
    key: str | os.PathLike[str],
    *,
    state: str | os.PathLike[str] | None = None,
    options: Mapping[str, str] | None = None,
) -> Verified:
    """Check a store, or the one release that the URL names, and raise a VerificationError unless all of it holds.

    `key` is the publisher's key file or its text, `state` a file in which to remember the index, and `options` are
    arguments for boto3's client.
    """
    trusted, seen = trusted_key(key), recall(state)
    store, path = locate(url, options)
    if path or store.get(MANIFEST) is not None:
        verified = verify_release(store, path, trusted, seen)
    else:
        verified = verify_store(store, trusted, now(), seen)
    if verified.seen:
        remember(state, verified.seen)
    return verified


def verify_store(store: Readable, trusted: PublicKey, moment: datetime, seen: Seen | None = None) -> Verified:
    present = store.keys() if isinstance(store, Store) else []
    repository = Repository(store, trusted, since=1, seen=seen)
    history = repository.history
    index = history.index
    copies = {copy_key(number + 1) for number in range(index.number)}
    if any(re.fullmatch(rf"{COPIES}[0-9]+\.signed", name) for name in set(present) - copies):
        raise VerificationError(f"{copy_key(index.number + 1)} is missing, and there are later versions of the index.")
    for name in (INDEX + SIGNATURE, *index.files):
        repository.check_repeated(name)
    unheaded = (found[1] for name in present if (found := re.fullmatch(r"ledger/([a-z][a-z0-9_]*)\.jsonl", name)))
    mirrors = {account: repository.mirror(account) for account in sorted({*index.ledgers, *unheaded})}
    for listing in (each for each in index.releases if not each.lost):
        release = repository.release(listing.path)
        checks.check_charged(release.manifest, mirrors.get(release.manifest.facts["charge"]["account"], ()))
        _check_files(release, present)
    checks.check_fresh(index, moment)
    covered = {INDEX, INDEX + SIGNATURE, *index.files, *copies, *map(mirror_key, mirrors)}
    folders = tuple(f"{listing.path}/" for listing in index.releases)
    others = [name for name in present if name not in covered and not name.startswith(folders)]
    notes = [
        f"The publisher has lost {each.path}, so its files were not checked." for each in index.releases if each.lost
    ]
    if history.start.number > 1:
        others = [name for name in others if not name.startswith("keys/")]  # Those of a key that was lost.
        notes.append(
            f"The publisher restarted the index's history at {history.start.signed}, with version "
            f"{history.start.number}, after a loss. Earlier versions were not checked."
        )
    return Verified(
        [listing.path for listing in index.releases],
        [listing.path for listing in index.releases if listing.withdrawn],
        history.keyring.current,
        notes + [f"The index does not cover {name!r}; it may be part of a release under way." for name in others],
        history.seen,
        index.expires,
    )


def verify_release(store: Readable, path: str | None, trusted: PublicKey, seen: Seen | None = None) -> Verified:
    """The index's expiry does not matter here."""
    release, repository = open_release(store, path, trusted, seen)
    _check_files(release, store.keys(release.folder) if isinstance(store, Store) else [])
    unlisted = [] if release.listing else ["No index lists this release, so it is not known whether it was withdrawn."]
    if repository is None:
        return Verified([release.manifest.path], [], trusted, unlisted)
    return Verified([release.manifest.path], [], repository.history.keyring.current, unlisted, repository.history.seen)


def open_release(
    store: Readable, path: str | None, trusted: PublicKey, seen: Seen | None
) -> tuple[VerifiedRelease, Repository | None]:
    """One release, held against the index and the ledger where the store has them."""
    if path is None or not (seen or _is_indexed(store, path, trusted)):
        return VerifiedRelease.alone(store, path, Keyring((trusted,))), None
    repository = Repository(store, trusted, seen=seen)
    return standing_release(repository, path), repository


def _is_indexed(store: Readable, path: str, trusted: PublicKey) -> bool:
    """A recipient of microdata may read only its own prefix. No index lists such a release, so nothing is missed."""
    try:
        return has_index(store)
    except DeniedError:
        if VerifiedRelease.alone(store, path, Keyring((trusted,))).manifest.facts["audience"] == "public":
            raise
        return False


def standing_release(repository: Repository, path: str) -> VerifiedRelease:
    release = repository.release(path)
    entries = repository.mirror(release.manifest.facts["charge"]["account"])
    checks.check_charged(release.manifest, entries)
    if release.listing:
        checks.check_standing(release.listing)
    return release


def _check_files(release: VerifiedRelease, present: Sequence[str]) -> None:
    """A withdrawn release's files may have been taken down. Those that are there must still be the signed ones."""
    withdrawn = release.listing and release.listing.withdrawn
    for name in release.manifest.files:
        if not withdrawn or release.store.get(release.folder + name) is not None:
            release.read(name)
    inside = [name.removeprefix(release.folder) for name in present if name.startswith(release.folder)]
    checks.check_nothing_added(release.manifest.path, inside, release.manifest)
