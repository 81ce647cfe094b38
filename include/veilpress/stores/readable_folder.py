"""Reading a store in a folder. It takes no lock, so it works on any system, Windows too."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from veilpress.errors import UnavailableError, UsageError
from veilpress.stores.base import Listable
from veilpress.stores.names import SCRATCH, checked

ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


class ReadableFolder(Listable):
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.abspath(root))

    def url(self, key: str = "") -> str:
        return str(self.root / key)

    def get(self, key: str) -> bytes | None:
        with self._faults("read"), suppress(*ABSENT):
            return self._path(key).read_bytes()
        return None

    def keys(self, prefix: str = "") -> list[str]:
        def unless_absent(error: OSError) -> None:
            if not isinstance(error, ABSENT):
                raise error

        found: list[str] = []
        with self._faults("listed"):
            for folder, inner, names in os.walk(self.root / prefix.rpartition("/")[0], onerror=unless_absent):
                inner[:] = [name for name in inner if name != SCRATCH]
                inside = Path(folder).relative_to(self.root)
                found += ((inside / name).as_posix() for name in names)
        return sorted(key for key in found if key.startswith(prefix))

    def _path(self, key: str) -> Path:
        if os.path.splitdrive(checked(key))[0]:  # On Windows, "D:x" leads to another drive.
            raise UsageError(f"{key!r} is not the name of an object in a store.")
        return self.root / key

    @contextmanager
    def _faults(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(
                f"The store {self.root} cannot be {verb} ({error.strerror}). Mend that and run the same command again."
            ) from None
