"""The reports that reading and validating an extract leave in the private store."""

import re
from dataclasses import dataclass

from veilpress.stores.base import Store

_KEY = re.compile(
    r"reports/(?P<dataset>[a-z][a-z0-9_]*)/(?P<period>[0-9Q-]+|all)/"
    r"(?P<day>\d{8})T(?P<hour>\d\d)(?P<minute>\d\d)\d\dZ-[0-9a-f]+\.(?P<ending>html|txt)"
)
"""As `ingest.refusal.report_key` makes them. No other object of the private store is ever served."""


@dataclass(frozen=True)
class ValidationReport:
    key: str
    dataset: str
    period: str
    time: str
    media_type: str

    @classmethod
    def at(cls, key: str) -> "ValidationReport | None":
        found = _KEY.fullmatch(key)
        return cls._of(found) if found else None

    @classmethod
    def named_in(cls, message: str) -> "ValidationReport | None":
        found = _KEY.search(message)
        return cls._of(found) if found else None

    @classmethod
    def _of(cls, found: re.Match[str]) -> "ValidationReport":
        day = found["day"]
        time = f"{day[:4]}-{day[4:6]}-{day[6:]} {found['hour']}:{found['minute']}"
        media_type = "text/html" if found["ending"] == "html" else "text/plain"
        return cls(found[0], found["dataset"], found["period"], time, media_type)


def kept_reports(private: Store) -> list[ValidationReport]:
    """Latest first."""
    found = filter(None, map(ValidationReport.at, private.keys("reports/")))
    return sorted(found, key=lambda report: report.key.rpartition("/")[2], reverse=True)
