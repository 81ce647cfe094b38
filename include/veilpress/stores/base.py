"""What the pipeline needs of a store: whole objects under keys, with conditional writes.

A reader sees an object whole or not at all. Every fault that may pass is an `UnavailableError`.
"""

import hashlib
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path

from veilpress.errors import UsageError


class DeniedError(UsageError):
    """The store refused these credentials this request."""


class Readable(ABC):
    """All that a consumer needs. Keys are relative, with `/` between their parts."""

    @abstractmethod
    def url(self, key: str = "") -> str:
        """Where a key is, for messages. It holds no credentials."""

    @abstractmethod
    def get(self, key: str) -> bytes | None:
        """The object, or None if there is none."""

    def digest(self, key: str) -> str | None:
        """The object's SHA-256, or None if there is none."""
        content = self.get(key)
        return None if content is None else hashlib.sha256(content).hexdigest()

    def tag(self, key: str) -> str | None:
        """A text that changes whenever the object does, such as its ETag, if the store has one to give."""
        return None

    def get_tagged(self, key: str) -> tuple[bytes | None, str | None]:
        """The object, and the tag that goes with these very bytes."""
        return self.get(key), None


class Listable(Readable):
    @abstractmethod
    def keys(self, prefix: str = "") -> list[str]:
        """The sorted keys that start with a prefix."""


class Store(Listable):
    @abstractmethod
    def check(self) -> None:
        """Fail unless the store answers, takes writes and honours their conditions."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def put(self, key: str, content: bytes | Path) -> None:
        """Write an object, replacing any that is there."""

    @abstractmethod
    def create(self, key: str, content: bytes | Path) -> bool:
        """Write an object only if there is none. After False, read the winner's."""

    @abstractmethod
    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        """Write an object only if the one that is there is `expected` (None: only if there is none)."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""

    @abstractmethod
    def local(self, key: str) -> AbstractContextManager[Path]:
        """An object as a file to read while the context lasts, for objects too large for memory."""

    def lies_in(self, other: "Store") -> bool:
        """Whether whoever can read the other store can read this one."""
        return f"{self.url()}/".startswith(f"{other.url()}/")

    def settle(self, key: str, content: bytes) -> bytes:
        """Write once: the first writer's content, whoever that was."""
        while not self.create(key, content):
            if (winner := self.get(key)) is not None:
                return winner
        return content
