"""Tables on the allowance, late in a series. Rows and noise are seeded, so there is no false alarm; the limits leave
room for another seed, under which each test would fail by chance less than once in a hundred."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from harness.calibration.scores import scored
from harness.patients import COLUMNS, TABLES, Patients, paced, series
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.pipeline.rehearsal import SimulatedSpending, rehearse
from veilpress.spec.periods import Period

SHARE, QUARTERS = Fraction(2, 25), 40


def last_of(spec, snapshots, draws):
    """Scores of the last snapshot's release, by table, statistic and kind of row, with what units spent before it."""
    before, results = SimulatedSpending(), []
    for snapshot in snapshots[:-1]:
        before.weighted(snapshot, SHARE)
    for seed in range(draws):
        spending = SimulatedSpending()
        spending.ids, spending.spent, spending.taken = before.ids, before.spent, before.taken
        noise = SimulatedNoise(seed)
        results.append(rehearse(spec, "product", Period.parse("2020Q1"), snapshots[-1], None, noise, spending=spending))
    found = scored(spec, spec.products["product"], snapshots[-1:], results, beside_plain=False)
    return {(each.table, each.kind, each.rows): each for each in found}


def test_the_last_quarter_has_less_error_than_an_even_split_and_intervals_that_hold():
    snapshots = Patients(8_000, 0.08).quarters(QUARTERS)
    even, individual = (last_of(paced(COLUMNS, TABLES, QUARTERS, share), snapshots, 6) for share in (None, 0.08))
    assert np.mean([individual[key].error / even[key].error for key in even]) < 0.9
    assert min(each.coverage for each in individual.values()) > 0.85


def test_no_count_leaves_out_what_the_weights_took_from_units_that_are_in_every_release():
    tables = {"all": {"by": ["sex"], "per": "row", "statistics": ["rows", "units", "distinct_units"]}}
    snapshots = Patients(8_000, 0.08, chronic=0.8).quarters(1) * QUARTERS
    scores = last_of(paced(COLUMNS, tables, QUARTERS, 0.08), snapshots, 4)
    assert max(each.error for each in scores.values()) < 0.1


@pytest.mark.parametrize("share", [None, 0.08], ids=["even", "individual"])
def test_a_rare_flag_that_only_second_stays_have_is_not_signed_as_rarer_than_it_is(share):
    [stays] = Patients(5_000, 0.035).quarters(1)
    unit = stays["_unit"].to_numpy()
    stays = stays.drop_columns("readmission").append_column("readmission", pa.array(1.0 * (np.roll(unit, 1) == unit)))
    tables = {"rate": TABLES["readmissions"] | {"by": ["sex"]}}
    scores = last_of(paced(COLUMNS, tables, 12, share), [stays], 20)
    assert np.mean([each.coverage for each in scores.values()]) > 0.8


def test_a_series_passes_on_how_much_each_cell_loses():
    spec = paced(COLUMNS, {"stays": TABLES["stays"]}, QUARTERS, 0.08)
    results = list(series(spec, Patients(20_000, 0.3).quarters(4), 0))
    [first], [last] = (
        [values[1].mean() for name, values in each.carried.items() if name.endswith("loss of rows.state")]
        for each in (results[0], results[-1])
    )
    assert last < first / 2
