"""Verifying every byte of a public store, or of one release."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from veilpress.consumer import allowances, checks
from veilpress.consumer.caches import past_caches
from veilpress.consumer.checks import Seen
from veilpress.consumer.repository import Repository, VerifiedRelease, has_index, locate, trusted_key
from veilpress.consumer.rereading import Known, Rereader
from veilpress.consumer.state import State, recall, remember
from veilpress.errors import VerificationError
from veilpress.formats.documents import now
from veilpress.formats.history import HISTORY
from veilpress.formats.index import COPIES, INDEX, SIGNATURE, copy_key
from veilpress.formats.manifest import MANIFEST
from veilpress.formats.mirror import mirror_key
from veilpress.signing.keyring import Keyring
from veilpress.signing.keys import PublicKey
from veilpress.stores.base import DeniedError, Listable, Readable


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
    allowances: Sequence[str] = ()
    """The guarantee of each account that has an allowance, in words."""


def verify(
    url: str | os.PathLike[str],
    key: str | os.PathLike[str],
    *,
    state: str | os.PathLike[str] | None = None,
    options: Mapping[str, str] | None = None,
    full: bool = False,
) -> Verified:
    """Check a store, or the one release that the URL names, and raise a VerificationError unless all of it holds.

    `key` is the publisher's key file or its text, `state` a file in which to remember the store, and `options` are
    arguments for boto3's client. With `full`, every file is downloaded, each old version of the index too.
    """
    trusted, before = trusted_key(key), recall(state)
    store, path = locate(url, options)
    known = {} if full else before.files

    def check() -> Verified:
        if path or store.get(MANIFEST) is not None:
            return verify_release(store, path, trusted, before.seen, known=known)
        return verify_store(store, trusted, now(), before.seen, known=known, full=full)

    verified, notes = past_caches(store, check)
    remember(state, State(verified.seen, known))
    return replace(verified, notes=[*verified.notes, *notes])


def verify_store(
    store: Readable,
    trusted: PublicKey,
    moment: datetime,
    seen: Seen | None = None,
    *,
    known: dict[str, Known] | None = None,
    full: bool = False,
) -> Verified:
    present = store.keys() if isinstance(store, Listable) else []
    since = seen.number if seen and seen.start and not full else 1
    repository = Repository(store if known is None else Rereader(store, known), trusted, since, seen, full=full)
    history, start = repository.history, repository.start
    assert start is not None
    index, seen_now = history.index, repository.seen
    copies = {copy_key(number + 1) for number in range(index.number)}
    if any(re.fullmatch(rf"{COPIES}[0-9]+\.signed", name) for name in set(present) - copies):
        raise VerificationError(f"{copy_key(index.number + 1)} is missing, and there are later versions of the index.")
    if present:
        _check_versions_kept(store, range(start.number, index.number + 1), set(present))
    for name in (INDEX + SIGNATURE, *index.files):
        repository.check_repeated(name)
    unheaded = (found[1] for name in present if (found := re.fullmatch(r"ledger/([a-z][a-z0-9_]*)\.jsonl", name)))
    mirrors = {account: repository.mirror(account) for account in sorted({*index.ledgers, *unheaded})}
    for listing in (each for each in index.releases if not each.lost):
        release = repository.release(listing.path)
        checks.check_charged(release.manifest, mirrors.get(release.manifest.facts["charge"]["account"], ()))
        _check_files(release, present)
    checks.check_fresh(index, moment)
    covered = {INDEX, INDEX + SIGNATURE, HISTORY, *index.files, *copies, *map(mirror_key, mirrors)}
    folders = tuple(f"{listing.path}/" for listing in index.releases)
    others = [name for name in present if name not in covered and not name.startswith(folders)]
    notes = [
        f"The publisher has lost {each.path}, so its files were not checked." for each in index.releases if each.lost
    ]
    if start.number > 1:
        others = [name for name in others if not name.startswith("keys/")]  # Those of a key that was lost.
        notes.append(
            f"The publisher restarted the index's history at {start.signed}, with version "
            f"{start.number}, after a loss. Earlier versions were not checked."
        )
    return Verified(
        [listing.path for listing in index.releases],
        [listing.path for listing in index.releases if listing.withdrawn],
        history.keyring.current,
        notes + [f"The index does not cover {name!r}; it may be part of a release under way." for name in others],
        seen_now,
        index.expires,
        [said for entries in mirrors.values() for said in allowances.of_account(entries)],
    )


def verify_release(
    store: Readable,
    path: str | None,
    trusted: PublicKey,
    seen: Seen | None = None,
    *,
    known: dict[str, Known] | None = None,
) -> Verified:
    """The index's expiry does not matter here."""
    release, repository = open_release(store if known is None else Rereader(store, known), path, trusted, seen)
    _check_files(release, store.keys(release.folder) if isinstance(store, Listable) else [])
    unlisted = [] if release.listing else ["No index lists this release, so it is not known whether it was withdrawn."]
    key, seen_now = (repository.history.keyring.current, repository.seen) if repository else (trusted, None)
    return Verified(
        [release.manifest.path], [], key, unlisted, seen_now, allowances=allowances.of_release(release.manifest)
    )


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


def _check_versions_kept(store: Readable, numbers: range, listed: set[str]) -> None:
    """The history file may have stood in for them. One that is not listed may be newer than the listing."""
    for name in map(copy_key, numbers):
        if name not in listed and store.get(name) is None:
            raise VerificationError(f"{name} is missing.")


def _check_files(release: VerifiedRelease, present: Sequence[str]) -> None:
    """A withdrawn release's files may have been taken down. Those that are there must still be the signed ones."""
    withdrawn = release.listing and release.listing.withdrawn
    for name, signed in release.manifest.files.items():
        found = release.store.digest(release.folder + name)
        if found or not withdrawn:
            checks.check_digest(release.folder + name, found, signed)
    inside = [name.removeprefix(release.folder) for name in present if name.startswith(release.folder)]
    checks.check_nothing_added(release.manifest.path, inside, release.manifest)
