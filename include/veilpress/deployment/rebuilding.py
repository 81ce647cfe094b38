"""`ledger rebuild`: from whatever is left of the ledger and the stores, a deployment whose parts agree again."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from veilpress.charge.copies import journal_key
from veilpress.charge.identity import LABEL, Identity, label, not_the_store, read_label, variable
from veilpress.charge.recovery import LedgerCheck
from veilpress.deployment.binding import (
    check_restricted,
    check_secrets,
    holds_own_microdata,
    lost_secrets,
    present_secrets,
    record_parts,
)
from veilpress.deployment.witness import check_witness, put_back_mirrors
from veilpress.errors import MOVED_OR_NEW, LedgerError, UnavailableError, UsageError
from veilpress.formats.index import COPIES
from veilpress.formats.mirror import FOLDER
from veilpress.home import SECRETS, Home
from veilpress.publish.chain import signing_chain
from veilpress.publish.frozen import is_frozen
from veilpress.publish.keys import announce_key, check_has_key, make_key
from veilpress.publish.releasing import check_placement
from veilpress.publish.restoring import restore, sign_unlisted_afresh
from veilpress.signing.keyring import RetiredKeyError
from veilpress.spending.files import SECRET as SPENDING_SECRET
from veilpress.spending.losses import accounts_with_allowance, fault_in_record, write_off

_WITHOUT_SECRET = {
    "fingerprint": "Rows that were charged before are no longer recognised, under another period or in a rerun.",
    "snapshot": "A release that was charged and not yet measured needs a new revision.",
    "microdata-footprints": "New microdata is no longer checked against what its recipient was given before.",
    "pseudonyms": "New pseudonyms do not match the earlier ones. Tell the recipients.",
    SPENDING_SECRET: "No spending record from before can be matched with its units.",
}
"""What the loss of a secret costs, by the start of its name."""


@dataclass(frozen=True)
class Rebuilt:
    events_restored: int
    ledger: LedgerCheck
    lost: Sequence[str]
    """The public releases that must be restored or withdrawn before the store verifies."""
    consequences: Sequence[str]
    """What else could not be recovered, in sentences."""


def rebuild(home: Home, lost: Collection[str] = ()) -> Rebuilt:
    """`lost` names the parts of which there is no back-up. Nothing is replaced that is not named there."""
    lost = {*lost, *(["secrets"] if "private" in lost else [])}
    check_placement(home, "public")
    _check_not_swapped(home)
    if "key" in lost:
        _make_key(home, lost)
    check_has_key(home)
    key = home.signer.public
    home.ledger.migrate()
    _claim_stores(home, lost)
    put_back_mirrors(home)

    def check_against_identity() -> None:
        """The identity may only now have come back, from the journal."""
        _claim_stores(home, lost)
        _settle_key(home, is_new="key" in lost)

    events_restored = home.ledger.rebuild(without_journal="private" in lost, before_signing=check_against_identity)
    check_witness(home)
    restored = restore(home, may_restart=True, key_is_new="key" in lost)
    announce_key(home, key)
    said = []
    if "key" in lost and len(signing_chain(home)) == 1:
        said.append(f"The signing key is {key.id}. Hand it to consumers: no earlier key leads to it.")
    if restored.restarted:
        said.append(
            "The index's history starts afresh, and says so. A consumer whose state file is refused must delete it."
        )
    if home.ledger.events("caps"):
        uses_restricted = _claim_restricted(home, lost)
        sign_unlisted_afresh(home)
        given_up = _give_up_secrets(home) if "secrets" in lost else ()
        if not given_up:
            check_secrets(home)
        record_parts(home, restricted=uses_restricted, without=given_up)
        _record_new_places(home, lost)
        for name in given_up:
            cost = next((text for start, text in _WITHOUT_SECRET.items() if name.startswith(start)), "")
            said.append(f'The secret "{name}" is lost. {cost}'.strip())
        said += _settle_spending(home, is_lost="spending" in lost)
    return Rebuilt(events_restored, home.ledger.verify(), restored.lost, [*said, *private_losses(home)])


def private_losses(home: Home) -> Iterator[str]:
    """What follows from each standing release that the private store no longer has."""
    events = home.ledger.events("charge", "publication", "withdrawal")
    kinds = {event.release: event.entry.fields["kind"] for event in events if event.entry and event.type == "charge"}
    withdrawn = {event.release for event in events if event.type == "withdrawal"}
    for event in events:
        release = event.release
        if event.type != "publication" or not release or release in withdrawn or is_frozen(home.private, release):
            continue
        if kinds[release] == "microdata":
            follows = "Later microdata for its recipient is not checked against it."
        elif event.entry and event.entry.listed_manifest:
            follows = "It cannot be run again, and the next period cannot build on it."
        else:
            follows = "It is gone, and is never drawn again under its charge."
        yield f"The private store has lost {release}. {follows}"


def _settle_spending(home: Home, *, is_lost: bool) -> list[str]:
    """Write off what the spending records lack if they are given up, and otherwise say that releases are stopped."""
    said = [
        text for files in accounts_with_allowance(home) if (text := (write_off if is_lost else fault_in_record)(files))
    ]
    if said and is_lost:
        record_parts(home, restricted=False)  # A write-off may have made a new secret.
    return said


def _make_key(home: Home, lost: Collection[str]) -> None:
    if not (home.private.exists(journal_key(1)) or home.public.keys(FOLDER) or home.ledger.latest_time()):
        raise UsageError(f"There is no deployment at {home.folder} to give a new key. {MOVED_OR_NEW}")
    home.ledger.migrate()
    _claim_stores(home, lost)  # A refusal for a mistyped URL leaves no new key behind.
    make_key(home)


def _check_not_swapped(home: Home) -> None:
    """A store in the other's role has none of that role's files, so `--lost` would take it for an empty one."""
    for role, other, is_other in (
        ("private", "public", home.private.keys(FOLDER)),
        ("public", "private or restricted", home.public.exists(LABEL) or home.public.exists(journal_key(1))),
    ):
        if is_other:
            raise LedgerError(
                f"{home.store(role).url()} is a {other} store, so it cannot be the {role} one. Check "
                f"{variable(role)} or its Connection."
            )


def _check_is_gone(home: Home, identity: Identity, role: str) -> None:
    """Fail if a store that is said to be lost is still where the ledger knew it: then its URL is mistyped."""
    if role not in identity.stores:
        return
    old = replace(home, places={**home.places, role: replace(home.places[role], url=identity.stores[role])})
    try:
        store = old.store(role)
        is_there = bool(store.keys(FOLDER)) if role == "public" else read_label(store) == (identity.id, role)
    except (UnavailableError, UsageError):
        return
    if is_there:
        raise LedgerError(
            f"The {role} store is not lost: it is still at {store.url()}, and {variable(role)} or its Connection "
            f"names {home.store(role).url()}. Mend that. If what is there is an older copy, restore from it; or, if "
            "it is past mending, take it away first."
        )


def _claim_stores(home: Home, lost: Collection[str]) -> None:
    """Accept a store that holds some of this deployment's past, or an empty one in the place of a lost one."""
    identity, is_used = home.ledger.identity(), bool(home.ledger.events("caps"))
    if identity:
        for role in ("private", "public"):
            identity.check_place(role, home.store(role))
    if read_label(home.private) is None:
        # A back-up may be older than the label. If its journal is another ledger's, the rebuild finds that.
        if is_used and "private" not in lost and not home.private.exists(journal_key(1)):
            raise not_the_store("private", home.private, identity)
        if identity and "private" in lost:
            _check_is_gone(home, identity, "private")
    elif identity:
        identity.check_label("private", home.private)
    was_signed = home.public.keys(FOLDER) or home.public.keys(COPIES)
    if not was_signed and "public" not in lost and home.ledger.events("round", "publication"):
        raise not_the_store("public", home.public, identity)
    # After a lost key, an empty store may be chosen over one that is whole.
    if identity and not was_signed and "public" in lost and "key" not in lost:
        _check_is_gone(home, identity, "public")


def _settle_key(home: Home, *, is_new: bool) -> None:
    """Label the private store, whose journal now is the ledger's, and record a key that replaces a lost one."""
    identity = home.ledger.identity()
    if identity and read_label(home.private) is None:
        home.private.put(LABEL, label(identity.id, "private"))
    try:
        chain = signing_chain(home, key_is_new=is_new)
    except RetiredKeyError as error:
        raise RetiredKeyError(
            f'{error} If the later key is lost, take this one away and run "veilpress ledger rebuild --lost key".'
        ) from None
    home.ledger.change_identity(lambda identity: identity and replace(identity, keys=chain))


def _claim_restricted(home: Home, lost: Collection[str]) -> bool:
    """Whether the deployment has a restricted store, which may be older than its label, or new if the old is lost."""
    identity = home.ledger.identity()
    holds = holds_own_microdata(home)
    if holds is None and not (identity and "restricted" in identity.stores):
        return False
    if identity:
        identity.check_place("restricted", home.restricted)
    if read_label(home.restricted) or not (holds or "restricted" in lost):
        check_restricted(home)
    elif identity and not holds:
        _check_is_gone(home, identity, "restricted")
    return True


def _record_new_places(home: Home, lost: Collection[str]) -> None:
    """So that later messages name the store that replaced a lost one."""

    def with_places(identity: Identity | None) -> Identity | None:
        if identity is None:
            return None
        places = {role: home.store(role).url() for role in identity.stores if role in lost}
        return replace(identity, stores={**identity.stores, **places})

    home.ledger.change_identity(with_places)


def _give_up_secrets(home: Home) -> tuple[str, ...]:
    """New ones are made on first use."""
    given_up = tuple(lost_secrets(home))
    for name, check in present_secrets(home).items():
        if check is None:
            home.private.delete(SECRETS + name)
    return given_up
