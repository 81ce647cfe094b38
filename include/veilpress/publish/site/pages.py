"""The catalogue and the page of a release. Jinja escapes all text, and a page may run no code but the site's own."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from veilpress.formats.index import Index, Listing
from veilpress.signing.keys import PublicKey
from veilpress.spec.release_id import ReleaseId
from veilpress.templates import templates

PAGE = "index.html"

_SCRIPTS = ("elements.js", "tables.js", "charts.js", "trend.js", "release.js")


def catalogue(index: Index) -> dict[str, bytes]:
    """The front page, and the list from which a release's page learns of later releases and of withdrawals."""
    ordered = sorted(index.releases, key=_age)
    products = [list(group)[::-1] for _, group in groupby(ordered, lambda each: (each.dataset, each.product))]
    page = _render(
        "catalogue.html",
        products=products,
        key=PublicKey.parse(index.keys[-1]["key"]),
        accounts=sorted(index.ledgers),
    )
    names = ("path", "period", "revision", "tables", "withdrawn")
    listed = [{name: getattr(listing, name) for name in names} for listing in ordered]
    return {"catalogue.js": f'veilpress.receive("catalogue.js",{json.dumps(listed)});\n'.encode(), PAGE: page.encode()}


def release_page(package: Mapping[str, Any], key: PublicKey) -> str:
    script = "".join(map(_asset, _SCRIPTS))
    return _render(
        "release.html",
        package=package,
        facts=package["veilpress"],
        tables=[resource for resource in package["resources"] if "schema" in resource],
        key=key,
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _age(listing: Listing) -> ReleaseId:
    return ReleaseId.from_path(listing.path)


def _render(template: str, **values: object) -> str:
    return templates(__package__).get_template(template).render(style=_asset("style.css"), **values)


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
