"""A disk and a bucket, as far as finding an extract's files needs them. A key has `/` between its parts."""

import glob
import os
import re
from contextlib import AbstractContextManager, nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from veilpress.errors import VeilpressError
from veilpress.stores.base import Store


class Disk:
    def search(self, pattern: str) -> tuple[str, list[str]]:
        """The folder in which a path or glob is sought, and the files that it names."""
        path = Path(pattern)
        if os.path.isdir(path):
            return path.absolute().as_posix(), self.keys(path.absolute().as_posix())
        # The spec's own folder may have brackets in its name.
        root = next(parent for parent in path.absolute().parents if os.path.isdir(parent))
        matches = glob.glob(str(path.absolute().relative_to(root)), root_dir=root, recursive=True)
        return root.as_posix(), [
            each.as_posix() for each in sorted({root / each for each in matches}) if each.is_file()
        ]

    def keys(self, folder: str) -> list[str]:
        return [each.as_posix() for each in sorted(Path(folder).rglob("*")) if each.is_file()]

    def exists(self, key: str) -> bool:
        return os.path.isfile(key)

    def url(self, key: str) -> str:
        return key

    def local(self, key: str) -> AbstractContextManager[Path]:
        return nullcontext(Path(key))


class Bucket:
    """What lies under the prefix that was searched is answered from that one listing."""

    def __init__(self, store: Store) -> None:
        self._store, self.url, self.local = store, store.url, store.local
        self._prefix: str | None = None
        self._listed: dict[str, list[str]] = {}

    def search(self, pattern: str) -> tuple[str, list[str]]:
        start = re.split(r"[*?\[]", pattern)[0]
        self._prefix = start if start != pattern or not pattern else pattern.rstrip("/") + "/"
        keys = self._store.keys(self._prefix)
        for key in keys:
            for end in (*(slash.start() for slash in re.finditer("/", key)), len(key)):
                self._listed.setdefault(key[:end], []).append(key)
        return self._prefix.rpartition("/")[0], [key for key in keys if start == pattern or _matches(key, pattern)]

    def keys(self, folder: str) -> list[str]:
        if self._is_listed(f"{folder}/"):
            return [key for key in self._listed.get(folder, ()) if key != folder]
        with suppress(VeilpressError):  # A policy may allow no listing beyond the extract's own prefix.
            return self._store.keys(f"{folder}/")
        return []

    def exists(self, key: str) -> bool:
        if self._is_listed(key):
            return key in self._listed.get(key, ())
        return bool(key) and not key.endswith("/") and self._store.exists(key)

    def _is_listed(self, prefix: str) -> bool:
        return self._prefix is not None and prefix.startswith(self._prefix)


Volume = Disk | Bucket


def _matches(key: str, pattern: str) -> bool:
    """As on disk, only `**` reaches into folders."""
    if "**" in pattern:
        return fnmatchcase(key, pattern) or fnmatchcase(key, pattern.replace("**/", ""))
    return fnmatchcase(key, pattern) and key.count("/") == pattern.count("/")
