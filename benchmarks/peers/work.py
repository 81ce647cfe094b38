"""The work that every contender does: quartiles of the employers' contributions in each cell, from a Parquet file.

It needs only NumPy, because it is imported in the peers' environments too.
"""

import csv
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

PERIOD = "2024Q1"
RHO = 0.1
SAMPLE = 0.9
QUANTILES = (0.25, 0.5, 0.75)
LOW, HIGH = np.log([10_000, 400_000]).tolist()
"""The spec's bounds on log pay. No contender is told more about the values than that."""


@dataclass(frozen=True)
class Work:
    folder: Path
    cells_each: int = 0
    """The most cells that one employer keeps."""
    candidates: int = 0
    bins: int = 0
    """With bins, the library makes a noisy histogram in place of its own quantiles."""
    floor: float = 0
    """A bin counts as empty below this many standard deviations of its noise."""

    @property
    def file(self) -> str:
        return str(self.folder / f"{PERIOD}.parquet")

    @cached_property
    def occupations(self) -> list[str]:
        return self._codes("occupation")

    @cached_property
    def regions(self) -> list[str]:
        return self._codes("region")

    @property
    def cells(self) -> int:
        return len(self.occupations) * len(self.regions)

    @property
    def bin_width(self) -> float:
        return (HIGH - LOW) / self.bins

    @property
    def sd(self) -> float:
        """Of the noise in one count."""
        return (self.cells_each / (2 * RHO)) ** 0.5

    def by_cell(self, occupations, regions, values) -> np.ndarray:
        """Rows of quartiles, put in the order of the code lists."""
        first = {code: number * len(self.regions) for number, code in enumerate(self.occupations)}
        cells = [first[code] + self.regions.index(region) for code, region in zip(occupations, regions, strict=True)]
        ordered = np.full((self.cells, *np.shape(values)[1:]), np.nan)
        ordered[cells] = values
        return ordered

    def from_histogram(self, counts: np.ndarray) -> np.ndarray:
        """Quartiles of pay. Noise in empty bins would drag them outwards, so small counts are dropped."""
        counts = counts.reshape(-1, self.bins).astype(float)
        kept = (counts >= self.floor * self.sd) | (counts == counts.max(1, keepdims=True))
        counts = np.where(kept, counts, 0).clip(1e-9)
        before = counts.cumsum(1) - counts
        total = counts.sum(1, keepdims=True)
        bins_below = [((q * total - before) / counts).clip(0, 1).sum(1) for q in QUANTILES]
        return np.exp(LOW + self.bin_width * np.stack(bins_below, 1))

    def _codes(self, column: str) -> list[str]:
        with (self.folder / f"{column}s.csv").open() as file:
            return [line[column] for line in csv.DictReader(file)]


def perform(estimate: Callable[[Work], np.ndarray]) -> None:
    """A contender's `main`. The clock starts after its imports, so it times the computation alone."""
    folder, settings, out = sys.argv[1:]
    started = time.perf_counter()
    estimates = estimate(Work(Path(folder), **json.loads(settings)))
    np.savez(out, seconds=time.perf_counter() - started, estimates=np.sort(estimates, axis=1))
