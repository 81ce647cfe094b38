"""The releases that stand, and their files as far as the store has them as they were signed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from veilpress.formats.documents import sha256
from veilpress.formats.index import Index, Listing
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.base import Readable


@dataclass(frozen=True)
class Product:
    store: Readable
    listings: Sequence[Listing]
    """All its releases, by period and then by revision."""
    _manifests: dict[str, Manifest | None] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return f"{self.listings[0].dataset}/{self.listings[0].product}"

    @property
    def standing(self) -> list[Listing]:
        """For each period, oldest first, the latest revision that is not withdrawn."""
        return list({each.period: each for each in self.listings if not each.withdrawn}.values())

    def manifest(self, listing: Listing) -> Manifest | None:
        if listing.path not in self._manifests:
            content = self._signed(f"{listing.path}/{MANIFEST}", listing.sha256)
            self._manifests[listing.path] = Manifest(content) if content else None
        return self._manifests[listing.path]

    def file(self, manifest: Manifest, name: str) -> bytes | None:
        return self._signed(f"{manifest.path}/{name}", manifest.files[name])

    def _signed(self, key: str, digest: str) -> bytes | None:
        content = self.store.get(key)
        return content if content is not None and sha256(content) == digest else None


def products(store: Readable, index: Index) -> list[Product]:
    ordered = sorted(index.releases, key=lambda each: ReleaseId.from_path(each.path))
    return [Product(store, list(own)) for _, own in groupby(ordered, lambda each: (each.dataset, each.product))]
