"""The employers' contributions in a sample of the rows, by Arrow and NumPy."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.peers.work import HIGH, LOW, SAMPLE, Work


def contributions_of(work: Work) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each contribution's employer, cell and log pay, sorted by employer."""
    rows = pq.read_table(work.file, columns=["employer_id", "occupation", "region", "annual_pay"])
    rows = rows.filter(np.random.default_rng().random(len(rows)) < SAMPLE)
    occupation = pc.index_in(rows["occupation"], pa.array(work.occupations)).to_numpy()
    region = pc.index_in(rows["region"], pa.array(work.regions)).to_numpy()
    pair = rows["employer_id"].to_numpy() * work.cells + occupation * len(work.regions) + region
    order = np.lexsort((rows["annual_pay"].to_numpy(), pair))
    pair, pay = pair[order], rows["annual_pay"].to_numpy()[order]
    first = np.flatnonzero(np.diff(pair, prepend=-1))
    last = np.append(first[1:], len(pair)) - 1
    median = (pay[(first + last) // 2] + pay[(first + last + 1) // 2]) / 2
    return *np.divmod(pair[first], work.cells), np.log(median).clip(LOW, HIGH)
