"""Changing the index, from any number of processes, with no lock that a dead one could hold.

A change is committed by creating the next numbered copy, conditionally: the loser of a race reads the winner's and
tries again. Then `show` brings the files that repeat the latest copy up to it. Those only move forward, and
`index.json` moves last, so whatever a reader catches belongs to its version or to a later one.
"""

import random
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import count, pairwise

from veilpress.errors import UsageError, VerificationError
from veilpress.formats.documents import now, sha256, stamp
from veilpress.formats.index import INDEX, LIFETIME, SIGNATURE, Copy, Index, claimed_number, copy_key
from veilpress.home import Home
from veilpress.publish.chain import LOST_KEY
from veilpress.publish.open_data.catalogues import catalogues
from veilpress.publish.open_data.long_files import long_digests, long_names, show_long_files
from veilpress.publish.open_data.standing import products
from veilpress.publish.site.pages import catalogue
from veilpress.publish.versions import keep_history, keep_versions, numbers
from veilpress.signing.keyring import first_link
from veilpress.signing.keys import PublicKey, Signer
from veilpress.stores.base import Store

Change = Callable[[Index], Index | None]
"""Gives the changed index, or None if there is nothing to do. It may be called many times."""


def latest(public: Store, key: PublicKey) -> Copy | None:
    """The latest copy. Nothing is built on one that the key does not vouch for, or that came after its retirement."""
    shown = claimed_number(public.get(INDEX))
    number = max(numbers(public), default=0)
    if shown > number:
        raise VerificationError(
            f"{public.url(INDEX)} is ahead of its numbered copies: it was changed, or {copy_key(shown)} is lost. "
            'Run "veilpress ledger rebuild".'
        )
    if number == 0:
        return None
    copy = Copy.parse(public.get(copy_key(number)) or b"")
    if key.line.encode() not in copy.content and claimed_number(copy.content):
        raise UsageError(
            f"{public.url()} is signed by another key than {key.id}. Check that it is the right store, and restore its "
            f'signing key. {LOST_KEY} If the store was restored from before a rotation, run "veilpress ledger rebuild".'
        )
    try:
        copy.keyring(key, number).check_current(key)
    except VerificationError as error:
        raise VerificationError(f'In {public.url()}: {error} Run "veilpress ledger rebuild".') from None
    return copy


def current_index(home: Home) -> Index:
    copy = latest(home.public, home.signer.public)
    return copy.index if copy else Index()


def commit(home: Home, change: Change, successor: Signer | None = None) -> Index:
    """Commit a change, and show the latest index. At a rotation it is the `successor` that signs."""
    heads = home.ledger.heads()
    signer = successor or home.signer
    for attempt in count():
        base = latest(home.public, home.signer.public)
        changed = change(base.index if base else Index(keys=(first_link(home.signer.public),)))
        if changed is None:
            break
        later = {name: asdict(head) for name, head in heads.items() if head.length > _length(changed, name)}
        copy = following(home.public, base, replace(changed, ledgers={**changed.ledgers, **later}), signer)
        key = copy_key(copy.index.number)
        if home.public.settle(key, copy.stored) == copy.stored:
            break
        time.sleep(random.uniform(0, 0.01 * min(attempt, 20)))
    index = show(home.public, signer)
    keep_versions(home)
    keep_history(home.public, index.number)
    return index


def show(public: Store, signer: Signer) -> Index:
    """Make `index.json`, its signature and the files that it lists those of the latest copy."""
    names: list[str] = []
    long_shown = 0
    while True:
        # Read before the copy is, so that what a swap replaces is never later than what replaces it.
        present = {name: public.get(name) for name in names}
        copy = latest(public, signer.public)
        if copy is None:
            return Index()
        index, files = copy.index, _files(public, copy.index)
        digests = _digests(files) | {name: index.files[name] for name in long_names(public, index)}
        if digests != index.files or not (long_shown == index.number or show_long_files(public, index)):
            # Its files cannot be made again: another version of Veilpress made them, or a release has lost one.
            public.create(copy_key(index.number + 1), following(public, copy, index, signer, afresh=True).stored)
            continue
        long_shown = index.number
        files |= {INDEX + SIGNATURE: copy.signature, INDEX: copy.content}
        if names == list(files) and all(
            present[name] == content or public.swap(name, present[name], content) for name, content in files.items()
        ):
            return index
        names = list(files)


def following(public: Store, base: Copy | None, index: Index, signer: Signer, *, afresh: bool = False) -> Copy:
    """The next version of an index. With no `base` it starts a history. `afresh`, it makes all long CSV files again."""
    long = long_digests(public, index, None if afresh or base is None else base.index)
    moment = now()
    following = replace(
        index,
        number=index.number + 1,
        previous=base.sha256 if base else None,
        signed=stamp(moment),
        expires=stamp(moment + LIFETIME),
        files=_digests(_files(public, replace(index, files=long))) | long,
    )
    return Copy.of(following, signer)


def _files(public: Store, index: Index) -> dict[str, bytes]:
    """All but the long CSV files, which the others may ask the index about.

    With the key files, stock minisign can follow a rotation in either direction.
    """
    keys = [PublicKey.parse(link["key"]) for link in index.keys]
    files = {f"keys/{key.id}.pub": key.text.encode() for key in keys}
    for (old, new), link in zip(pairwise(keys), index.keys[1:], strict=True):
        files[f"keys/{new.id}.pub.{old.id}{SIGNATURE}"] = link["by_previous"].encode()
        files[f"keys/{old.id}.pub.{new.id}{SIGNATURE}"] = link["of_previous"].encode()
    found = products(public, index)
    return files | catalogue(index, found) | catalogues(index, found)


def _digests(files: dict[str, bytes]) -> dict[str, str]:
    return {name: sha256(content) for name, content in files.items()}


def _length(index: Index, account: str) -> int:
    return int(index.ledgers.get(account, {}).get("length", 0))
