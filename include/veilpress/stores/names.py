"""What may be a key. A consumer takes keys from files that others wrote, so none may lead out of the store."""

import re

from veilpress.errors import UsageError

SCRATCH = ".veilpress"
"""The folder of a store's unfinished writes and probes. It is never listed."""

RELEASE_PATH = r"[a-z][a-z0-9_]*/[a-z][a-z0-9_]*/[0-9]{4}(?:Q[1-4]|-[0-9]{2})?/r[0-9]+"
_LASTING = re.compile(rf"index/[0-9]+\.signed|{RELEASE_PATH}/(?!index\.html$).+")


def checked(key: str) -> str:
    if "\0" in key or "\\" in key or {"", ".", ".."} & set(key.split("/")):
        raise UsageError(f"{key!r} is not the name of an object in a store.")
    return key


def is_lasting(key: str) -> bool:
    """Whether a cache may keep it: a numbered version of the index, or a release's file.

    A release's page does not count, since readers must not be left with it if it is replaced after a withdrawal.
    """
    return bool(_LASTING.fullmatch(key))
