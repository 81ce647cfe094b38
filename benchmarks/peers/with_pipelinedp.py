"""PipelineDP's local backend. Arrow and NumPy make the contributions, which its own loops would do far more slowly."""

import math

import numpy as np
import pipeline_dp as pdp
from pipeline_dp.dp_computations import gaussian_delta

from benchmarks.peers.contributions import contributions_of
from benchmarks.peers.work import HIGH, LOW, QUANTILES, RHO, Work, perform


def estimate(work: Work) -> np.ndarray:
    employer, cell, pay = contributions_of(work)
    if work.bins:
        key = cell * work.bins + ((pay - LOW) / work.bin_width).astype(int).clip(0, work.bins - 1)
        counts = _release(work, (employer, key, pay), work.cells * work.bins, metrics=[pdp.Metrics.COUNT])
        return work.from_histogram(counts)
    metrics = [pdp.Metrics.PERCENTILE(100 * q) for q in QUANTILES]
    return np.exp(_release(work, (employer, cell, pay), work.cells, metrics=metrics, min_value=LOW, max_value=HIGH))


def _release(work: Work, columns: tuple[np.ndarray, ...], keys: int, **parameters) -> np.ndarray:
    # PipelineDP has no zCDP. This (ε, δ) makes it choose exactly the Gaussian noise that costs RHO.
    accountant = pdp.NaiveBudgetAccountant(total_epsilon=2, total_delta=gaussian_delta(1 / math.sqrt(2 * RHO), 2))
    results = pdp.DPEngine(accountant, pdp.LocalBackend()).aggregate(
        list(zip(*(column.tolist() for column in columns), strict=True)),
        pdp.AggregateParams(
            noise_kind=pdp.NoiseKind.GAUSSIAN,
            max_partitions_contributed=work.cells_each,
            max_contributions_per_partition=1,
            public_partitions_already_filtered=True,
            **parameters,
        ),
        pdp.DataExtractors(lambda row: row[0], lambda row: row[1], lambda row: row[2]),
        public_partitions=list(range(keys)),
    )
    accountant.compute_budgets()
    return np.array([tuple(values) for _, values in sorted(results)])


if __name__ == "__main__":
    perform(estimate)
