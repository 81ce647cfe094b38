"""Copies of rows in the private store, which is how one task hands them to the next.

Each run stores a copy of its own, named by its SHA-256, so no run removes rows from under another. A charge pins the
hash: any copy with that hash will do, and no other. Under Spark the copy is a listing, with its parts in a folder.

The hash is keyed. The name reaches XCom and logs, where a plain one would confirm a guess at the rows.
"""

import hashlib
import hmac
import json
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veilpress.errors import UnavailableError
from veilpress.home import Home
from veilpress.ingest import parts
from veilpress.ingest.extract import Extract
from veilpress.spec.periods import Period
from veilpress.stores.base import Store

_FORMAT = 1


@dataclass(frozen=True)
class Snapshot:
    key: str
    """`snapshots/<dataset>/<period>/r<revision>/<time>-<run>-<sha256>`. It says nothing about the rows."""

    @property
    def sha256(self) -> str:
        return self.key.rpartition("-")[2]

    @property
    def own_folder(self) -> str:
        return f"{self.key.rpartition('-')[0]}/"

    @property
    def period(self) -> Period:
        return Period.parse(self.key.split("/")[2])

    @property
    def revision(self) -> int | None:
        """The revision that it was made for. A query's copy has none: its number is settled by the charge."""
        numbered = re.fullmatch(r"r([1-9][0-9]*)", self.key.split("/")[3])
        return int(numbered[1]) if numbered else None

    @property
    def time(self) -> int:
        """When it was made, in seconds since 1970."""
        return _time(self.key)

    @property
    def age_in_days(self) -> float:
        return _age_in_days(self.key)


def new_folder(within: str) -> str:
    """One run's own, for parts. The run's snapshot is named after it."""
    return f"{within}{int(time.time())}-{secrets.token_hex(4)}/"


def store(home: Home, own_folder: str, extract: Extract, plans: dict[str, str]) -> Snapshot:
    """`plans` are those of the spec that read the extract: code numbers mean nothing under another."""
    snapshot = Snapshot(f"{own_folder.removesuffix('/')}-{_sha256(home, extract.rows)}")
    facts = {"format": _FORMAT, "fingerprint": extract.fingerprint, "profile": extract.profile, "plans": plans}
    home.private.create(f"{snapshot.key}.json", json.dumps(facts).encode())
    home.private.create(f"{snapshot.key}.parquet", extract.rows)
    return snapshot


def facts(private: Store, snapshot: Snapshot) -> dict[str, Any]:
    """Its fingerprint, profile and plans, which outlive its rows until the spec's `report_retention` is up."""
    content = private.get(f"{snapshot.key}.json")
    if content is None:
        raise _gone()
    found: dict[str, Any] = json.loads(content)
    return found


def has_facts(private: Store, snapshot: Snapshot) -> bool:
    return private.exists(f"{snapshot.key}.json")


def delete_facts(private: Store, snapshot: Snapshot) -> None:
    private.delete(f"{snapshot.key}.json")


def described(private: Store, within: str) -> list[Snapshot]:
    """Those that have their facts, with or without their rows."""
    return [Snapshot(key.removesuffix(".json")) for key in private.keys(within) if key.endswith(".json")]


def copies(private: Store, within: str) -> list[Snapshot]:
    return [Snapshot(key.removesuffix(".parquet")) for key in private.keys(within) if key.endswith(".parquet")]


@contextmanager
def rows(home: Home, within: str, sha256: str, preferred: Callable[[Snapshot], bool]) -> Iterator[Path]:
    found = [copy for copy in copies(home.private, within) if copy.sha256 == sha256]
    if not found:
        raise _gone()
    with home.private.local(f"{max(found, key=preferred).key}.parquet") as path:
        if _sha256(home, path) != sha256:
            raise _gone()
        yield path


def has_rows(private: Store, snapshot: Snapshot) -> bool:
    return private.exists(f"{snapshot.key}.parquet")


def delete_rows(private: Store, snapshot: Snapshot) -> None:
    private.delete(f"{snapshot.key}.parquet")
    parts.delete(private, snapshot.own_folder)


def delete_stray_parts(private: Store, within: str, older_than_days: float) -> None:
    """Those of a run that was killed before it had listed them, or while it was deleting them."""
    folders = {key.rpartition("/")[0] + "/" for key in private.keys(within) if key.endswith(parts.SUFFIX)}
    for stray in folders and folders - {copy.own_folder for copy in copies(private, within)}:
        if _age_in_days(stray) > older_than_days:
            parts.delete(private, stray)


def _age_in_days(key: str) -> float:
    return (time.time() - _time(key)) / 86400


def _time(key: str) -> int:
    return int(key.split("/")[4].partition("-")[0])


def _sha256(home: Home, path: Path) -> str:
    if listing := parts.PartListing.read(path):
        plain = listing.sha256
    else:
        with path.open("rb") as file:
            plain = hashlib.file_digest(file, "sha256").hexdigest()
    return hmac.new(home.secret("snapshot"), plain.encode(), "sha256").hexdigest()


def _gone() -> UnavailableError:
    return UnavailableError(
        "The private store no longer has the copy of the extract that this release uses. Run the release again from "
        "its first step, with the very same file. If that file is lost, pay for a new --revision."
    )
