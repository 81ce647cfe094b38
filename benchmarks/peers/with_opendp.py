"""OpenDP through Polars. Contributions are bounded in Polars and declared to OpenDP."""

import numpy as np
import opendp.prelude as dp
import polars as pl

from benchmarks.peers.work import HIGH, LOW, QUANTILES, RHO, SAMPLE, Work, perform

dp.enable_features("contrib")


def estimate(work: Work) -> np.ndarray:
    contributions = _contributions(work)
    if work.bins:
        bin_ = ((pl.col("pay") - LOW) / work.bin_width).cast(pl.Int64).clip(0, work.bins - 1)
        contributions = contributions.select(key=pl.col("key") * work.bins + bin_)
        return work.from_histogram(_release(work, contributions, work.cells * work.bins, [dp.len(signed=True)]))
    candidates = np.linspace(LOW, HIGH, work.candidates).tolist()
    quantiles = [pl.col("pay").fill_null(LOW).fill_nan(LOW).dp.quantile(q, candidates).alias(str(q)) for q in QUANTILES]
    return np.exp(_release(work, contributions, work.cells, quantiles))


def _contributions(work: Work) -> pl.DataFrame:
    rng = np.random.default_rng()
    occupation = pl.col("occupation").cast(pl.Enum(work.occupations)).to_physical().cast(pl.Int64)
    cell = occupation * len(work.regions) + pl.col("region").cast(pl.Enum(work.regions)).to_physical()
    rows = pl.scan_parquet(work.file).select("employer_id", "annual_pay", key=cell).collect()
    contributions = rows.filter(rng.random(len(rows)) < SAMPLE).group_by("employer_id", "key").median()
    return (
        contributions.with_columns(coin=rng.random(len(contributions)))
        .filter(pl.col("coin").rank("ordinal").over("employer_id") <= work.cells_each)
        .select("key", pay=pl.col("annual_pay").log().clip(LOW, HIGH))
    )


def _release(work: Work, contributions: pl.DataFrame, keys: int, statistics: list[pl.Expr]) -> np.ndarray:
    bounds = [
        dp.polars.Bound(per_group=work.cells_each),
        dp.polars.Bound(by=[pl.col("key")], per_group=1, num_groups=work.cells_each),
    ]
    context = dp.Context.compositor(
        data=contributions.lazy(),
        privacy_unit=dp.unit_of(contributions=bounds),
        privacy_loss=dp.loss_of(rho=RHO),
        split_evenly_over=1,
        margins=[dp.polars.Margin(max_length=10**8)],
    )
    query = context.query().group_by("key").agg(*statistics).with_keys(pl.LazyFrame({"key": np.arange(keys)}))
    return query.release().collect().sort("key").drop("key").to_numpy()


if __name__ == "__main__":
    perform(estimate)
