"""Reports for the steward: one self-contained page in the private store, with its figures as JSON beside it."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from veilpress import __version__
from veilpress.errors import UsageError
from veilpress.stores.base import Store
from veilpress.templates import templates

_FORMAT = 1


@dataclass(frozen=True)
class Verdict:
    """A few words in colour, for a cell or a figure."""

    text: str
    tone: Literal["good", "warn", "bad"]


Cell = str | int | float | Verdict


@dataclass(frozen=True)
class ReportTable:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Headlines:
    """Headline values side by side, each under its label."""

    values: Mapping[str, Cell]


@dataclass(frozen=True)
class Points:
    lines: Sequence[str]


@dataclass(frozen=True)
class Plot:
    """Made by `plots.plot`."""

    svg: bytes
    caption: str


Block = str | ReportTable | Headlines | Points | Plot
"""A `str` is a paragraph. All text is escaped."""


@dataclass(frozen=True)
class ReportSection:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: Sequence[ReportSection]
    notice: str = "Private. Do not publish this report, or show it to an approver."

    def html(self) -> bytes:
        from base64 import b64encode

        pages = templates(__package__)
        pages.filters["base64"] = lambda content: b64encode(content).decode()
        pages.filters["type"] = lambda value: type(value).__name__
        made = f"Veilpress {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        return pages.get_template("report.html").render(report=self, made=made).encode(errors="replace")


@dataclass(frozen=True)
class Stored:
    url: str
    """Of the page."""
    time: str
    version: str
    """Of the Veilpress that made it."""
    results: Mapping[str, Any]


def store(private: Store, dataset: str, what: str, report: Report, results: Mapping[str, Any]) -> str:
    """Keep a report of one sort, such as "audit", and say where its page is. Earlier ones stay."""
    now = datetime.now(UTC)
    key = f"{_folder(dataset, what)}{now:%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"
    facts = {"format": _FORMAT, "time": now.isoformat(timespec="seconds"), "version": __version__, "results": results}
    private.put(f"{key}.html", report.html())
    private.put(f"{key}.json", json.dumps(facts, indent=1).encode())
    return private.url(f"{key}.html")


def latest(private: Store, dataset: str, what: str) -> Stored | None:
    key = max((key for key in private.keys(_folder(dataset, what)) if key.endswith(".json")), default=None)
    if key is None:
        return None
    try:
        facts = json.loads(private.get(key) or b"")
        if facts["format"] > _FORMAT:
            raise UsageError(f"{private.url(key)} was written by a newer Veilpress. Upgrade to read it.")
        return Stored(private.url(key.removesuffix("json") + "html"), facts["time"], facts["version"], facts["results"])
    except (ValueError, KeyError, TypeError):
        raise UsageError(f'{private.url(key)} is damaged. Run "veilpress {what}" again.') from None


def _folder(dataset: str, what: str) -> str:
    return f"reports/{dataset}/{what}/"
