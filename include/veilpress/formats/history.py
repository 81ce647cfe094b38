"""`index/history.jsonl`: every earlier version of the index in one small file. Nothing here does I/O.

Its first line names a version. Each further line holds the edits that turn a version's bytes into those of the one
before, latest first. The file needs no signature: each version that comes out of it must have the hash that the next
one holds, exactly as if it had been read from its own numbered file.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile

from veilpress.errors import VerificationError
from veilpress.formats.documents import FORMAT
from veilpress.formats.index import COPIES, Copy, Index

HISTORY = f"{COPIES}history.jsonl"
FEW_VERSIONS = 64
"""Up to so many are read from their own files, and a store that has no more has no history file."""

_RENEWED_FIELDS = re.compile(
    rb'\{\n "format": 1,\n "number": ([0-9]{1,8}),\n "previous": "([0-9a-f]{64})",\n'
    rb' "signed": "([0-9TZ:-]+)",\n "expires": "([0-9TZ:-]+)",\n'
)
"""The start of an index, which is all that a renewal changes."""
_PARTS = re.compile(rb'\n(?= "|untrusted comment: )')
"""Before each of an index's fields, and before its signature."""


@dataclass(frozen=True)
class Version:
    """A version of the index that a later one, or a signature, vouches for."""

    copy: Copy
    index: Index
    sha256: str

    @classmethod
    def of(cls, copy: Copy) -> "Version":
        return cls(copy, copy.index, copy.sha256)

    def before(self, stored: bytes) -> "Version":
        """From bytes that have the hash in `previous`. What a renewal left as it was is not parsed again."""
        assert self.index.previous is not None
        copy = Copy.parse(stored)
        own, earlier = _RENEWED_FIELDS.match(self.copy.content), _RENEWED_FIELDS.match(copy.content)
        if not (own and earlier and self.copy.content[own.end() :] == copy.content[earlier.end() :]):
            return Version(copy, copy.index, self.index.previous)
        number, previous, signed, expires = (each.decode() for each in earlier.groups())
        index = replace(self.index, number=int(number), previous=previous, signed=signed, expires=expires)
        return Version(copy, index, self.index.previous)


@dataclass(frozen=True)
class History:
    number: int
    sha256: str
    """Of the version `number`, to which the first line of edits applies."""
    lines: Sequence[bytes]

    @classmethod
    def parse(cls, stored: bytes) -> "History":
        try:
            first, *lines, _ = stored.split(b"\n")
            head = json.loads(first)
            history = cls(int(head["number"]), str(head["sha256"]), lines)
            if history.stored == stored:
                return history
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            pass
        raise VerificationError(f"{HISTORY} is cut short or damaged.")

    @property
    def stored(self) -> bytes:
        head = json.dumps({"format": FORMAT, "number": self.number, "sha256": self.sha256}).encode()
        return b"\n".join((head, *self.lines, b""))

    def before(self, version: Version) -> bytes | None:
        """What it says that the version before this one is, or None if it does not say."""
        position = self.number - version.index.number
        if not 0 <= position < len(self.lines):
            return None
        rest, pieces = memoryview(version.copy.stored), []
        try:
            for kept, dropped, added in json.loads(self.lines[position]):
                if min(kept, dropped) < 0:
                    raise ValueError("an edit goes backwards")
                pieces += [rest[:kept], added.encode("latin-1")]
                rest = rest[kept + dropped :]
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise VerificationError(f"{HISTORY} is cut short or damaged.") from None
        return b"".join((*pieces, rest))


def edits(later: bytes, earlier: bytes) -> bytes:
    """A line of a history: for each field that differs, how many bytes to keep, how many to drop, and what to add."""
    have, want = _PARTS.split(later), _PARTS.split(earlier)
    if len(have) != len(want):
        have, want = [later], [earlier]
    found, position = [], 0
    for start, old, new in zip(accumulate((len(part) + 1 for part in have), initial=0), have, want, strict=False):
        if old != new:
            same_start = _shared(old, new)
            same_end = _shared(old[same_start:][::-1], new[same_start:][::-1])
            added = new[same_start : len(new) - same_end].decode("latin-1")
            found.append((start + same_start - position, len(old) - same_start - same_end, added))
            position = start + len(old) - same_end
    return json.dumps(found, separators=(",", ":")).encode()


def _shared(one: bytes, other: bytes) -> int:
    """The length of the whole lines with which both start."""
    pairs = zip(one.splitlines(keepends=True), other.splitlines(keepends=True), strict=False)
    return sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
