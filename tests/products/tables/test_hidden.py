"""Shapes in which something small and far from the rest hides from the first rounds.

Rows and noise are seeded, and only the last test's sample is not. Each figure is judged over ten draws of a 90%
interval, of which fewer than five hold by chance once in 7,000. Otherwise next to none would.
"""

import numpy as np
import pyarrow as pa
import pytest

from harness.calibration.cases import dimension, measure
from tests.support.tables import SeededNoise, release, table_spec


def snapshot(unit, job, pay, site=0):
    site = np.broadcast_to(site, len(unit))
    return pa.table({"_unit": unit, "job": job.astype(np.int32), "site": site.astype(np.int32), "pay": 1.0 * pay})


def times_held(spec, rows, statistic, true, job=None):
    found = 0
    for seed in range(10):
        table = release(spec, rows, noise=SeededNoise(seed)).tables[0].data.to_pylist()
        [row] = [each for each in table if (each["job"], each.get("site")) == (job, None)]
        found += row[f"{statistic}_low"] <= true <= (row[f"{statistic}_high"] or np.inf)
    return found


@pytest.fixture
def random():
    return np.random.default_rng(1)


def test_sixty_frequent_patients_among_thousands_count_in_their_wards_rate(random):
    unit = np.append(np.arange(30_000), 30_000 + np.arange(60).repeat(30))
    job = np.where(unit < 30_000, random.integers(0, 12, len(unit)), 0)
    back = random.random(len(unit)) < np.where(unit < 30_000, 0.1, 0.8)
    spec = table_spec({"by": ["job"], "per": "row", "statistics": ["mean"]}, {"pay": measure(0, 1)}, 0.1)
    assert times_held(spec, snapshot(unit, job, back), "mean", back[job == 0].mean(), "00") >= 5


def test_forty_firms_that_are_in_every_cell_count_in_its_units(random):
    unit = np.append(np.arange(3000), 3000 + np.arange(40).repeat(12))
    job = np.append(random.integers(0, 12, 3000), np.tile(np.arange(12), 40))
    spec = table_spec({"by": ["job"], "measure": None, "statistics": ["units"]}, rho=0.1)
    assert times_held(spec, snapshot(unit, job, 0 * job), "units", len(unit)) >= 5


@pytest.mark.parametrize("stratum", [1, 2000], ids=["alone", "beside a heavy stratum"])
def test_fifty_heavy_rows_among_thousands_count_in_their_cells_weight(random, stratum):
    job = np.append(random.integers(0, 11, 12_000), np.repeat([11, 0], [150, 50]))
    workers = np.append(np.ones(12_000), np.repeat([stratum, 900], [150, 50]))
    rows = snapshot(job, job, 0 * job).drop_columns("_unit").append_column("workers", [workers])
    table = {"by": ["job"], "measure": None, "weight": "workers", "per": "row", "statistics": ["weighted"]}
    spec = table_spec(table, {"workers": {"role": "weight", "bounds": [0, 5000]}}, 0.2, "row")
    assert times_held(spec, rows, "weighted", workers[job == 0].sum(), "00") >= 5


def test_firms_with_many_rows_in_one_cell_add_no_noise_to_its_units(random):
    unit = np.append(np.arange(6000), 6000 + np.arange(120).repeat(150))
    spec = table_spec({"by": ["job"], "measure": None, "statistics": ["units"]}, rho=0.15)
    for seed in range(10):
        total = (
            release(spec, snapshot(unit, unit % 12, 0 * unit), noise=SeededNoise(seed)).tables[0].data.to_pylist()[-1]
        )
        assert total["units_high"] - total["units_low"] < 800


def test_a_roll_up_of_cells_that_are_all_beyond_their_windows_is_open_towards_the_bound(random):
    job, site = random.integers(0, 150, 20_000), random.integers(0, 10, 20_000)
    pay = random.lognormal(10.7, 0.3, len(job)) * np.where(job == 7, 4, 1)
    columns = {"job": dimension(list(range(150))), "site": dimension(list(range(10)))}
    spec = table_spec({"per": "row", "statistics": ["mean"]}, columns, 0.2, "row")
    assert times_held(spec, snapshot(np.arange(len(job)), job, pay, site), "mean", pay[job == 7].mean(), "7") >= 5


def test_the_upper_end_under_max_rows_allows_for_one_unit_that_has_them(random):
    sizes = np.append(np.ceil(random.lognormal(0.5, 1.2, 4000)).astype(int), 2000)
    unit = np.arange(len(sizes)).repeat(sizes)
    job = np.where(unit < 4000, random.integers(0, 12, len(unit)), 0)
    columns = {"firm": {"role": "unit", "max_rows": 2500}}
    spec = table_spec({"by": ["job"], "measure": None, "statistics": ["rows"]}, columns, 0.5)
    assert times_held(spec, snapshot(unit, job, 0 * job), "rows", (job == 0).sum(), "00") >= 5


def test_a_sampled_unit_has_the_median_of_all_its_rows(random):
    """Medians of half the rows would be more spread, and their mean a tenth higher."""
    pay = random.lognormal(9.5, 1.2, (3000, 6)).clip(1000, 1_000_000)
    unit, spec = np.arange(3000).repeat(6), table_spec({"by": ["job"], "statistics": ["mean"]}, rho=20, sample=0.6)
    assert times_held(spec, snapshot(unit, unit % 12, pay.ravel()), "mean", np.median(pay, axis=1).mean()) >= 5
