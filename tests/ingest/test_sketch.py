import numpy as np
import pyarrow as pa
import pytest

from tests.support.extracts import COLUMNS
from veilpress.ingest import hashing
from veilpress.ingest.sketch import Sketch


@pytest.mark.parametrize(("units", "error"), [(1, 0), (4000, 0), (90_000, 0.08)])
def test_the_sketches_of_parts_add_up_to_that_of_the_whole(extract_folder, units, error):
    """The count of many units has a standard error of 1.6%, and the data is seeded."""
    spec, rng, size = extract_folder.spec(COLUMNS), np.random.default_rng(0), 100_000
    pay = rng.normal(1000, 900, size)
    job = rng.integers(0, 3, size, np.int32)
    rows = pa.record_batch({"job": pa.array(job, mask=job == 1), "pay": pa.array(pay, mask=job == 2)})
    hashes = hashing.of_words(np.arange(size) % units, np.uint64(7))

    def sketch(part):
        made = Sketch()
        made.add_rows(spec, rows[part], hashes[part])
        made.add_units(hashes[part])
        return made

    summed = sketch(slice(60_000, None))
    for start in (0, 30_000):
        summed += sketch(slice(start, start + 30_000))
    found = summed.as_json(spec, size)
    assert found == sketch(slice(None)).as_json(spec, size)
    assert found["units"] == pytest.approx(units, rel=error)
    assert found["codes"] == {"job": {"01": (job == 0).sum(), "Bäcker": (job == 2).sum()}}
    true = np.percentile(pay[job != 2], range(5, 100, 5), method="inverted_cdf")
    assert found["measures"]["pay"]["quantiles"] == pytest.approx(true, rel=0.016)


def test_a_unit_counts_once_however_it_is_spelt(extract_folder):
    read = extract_folder.read("employer,job,pay\n7,01,1\n007,01,2\nAcme,01,3\nACME,02,4\n")
    assert read.profile["sketch"]["units"] == 2
