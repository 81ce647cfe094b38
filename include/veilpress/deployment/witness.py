"""A last copy of the mirrors, in the home's own folder, for when the ledger and both stores go back in time together.

Each machine keeps the mirrors as they were after the last charge that it made. Workers share no disk and may keep
none, so this can prove a loss and never its absence.
"""

from collections.abc import Iterator
from contextlib import suppress

from veilpress.charge.copies import NeedsRebuildError
from veilpress.charge.identity import read_label
from veilpress.errors import UnavailableError, VerificationError
from veilpress.formats.mirror import FOLDER, Mirror, mirror_key
from veilpress.home import Home
from veilpress.stores.folder import FolderStore


def keep_witness(home: Home, account: str) -> None:
    witness = _witness(home)
    if witness and (content := home.public.get(mirror_key(account))):
        with suppress(UnavailableError):  # A worker's disk may be read-only, and the charge has been made.
            witness.put(mirror_key(account), content)


def check_witness(home: Home) -> None:
    for url, key, kept in _kept_mirrors(home):
        if not (home.public.get(key) or b"").startswith(_entries(kept)):
            raise NeedsRebuildError(
                f"{url} has charges that {home.public.url(key)} lacks, so the public store has gone back in time, and "
                'perhaps the ledger too. Run "veilpress ledger rebuild". If other charges have since taken their '
                "place, they cannot be recovered: lower the caps by what they cost, and delete the first file."
            )


def put_back_mirrors(home: Home) -> None:
    """Give the public store each mirror of which this machine has a continuation. A rebuild checks its signature."""
    for _, key, kept in _kept_mirrors(home):
        present = home.public.get(key)
        if _entries(kept) != _entries(present) and kept.startswith(_entries(present)):
            home.public.swap(key, present, kept)


def _kept_mirrors(home: Home) -> Iterator[tuple[str, str, bytes]]:
    """Each one's URL, key and content."""
    if witness := _witness(home):
        for key in witness.keys(FOLDER):
            if _entries(kept := witness.get(key) or b""):
                yield witness.url(key), key, kept


def _entries(mirror: bytes | None) -> bytes:
    """A mirror without its seal. A damaged one has none."""
    with suppress(VerificationError):
        return bytes(Mirror.parse(mirror or b"", "").body)
    return b""


def _witness(home: Home) -> FolderStore | None:
    """One folder may serve several deployments, so each has its own place in it."""
    if not home.folder.is_dir():
        return None
    identity, label = home.ledger.identity(), read_label(home.private)
    deployment = identity.id if identity else label and label[0]
    return FolderStore(home.folder / "witness" / deployment) if deployment else None
