"""The pages. Jinja escapes all text, and a page may run no code and use no style but the site's own."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from veilpress.formats.flags import FLAGS
from veilpress.formats.index import Index, Listing
from veilpress.publish.open_data import catalogues, schema_org
from veilpress.publish.open_data.long_files import long_csv_path
from veilpress.publish.open_data.standing import Product
from veilpress.signing.keys import PublicKey
from veilpress.spec.release_id import ReleaseId
from veilpress.templates import templates

PAGE = "index.html"
GUIDE = "site/release-guide.js"
"""No table can have this name."""

_SHARED = ("elements", "loading", "standing")
_SCRIPTS = {
    "catalogue.html": (*_SHARED, "commands", "front"),
    "latest.html": (*_SHARED, "latest"),
    "missing.html": (*_SHARED, "missing"),
    "release.html": (
        *(*_SHARED, "commands", "address", "numbers", "words", "dimensions", "tables", "guide", "search", "results"),
        *("lists", "axis", "answer", "comparison", "histogram", "map", "trend", "plain", "controls", "explorer"),
        "release",
    ),
}
"""Each page's files in `scripts/`. They are joined into one script, and the last starts it."""


@dataclass(frozen=True)
class _Product:
    path: str
    releases: Sequence[Listing]
    """Latest first."""
    all_periods: Mapping[str, str]
    """For each table that has one, the path of its CSV over all periods."""
    titles: Mapping[str, str]
    """Of those tables."""

    def standing(self, period: str | None = None) -> Listing | None:
        """The release that readers should use: of one period, or the latest."""
        return next((each for each in self.releases if not each.withdrawn and period in (None, each.period)), None)


def catalogue(index: Index, found: Sequence[Product]) -> dict[str, bytes]:
    """The front page, the lasting addresses, the page for missing files, and the list that all pages read afresh."""
    ordered = sorted(index.releases, key=lambda listing: ReleaseId.from_path(listing.path))
    grouped = groupby(ordered, lambda each: f"{each.dataset}/{each.product}")
    products = [_product(index, path, list(group), found) for path, group in grouped]
    names = ("path", "period", "revision", "tables", "withdrawn")
    further = {each.releases[0].path: {"all_periods": each.all_periods} for each in products}
    listed = [{name: getattr(listing, name) for name in names} | further.get(listing.path, {}) for listing in ordered]
    pages = {"catalogue.js": f'veilpress.receive("catalogue.js",{json.dumps(listed)});\n'}
    pages["404.html"] = _render("missing.html")
    datasets = []
    for dataset, group in groupby(products, lambda product: product.releases[0].dataset):
        datasets.append(own := sorted(group, key=lambda product: _precedence(index, product)))
        pages[f"{dataset}/{PAGE}"] = _render("latest.html", product=own[0], root="../")
        pages |= {f"{each.path}/{PAGE}": _render("latest.html", product=each, root="../../") for each in own}
    pages[PAGE] = _render(
        "catalogue.html",
        datasets=datasets,
        changes=len(ordered) + sum(bool(listing.withdrawn) for listing in ordered),
        key=PublicKey.parse(index.keys[-1]["key"]),
        accounts=sorted(index.ledgers),
        feed=catalogues.FEED,
        dcat=catalogues.DCAT,
    )
    return {name: page.encode() for name, page in pages.items()}


def release_page(package: Mapping[str, Any], key: PublicKey) -> str:
    """It holds nothing that the manifest does not, so it can stay when a withdrawn release's figures are deleted."""
    facts = package["veilpress"]
    return _render(
        "release.html",
        package=package,
        facts=facts,
        unit=facts.get("called", {}).get("unit", {}).get("one", facts["unit"]),
        tables=[resource for resource in package["resources"] if "schema" in resource],
        guide=GUIDE if GUIDE in facts["site"] else None,
        flags=FLAGS.values() if facts["kind"] == "tables" else (),
        key=key,
        markup=schema_org.markup(package),
        feed=catalogues.FEED,
    )


def _product(index: Index, path: str, releases: Sequence[Listing], found: Sequence[Product]) -> _Product:
    """A supplement's tables are listed under the product that it adds to."""
    paths, titles = {}, {}
    for own in (each for each in found if each.folder == path):
        for table in own.tables:
            if (csv := long_csv_path(releases[0].dataset, releases[0].product, table)) in index.files:
                paths[table], titles[table] = csv, own.title_of(table)
    return _Product(path, releases[::-1], paths, titles)


def _precedence(index: Index, product: _Product) -> tuple[bool, bool, int]:
    """A dataset's address leads to the first product of tables that it published, as long as that has a release."""
    first = next(place for place, each in enumerate(index.releases) if each.path.startswith(f"{product.path}/"))
    return product.standing() is None, product.releases[0].kind != "tables", first


def _render(template: str, **values: object) -> str:
    style = _asset("style.css") + _asset("figures.css") * (template == "release.html")
    script = "\n".join(['"use strict";', *(_asset(f"scripts/{name}.js") for name in _SCRIPTS[template])])
    hashes = {"style_hash": _hash(style), "script_hash": _hash(script)}
    return templates(__package__).get_template(template).render(style=style, script=script, **hashes, **values)


def _hash(text: str) -> str:
    return b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
