"""The numbered versions of the index, of which the private store keeps a second copy to put a lost one back from."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from veilpress.errors import UsageError, VerificationError
from veilpress.formats.documents import sha256
from veilpress.formats.history import FEW_VERSIONS, HISTORY, History, Version, edits
from veilpress.formats.index import COPIES, INDEX, SIGNATURE, Copy, claimed_number, copy_key
from veilpress.home import Home
from veilpress.signing.keys import PublicKey
from veilpress.stores.base import Store


def numbers(store: Store) -> set[int]:
    names = (re.fullmatch(rf"{COPIES}([0-9]{{8}})\.signed", name) for name in store.keys(COPIES))
    return {int(name[1]) for name in names if name}


def keep_versions(home: Home) -> None:
    for number in numbers(home.public) - numbers(home.private):
        if stored := home.public.get(copy_key(number)):
            home.private.create(copy_key(number), stored)


def keep_history(public: Store, number: int, *, afresh: bool = False) -> None:
    """Bring the history file up to this version, reading only those that it lacks unless it is made `afresh`.

    It needs no condition: a history that lags, or stops short at a lost version, only costs consumers more requests.
    """
    if number <= FEW_VERSIONS:
        return
    present, kept = public.get(HISTORY), None
    with suppress(VerificationError):
        kept = None if afresh else History.parse(present or b"")
    latest = version = Version.of(Copy.parse(public.get(copy_key(number)) or b""))
    if kept and kept.number > number and public.digest(copy_key(kept.number)) == kept.sha256:
        return  # Another publisher has gone further.
    lines: list[bytes] = []
    while version.index.previous is not None:
        if kept and (kept.number, kept.sha256) == (version.index.number, version.sha256):
            lines += kept.lines
            break
        stored = public.get(copy_key(version.index.number - 1))
        if stored is None or sha256(stored) != version.index.previous:
            break
        lines.append(edits(version.copy.stored, stored))
        version = version.before(stored)
    if (history := History(number, latest.sha256, lines).stored) != present:
        public.put(HISTORY, history)


def missing_version(public: Store) -> int | None:
    """A version that a consumer needs and the store lacks. Those from before a restart are not needed."""
    present = numbers(public)
    last = max(present, default=0)
    missing = next((number for number in range(last, 0, -1) if number not in present), None)
    if missing is None:
        return None
    later = (_self_signed(public.get(copy_key(number)), number) for number in range(missing + 1, last + 1))
    return None if any(copy and copy.index.previous is None for copy in later) else missing


def signed_versions(home: Home) -> Iterator[Copy]:
    """The versions that either store still has, latest first, each signed by the last key of the chain that it holds.

    Anyone can make such a version, so the caller checks whose chain it is.
    """
    shown = _shown(home.public)
    for number in sorted(numbers(home.public) | numbers(home.private) | _number_of(shown), reverse=True):
        for stored in (home.public.get(copy_key(number)), shown, home.private.get(copy_key(number))):
            if copy := _self_signed(stored, number):
                yield copy


def put_back_history(home: Home, latest: Copy) -> bool:
    """Give both stores this version and all that it follows. False if one of them is in neither."""
    copy, shown = latest, _shown(home.public)
    while True:
        key = copy_key(copy.index.number)
        for store in (home.public, home.private):
            if store.get(key) != copy.stored:
                store.put(key, copy.stored)
        if copy.index.previous is None:
            return True
        key = copy_key(copy.index.number - 1)
        found = (home.public.get(key), shown, home.private.get(key))
        stored = next((each for each in found if each and sha256(each) == copy.index.previous), None)
        if stored is None:
            return False
        copy = Copy.parse(stored)


def _shown(public: Store) -> bytes:
    """`index.json` and its signature, which together are one version's bytes."""
    return (public.get(INDEX) or b"") + (public.get(INDEX + SIGNATURE) or b"")


def _number_of(stored: bytes) -> set[int]:
    return {claimed_number(Copy.parse(stored).content)} - {0}


def _self_signed(stored: bytes | None, number: int) -> Copy | None:
    copy = Copy.parse(stored or b"")
    try:
        key = PublicKey.parse(json.loads(copy.content)["keys"][-1]["key"])
    except (UsageError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    try:
        copy.keyring(key, number)
    except VerificationError:
        return None
    return copy
