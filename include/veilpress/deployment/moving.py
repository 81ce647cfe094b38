"""Moving a store: copy it, compare the copy, and record in the ledger that the old place is no longer to be used."""

import hashlib
from dataclasses import replace

from veilpress.deployment.binding import bind
from veilpress.errors import UnavailableError, UsageError
from veilpress.home import Home
from veilpress.publish.releasing import check_placement
from veilpress.publish.restoring import check_whole
from veilpress.stores.base import Store


def move_store(home: Home, role: str, url: str) -> Store:
    """The store in its new place. Nothing is deleted, and a move that was cut short goes on when it is run again."""
    moved = replace(home, places={**home.places, role: replace(home.places[role], url=url)})
    old, new = home.store(role), moved.store(role)
    if new.lies_in(old) or old.lies_in(new):
        raise UsageError(
            f"{new.url()} overlaps the {role} store {old.url()}. Leave the settings as they were until it is moved."
        )
    check_placement(moved, "restricted")
    bind(home, restricted=role == "restricted")
    check_whole(home)
    if not _digests(new).items() <= _digests(old).items():
        raise UsageError(f"{new.url()} holds files that are not the {role} store's. Name an empty place.")
    new.check()

    def record(by: Home, *left: str) -> None:
        by.ledger.change_identity(
            lambda identity: (
                identity
                and replace(
                    identity,
                    stores={**identity.stores, role: by.store(role).url()},
                    left=sorted({*identity.left, *left} - {new.url()}),
                )
            )
        )

    record(home)  # The store may be going back to a place that it once left.
    for key in old.keys():  # noqa: SIM118 - a store is not a dict
        with old.local(key) as file:
            new.create(key, file)
    if _digests(new) != _digests(old):
        raise UnavailableError(
            f"The {role} store changed while it was copied, so it has not moved. Pause the DAGs, empty {new.url()} "
            "and run the same command again."
        )
    record(moved, old.url())
    return new


def _digests(store: Store) -> dict[str, bytes]:
    def digest(key: str) -> bytes:
        with store.local(key) as path, path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return {key: digest(key) for key in store.keys()}  # noqa: SIM118 - a store is not a dict
