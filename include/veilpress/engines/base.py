"""Running a question over all rows, shard by shard. A unit's rows are always in one shard."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from veilpress.arrays import Integers
from veilpress.measure.rows import Coins, Layout, Rows


class Engine(ABC):
    @abstractmethod
    def shards(self) -> Iterator[Rows]:
        """The same shards in the same order, each time."""

    def total(self, of_shard: Callable[[Rows], Integers]) -> Integers:
        """The sum over all shards. On a cluster, nothing else reaches the driver."""
        totals = map(of_shard, self.shards())
        return sum(totals, next(totals))


class MemoryEngine(Engine):
    """A snapshot that fits in memory, as one shard."""

    def __init__(self, snapshot: pa.Table, layout: Layout, sample: float, coins: Coins) -> None:
        if sample < 1:
            snapshot = snapshot.filter(kept(coins, sample, len(snapshot)))
        self._rows = Rows.from_arrow(snapshot, layout, coins.branch("shard 0"))

    def shards(self) -> Iterator[Rows]:
        yield self._rows


def kept(coins: Coins, sample: float, count: int, start: int = 0) -> np.typing.NDArray[np.bool_]:
    """Which of a snapshot's rows, from position `start` on, are in the sample. Each has a coin of its own."""
    return coins.branch("sample").below(sample, count, start)
