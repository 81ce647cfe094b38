"""A deployment's identity: what the ledger knows of the stores, secrets and signing keys that belong with it.

It is a private event of the ledger, so the journal keeps it and a rebuild restores it. The latest such event stands.
The private and the restricted store each carry a label with its id. The public store needs none: its mirrors and its
index are signed, and are compared with the ledger.
"""

import hmac
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from veilpress.charge.repository import LedgerRepository
from veilpress.errors import LedgerError
from veilpress.formats.documents import FORMAT, encode, readable
from veilpress.signing.keyring import Link
from veilpress.stores.base import Store

LABEL = "deployment.json"


@dataclass(frozen=True)
class Identity:
    id: str
    stores: Mapping[str, str] = field(default_factory=dict)
    """Where each store was when it was bound. That is for messages: workers may reach one store by several paths."""
    left: Sequence[str] = ()
    """The places that a store was moved away from."""
    secrets: Mapping[str, str] = field(default_factory=dict)
    """Each secret's key check value."""
    keys: Sequence[Link] = ()
    """The chain of signing keys, as in the index."""

    @classmethod
    def read(cls, repository: LedgerRepository) -> "Identity | None":
        event = repository.last(type="identity", account="")
        return cls(**event.details) if event else None

    def check_place(self, role: str, store: Store) -> None:
        if store.url() in self.left:
            raise LedgerError(
                f"The {role} store was moved from {store.url()} to {self.stores[role]}. Set {variable(role)}, or its "
                "Connection, to that place."
            )

    def check_label(self, role: str, store: Store) -> None:
        self.check_place(role, store)
        found = read_label(store)
        if found is None:
            raise not_the_store(role, store, self)
        if found != (self.id, role):
            whose = "this deployment's" if found[0] == self.id else "another deployment's"
            raise LedgerError(
                f"{store.url()} is {whose} {found[1]} store, and not the {role} store of this ledger. Check "
                f"VEILPRESS_LEDGER_URL and {variable(role)}, or their Connections."
            )


def variable(role: str) -> str:
    return f"VEILPRESS_{role.upper()}_URL"


def read_label(store: Store) -> tuple[str, str] | None:
    """The id of the store's deployment, and the store's role in it. A damaged label is as good as none."""
    try:
        label = readable(json.loads(store.get(LABEL) or b""), store.url(LABEL))
        return label["deployment"], label["store"]
    except (ValueError, LookupError, TypeError):
        return None


def label(deployment: str, role: str) -> bytes:
    return encode({"format": FORMAT, "deployment": deployment, "store": role})


def key_check_value(secret: bytes) -> str:
    """It tells whether a secret is the same one, and nothing else about it."""
    return hmac.new(secret, b"veilpress key check value", "sha256").hexdigest()[:16]


def not_the_store(role: str, store: Store, identity: Identity | None) -> LedgerError:
    known = identity.stores.get(role) if identity else None
    was = f", which was at {known}" if known else ""
    if known == store.url():
        was = ", though it once did: it was emptied, damaged or restored from an old copy"
    return LedgerError(
        f"{store.url()} does not hold this ledger's {role} store{was}. Check {variable(role)} or its Connection; a "
        'store changes place with "veilpress move". If the store is damaged or gone, restore what you have and run '
        f'"veilpress ledger rebuild", adding "--lost {role}" if there is no back-up.'
    )


def secret_lost(url: str) -> LedgerError:
    return LedgerError(
        f"The secret {url} is gone or changed, and no other can stand in for it. Check that this is the right "
        "private store, and restore the secret from a back-up. If there is none, "
        '"veilpress ledger rebuild --lost secrets" goes on without it, and says what that costs.'
    )
