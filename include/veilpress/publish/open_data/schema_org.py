"""A release as a schema.org `Dataset`, by which search engines find its page."""

import json
from collections.abc import Mapping
from typing import Any

from veilpress.publish.open_data.described import days, description, downloads, site_of

_LONGEST_DESCRIPTION = 5000
"""Google's Dataset Search reads no more."""


def markup(package: Mapping[str, Any]) -> str:
    """JSON-LD for a `<script type="application/ld+json">`, which no text in it can close.

    Without the store's address, its links are relative to a page that is in the release's folder.
    """
    facts, site = package["veilpress"], site_of(package)
    root, publisher = site or "../" * len(package["id"].split("/")), facts.get("publisher")
    organisation = publisher and {"@type": "Organization", **publisher}
    dataset = {
        "@context": "https://schema.org/",
        "@type": "Dataset",
        "name": package["title"],
        "description": description(package)[:_LONGEST_DESCRIPTION],
        "identifier": package["id"],
        "url": f"{root}{package['id']}/index.html",
        "version": facts["revision"],
        "datePublished": package["created"],
        "temporalCoverage": "{}/{}".format(*days(facts["period"], facts["period"])),
        "keywords": facts.get("keywords"),
        "creator": organisation,
        "publisher": organisation,
        "license": facts.get("licence", {}).get("url"),
        "isAccessibleForFree": True,
        "variableMeasured": _variables(package),
        "distribution": [
            {
                "@type": "DataDownload",
                "name": each.title,
                "encodingFormat": each.media_type,
                "contentUrl": root + each.path,
                "sha256": each.sha256,
            }
            for each in downloads(package)
        ],
    }
    return json.dumps({key: value for key, value in dataset.items() if value}).replace("<", "\\u003c")


def _variables(package: Mapping[str, Any]) -> list[dict[str, str]]:
    fields = (field for each in package["resources"] for field in each.get("schema", {}).get("fields", ()))
    figures = {
        field["title"]: field["veilpress"] for field in fields if field.get("veilpress", {}).get("role") == "figure"
    }
    return [
        {"@type": "PropertyValue", "name": title} | ({"unitText": own["measured_in"]} if "measured_in" in own else {})
        for title, own in figures.items()
    ]
