"""The DCAT catalogue and the Atom feed. They read the index, and only the latest manifests."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from veilpress.formats.index import Index, Listing
from veilpress.formats.manifest import MANIFEST
from veilpress.publish.open_data.described import Download, days, description, downloads, site_of
from veilpress.publish.open_data.long_files import long_csv_path
from veilpress.publish.open_data.standing import Product
from veilpress.spec.periods import Period
from veilpress.templates import templates

DCAT = "catalogue.rdf"
FEED = "feed.atom"

_FEED_ENTRIES = 100
_FREQUENCIES = {"month": "MONTHLY", "quarter": "QUARTERLY", "year": "ANNUAL"}
"""In the EU's vocabulary of frequencies, which DCAT-AP asks for."""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class _Entry:
    id: str
    time: str
    title: str
    text: str
    listing: Listing


def catalogues(index: Index, found: Sequence[Product]) -> dict[str, bytes]:
    """The index's `files` must have its long CSV files. Without the store's address, links are relative."""
    if not index.releases:
        return {}
    packages: dict[str, dict[str, Any]] = {}
    for product in found:
        if manifest := product.manifest((product.standing or product.listings)[-1]):
            packages[product.folder] = manifest.package
    latest_first = sorted(packages.values(), key=lambda each: each["created"], reverse=True)
    publisher = next(filter(None, (each["veilpress"].get("publisher") for each in latest_first)), None)
    shared = {
        "id": _id("store", index.releases[0]),
        "site": next(filter(None, map(site_of, latest_first)), ""),
        "publisher": publisher,
        "title": f"Statistics from {publisher['name']}" if publisher else "Published statistics",
        "modified": _modified(index.releases),
    }
    datasets = [
        _dataset(each, packages[each.folder], index) for each in found if each.standing and each.folder in packages
    ]
    entries = sorted((entry for each in index.releases for entry in _entries(each)), key=lambda each: each.time)
    return {
        DCAT: _xml(DCAT, **shared, datasets=datasets),
        FEED: _xml(FEED, **shared, entries=entries[::-1][:_FEED_ENTRIES], name=FEED),
    }


def _dataset(product: Product, package: dict[str, Any], index: Index) -> dict[str, Any]:
    """A product is one dataset, so a portal keeps one entry for it, with the latest files and those of all periods."""
    standing, facts = product.standing, package["veilpress"]
    latest = standing[-1]
    long = [
        Download(f"{product.title_of(table)}, all periods", path, "CSV", "text/csv", index.files[path])
        for table in product.tables
        if (path := long_csv_path(latest.dataset, latest.product, table)) in index.files
    ]
    manifest = Download(
        f"Columns, method and hashes, {latest.period}",
        f"{latest.path}/{MANIFEST}",
        "JSON",
        "application/json",
        latest.sha256,
    )
    first = next(each for each in index.releases if each.path.startswith(f"{product.folder}/"))
    return {
        "id": _id("dataset", first),
        "folder": product.folder,
        "title": f"{latest.title}: {latest.product_title}",
        "description": description(package),
        "keywords": facts.get("keywords", ()),
        "publisher": facts.get("publisher"),
        "licence": facts.get("licence"),
        "issued": first.created,
        "modified": _modified(product.listings),
        "frequency": _FREQUENCIES[Period.parse(latest.period).frequency],
        "days": days(standing[0].period, latest.period),
        "downloads": [*long, *downloads(package), manifest],
    }


def _entries(listing: Listing) -> list[_Entry]:
    """A withdrawal is an entry of its own, since a feed reader may not show again one that has changed."""
    title = f"{listing.title}: {listing.product_title}, {listing.period}"
    title += f", revision {listing.revision}" * (listing.revision > 1)
    text = "A revision of the figures for this period." if listing.revision > 1 else "New figures."
    if not listing.withdrawn:
        return [_Entry(_id("release", listing), listing.created, title, text, listing)]
    notice = f"Do not use this release. {listing.withdrawn['notice']}".strip()
    return [
        _Entry(_id("release", listing), listing.created, f"{title} (since withdrawn)", notice, listing),
        _Entry(_id("withdrawal", listing), listing.withdrawn["time"], f"Withdrawn: {title}", notice, listing),
    ]


def _modified(listings: Sequence[Listing]) -> str:
    return max(max(each.created, (each.withdrawn or {}).get("time", "")) for each in listings)


def _id(what: str, listing: Listing) -> str:
    """Made from a manifest's hash, so it is unique to the store and outlasts a change of its address."""
    return uuid.uuid5(uuid.NAMESPACE_URL, f"{what} {listing.sha256}").urn


def _xml(template: str, **values: object) -> bytes:
    return _NOT_XML.sub(" ", templates(__package__).get_template(template).render(**values)).encode() + b"\n"
