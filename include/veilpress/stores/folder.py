"""A store in a folder.

An object is written and flushed under another name, and then moved into place, so it is there whole or not at all.
Locks are the kernel's, and end with their process. They are taken on files that are open for writing, because NFS
shares no other lock between machines: one on a folder is local (flock(2), "NFS details"; Linux's fs/nfs/dir.c).
"""

import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from veilpress.errors import UnavailableError
from veilpress.stores.base import Store
from veilpress.stores.names import SCRATCH
from veilpress.stores.readable_folder import ABSENT, ReadableFolder

_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)

_CHANGING = "changing.lock"
"""Held alone while an object is put in place or removed."""
_STAGING = "staging.lock"
"""Shared by all who have an unfinished write."""


class FolderStore(ReadableFolder, Store):
    def __init__(self, root: Path, *, secret: bool = False) -> None:
        super().__init__(root)
        self._folder_mode, self._file_mode = (0o700, 0o600) if secret else (0o777, 0o666)

    def check(self) -> None:
        with self._faults("written"), self._staged(b"probe"):
            pass
        self._sweep()

    def exists(self, key: str) -> bool:
        with self._faults("read"):
            return self._path(key).is_file()

    def put(self, key: str, content: bytes | Path) -> None:
        with self._writing(key, content) as (staged, path):
            staged.replace(path)

    def create(self, key: str, content: bytes | Path) -> bool:
        if self.exists(key):
            return False
        with self._writing(key, content) as (staged, path):
            return _place_new(staged, path)

    def swap(self, key: str, expected: bytes | None, content: bytes) -> bool:
        if expected is None:
            return self.create(key, content)
        with self._writing(key, content) as (staged, path):
            if unchanged := self.get(key) == expected:
                staged.replace(path)
            return unchanged

    def delete(self, key: str) -> None:
        path = self._path(key)
        if not self.root.is_dir():
            return
        with self._faults("written"), suppress(*ABSENT), self._locked(_CHANGING, fcntl.LOCK_EX):
            path.unlink()
            _flush(path.parent)
            with suppress(OSError):
                while (path := path.parent) != self.root:
                    path.rmdir()
        self._sweep()

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        if not self.exists(key):
            raise UnavailableError(f"{self.url(key)} is not there.")
        yield self._path(key)

    def lies_in(self, other: Store) -> bool:
        return isinstance(other, FolderStore) and any(
            root.is_relative_to(outer)
            for root, outer in ((self.root, other.root), (self.root.resolve(), other.root.resolve()))
        )

    @contextmanager
    def _writing(self, key: str, content: bytes | Path) -> Iterator[tuple[Path, Path]]:
        """The staged content and its destination, while nobody else changes the store."""
        path = self._path(key)
        with self._faults("written"), self._staged(content) as staged, self._locked(_CHANGING, fcntl.LOCK_EX):
            self._make(path.parent)
            yield staged, path
            _flush(path.parent)

    @contextmanager
    def _staged(self, content: bytes | Path) -> Iterator[Path]:
        """A flushed copy of the content, in a folder that is closed to the world."""
        self._make(self.root)
        staged = self.root / SCRATCH / secrets.token_hex(16)
        with self._locked(_STAGING, fcntl.LOCK_SH):
            try:
                with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, self._file_mode), "wb") as file:
                    if isinstance(content, Path):
                        with content.open("rb") as source:
                            shutil.copyfileobj(source, file, 1 << 20)
                    else:
                        file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                yield staged
            finally:
                staged.unlink(missing_ok=True)

    def _sweep(self) -> None:
        """Remove what killed writers left. Live writers share the lock, so whoever holds it alone sees only strays."""
        with suppress(OSError), self._locked(_STAGING, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for stray in (self.root / SCRATCH).iterdir():
                if stray.name not in (_CHANGING, _STAGING):
                    stray.unlink()

    @contextmanager
    def _locked(self, name: str, how: int) -> Iterator[None]:
        scratch = self.root / SCRATCH
        scratch.mkdir(self._folder_mode & 0o770, exist_ok=True)
        with open(os.open(scratch / name, os.O_RDWR | os.O_CREAT, self._file_mode), "r+b") as lock:
            fcntl.flock(lock, how)
            yield

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            folder.mkdir(self._folder_mode if folder.is_relative_to(self.root) else 0o777, exist_ok=True)
            _flush(folder.parent)


def _place_new(staged: Path, path: Path) -> bool:
    """A link fails if its name is taken. On NFS the server decides that, whatever this machine has cached or locked."""
    try:
        path.hardlink_to(staged)
    except FileExistsError:
        if path.is_dir():
            raise
        return False
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        if path.is_file():  # On FAT and some shares, the lock alone has to do.
            return False
        staged.replace(path)
    return True


def _flush(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
