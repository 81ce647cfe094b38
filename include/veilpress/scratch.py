"""Temporary folders for rows, which do not outlast a killed process for long.

A process holds the kernel's lock on a file in each of its folders, and that lock ends with the process, however it
ends. So a folder whose lock can be taken is nobody's, and whoever next makes a folder deletes it.
"""

import fcntl
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "veilpress-"
_LOCK, _FILES = "veilpress.lock", "files"

# Version 0.1 took no lock. Its folders are told from a user's own by their names and what they hold, and from those of
# a live run by a day without a write.
_UNLOCKED_FOLDER = re.compile(rf"{_PREFIX}[a-z0-9_]{{8}}")
_UNLOCKED_CONTENT = re.compile(r"snapshot\.\w+|rows\.parquet|part|tmp[a-z0-9_]{8}|\d+-\w{8}-\w{64}\.parquet")
_UNLOCKED_IDLE_SECONDS = 86400


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder under TMPDIR that only this user can open. It is deleted when the context ends."""
    sweep_scratch()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with (folder / f"{_LOCK}.new").open("wb") as lock:
        try:
            # The lock gets its name only once it is held. On a file system without locks it never does.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
                Path(lock.name).rename(folder / _LOCK)
            (folder / _FILES).mkdir()
            yield folder / _FILES
        finally:
            _delete(folder)


def sweep_scratch() -> None:
    """Delete the folders that this user's killed processes left under TMPDIR."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # A live run holds the lock, or another sweep was faster.
            status = folder.lstat()
            if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
                continue
            if (folder / _LOCK).exists():
                with (folder / _LOCK).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _delete(folder)
            elif _is_left_unlocked(folder):
                _delete(folder)


def _is_left_unlocked(folder: Path) -> bool:
    return (
        bool(_UNLOCKED_FOLDER.fullmatch(folder.name))
        and bool(names := os.listdir(folder))
        and all(map(_UNLOCKED_CONTENT.fullmatch, names))
        and all(time.time() - each.lstat().st_mtime > _UNLOCKED_IDLE_SECONDS for each in (folder, *folder.rglob("*")))
    )


def _delete(folder: Path) -> None:
    """The rows go before the lock does, so that a process that is killed here leaves a folder that is still swept."""
    shutil.rmtree(folder / _FILES, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
