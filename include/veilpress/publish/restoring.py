"""Making the public store say again what the ledger says was published and withdrawn.

Whatever is put back has the bytes that were first published: the ledger holds each manifest's hash, and a manifest
those of its files. A release that neither store can give back is listed as lost, but only once it is withdrawn, since
that is final and a better back-up may yet turn up.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from veilpress.charge.events import Event, manifest_of
from veilpress.consumer.checks import check_only_adds
from veilpress.errors import LedgerError, VerificationError
from veilpress.formats.documents import now, sha256, stamp
from veilpress.formats.index import INDEX, SIGNATURE, Copy, Index, Listing, claimed_number, copy_key
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.home import Home
from veilpress.progress import log
from veilpress.publish.chain import continues, signing_chain
from veilpress.publish.committing import current_index, following, show
from veilpress.publish.frozen import frozen_file
from veilpress.publish.sealing import Seal, seals_of
from veilpress.publish.site.pages import PAGE
from veilpress.publish.versions import (
    keep_history,
    keep_versions,
    missing_version,
    numbers,
    put_back_history,
    signed_versions,
)
from veilpress.signing.keyring import Keyring, first_link
from veilpress.spec.release_id import ReleaseId

LOST_NOTICE = "The publisher has lost this release, so it can no longer be shown or checked here."


@dataclass(frozen=True)
class Restored:
    lost: Sequence[str] = ()
    """The releases that cannot be put back and are not withdrawn. The store does not verify while there are any."""
    restarted: bool = False
    """Whether the index's history had to start afresh."""


def lost_releases(lost: Sequence[str]) -> LedgerError:
    commands = "".join(f'\n  veilpress withdraw {path} --reason "Lost in a restore"' for path in lost)
    return LedgerError(
        "These releases were published, and neither store has them whole. Until each is back or withdrawn, the public "
        'store does not verify. Restore a later back-up and run "veilpress ledger rebuild", or give them up for good; '
        f"their charges stand, and consumers are told that they were lost:{commands}"
    )


def shortfall(home: Home) -> str | None:
    """What the public store has forgotten, as far as its index shows. It reads no release's files."""
    # The index is read last: all else learns of a change after it, so a publisher at work is not taken for a loss.
    events, identity = home.ledger.events("publication", "withdrawal"), home.ledger.identity()
    kept = max(numbers(home.private), default=0)
    index = current_index(home)
    if identity and not continues(index.keys or (first_link(home.signer.public),), identity.keys):
        signing_chain(home)  # It may be the key that is wrong.
        return "the latest signing key"
    listings = {listing.path: listing for listing in index.releases}
    for event in events:
        listing = listings.get(str(event.release))
        if _is_listed(event) and listing is None:
            return str(event.release)
        if event.type == "withdrawal" and listing and not listing.withdrawn:
            return f"the withdrawal of {event.release}"
    missing = kept if kept > index.number else missing_version(home.public)
    return copy_key(missing) if missing else None


def check_whole(home: Home) -> None:
    if lacking := shortfall(home):
        raise LedgerError(
            f"The public store {home.public.url()} lacks {lacking}, so consumers cannot verify it, and nothing more is "
            'published to it. Run "veilpress ledger rebuild", which puts back what it can and names the rest.'
        )


def restore(home: Home, *, may_restart: bool = False, key_is_new: bool = False) -> Restored:
    """Put back what the public store lacks. A whole store is left as it is."""
    while True:
        events = home.ledger.events("charge", "publication", "withdrawal")
        chain, shown = signing_chain(home, key_is_new=key_is_new), claimed_number(home.public.get(INDEX))
        last = max(numbers(home.public) | numbers(home.private), default=0)
        base = next((copy for copy in signed_versions(home) if continues(chain, copy.index.keys)), None)
        was = base.index if base else Index(keys=chain[:1])
        unbroken = was.number >= last and (base is None or put_back_history(home, base))

        releases = _Releases(home, Keyring.following(chain, home.signer.public), events)
        listings, lost = releases.put_back(was.releases)
        heads = {account: asdict(head) for account, head in home.ledger.heads().items()}
        _check_remembered(home, was, heads)
        wanted = replace(was, keys=chain, releases=listings, number=max(was.number, last))
        restart = not (unbroken and _only_adds(was, wanted))
        if restart and not may_restart:
            raise VerificationError(
                f'The history of the index in {home.public.url()} is broken. Run "veilpress ledger rebuild".'
            )
        if restart or (list(chain), listings) != (list(was.keys), list(was.releases)):
            base = following(home.public, None if restart else base, replace(wanted, ledgers=heads), home.signer)
            if home.public.settle(copy_key(base.index.number), base.stored) != base.stored:
                continue
        _show(home, base, shown)
        return Restored(lost, restart)


def sign_unlisted_afresh(home: Home) -> None:
    """Sign the models, answers and microdata that the ledger vouches for, and no key of the chain does."""
    keyring = Keyring.following(signing_chain(home), home.signer.public)
    events = home.ledger.events("charge", "publication")
    restricted = {event.release for event in events if event.entry and event.entry.fields.get("outside_promise")}
    for event in events:
        if event.type == "publication" and not _is_listed(event):
            store, name = (
                home.restricted if event.release in restricted else home.private,
                f"{event.release}/{MANIFEST}",
            )
            content = store.get(name) or b""
            is_own = sha256(content) == manifest_of(event)
            if is_own and not keyring.signer_of(content, store.get(name + SIGNATURE) or b"", name):
                store.put(name + SIGNATURE, home.signer.sign(content, name))


def _show(home: Home, latest: Copy | None, shown: int) -> None:
    if latest:
        if shown > latest.index.number:  # Showing only ever moves forward.
            home.public.put(INDEX, latest.content)
        index = show(home.public, home.signer)
        keep_versions(home)
        keep_history(home.public, index.number, afresh=True)
    elif shown:
        home.public.delete(INDEX)
    home.ledger.heads()  # A new key signs the mirrors once the index names it.


def _check_remembered(home: Home, index: Index, heads: Mapping[str, Mapping[str, int]]) -> None:
    for account, head in index.ledgers.items():
        if head["length"] > heads.get(account, {}).get("length", 0):
            raise LedgerError(
                f'Version {index.number} of the index knows of more entries for "{account}" than the ledger and its '
                f"copies hold, so what was spent cannot be recovered. Restore the ledger, the journal or the mirror in "
                f"{home.public.url()} from a later back-up."
            )


def _only_adds(earlier: Index, later: Index) -> bool:
    with suppress(VerificationError):
        check_only_adds(earlier, later)
        return True
    return False


def _is_listed(event: Event) -> bool:
    return bool(event.entry and event.entry.listed_manifest)


@dataclass(frozen=True)
class _Found:
    """A release that can be made whole."""

    listing: Listing
    follows: Mapping[str, str] | None
    """The `path` and `sha256` of the manifest before it."""
    missing: Mapping[str, bytes]
    """What to write, by key, with the manifest last."""


@dataclass(frozen=True)
class _Releases:
    home: Home
    keyring: Keyring
    events: Sequence[Event]

    def put_back(self, listed: Sequence[Listing]) -> tuple[list[Listing], list[str]]:
        """The index's new list of releases, and the paths of those that are lost and not withdrawn."""
        listings, lost = [], []
        for listing in listed:
            withdrawn = listing.withdrawn or self._withdrawals.get(listing.path)
            if listing.lost:
                listings.append(listing)
            elif found := self._find(listing.path, listing.sha256, withdrawn):
                listings.append(self._write(found))
            elif withdrawn:
                listings.append(replace(listing, withdrawn=_as_lost(withdrawn)))
            else:
                listings.append(listing)
                lost.append(listing.path)

        pending = self._unlisted({listing.path for listing in listings})
        while pending:
            # A manifest names the one before it, which fixes its place. One whose place is taken is as good as lost.
            path = next((path for path, (_, found) in pending.items() if _fits(found, listings)), None)
            if path is None and lost:
                break  # The rest may follow a lost release, and get their place when that is settled.
            digest, found = pending.pop(chosen := path or next(iter(pending)))
            if path and found:
                listings.append(self._write(found))
            elif chosen in self._withdrawals:
                listings.append(self._lost_listing(chosen, digest, listings))
            else:
                lost.append(chosen)
        return listings, lost

    def _unlisted(self, listed: set[str]) -> dict[str, tuple[str, _Found | None]]:
        """What the index lacks. A publisher that was killed may have listed a release that only its successor names."""
        wanted = [(str(event.release), manifest_of(event)) for event in self.events if _is_listed(event)]
        pending: dict[str, tuple[str, _Found | None]] = {}
        for path, digest in wanted:
            if path not in listed and path not in pending:
                pending[path] = digest, (found := self._find(path, digest, self._withdrawals.get(path)))
                if found and found.follows:
                    wanted.append((found.follows["path"], found.follows["sha256"]))
        return pending

    def _find(self, path: str, digest: str, withdrawn: Mapping[str, str] | None) -> _Found | None:
        public, name, release = self.home.public, f"{path}/{MANIFEST}", ReleaseId.from_path(path)
        missing: dict[str, bytes] = {}
        content = present = public.get(name)
        if content is None or sha256(content) != digest:
            if (seal := self._seal(release, digest)) is None:
                return None
            content = seal.manifest.content
        manifest = Manifest(content)
        for file, file_digest in manifest.files.items():
            stored = public.get(f"{path}/{file}")
            if (withdrawn and stored is None) or (stored is not None and sha256(stored) == file_digest):
                continue  # The files of a withdrawn release may have been taken down on purpose.
            if (kept := self._kept_file(release, digest, file, file_digest)) is None:
                return None
            missing[f"{path}/{file}"] = kept
        for number, signature in enumerate(self._signatures(release, digest, content)):
            if key := self.keyring.signer_of(content, signature, name):
                missing |= {name + SIGNATURE: signature} if number else {}
                break
        assert key is not None
        missing |= {} if present == content else {name: content}
        listing = replace(manifest.listing(digest, key.id), withdrawn=withdrawn)
        return _Found(listing, manifest.facts["previous"], missing)

    def _signatures(self, release: ReleaseId, digest: str, content: bytes) -> Iterator[bytes]:
        """The one in the public store, the first one, and a new one."""
        name = f"{release}/{MANIFEST}"
        yield self.home.public.get(name + SIGNATURE) or b""
        if seal := self._seal(release, digest):
            yield seal.signature.encode()
        yield self.home.signer.sign(content, name)

    def _kept_file(self, release: ReleaseId, manifest: str, name: str, digest: str) -> bytes | None:
        if name == PAGE:
            seal = self._seal(release, manifest)
            return seal.page.encode() if seal and seal.page and sha256(seal.page.encode()) == digest else None
        with suppress(LedgerError):
            return frozen_file(self.home.private, release, digest)
        return None

    def _seal(self, release: ReleaseId, digest: str) -> Seal | None:
        product = (release.dataset, release.product)
        if product not in self._seals:
            self._seals[product] = seals_of(self.home, *product)
        return self._seals[product].get(digest)

    def _write(self, found: _Found) -> Listing:
        if found.missing:
            log.warning("Putting back files of %s, which were missing or changed.", found.listing.path)
        for key, content in found.missing.items():
            self.home.public.put(key, content)
        return found.listing

    def _lost_listing(self, path: str, digest: str, listings: Sequence[Listing]) -> Listing:
        """The listing of a release without its manifest, from the ledger and from the product's other releases."""
        release = ReleaseId.from_path(path)
        charge, *later = (event for event in self.events if event.release == release)
        assert charge.entry is not None
        sibling = Index(releases=listings).last(release.dataset, release.product)
        return Listing(
            path,
            release.dataset,
            release.product,
            str(release.period),
            release.revision,
            kind=charge.entry.fields["kind"],
            title=sibling.title if sibling else release.dataset,
            product_title=sibling.product_title if sibling else release.product,
            tables=[],
            created=next(filter(_is_listed, later), charge).time,
            sha256=digest,
            signed_by="",
            withdrawn=_as_lost(self._withdrawals[path]),
        )

    @cached_property
    def _withdrawals(self) -> dict[str, Mapping[str, str]]:
        return {
            str(event.release): {"time": event.time, "notice": event.details.get("notice", "")}
            for event in self.events
            if event.type == "withdrawal"
        }

    @cached_property
    def _seals(self) -> dict[tuple[str, str], Mapping[str, Seal]]:
        return {}


def _fits(found: _Found | None, listings: Sequence[Listing]) -> bool:
    """Whether a release can be listed next. A lost one can go anywhere."""
    return found is None or found.follows in Index(releases=[*listings, found.listing]).may_follow(found.listing)


def _as_lost(withdrawn: Mapping[str, str]) -> Mapping[str, str]:
    return {**withdrawn, "notice": f"{withdrawn['notice']} {LOST_NOTICE}".strip(), "lost": stamp(now())}
