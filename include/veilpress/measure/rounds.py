"""Where drawn rounds are kept, so that each is drawn once for a charge, whoever asks and however often."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Protocol

from veilpress.errors import LedgerError
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.base import Store


class Rounds(Protocol):
    """A place where rounds are kept."""

    def settle(self, number: int, draw: Callable[[], bytes]) -> bytes:
        """The round of this number: the one that is kept, or else a new draw, which is then the one."""


class RoundMarks(Protocol):
    """The part of the ledger that remembers which rounds were stored."""

    def rounds(self, release: ReleaseId) -> Mapping[int, str]: ...

    def mark_round(self, release: ReleaseId, number: int, digest: str) -> None: ...


class UnkeptRounds:
    """For simulations, which publish nothing."""

    def settle(self, number: int, draw: Callable[[], bytes]) -> bytes:
        return draw()


class StoredRounds:
    """A round is written once, conditionally, and marked in the ledger before anything reads it."""

    def __init__(self, release: ReleaseId, private: Store, marks: RoundMarks) -> None:
        self._release, self._private, self._marks = release, private, marks

    def settle(self, number: int, draw: Callable[[], bytes]) -> bytes:
        key = f"measurements/{self._release}/round-{number:04d}.npz"
        # The mark is read first: it is made after the object, so a mark without an object means a lost object.
        mark = self._marks.rounds(self._release).get(number)
        content = self._private.get(key)
        if content is None and mark is None:
            content = self._private.settle(key, draw())
        digest = hashlib.sha256(content or b"").hexdigest()
        if content is None or mark not in (None, digest):
            raise LedgerError(
                f"Round {number} of {self._release} was drawn, and {self._private.url(key)} is gone or changed. "
                "It is never drawn twice for one charge. Restore it from a back-up, or pay for "
                f"--revision {self._release.revision + 1}."
            )
        if mark is None:
            self._marks.mark_round(self._release, number, digest)
        return content
