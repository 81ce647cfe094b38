"""The keys that a publisher has used, oldest first.

At a rotation each of the two keys signs the other's public key file. Whoever trusts any one key of the chain can
therefore follow it in both directions.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from veilpress.errors import UsageError, VerificationError
from veilpress.signing.keys import PublicKey, Signer
from veilpress.stores.base import Readable

Link = Mapping[str, str]
"""A `key`; after the first, also the signatures `by_previous` (of this key) and `of_previous` (by this key)."""


class RetiredKeyError(UsageError):
    """The store has moved on to a later key."""


@dataclass(frozen=True)
class Keyring:
    keys: tuple[PublicKey, ...]

    @classmethod
    def following(cls, links: Sequence[Link], trusted: PublicKey) -> "Keyring":
        """The chain's keys, if it is unbroken and passes through the trusted one."""
        try:
            keys = tuple(PublicKey.parse(link["key"]) for link in links)
            unbroken = all(
                old.signed(new.text.encode(), link["by_previous"].encode(), _successor(old))
                and new.signed(old.text.encode(), link["of_previous"].encode(), _predecessor(new))
                for old, new, link in zip(keys, keys[1:], links[1:], strict=False)
            )
        except (UsageError, LookupError, TypeError, AttributeError, UnicodeError):
            unbroken = False
        if not unbroken or len(set(keys)) < len(keys):
            raise VerificationError("The chain of signing keys in the index is broken.")
        if trusted not in keys:
            raise VerificationError(f"The store is not signed by the key {trusted.id}, nor by one that it vouches for.")
        return cls(keys)

    @property
    def current(self) -> PublicKey:
        return self.keys[-1]

    def check_current(self, key: PublicKey) -> None:
        if key != self.current:
            raise RetiredKeyError(
                f"The signing key {key.id} was retired for {self.current.id}. Give this worker the new key. If a "
                'rotation was cut short, run "veilpress keys rotate" again to finish it.'
            )

    def verify(self, content: bytes, signature: bytes, subject: str) -> PublicKey:
        """Which key signed. A retired key's word counts only for what the current key's index lists."""
        if key := self.signer_of(content, signature, subject):
            return key
        raise VerificationError(f"The signature of {subject} does not hold.")

    def signer_of(self, content: bytes, signature: bytes, subject: str) -> PublicKey | None:
        return next((key for key in reversed(self.keys) if key.signed(content, signature, subject)), None)


def first_link(key: PublicKey) -> Link:
    return {"key": key.line}


def next_link(old: Signer, new: Signer) -> Link:
    return {
        "key": new.public.line,
        "by_previous": old.sign(new.public.text.encode(), _successor(old.public)).decode(),
        "of_previous": new.sign(old.public.text.encode(), _predecessor(new.public)).decode(),
    }


def read_keyring(public: Readable, trusted: PublicKey) -> Keyring:
    """The chain in a public store's index, which proves itself. Before the first index there is only the one key."""
    index = public.get("index.json")
    if index is None:
        return Keyring((trusted,))
    try:
        links = json.loads(index)["keys"]
    except (ValueError, LookupError, TypeError):
        raise VerificationError(f'{public.url("index.json")} is damaged. "veilpress renew" writes it again.') from None
    return Keyring.following(links, trusted)


def _successor(old: PublicKey) -> str:
    return f"successor of key {old.id}"


def _predecessor(new: PublicKey) -> str:
    return f"predecessor of key {new.id}"
