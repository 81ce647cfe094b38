"""`datapackage.json`: a Frictionless Data Package, with what is Veilpress's own under the key `veilpress`."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from veilpress.errors import VerificationError
from veilpress.formats.documents import readable
from veilpress.formats.index import Listing

MANIFEST = "datapackage.json"


@dataclass(frozen=True)
class Manifest:
    content: bytes

    @cached_property
    def package(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.content))
        except (ValueError, TypeError, RecursionError):
            raise VerificationError(f"A {MANIFEST} is damaged.") from None

    @property
    def path(self) -> str:
        """Which release it says it is. That is safe to ask before the signature is checked."""
        return str(self.package.get("id")).encode(errors="replace").decode()

    @property
    def facts(self) -> dict[str, Any]:
        return dict(readable(self.package["veilpress"], f"The manifest of {self.path}"))

    @property
    def files(self) -> dict[str, str]:
        """The SHA-256 of every other file in the release's folder but the signature: the data, then the page."""
        data = {each["path"]: each["hash"].removeprefix("sha256:") for each in self.package["resources"]}
        return data | dict(self.facts["site"])

    @property
    def tables(self) -> list[str]:
        return [each["name"] for each in self.package["resources"] if "schema" in each]

    def listing(self, digest: str, signed_by: str) -> Listing:
        shared = ("dataset", "product", "period", "revision", "kind", "title", "product_title")
        return Listing(
            path=self.path,
            **{name: self.facts[name] for name in shared},
            tables=self.tables,
            created=self.package["created"],
            sha256=digest,
            signed_by=signed_by,
        )
