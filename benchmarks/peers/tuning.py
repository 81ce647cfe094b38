"""Find each peer's best settings: `python -m benchmarks.peers.tuning FOLDER`.

A run of a peer takes up to minutes, so its mechanism is simulated in NumPy over a grid of settings and scored against
the true values. A real user has no true values to tune on, so this favours the peers.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from benchmarks.peers.contributions import contributions_of
from benchmarks.peers.truth import Truth
from benchmarks.peers.work import HIGH, LOW, QUANTILES, RHO, Work

CELLS_EACH = (1, 2, 3, 4, 6, 8, 12)
_rng = np.random.default_rng()


def histogram(work: Work, cell: np.ndarray, pay: np.ndarray) -> np.ndarray:
    """Gaussian counts, the same in all three libraries."""
    key = cell * work.bins + ((pay - LOW) / work.bin_width).astype(int).clip(0, work.bins - 1)
    return work.from_histogram(_rng.normal(np.bincount(key, minlength=work.cells * work.bins), work.sd))


def opendp(work: Work, cell: np.ndarray, pay: np.ndarray) -> np.ndarray:
    """The exponential mechanism over candidates."""
    candidates = np.linspace(LOW, HIGH, work.candidates)
    key = cell * work.candidates + np.searchsorted(candidates, pay)
    below = np.bincount(key, minlength=work.cells * work.candidates).reshape(work.cells, -1).cumsum(1)
    scores = [_score(work, q, below, below[:, -1:]) + _rng.gumbel(size=below.shape) for q in QUANTILES]
    return np.exp(candidates[np.argmax(scores, 2).T])


def tumult(work: Work, cell: np.ndarray, pay: np.ndarray) -> np.ndarray:
    """The exponential mechanism over the whole range, which a fine grid of candidates stands for."""
    return opendp(Work(work.folder, work.cells_each, candidates=1000), cell, pay)


def pipelinedp(work: Work, cell: np.ndarray, pay: np.ndarray) -> np.ndarray:
    """A search down Google's quantile tree, which has four levels of 16 noisy counts."""
    leaves, cells = 16**4, np.arange(work.cells)
    keys = np.sort(cell * leaves + ((pay - LOW) / (HIGH - LOW) * leaves).astype(int).clip(0, leaves - 1))
    found = []
    for q in QUANTILES:
        start, rank = cells * leaves, np.full(work.cells, q)
        for width in (16**3, 16**2, 16, 1):
            counts = _rng.normal(np.diff(keys.searchsorted(start[:, None] + width * np.arange(17))), 2 * work.sd)
            counts = np.where(counts > 0.0075 * counts.clip(0).sum(1, keepdims=True), counts, 1e-9)
            beyond = counts.cumsum(1) - (rank * counts.sum(1))[:, None]
            child = (beyond[:, :-1] < 0).sum(1)
            start, rank = start + width * child, 1 - beyond[cells, child] / counts[cells, child]
        found.append(start % leaves / leaves)
    return np.exp(LOW + (HIGH - LOW) * np.stack(found, 1))


def _score(work: Work, q: float, below: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Each choice costs ε² / 8, and an employer sways three in each of its cells."""
    epsilon = (8 * RHO / (len(QUANTILES) * work.cells_each)) ** 0.5
    return -np.abs(below - q * total) * epsilon / (2 * max(q, 1 - q))


GRIDS = {
    histogram: {"bins": (8, 10, 12, 14, 16, 20, 24, 32), "floor": (0, 1, 2, 2.5, 3, 3.5)},
    opendp: {"candidates": (12, 16, 24, 32, 48, 64, 128, 256)},
    tumult: {},
    pipelinedp: {},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="simulated payroll, with its code lists")
    folder = parser.parse_args().folder
    truth = Truth(Work(folder))
    employer, cell, pay = contributions_of(Work(folder))
    shuffled = np.lexsort((_rng.random(len(employer)), employer))
    cell, pay, place = cell[shuffled], pay[shuffled], np.arange(len(employer)) - employer.searchsorted(employer)
    for simulate, grid in GRIDS.items():
        print(simulate.__name__)
        for most in CELLS_EACH:
            kept = cell[place < most], pay[place < most]
            tried = [dict(zip(grid, each, strict=True), cells_each=most) for each in itertools.product(*grid.values())]
            errors = [truth.errors(np.sort(simulate(Work(folder, **each), *kept))).mean() for each in tried]
            print(f"  {min(errors):7.2%}  {tried[np.argmin(errors)]}", flush=True)


if __name__ == "__main__":
    main()
