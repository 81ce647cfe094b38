"""Keeping values between rounds: in memory while there is room, and on disk after that.

The file has no name, so no other user can open it, and it goes when the process ends, however it ends.
"""

import mmap
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import IO, Any, Generic, TypeVar

from veilpress.errors import UnavailableError

T = TypeVar("T")

_ALIGNMENT = 64
_WORTH_MAPPING = 2**20
"""A round that maps a value reads only the arrays that it uses. Each mapping takes a file descriptor."""


@dataclass(frozen=True, repr=False)
class Cached(Generic[T]):
    """A value in a spill cache, and its size in bytes."""

    fetch: Callable[[], T]
    size: int
    in_memory: bool = False


class SpillCache:
    """A store of values that spills to disk beyond a size. It is safe for several threads."""

    def __init__(self, file: IO[bytes], memory: int) -> None:
        self._file, self._room, self._end, self._lock = file.fileno(), memory, 0, threading.Lock()

    def put(self, value: T) -> Cached[T]:
        arrays: list[pickle.PickleBuffer] = []
        chunks = [memoryview(pickle.dumps(value, 5, buffer_callback=arrays.append)), *(each.raw() for each in arrays)]
        *starts, size = accumulate((_rounded(len(chunk), _ALIGNMENT) for chunk in chunks), initial=0)
        with self._lock:
            if size <= self._room:
                self._room -= size
                return Cached(lambda: value, size, in_memory=True)
            offset = self._end
            self._end += _rounded(size, mmap.ALLOCATIONGRANULARITY)
        with _disk_faults():
            for start, chunk in zip(starts, chunks, strict=True):
                written = 0
                while written < len(chunk):
                    written += os.pwrite(self._file, chunk[written:], offset + start + written)
        spans = [slice(start, start + len(chunk)) for start, chunk in zip(starts, chunks, strict=True)]
        return Cached(partial(self._read, offset, spans), size)

    def drop(self, cached: Cached[T]) -> None:
        """Give back the memory of a value that its owner forgets. Disk space comes back when the cache closes."""
        with self._lock:
            self._room += cached.size * cached.in_memory

    def _read(self, offset: int, spans: list[slice]) -> Any:
        length = max(span.stop for span in spans if span.stop > span.start)
        with _disk_faults():
            if length < _WORTH_MAPPING:
                content = memoryview(bytearray(os.pread(self._file, length, offset)))
            else:
                content = memoryview(mmap.mmap(self._file, length, access=mmap.ACCESS_COPY, offset=offset))
        return pickle.loads(content[spans[0]], buffers=[content[span] for span in spans[1:]])


@contextmanager
def open_spill_cache(memory: int) -> Iterator[SpillCache]:
    with _disk_faults():
        file = tempfile.TemporaryFile(prefix="veilpress-")  # noqa: SIM115 - only its opening is a disk fault
    with file:
        yield SpillCache(file, memory)


def _rounded(size: int, step: int) -> int:
    return -(-size // step) * step


@contextmanager
def _disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise UnavailableError(
            f"Rows could not be kept in {tempfile.gettempdir()}: {fault.strerror}. Free some space there or set "
            "TMPDIR, and run the same command again; that costs nothing more."
        ) from None
