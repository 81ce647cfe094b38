"""Telling a cache's old copy from a store that was rolled back, as far as a consumer can."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from veilpress.consumer.checks import StaleError
from veilpress.errors import VerificationError
from veilpress.stores.base import Readable
from veilpress.stores.web import WebStore

T = TypeVar("T")

LAST_WAIT_SECONDS = 2
"""For a cache that ignores queries, but renews a copy once it has served it."""


def past_caches(store: Readable, check: Callable[[], T]) -> tuple[T, list[str]]:
    """The result of a check, and a note if it held only when it was tried again. A changed file gets no second try."""
    try:
        return check(), []
    except StaleError as error:
        if not isinstance(store, WebStore):
            raise
        note = f"A cache served an old copy, which browsers may still get. Asked afresh, it held. At first: {error}"
    store.avoids_caches = True
    with suppress(StaleError):
        return check(), [note]
    time.sleep(LAST_WAIT_SECONDS)
    try:
        return check(), [note]
    except StaleError as error:
        evidence = (
            f"A cache is in the way ({store.sign_of_cache!r}), so try again later, or ask the publisher to purge it."
            if store.sign_of_cache
            else "No answer showed a cache, so suspect the store, and tell the publisher."
        )
        raise VerificationError(
            f"{error} Asking afresh twice did not help. Either a cache or CDN still serves a stale copy, or the store "
            f"itself was rolled back, tampered with or left to expire. {evidence}"
        ) from None
