"""The releases that stand, and their files as far as the store has them as they were signed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from veilpress.formats.documents import sha256
from veilpress.formats.index import Index, Listing
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.spec.readers import as_title
from veilpress.spec.release_id import SUPPLEMENT, ReleaseId, supplement_of
from veilpress.stores.base import Readable


@dataclass(frozen=True)
class Product:
    store: Readable = field(compare=False)
    listings: Sequence[Listing]
    """All its releases, by period and then by revision."""
    supplements: Sequence[Listing]
    """The releases that add indicators to those, in the same order."""
    _manifests: dict[str, Manifest | None] = field(default_factory=dict, compare=False)

    @property
    def folder(self) -> str:
        return f"{self.listings[0].dataset}/{self.listings[0].product}"

    @property
    def standing(self) -> list[Listing]:
        """For each period, oldest first, the latest revision that is not withdrawn."""
        return list(_standing(self.listings).values())

    @property
    def tables(self) -> list[str]:
        """All that it has ever had."""
        return list(dict.fromkeys(table for each in (*self.listings, *self.supplements) for table in each.tables))

    def holder(self, listing: Listing, table: str) -> Listing | None:
        """Where a release's table stands: in a supplement that was made from that very release, or else in itself."""
        supplement = _standing(self.supplements).get(listing.period)
        if supplement and table in supplement.tables:
            manifest = self.manifest(supplement)
            if manifest is None or manifest.facts["method"]["supplements"] == listing.path:
                return supplement
        return listing if table in listing.tables else None

    def title_of(self, table: str) -> str:
        """As its latest period has it. A year's figure is in only some releases, and may be in a supplement."""
        holder = next(filter(None, (self.holder(each, table) for each in reversed(self.standing))), None)
        manifest = holder and self.manifest(holder)
        resources = manifest.package["resources"] if manifest else ()
        return next((each["title"] for each in resources if each["path"] == f"{table}.csv"), as_title(table))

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
    grouped = {names: list(own) for names, own in groupby(ordered, lambda each: (each.dataset, each.product))}
    return [
        Product(
            store, own, [each for each in grouped.get((dataset, supplement_of(name)), ()) if each.kind == SUPPLEMENT]
        )
        for (dataset, name), own in grouped.items()
        if any(each.kind != SUPPLEMENT for each in own)
    ]


def _standing(listings: Sequence[Listing]) -> dict[str, Listing]:
    return {each.period: each for each in listings if not each.withdrawn}
