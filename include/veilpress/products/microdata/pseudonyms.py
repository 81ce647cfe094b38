"""Keyed pseudonyms at two levels, as in France's FOIN scheme. Both are HMAC-SHA-256, cut to 128 bits.

The first level's key is the source's, so that Veilpress need never see an identifier. Where the source has none,
Veilpress keeps one in its stead. The second level's key is one recipient's, so that two recipients cannot join their
rows, and neither can the source.
"""

import hmac
from collections.abc import Callable
from dataclasses import dataclass

from veilpress.errors import UsageError
from veilpress.home import Home

SOURCE_PSEUDONYM = "^s[0-9a-f]{32}$"
"""The letter keeps spreadsheets from reading one as a number."""


def source_pseudonym(key: bytes, identifier: str) -> str:
    return "s" + hmac.digest(key, identifier.encode(), "sha256")[:16].hex()


@dataclass(frozen=True)
class Recipient:
    home: Home
    name: str

    def generation(self) -> int:
        """Which of its keys is current, from 1."""
        return 1 + len(self.home.private.keys(self._rotations))

    def rotate(self) -> int:
        """Begin a new generation. Old keys stay, for a release that is under way."""
        if not any(key.rpartition("-")[0] == f"secrets/{self._secrets}" for key in self.home.private.keys("secrets/")):
            raise UsageError(f'"{self.name}" has had no pseudonyms yet. Give the name as the spec\'s recipient has it.')
        generation = self.generation() + 1
        self.home.private.create(f"{self._rotations}{generation}", b"")
        return generation

    def pseudonymiser(
        self, generation: int, account: str, column: str, at_source: bool
    ) -> Callable[[list[str]], list[str]]:
        """Equal ids get equal pseudonyms only in columns of one name and account: patient 7 is not doctor 7."""
        first = None if at_source else self.home.secret("pseudonyms-source")
        own = self.home.secret(f"{self._secrets}-{generation}")
        second = hmac.digest(own, f"{account}\0{column}".encode(), "sha256")

        def pseudonyms(identifiers: list[str]) -> list[str]:
            handed_over = identifiers if first is None else (source_pseudonym(first, each) for each in identifiers)
            return ["p" + hmac.digest(second, each.encode(), "sha256")[:16].hex() for each in handed_over]

        return pseudonyms

    @property
    def _rotations(self) -> str:
        return f"microdata/rotations/{self.name}/"

    @property
    def _secrets(self) -> str:
        return f"pseudonyms-recipient-{self.name}"
