"""Making a home. Doing it again changes nothing, apart from upgrading what an earlier version stored."""

from veilpress.charge.copies import NeedsRebuildError
from veilpress.deployment.binding import bind, check_parts, holds_own_microdata
from veilpress.home import Home
from veilpress.progress import log
from veilpress.publish.keys import check_has_key, ensure_signing_key


def initialise(home: Home) -> bool:
    """Whether the deployment is new, with nothing spent. One that is in use gets no new store, secret or key."""
    home.folder.mkdir(parents=True, exist_ok=True)
    home.ledger.migrate()
    check_has_key(home)
    try:
        check_parts(home)
        is_whole = True
    except NeedsRebuildError as error:  # Services wait for the set-up, and a rebuild may need them.
        log.warning("%s", error)
        is_whole = False
    home.private.check()
    home.public.check()
    ensure_signing_key(home)
    is_used = bool(home.ledger.events("caps"))
    if is_whole and is_used:
        bind(home, restricted=bool(holds_own_microdata(home)))
    return is_whole and not is_used
