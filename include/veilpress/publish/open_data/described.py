"""What a catalogue says of a release, whichever vocabulary it then says it in."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from veilpress.spec.periods import Period


@dataclass(frozen=True)
class Download:
    title: str
    path: str
    """In the public store."""
    format: str
    media_type: str
    sha256: str
    size: int | None = None


def downloads(package: Mapping[str, Any]) -> list[Download]:
    titles = {each["name"]: each["title"] for each in package["resources"] if "title" in each}
    found = []
    for resource in package["resources"]:
        name, _, form = resource["path"].rpartition(".")
        title = "All tables" if form == "xlsx" else titles.get(name, resource["path"])
        found.append(
            Download(
                f"{title}, {package['veilpress']['period']}",
                f"{package['id']}/{resource['path']}",
                form.upper(),
                resource["mediatype"],
                resource["hash"].removeprefix("sha256:"),
                resource["bytes"],
            )
        )
    return found


def description(package: Mapping[str, Any]) -> str:
    """The publisher's own words, and then the method."""
    return " ".join(filter(None, (package["veilpress"].get("description"), package["description"])))


def days(first: str, last: str) -> tuple[date, date]:
    """The first day of one period, and the last day of another."""
    return Period.parse(first).first_day, Period.parse(last).shifted(1).first_day - timedelta(days=1)


def site_of(package: Mapping[str, Any]) -> str:
    """The public store's address with its last slash, or nothing if the spec gave none."""
    address = package["veilpress"].get("site_url")
    return f"{address.rstrip('/')}/" if address else ""
