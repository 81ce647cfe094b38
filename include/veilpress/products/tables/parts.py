"""Work on many groups, a part at a time and on all cores. Each part's result is the same however many there are."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from veilpress.arrays import Floats

T = TypeVar("T")

_GROUPS = 512
"""Few enough for their curves to stay in the processor's cache."""
_THREADS = min(os.cpu_count() or 1, 8)


def in_parts(work: Callable[[slice], T], count: int) -> Iterator[T]:
    """The results in order. Only a few are held at a time."""
    parts = [slice(start, start + _GROUPS) for start in range(0, count, _GROUPS)]
    if len(parts) < 2:
        yield from map(work, parts)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        for first in range(0, len(parts), 8 * _THREADS):
            yield from pool.map(work, parts[first : first + 8 * _THREADS])


def joined(work: Callable[[slice], tuple[Floats, ...]], count: int) -> list[Floats]:
    """Each of the arrays that `work` gives, for all groups."""
    return [np.concatenate(each) for each in zip(*in_parts(work, count), strict=True)]
