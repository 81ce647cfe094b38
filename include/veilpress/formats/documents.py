"""The JSON that publishing stores: the same values always give the same bytes, and each document has a version."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from veilpress.errors import UsageError

FORMAT = 1


def encode(document: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(document, indent=1, allow_nan=False)}\n".encode()


def readable(document: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    if document["format"] > FORMAT:
        raise UsageError(f"{name} is in format {document['format']}, from a newer Veilpress. Upgrade to read it.")
    return document


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
