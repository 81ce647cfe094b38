"""A release's manifest: a Data Package of version 1, which tools for either version read.

It uses nothing that version 2 took away or added, so it is valid under the schemas of both.
"""

import mimetypes
from collections.abc import Mapping
from fractions import Fraction
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from veilpress.formats.documents import FORMAT, now, stamp
from veilpress.formats.index import Listing
from veilpress.publish.frozen import Frozen
from veilpress.spec.release_id import ReleaseId

if TYPE_CHECKING:
    from veilpress.charge.ledger import Charge

# Stated, so that no reader guesses. A row of missing values is a row like any other.
_DIALECT = {"delimiter": ",", "doubleQuote": True, "header": True, "skipBlankRows": True}
_COPIES = {
    "parquet": ("Parquet", "application/vnd.apache.parquet"),
    "xlsx": ("XLSX", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}
"""The format and media type of the tables' other files. With a format in lower case, `frictionless validate` would
guess a schema from their first rows and fail the rest. As it is, it checks their hashes."""


def package_of(
    release: ReleaseId, frozen: Frozen, charge: "Charge", previous: Listing | None, allowance: Fraction | None
) -> dict[str, Any]:
    """Each field is named here, so that nothing private in a charge can reach a manifest by accident.

    `allowance` is the account's, if the release draws on it.
    """
    tables = {f"{table['name']}.csv": table for table in frozen.tables}
    site = {name: file["sha256"] for name, file in frozen.files.items() if name.startswith("site/")}
    return {
        "profile": "data-package",
        "name": release.path.replace("/", "-").lower(),
        "id": release.path,
        "title": f"{frozen.title}: {frozen.product_title}, {release.period}",
        "description": frozen.summary,
        "created": stamp(now()),
        **_credits(frozen.about),
        "resources": [
            _resource(name, file, tables.get(name)) for name, file in frozen.files.items() if name not in site
        ],
        "veilpress": {
            "format": FORMAT,
            "dataset": release.dataset,
            "product": release.product,
            "period": str(release.period),
            "revision": release.revision,
            "kind": frozen.kind,
            "title": frozen.title,
            "product_title": frozen.product_title,
            "audience": frozen.audience,
            "unit": frozen.unit,
            **frozen.about,
            "differentially_private": not charge.outside_promise,
            **_cost(charge, allowance),
            "loss_so_far": {"rho": charge.loss.rho, "epsilon": charge.loss.epsilon, "delta": charge.loss.delta},
            "charge": {"account": charge.account, "position": charge.position, "hash": charge.hash},
            "method": frozen.method,
            "previous": previous and {"path": previous.path, "sha256": previous.sha256},
            "site": site,
        },
    }


def _cost(charge: "Charge", allowance: Fraction | None) -> dict[str, Any]:
    """`cost` has both parts of a release on the allowance, so that a reader unaware of it never finds too little."""
    individual = float(charge.cost.individual)
    found = {"cost": {"rho": charge.rho + individual, "delta": float(charge.cost.delta)}}
    if allowance:
        found["allowance"] = {"rho": float(allowance), "individual": individual, "ordinary": charge.rho}
    return found


def _credits(about: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords, the publisher and the licence, under the names that a Data Package has for them."""
    found = {"keywords": about["keywords"]} if "keywords" in about else {}
    if publisher := about.get("publisher"):
        reached = {"path": publisher.get("url"), "email": publisher.get("email")}
        found["contributors"] = [_given({"title": publisher["name"], "role": "publisher", **reached})]
    if licence := about.get("licence"):
        found["licenses"] = [_given({"name": licence.get("id"), "title": licence["title"], "path": licence["url"]})]
    return found


def _given(values: Mapping[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in values.items() if value}


def _resource(name: str, file: Mapping[str, Any], table: Mapping[str, Any] | None) -> dict[str, Any]:
    stored = {"path": name, "bytes": file["bytes"], "hash": f"sha256:{file['sha256']}"}
    if table is None:
        form = PurePosixPath(name).suffix.lstrip(".")
        media = mimetypes.types_map.get(f".{form}", "application/octet-stream")
        form, media = _COPIES.get(form, (form, media))
        return {"name": name.lower(), "profile": "data-resource", "format": form, "mediatype": media, **stored}
    return {
        "name": table["name"],
        "title": table["title"],
        "profile": "tabular-data-resource",
        "format": "csv",
        "mediatype": "text/csv",
        "encoding": "utf-8",
        **stored,
        "dialect": _DIALECT,
        "schema": table["schema"],
        "keys": table["keys"],
    }
