"""Not downloading a file again while its store says that it is unchanged. Every check is still made on what it held."""

from dataclasses import dataclass

from veilpress.formats.documents import sha256
from veilpress.formats.index import SIGNATURE
from veilpress.formats.manifest import MANIFEST
from veilpress.stores.base import Readable

_DOCUMENTS = (MANIFEST, MANIFEST + SIGNATURE)
"""Those whose content is kept. Of other files the hash is enough."""


@dataclass(frozen=True)
class Known:
    tag: str
    sha256: str
    content: bytes | None = None


class Rereader(Readable):
    """A store, read with the help of what is `known` of it by URL, to which it adds."""

    def __init__(self, store: Readable, known: dict[str, Known]) -> None:
        self._store, self._known = store, known

    def url(self, key: str = "") -> str:
        return self._store.url(key)

    def get(self, key: str) -> bytes | None:
        if not key.endswith(_DOCUMENTS):
            return self._store.get(key)
        known = self._unchanged(key)
        return known.content if known and known.content else self._read(key)[0]

    def digest(self, key: str) -> str | None:
        known = self._unchanged(key)
        return known.sha256 if known else self._read(key)[1]

    def _unchanged(self, key: str) -> Known | None:
        known = self._known.get(self.url(key))
        return known if known and self._store.tag(key) == known.tag else None

    def _read(self, key: str) -> tuple[bytes | None, str | None]:
        self._known.pop(self.url(key), None)
        content, tag = self._store.get_tagged(key)
        if content is None:
            return None, None
        digest = sha256(content)
        if tag:
            self._known[self.url(key)] = Known(tag, digest, content if key.endswith(_DOCUMENTS) else None)
        return content, digest
