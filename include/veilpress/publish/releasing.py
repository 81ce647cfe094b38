"""Publishing, withdrawing and renewing. Each may be killed at any instant, or run twice at once.

A release goes out as its files, then the signature, then the manifest, then the index, and last the ledger's record.
Each of these names only what is already in place, so nobody sees half a release, and a mirror that is ahead of the
index proves a rollback.
"""

from dataclasses import replace

from veilpress.charge.identity import variable
from veilpress.errors import LedgerError, UsageError, VerificationError
from veilpress.formats.documents import now, sha256, stamp
from veilpress.formats.index import SIGNATURE, Index
from veilpress.formats.manifest import MANIFEST
from veilpress.home import Home
from veilpress.progress import log
from veilpress.publish.committing import commit, current_index, show
from veilpress.publish.frozen import frozen_file, read_frozen
from veilpress.publish.keys import check_has_key
from veilpress.publish.restoring import Restored, check_whole, lost_releases, restore, shortfall
from veilpress.publish.result import Audience
from veilpress.publish.sealing import Seal, seal_after, seal_alone, seal_of, seals_of, waiting_seal
from veilpress.publish.site.pages import PAGE
from veilpress.spec.release_id import ReleaseId
from veilpress.stores import open_store
from veilpress.stores.base import Store


def check_publishable(home: Home, audience: Audience) -> None:
    """Fail now, before the charge, for all that would keep a release from going out."""
    check_has_key(home)
    check_placement(home, audience)
    home.ledger.check_stores()
    for role in {"private", "public", audience}:
        home.store(role).check()
    check_whole(home)


def check_next_in_turn(home: Home, release: ReleaseId) -> None:
    """Fail if an unfinished release of the same product, which goes out first, has lost a file."""
    seal = waiting_seal(home, current_index(home), release)
    if seal and home.ledger.withdrawal(seal.release) is None:
        for name, digest in seal.manifest.files.items():
            if name != PAGE:
                frozen_file(home.private, seal.release, digest)


def check_placement(home: Home, audience: Audience) -> None:
    """Fail if anything secret lies inside the public store."""
    for role in ("private", *(["restricted"] if audience == "restricted" else [])):
        if home.store(role).lies_in(home.public):
            raise UsageError(
                f"The {role} store {home.store(role).url()} lies inside the public one, where anyone could read "
                f"it. Give it another place with {variable(role)}."
            )
    if not home.signing_key and open_store(str(home.folder / "keys")).lies_in(home.public):
        raise UsageError(f"The signing key lies inside the public store {home.public.url()}. Move one of them.")


def publish_release(home: Home, release: ReleaseId) -> str:
    """Sign and upload a frozen release, and say where it is. Doing it again only puts back what is missing."""
    audience = read_frozen(home.private, release).audience
    store, index = home.store(audience), current_index(home)
    listing = index.find(release.path)
    if home.ledger.withdrawal(release) is not None or (listing and listing.withdrawn):
        raise LedgerError(
            f"{release} was withdrawn, so it is not published again. Pay for --revision {release.revision + 1}."
        )
    if audience != "public":
        seal = seal_alone(home, release)
        _upload(home, store, seal)
        home.ledger.record_published(release, seal.listing.sha256, listed=False)
    elif listing:
        if (kept := seal_of(home, index, listing)) and kept.listing == listing:
            _upload(home, store, kept, listed=True)
        show(home.public, home.signer)
        home.ledger.record_published(release, listing.sha256)
    else:
        check_whole(home)
        _list_in_turn(home, index, release)
    return store.url(release.path)


def withdraw(home: Home, release: ReleaseId, reason: str, notice: str = "") -> Restored:
    """The `reason` stays in the private journal, and the `notice` is for readers. Nothing is refunded or deleted.

    A release that neither store has any more is listed as lost.
    """
    if not reason.strip():
        raise UsageError("Say why the release is withdrawn, with --reason.")
    if home.ledger.find(release) is None:
        raise LedgerError(f'There is no release {release}. "veilpress budget" lists those that were charged.')
    if not shortfall(home):  # The index goes first, so that consumers never find it behind the mirror.
        _mark_withdrawn(home, release, notice)
    home.ledger.withdraw(release, reason, notice)
    return restore(home)


def renew(home: Home) -> Index:
    """Sign the index afresh. A store that was rolled back first gets what the ledger says that it had."""
    home.ledger.check_stores()
    home.public.check()
    lost = restore(home).lost if shortfall(home) else ()
    index = commit(home, lambda index: index)
    _put_back_signposts(home, index)
    if lost:
        raise lost_releases(lost)
    return index


def _put_back_signposts(home: Home, index: Index) -> None:
    """A withdrawn release's page holds no figure, and leads whoever has its address to the release that stands."""
    for listing in index.releases:
        key = f"{listing.path}/{PAGE}"
        if listing.withdrawn and not listing.lost and not home.public.exists(key):
            seal = seals_of(home, listing.dataset, listing.product).get(listing.sha256)
            if seal and seal.page:
                home.public.create(key, seal.page.encode())


def _list_in_turn(home: Home, index: Index, release: ReleaseId) -> None:
    """List a release, after those of its product that were sealed before it."""
    while (listing := index.find(release.path)) is None:
        index = _list(home, seal_after(home, index, release))
    if not listing.withdrawn:
        home.ledger.record_published(release, listing.sha256)


def _list(home: Home, seal: Seal) -> Index:
    """Finish a sealed release. It may be another's, whose publisher was killed: that had been cleared to go out."""
    release, listing = seal.release, seal.listing
    if home.ledger.withdrawal(release) is not None:
        listing = replace(listing, withdrawn={"time": stamp(now()), "notice": ""})
    _upload(home, home.public, seal, with_files=not listing.withdrawn)

    def add(index: Index) -> Index | None:
        return None if index.find(listing.path) else replace(index, releases=(*index.releases, listing))

    index = commit(home, add)
    if home.ledger.withdrawal(release) is None:
        home.ledger.record_published(release, listing.sha256)
        return index
    return _mark_withdrawn(home, release, "")


def _upload(home: Home, store: Store, seal: Seal, *, with_files: bool = True, listed: bool = False) -> None:
    release, manifest = seal.release, seal.manifest
    if not listed and store.get(f"{release}/{MANIFEST}") not in (None, manifest.content):
        raise VerificationError(
            f"{store.url(release.path)} already holds another manifest, and a manifest is never replaced. Find out who "
            "wrote it, and move that folder away."
        )
    made = {MANIFEST + SIGNATURE: seal.signature.encode(), MANIFEST: manifest.content}
    digests = (manifest.files if with_files else {}) | {name: sha256(content) for name, content in made.items()}
    made |= {PAGE: seal.page.encode()} if seal.page else {}
    for name, digest in digests.items():
        present = store.get(f"{release}/{name}")
        if present is None or sha256(present) != digest:
            if listed:
                log.warning("%s was missing or changed; putting it back.", store.url(f"{release}/{name}"))
            store.put(f"{release}/{name}", made.get(name) or frozen_file(home.private, release, digest))


def _mark_withdrawn(home: Home, release: ReleaseId, notice: str) -> Index:
    def mark(index: Index) -> Index | None:
        listing = index.find(release.path)
        if listing is None or listing.withdrawn:
            return None
        marked = replace(listing, withdrawn={"time": stamp(now()), "notice": notice})
        return replace(index, releases=[marked if each is listing else each for each in index.releases])

    return commit(home, mark)
