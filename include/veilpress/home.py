"""One deployment: its ledger, its three stores and its signing key. Each is opened on first use."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from veilpress.stores import open_store
from veilpress.stores.base import Store
from veilpress.stores.place import Place

if TYPE_CHECKING:
    from veilpress.charge.ledger import Ledger
    from veilpress.signing.keys import Signer

SECRETS = "secrets/"
SECRET_BYTES = 32


def _no_connections(name: str) -> Place | None:
    return None


@dataclass(frozen=True)
class Home:
    folder: Path
    ledger_url: str = field(repr=False)
    places: Mapping[str, Place]
    """`private`, `restricted` and `public`."""
    signing_key: str | None = field(default=None, repr=False)
    """The secret key's text, where it does not come from `keys/`."""
    connection: Callable[[str], Place | None] = _no_connections
    """Looks up a source's connection by name, where there are such: under Airflow."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> "Home":
        folder = Path(environment.get("VEILPRESS_HOME") or "~/.veilpress").expanduser().absolute()
        home = cls(
            folder,
            environment.get("VEILPRESS_LEDGER_URL") or f"sqlite:///{folder / 'ledger.db'}",
            {
                name: Place(environment.get(f"VEILPRESS_{name.upper()}_URL") or str(folder / name))
                for name in ("private", "restricted", "public")
            },
            environment.get("VEILPRESS_SIGNING_KEY") or None,
        )
        parts = environment.get("VEILPRESS_CONNECTIONS")
        return home._connected(parts) if parts else home

    def _connected(self, parts: str) -> "Home":
        """This home with the listed parts from Airflow Connections. Only then is Airflow needed."""
        from veilpress.connections import read_parts, source_place

        found = read_parts(parts)
        return replace(
            self,
            ledger_url=found.ledger_url or self.ledger_url,
            places={**self.places, **found.places},
            signing_key=found.signing_key or self.signing_key,
            connection=source_place,
        )

    @cached_property
    def private(self) -> Store:
        return self._open("private")

    @cached_property
    def restricted(self) -> Store:
        return self._open("restricted")

    @cached_property
    def public(self) -> Store:
        return self._open("public")

    @cached_property
    def signer(self) -> "Signer":
        from veilpress.signing.keys import load_signer

        return load_signer(self.folder / "keys", self.signing_key)

    @cached_property
    def ledger(self) -> "Ledger":
        from veilpress.charge.ledger import Ledger

        return Ledger(self.ledger_url, self.public, self.private, lambda: self.signer)

    def store(self, role: str) -> Store:
        """The private, the restricted or the public store."""
        store: Store = getattr(self, role)
        return store

    def secret(self, name: str) -> bytes:
        """A random key in the private store, where all workers find the same. It is made once, on first use.

        The ledger learns of it with the next charge, and from then on no other is made in its place.
        """
        key = f"{SECRETS}{name}"
        found = self.private.get(key)
        if found is None:
            # The ledger is asked first, so a secret that another worker has just made is found and not missed.
            known = name in self.known_secrets()
            found = self.private.get(key) if known else self.private.settle(key, secrets.token_bytes(SECRET_BYTES))
        if found is None or len(found) != SECRET_BYTES:
            from veilpress.charge.identity import secret_lost

            raise secret_lost(self.private.url(key))
        return found

    def known_secrets(self) -> Mapping[str, str | None]:
        """The secrets that the private store must have, each with its key check value if the ledger has that."""
        from veilpress.charge.database import NoTablesError

        try:
            identity = self.ledger.identity()
        except NoTablesError:  # An extract can be checked before there is a ledger.
            return {}
        if identity:
            identity.check_label("private", self.private)
            return identity.secrets
        # An earlier version recorded no secrets, but its charges show which it had.
        charges = [event for event in self.ledger.events("charge") if event.details.get("fingerprint")]
        known = dict.fromkeys(["fingerprint"] if charges else [])
        if any(event.entry and event.entry.fields["outside_promise"] for event in charges):
            known["microdata-footprints"] = None
        return known

    def _open(self, name: str) -> Store:
        place = self.places[name]
        return open_store(place.url, place.options, secret=name != "public")
