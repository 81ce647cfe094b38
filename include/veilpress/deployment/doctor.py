"""An examination of a whole deployment. It only reads, and goes on past a fault to say all that is wrong."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from veilpress.charge.copies import LedgerBehindError
from veilpress.consumer.verifying import verify_store
from veilpress.deployment.binding import check_restricted, check_secrets, holds_own_microdata
from veilpress.deployment.rebuilding import private_losses
from veilpress.deployment.witness import check_witness
from veilpress.errors import UsageError, VeilpressError, VerificationError
from veilpress.formats.documents import now, stamp
from veilpress.formats.index import LIFETIME
from veilpress.home import Home
from veilpress.publish.chain import signing_chain
from veilpress.publish.committing import current_index
from veilpress.publish.keys import NEXT_FILE, check_has_key, public_key
from veilpress.publish.releasing import check_placement
from veilpress.publish.restoring import check_whole
from veilpress.signing.keys import PUBLIC_FILE, SECRET_FILE
from veilpress.spending.losses import accounts_with_allowance, check_records
from veilpress.stores.arrays import read_arrays
from veilpress.stores.folder import FolderStore
from veilpress.validate.summary import Summary

_CLOCK_TOLERANCE = timedelta(minutes=15)
"""S3 refuses a request whose time is further off than this."""
_RENEW_WITHIN = LIFETIME / 2
_MEND_PUBLIC = (
    'Run "veilpress ledger rebuild", which puts back what it can and names the rest. It deletes nothing, so a file '
    "that was added must be taken away by hand."
)


@dataclass(frozen=True)
class Diagnosis:
    part: str
    state: Literal["ok", "note", "fault", "unknown"]
    """A `note` needs no mending. A part is `unknown` if another part's fault keeps it from being examined."""
    text: str

    def __str__(self) -> str:
        return f"{self.state:<9}{self.part:<9}{self.text}"


Notes = list[str]


def examine(home: Home) -> list[Diagnosis]:
    found: list[Diagnosis] = []
    for part, (check, needs) in _CHECKS.items():
        notes: Notes = []
        try:
            found.append(Diagnosis(part, "ok", check(home, notes)))
        except VeilpressError as error:
            cause = next((need for need in needs if not _IS_USABLE[need](home)), part)
            fault, unknown = Diagnosis(part, "fault", str(error)), Diagnosis(part, "unknown", f"See the {cause}.")
            found.append(fault if cause == part else unknown)
        found += (Diagnosis(part, "note", note) for note in notes)
    return found


def raise_faults(found: list[Diagnosis]) -> None:
    if parts := [each.part for each in found if each.state == "fault"]:
        raise VerificationError(
            f"The doctor found a fault in: {', '.join(parts)}. Each line above says how to mend it."
        )


def _stores(home: Home, notes: Notes) -> str:
    identity = home.ledger.identity()
    roles = ["private", "public"]
    if (identity and "restricted" in identity.stores) or holds_own_microdata(home) is not None:
        roles.append("restricted")
    check_placement(home, "restricted" if "restricted" in roles else "public")
    home.ledger.check_stores()
    check_witness(home)
    if "restricted" in roles:
        check_restricted(home)
    for store in map(home.store, roles):
        if isinstance(store, FolderStore) and store.root.exists() and not os.access(store.root, os.W_OK):
            raise UsageError(f"This user cannot write to {store.url()}. Mend its owner, or how it is mounted.")
    if identity is None and home.ledger.events("caps"):
        notes.append('An earlier version made this deployment. "veilpress init" or the next charge binds its parts.')
    return f"They are this ledger's: {', '.join(roles)}."


def _keys(home: Home, notes: Notes) -> str:
    check_has_key(home)
    key, folder = home.signer.public, home.folder / "keys"
    chain = signing_chain(home)
    if public_key(home) != key:
        raise UsageError(f'{folder / PUBLIC_FILE} is not the signing key\'s public half. Run "veilpress init".')
    if (folder / NEXT_FILE).exists():
        notes.append('A rotation was cut short. Run "veilpress keys rotate" to finish it.')
    if not home.signing_key and (folder / SECRET_FILE).stat().st_mode & 0o077:
        notes.append(f'Other users can read {folder / SECRET_FILE}. Close it with "chmod 600".')
    return f"The signing key {key.id} is the current one, number {len(chain)} of its chain."


def _ledger(home: Home, notes: Notes) -> str:
    home.ledger.check_stores()
    checked = home.ledger.verify()
    if checked.not_copied:
        notes.append(f"Events not yet in the journal or a mirror: {checked.not_copied}. The next release copies them.")
    return f"It agrees with its journal and its mirrors. Events: {checked.events}."


def _secrets(home: Home, notes: Notes) -> str:
    check_secrets(home)
    return f"Each that the ledger knows of is there: {len(home.known_secrets())}."


def _index(home: Home, notes: Notes) -> str:
    home.ledger.check_stores()
    check_whole(home)
    index = current_index(home)
    if not index.number:
        return "Nothing is published yet."
    try:
        verified = verify_store(home.public, home.signer.public, datetime.fromisoformat(index.signed), full=True)
    except VerificationError as error:
        raise VerificationError(f"Consumers cannot verify {home.public.url()}: {error} {_MEND_PUBLIC}") from None
    notes += verified.notes
    left = datetime.fromisoformat(index.expires) - now()
    if left <= timedelta():
        raise VerificationError(f'The index expired at {index.expires}. Run "veilpress renew".')
    if left < _RENEW_WITHIN:
        notes.append(f'The index expires at {index.expires}. Run "veilpress renew", or switch the upkeep DAG on.')
    return f"Every file verifies, until {index.expires}. Releases: {len(verified.releases)}."


def _history(home: Home, notes: Notes) -> str:
    """What later releases read of earlier ones."""
    home.ledger.check_stores()
    notes += private_losses(home)
    keys = [key for key in home.private.keys("measurements/") if key.endswith("/carried.npz")]
    for key in keys:
        read_arrays(home.private, key, "Restore it from a back-up, or delete it: no later release then builds on it.")
    for key in (footprints := home.private.keys("microdata/footprints/")):
        read_arrays(home.private, key)
    for key in (summaries := home.private.keys("summaries/")):
        try:
            Summary.parse(home.private.get(key) or b"")
        except ValueError:
            raise UsageError(
                f"{home.private.url(key)} is damaged, so no extract is compared with that period's. Restore it from a "
                "back-up, or delete it and run that period's release again with the same file, which costs nothing."
            ) from None
    return f"What later releases build on can be read. Files: {len(keys) + len(footprints) + len(summaries)}."


def _spending(home: Home, notes: Notes) -> str:
    home.ledger.check_stores()
    check_records(home)
    return f"Each allowance's record of its units' spending is whole. Allowances: {len(accounts_with_allowance(home))}."


def _clock(home: Home, notes: Notes) -> str:
    moment = now()
    for what, time in _past_times(home):
        if datetime.fromisoformat(time) > moment + _CLOCK_TOLERANCE:
            raise UsageError(
                f"It is {stamp(moment)} here, and {what} at {time}. Set this machine's clock, or that of the one that "
                "wrote it: the index's expiry and the retention of rows go by it."
            )
    server = home.ledger.server_time()
    if server and abs(server - now()) > _CLOCK_TOLERANCE:
        raise UsageError(
            f"It is {stamp(moment)} here, and {stamp(server)} on the ledger's server. Set the wrong clock."
        )
    return f"It is {stamp(moment)}, which is not before anything that was recorded."


def _past_times(home: Home) -> Iterator[tuple[str, str]]:
    if latest := home.ledger.latest_time():
        yield "the ledger's last event was recorded", latest
    with suppress(VeilpressError):  # The index has a line of its own.
        if signed := current_index(home).signed:
            yield "the index was signed", signed


def _ledger_is_usable(home: Home) -> bool:
    try:
        home.ledger.identity()
    except VeilpressError:
        return False
    try:
        home.ledger.check_stores()
    except VeilpressError as error:
        return not isinstance(error, LedgerBehindError)
    return True


def _passes(check: Callable[[], object]) -> bool:
    with suppress(VeilpressError):
        check()
        return True
    return False


_IS_USABLE: dict[str, Callable[[Home], bool]] = {
    "ledger": _ledger_is_usable,
    "stores": lambda home: _passes(lambda: home.ledger.check_stores()),
    "keys": lambda home: _passes(lambda: signing_chain(home)),
}
"""The parts whose faults make others look wrong."""

_CHECKS: dict[str, tuple[Callable[[Home, Notes], str], tuple[str, ...]]] = {
    "ledger": (_ledger, ("ledger", "stores", "keys")),
    "stores": (_stores, ("ledger",)),
    "keys": (_keys, ("ledger", "stores")),
    "secrets": (_secrets, ("ledger", "stores")),
    "index": (_index, ("ledger", "stores", "keys")),
    "history": (_history, ("ledger", "stores")),
    "spending": (_spending, ("ledger", "stores")),
    "clock": (_clock, ("ledger",)),
}
"""Each check says what it found well, or raises. A failure is put down to the first unusable part beside it."""
