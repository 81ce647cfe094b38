"""A list of records in the private store, which several operators may change at once."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from veilpress.errors import UsageError
from veilpress.formats.documents import FORMAT, encode, readable
from veilpress.stores.base import Store

Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Register:
    store: Store
    key: str

    def read(self) -> Records:
        return self._parsed(self.store.get(self.key))

    def change(self, changed: Callable[[Records], Records]) -> None:
        """`changed` is called again if somebody else wrote first, so that neither change is lost."""
        while True:
            content = self.store.get(self.key)
            wanted = encode({"format": FORMAT, "records": changed(self._parsed(content))})
            # A write whose answer was lost may be reported as refused.
            if self.store.swap(self.key, content, wanted) or self.store.get(self.key) == wanted:
                return

    def _parsed(self, content: bytes | None) -> Records:
        if content is None:
            return []
        try:
            return [dict(record) for record in readable(json.loads(content), self.store.url(self.key))["records"]]
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{self.store.url(self.key)} is damaged. Restore it from a back-up.") from None
