"""A model's versions, which are its signed releases.

The live one is the latest that passed its test and is neither withdrawn nor rolled back. A version that does not
verify is an error and is never skipped, so that damage cannot quietly bring back an older one.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from veilpress.consumer.repository import VerifiedRelease
from veilpress.errors import UsageError, VerificationError
from veilpress.formats.documents import now, stamp
from veilpress.products.model.forecaster import FILES, Forecaster
from veilpress.publish.unlisted import list_releases, read_release
from veilpress.serve.register import Records
from veilpress.serve.served import Served
from veilpress.spec.release_id import ReleaseId


def name_of(release: ReleaseId) -> str:
    return f"{release.period}/r{release.revision}"


@dataclass(frozen=True)
class Version:
    name: str
    verified: VerifiedRelease

    @cached_property
    def method(self) -> Mapping[str, Any]:
        method = dict(self.verified.manifest.facts["method"])
        if "passed" not in method:
            raise UsageError(f"{self.verified.manifest.path} is not a model. Release the product as one.")
        return method

    @cached_property
    def forecaster(self) -> Forecaster:
        return Forecaster.from_files({name: self.verified.read(name) for name in FILES})


class Versions:
    def __init__(self, served: Served) -> None:
        self._served, self._rollbacks = served, served.register("rollbacks")
        self._verified: dict[ReleaseId, Version] = {}

    def live(self) -> Version:
        releases = self._releases()
        if not releases:
            raise UsageError(f'{self._served} has no version yet. Train one with "veilpress release".')
        live = self._first_passed(releases, _rolled_back(self._rollbacks.read()))
        if live is None:
            raise UsageError(
                f"No version of {self._served} is live: each failed its test or was rolled back. "
                'See "veilpress model versions".'
            )
        return live

    def listing(self) -> list[dict[str, Any]]:
        """Newest first."""
        rolled_back, lines = _rolled_back(self._rollbacks.read()), []
        in_front = True
        for release in self._releases():
            try:
                version = self._open(release)
                version.forecaster  # noqa: B018 - reading its files verifies them
                method = version.method
                state = "failed its test" if not method["passed"] else "live" if in_front else "superseded"
            except VerificationError:
                method, state = {}, "does not verify"
            state = "rolled back" if name_of(release) in rolled_back else state
            in_front &= state not in ("live", "does not verify")
            facts = {"learner": method.get("learner"), "test": method.get("test")}
            lines.append({"version": name_of(release), "state": state, **facts})
        return lines

    def roll_back(self, to: str | None, reason: str) -> Version:
        """Make a version live by setting all later ones aside: by default, the one before the live one.

        `to` may have been rolled back itself, which undoes that. A version for a later period goes live as usual.
        """
        releases = self._releases()
        wanted = self._named(releases, to) if to else self._before_live(releases)
        wanted.forecaster  # noqa: B018 - reading its files verifies them
        names = [name_of(release) for release in releases]
        record = {"time": stamp(now()), "to": wanted.name, "aside": names[: names.index(wanted.name)], "reason": reason}
        self._rollbacks.change(lambda records: [*records, record])
        return wanted

    def _named(self, releases: list[ReleaseId], name: str) -> Version:
        found = next((each for each in releases if name.upper() in (name_of(each).upper(), str(each.period))), None)
        if found is None:
            known = ", ".join(map(name_of, releases)) or "none"
            raise UsageError(f"{self._served} has no version {json.dumps(name)}. It has: {known}.")
        if not self._open(found).method["passed"]:
            raise UsageError(f"{name_of(found)} failed its test, so it cannot go live. Name another version.")
        return self._open(found)

    def _before_live(self, releases: list[ReleaseId]) -> Version:
        rolled_back = _rolled_back(self._rollbacks.read())
        for position, release in enumerate(releases):
            with suppress(VerificationError):  # One that does not verify stands in the live one's place.
                if name_of(release) in rolled_back or not self._open(release).method["passed"]:
                    continue
            if earlier := self._first_passed(releases[position + 1 :], rolled_back):
                return earlier
            break
        raise UsageError(
            f'{self._served} has no earlier version to go back to. To stop serving a version, use "veilpress withdraw".'
        )

    def _first_passed(self, releases: list[ReleaseId], rolled_back: set[str]) -> Version | None:
        standing = (self._open(release) for release in releases if name_of(release) not in rolled_back)
        return next((version for version in standing if version.method["passed"]), None)

    def _releases(self) -> list[ReleaseId]:
        """Newest first."""
        return list_releases(self._served.home, "private", self._served.dataset, self._served.product)[::-1]

    def _open(self, release: ReleaseId) -> Version:
        if release not in self._verified:  # A release never changes.
            self._verified[release] = Version(name_of(release), read_release(self._served.home, "private", release))
        return self._verified[release]


def _rolled_back(records: Records) -> set[str]:
    aside: set[str] = set()
    for record in records:
        aside = (aside | set(record["aside"])) - {record["to"]}
    return aside
