"""All is seeded, so there is no false alarm."""

from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pytest

from harness.specs import write_spec
from veilpress.assess.plan.turnover import SeenUnits, Turnover, modelled_extracts
from veilpress.measure.rows import UNIT
from veilpress.spec.loading import load_spec


def extract(ids):
    random = np.random.default_rng(0)
    job = random.integers(3, size=len(ids), dtype=np.int32)
    return pa.table({UNIT: ids, "job": job, "pay": np.rint(30_000 * (1 + job) * random.lognormal(0, 0.2, len(ids)))})


@pytest.fixture
def spec(tmp_path):
    return load_spec(write_spec(tmp_path))


def series(spec, returning, drift=0.02, periods=40):
    seen = SeenUnits()
    first = seen.numbered(extract(np.random.default_rng(1).integers(4000, size=8000)))
    later = modelled_extracts(spec, first, seen, Turnover(returning, "given", drift), np.random.default_rng(2))
    return [each.to_pandas() for each in (first, *islice(later, periods))]


@pytest.mark.parametrize("returning", [0, 0.03, 0.2, 0.7, 0.99, 1])
def test_units_return_as_often_as_was_said_and_the_extract_keeps_its_size(spec, returning):
    frames = series(spec, returning, drift=0)
    shares = [now[UNIT].drop_duplicates().isin(before[UNIT]).mean() for before, now in pairwise(frames)]
    assert np.mean(shares) == pytest.approx(returning, abs=0.01)
    assert [len(each) for each in frames] == pytest.approx([8000] * len(frames), rel=0.08)


def test_some_units_come_far_more_often_than_others_and_those_have_more_rows(spec):
    rows = [each.groupby(UNIT).size() for each in series(spec, 0.2)]
    appearances = np.bincount(np.concatenate([each.index for each in rows]))[rows[20].index]
    assert np.quantile(appearances, 0.1) <= 2
    assert np.quantile(appearances, 0.9) >= 12
    assert rows[20][appearances >= 12].mean() > 1.5 * rows[20][appearances <= 2].mean()


def test_values_drift_as_far_as_was_said_and_whole_ones_stay_whole(spec):
    frames = series(spec, 1, drift=0.05, periods=200)
    levels = np.log([each.groupby("job").pay.mean() for each in frames])
    assert np.diff(levels, axis=0).std() * 2 == pytest.approx(0.05, rel=0.15)
    assert (frames[-1].pay % 1 == 0).all()


def test_returning_is_measured_on_the_extracts_whatever_the_type_of_their_ids(spec):
    seen = SeenUnits()
    first = seen.numbered(extract(np.arange(1000)))
    assert seen.turnover(spec, first, None, 0).basis == "guessed"
    last = seen.numbered(extract([*map(str, range(700, 1699)), "x"]))
    turnover = seen.turnover(spec, last, None, 0)
    assert (turnover.returning, turnover.basis) == (0.3, "measured")
    following = next(modelled_extracts(spec, last, seen, turnover, np.random.default_rng(0)))
    assert np.isin(following[UNIT], np.setdiff1d(first[UNIT], last[UNIT])).sum() > 50
