"""Signing a frozen release. A seal is stored once in the private store, so a retry uploads the same bytes.

A public release's seal is stored under the hash of the manifest that it follows. Only one can take that place, so a
product's manifests form one chain, in the order of publication, however their publishers race.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from veilpress.errors import LedgerError
from veilpress.formats.documents import FORMAT, encode, readable, sha256
from veilpress.formats.index import Index, Listing
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.home import Home
from veilpress.publish.frozen import read_frozen
from veilpress.publish.package import package_of
from veilpress.publish.site.pages import PAGE, release_page
from veilpress.signing.keyring import read_keyring
from veilpress.spec.release_id import ReleaseId


@dataclass(frozen=True)
class Seal:
    manifest_text: str
    signature: str
    signed_by: str
    page: str | None

    @property
    def manifest(self) -> Manifest:
        return Manifest(self.manifest_text.encode())

    @property
    def release(self) -> ReleaseId:
        return ReleaseId.from_path(self.manifest.path)

    @property
    def listing(self) -> Listing:
        return self.manifest.listing(sha256(self.manifest.content), self.signed_by)


def seal_after(home: Home, index: Index, release: ReleaseId) -> Seal:
    """The seal that follows the product's last manifest: the release's own, unless another got there first."""
    previous = index.last(release.dataset, release.product)
    place = _place(release, previous)
    stored = home.private.get(place)
    if stored and index.find(_parse(home, place, stored).release.path):
        # Its release was lost, and is listed out of its turn.
        home.private.swap(place, stored, _stored(_seal(home, release, previous)))
    return _settle(home, place, release, previous)


def waiting_seal(home: Home, index: Index, release: ReleaseId) -> Seal | None:
    """The seal of an unfinished release of the same product, which must go out before this one."""
    place = _place(release, index.last(release.dataset, release.product))
    stored = home.private.get(place)
    seal = _parse(home, place, stored) if stored else None
    return seal if seal and not index.find(seal.release.path) else None


def seals_of(home: Home, dataset: str, product: str) -> dict[str, Seal]:
    """The seals that the private store still has of a product, by the hash of their manifests."""
    seals = []
    for place in home.private.keys(f"sealed/{dataset}/{product}/"):
        with suppress(LedgerError):
            seals.append(_parse(home, place, home.private.get(place) or b""))
    return {sha256(seal.manifest.content): seal for seal in seals}


def seal_alone(home: Home, release: ReleaseId) -> Seal:
    """For a release that no index lists."""
    return _settle(home, f"sealed/{release}.json", release, None)


def seal_of(home: Home, index: Index, listing: Listing) -> Seal | None:
    """A listed release's seal, unless the private store has lost it."""
    place = _place(ReleaseId.from_path(listing.path), index.before(listing))
    stored = home.private.get(place)
    return _parse(home, place, stored) if stored else None


def _place(release: ReleaseId, previous: Listing | None) -> str:
    return f"sealed/{release.dataset}/{release.product}/after-{previous.sha256 if previous else 'none'}.json"


def _settle(home: Home, place: str, release: ReleaseId, previous: Listing | None) -> Seal:
    stored = home.private.get(place) or home.private.settle(place, _stored(_seal(home, release, previous)))
    seal, key = _parse(home, place, stored), home.signer.public
    if seal.signed_by == key.id or any(each.id == seal.signed_by for each in read_keyring(home.public, key).keys):
        return seal
    # The key that signed it was lost, and consumers no longer trust it.
    signature = home.signer.sign(seal.manifest.content, f"{seal.release}/{MANIFEST}")
    return replace(seal, signature=signature.decode(), signed_by=key.id)


def _stored(seal: Seal) -> bytes:
    return encode({"format": FORMAT, "seal": asdict(seal)})


def _parse(home: Home, place: str, stored: bytes) -> Seal:
    try:
        return Seal(**readable(json.loads(stored), home.private.url(place))["seal"])
    except (ValueError, LookupError, TypeError):
        raise LedgerError(
            f"{home.private.url(place)} is damaged. Restore it from a back-up, or else delete it."
        ) from None


def _seal(home: Home, release: ReleaseId, previous: Listing | None) -> Seal:
    charge = home.ledger.find(release)
    if charge is None:
        raise LedgerError(f"{release} has not been charged. Run the release from its first step.")
    frozen = read_frozen(home.private, release)
    if charge.outside_promise and frozen.audience == "public":
        raise LedgerError(f"{release} is not differentially private, so it never goes to the public store.")
    allowance = home.ledger.allowance(charge.account) if charge.cost.individual else None
    package = package_of(release, frozen, charge, previous, allowance)
    page = release_page(package, home.signer.public) if frozen.audience == "public" else None
    if page:
        package["veilpress"]["site"][PAGE] = sha256(page.encode())
    manifest = encode(package)
    signature = home.signer.sign(manifest, f"{release}/{MANIFEST}")
    return Seal(manifest.decode(), signature.decode(), home.signer.public.id, page)
