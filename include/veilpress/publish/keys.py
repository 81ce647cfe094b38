"""Making the signing key, and replacing it."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from veilpress.charge.database import NoTablesError
from veilpress.charge.identity import LABEL
from veilpress.errors import UsageError
from veilpress.formats.index import COPIES, INDEX, Index
from veilpress.formats.mirror import FOLDER
from veilpress.home import Home
from veilpress.publish.chain import LOST_KEY
from veilpress.publish.committing import commit, current_index, latest, show
from veilpress.publish.restoring import check_whole
from veilpress.signing.keyring import RetiredKeyError, next_link, read_keyring
from veilpress.signing.keys import PUBLIC_FILE, SECRET_FILE, PublicKey, Signer
from veilpress.stores.folder import FolderStore

NEXT_FILE = "next.key"


def ensure_signing_key(home: Home) -> None:
    """Make a key unless there is or was one, and keep `keys/release.pub` the public half of it."""
    check_has_key(home)
    make_key(home)
    latest(home.public, home.signer.public)
    announce_key(home, home.signer.public)


def check_has_key(home: Home) -> None:
    """Fail if the deployment has signed something, and has no key now."""
    secret = _keys(home, secret=True)
    if home.signing_key or secret.exists(SECRET_FILE):
        return
    signed = bool(home.public.exists(INDEX) or home.public.keys(COPIES) or home.public.keys(FOLDER))
    with suppress(NoTablesError):
        signed = signed or home.private.exists(LABEL) or bool(home.ledger.events("caps"))
    if signed and not secret.exists(SECRET_FILE):
        raise UsageError(
            f"This deployment has already signed, and consumers would refuse a new key. Check VEILPRESS_HOME, restore "
            f"{secret.url(SECRET_FILE)} from a back-up, or set VEILPRESS_SIGNING_KEY. {LOST_KEY}"
        )


def make_key(home: Home) -> None:
    """Make a signing key, unless there is one."""
    if not home.signing_key:
        _keys(home, secret=True).create(SECRET_FILE, Signer.generate().secret_text.encode())


def public_key(home: Home) -> PublicKey:
    """From `keys/release.pub`, so that a process that only reads needs no secret; or else from the signing key."""
    text = None if home.signing_key else _keys(home, secret=False).get(PUBLIC_FILE)
    return PublicKey.parse(text.decode(errors="replace"), f"keys/{PUBLIC_FILE}") if text else home.signer.public


def rotate_key(home: Home, new_key: Path | None = None) -> PublicKey:
    """Hand over to the secret key in a file, which is made if it is not there. Run it again if it is cut short.

    The new key is on disk before the index names it, and the old one is given up only after that.
    """
    old, secret = home.signer, _keys(home, secret=True)
    if home.signing_key and new_key is None:
        raise UsageError(
            "The signing key comes from the environment or a secrets backend, where Veilpress cannot write. Give "
            "--new-key FILE, and afterwards store that file's text in place of the old key."
        )
    home.ledger.check_stores()
    home.public.check()
    new = _settled(secret.root / NEXT_FILE if new_key is None else new_key)
    if new == old and new_key is not None:
        raise UsageError(f"{new_key} is the key in use. Name a file that does not exist yet, or that holds a new key.")

    def hand_over(index: Index) -> Index:
        if any(link["key"] == new.public.line for link in index.keys):
            raise UsageError(f"The key {new.public.id} was retired, and cannot come back. Use a new one.")
        return replace(index, keys=(*index.keys, next_link(old, new)))

    try:
        if new != old:
            check_whole(home)
            commit(home, hand_over, new)
    except RetiredKeyError:
        show(home.public, new)
        if read_keyring(home.public, old.public).current != new.public:
            raise
    handed_over = replace(home, signing_key=new.secret_text)
    handed_over.ledger.heads()  # The new key signs every mirror afresh.
    chain = current_index(handed_over).keys
    home.ledger.change_identity(lambda identity: identity and replace(identity, keys=chain))
    if not home.signing_key:
        secret.put(SECRET_FILE, new.secret_text.encode())
        vars(home).pop("signer", None)
    announce_key(home, new.public)
    secret.delete(NEXT_FILE)
    return new.public


def _settled(path: Path) -> Signer:
    """The key in a file that, if it is new, appears whole, once, and for its owner alone."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(Signer.generate().secret_text, end="", file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return Signer.parse(path.read_text(errors="replace"), str(path))


def announce_key(home: Home, key: PublicKey) -> None:
    keys = _keys(home, secret=False)
    if keys.get(PUBLIC_FILE) != key.text.encode():
        keys.put(PUBLIC_FILE, key.text.encode())


def _keys(home: Home, *, secret: bool) -> FolderStore:
    return FolderStore(home.folder / "keys", secret=secret)
