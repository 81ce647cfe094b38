"""Checking that the stores and the secrets are the ledger's own, and recording them as such.

A deployment gets its identity with its first charge: until then there is nothing to lose, and any part may change
place. One that an earlier version made gets it the same way, or from `veilpress init`, once its stores have shown
that they hold what the ledger says they do.
"""

import secrets
from dataclasses import replace

from veilpress.charge.events import manifest_of
from veilpress.charge.identity import LABEL, Identity, key_check_value, label, not_the_store, read_label, secret_lost
from veilpress.deployment.witness import check_witness
from veilpress.errors import LedgerError
from veilpress.formats.documents import sha256
from veilpress.formats.manifest import MANIFEST
from veilpress.home import SECRET_BYTES, SECRETS, Home
from veilpress.publish.chain import continues, signing_chain


def check_parts(home: Home, *, restricted: bool = False) -> None:
    """Fail unless the stores and the secrets are the ledger's. The restricted store is looked at only if asked."""
    home.ledger.check_stores()
    check_witness(home)
    if restricted:
        check_restricted(home)
    check_secrets(home)


def check_secrets(home: Home) -> None:
    for name in lost_secrets(home):
        raise secret_lost(home.private.url(SECRETS + name))


def lost_secrets(home: Home) -> list[str]:
    """Those that are gone, damaged, or not the ones that the ledger knows."""
    known, present = home.known_secrets(), present_secrets(home)
    return [
        name
        for name in sorted({*known, *present})
        if present.get(name) is None or known.get(name) not in (None, present[name])
    ]


def present_secrets(home: Home) -> dict[str, str | None]:
    """The key check value of each secret in the private store, or None for a damaged one."""
    names = (key.removeprefix(SECRETS) for key in home.private.keys(SECRETS))
    # A hidden file is the file manager's or a copying tool's.
    found = {name: home.private.get(SECRETS + name) or b"" for name in names if not name.startswith(".")}
    return {name: key_check_value(secret) if len(secret) == SECRET_BYTES else None for name, secret in found.items()}


def check_restricted(home: Home) -> None:
    identity = home.ledger.identity()
    if identity and "restricted" in identity.stores:
        identity.check_label("restricted", home.restricted)
        return
    found, holds = read_label(home.restricted), holds_own_microdata(home)
    if holds or (identity and found == (identity.id, "restricted")):
        return
    if found:
        raise LedgerError(
            f"{home.restricted.url()} is the {found[1]} store of a deployment, and not this ledger's restricted store. "
            "Check VEILPRESS_RESTRICTED_URL or its Connection. If it is this one's, from before the journal was lost, "
            f"delete its {LABEL}."
        )
    if holds is not None:
        raise not_the_store("restricted", home.restricted, identity)


def holds_own_microdata(home: Home) -> bool | None:
    """Whether the restricted store has a release that this ledger published, or None if it published none there."""
    events = home.ledger.events("charge", "publication")
    microdata = {event.release for event in events if event.entry and event.entry.fields.get("outside_promise")}
    held = [
        # The manifest's hash is unknown if the journal was lost.
        (content := home.restricted.get(f"{event.release}/{MANIFEST}")) is not None
        and manifest_of(event) in ("", sha256(content))
        for event in events
        if event.type == "publication" and event.release in microdata
    ]
    return any(held) if held else None


def bind(home: Home, *, restricted: bool = False) -> None:
    """Check the parts, and record those that the ledger does not know yet. Doing it again changes nothing."""
    check_parts(home, restricted=restricted)
    record_parts(home, restricted=restricted)


def record_parts(home: Home, *, restricted: bool, without: tuple[str, ...] = ()) -> None:
    """Label the stores and record the identity, `without` some secrets that are given up. It checks neither."""
    deployment, chain = _label_private(home), signing_chain(home)
    roles = ("private", "public", *(["restricted"] if restricted else []))
    if restricted and read_label(home.restricted) != (deployment, "restricted"):
        home.restricted.put(LABEL, label(deployment, "restricted"))
    present = {name: check for name, check in present_secrets(home).items() if check}

    def with_parts(identity: Identity | None) -> Identity:
        identity = identity or Identity(deployment)
        return replace(
            identity,
            stores={role: home.store(role).url() for role in roles} | dict(identity.stores),
            secrets=present | {name: check for name, check in identity.secrets.items() if name not in without},
            keys=identity.keys if continues(identity.keys, chain) else chain,
        )

    home.ledger.change_identity(with_parts)


def _label_private(home: Home) -> str:
    """The deployment's id. The label is written before the ledger's record, so a race or a crash leaves one id."""
    home.private.create(LABEL, label(secrets.token_hex(16), "private"))
    found = read_label(home.private)
    if found is None or found[1] != "private":
        raise not_the_store("private", home.private, None)
    return found[0]
