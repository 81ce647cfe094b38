"""Tumult Analytics, on a local Spark with every core."""

import os
import sys
import tempfile

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f
from tmlt.analytics import (
    AddRowsWithID,
    KeySet,
    MaxGroupsPerID,
    MaxRowsPerGroupPerID,
    QueryBuilder,
    RhoZCDPBudget,
    Session,
)

from benchmarks.peers.work import HIGH, LOW, QUANTILES, RHO, SAMPLE, Work, perform


def estimate(work: Work) -> np.ndarray:
    contributions = _contributions(work)
    keys = {"cell": list(range(work.cells))}
    if work.bins:
        bin_ = f.least(f.floor((f.col("pay") - LOW) / work.bin_width), f.lit(work.bins - 1))
        contributions, keys = contributions.withColumn("bin", bin_), keys | {"bin": list(range(work.bins))}
    session = Session.from_dataframe(
        RhoZCDPBudget(RHO), "contributions", contributions.cache(), AddRowsWithID("employer_id")
    )
    groups = (
        QueryBuilder("contributions")
        .enforce(MaxGroupsPerID("cell", work.cells_each))
        .enforce(MaxRowsPerGroupPerID("cell", 1))
        .groupby(KeySet.from_dict(keys))
    )

    def answer(query, rho: float) -> np.ndarray:
        return session.evaluate(query, RhoZCDPBudget(rho)).toPandas().sort_values(list(keys)).iloc[:, -1].to_numpy()

    if work.bins:
        return work.from_histogram(answer(groups.count(), RHO))
    each = RHO / len(QUANTILES) - 1e-12
    return np.exp(np.stack([answer(groups.quantile("pay", q, LOW, HIGH), each) for q in QUANTILES], 1))


def _contributions(work: Work) -> DataFrame:
    spark = SparkSession.getActiveSession()
    pairs = [(occupation, region) for occupation in work.occupations for region in work.regions]
    cells = spark.createDataFrame([(*pair, cell) for cell, pair in enumerate(pairs)], ["occupation", "region", "cell"])
    rows = spark.read.parquet(work.file).sample(SAMPLE).join(f.broadcast(cells), ["occupation", "region"])
    pay = f.greatest(f.least(f.log(f.median("annual_pay")), f.lit(HIGH)), f.lit(LOW))
    return rows.groupBy("employer_id", "cell").agg(pay.alias("pay"))


if __name__ == "__main__":
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    with tempfile.TemporaryDirectory() as warehouse:
        settings = {
            "spark.master": "local[*]",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.memory": "4g",
            "spark.sql.shuffle.partitions": os.cpu_count(),
            "spark.sql.execution.arrow.pyspark.enabled": "true",
            "spark.sql.warehouse.dir": warehouse,
        }
        SparkSession.builder.config(map=settings).getOrCreate()
        perform(estimate)
