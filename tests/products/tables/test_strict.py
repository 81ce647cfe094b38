"""The tests of `strict`, and how the releases before steer them without being evidence."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import ndtr

from tests.support.tables import SeededNoise, firms, frame, release, table_spec
from veilpress.mechanisms.protocol import Noisy
from veilpress.products.tables import evidence
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.evidence import Evidence, bar, score
from veilpress.spec.periods import Period

MINIMUM, CELLS = 40, 240
COLUMNS = {"job": {"role": "dimension", "codes": [f"{job:02d}" for job in range(CELLS // 4)]}}
SIZES = np.geomspace(20, 400, CELLS).astype(int)


@pytest.mark.parametrize("weight", [1, 0.37])
@pytest.mark.parametrize("step", [1, 0.3, 1 / 7])
@pytest.mark.parametrize("sd", [0.4, 1.3, 9.0])
def test_with_the_exact_discrete_noise_a_score_is_at_most_a_standard_normal(weight, step, sd):
    noise = np.arange(-400, 401)
    chance = np.exp(-(noise**2) / (2 * sd**2))
    at_least = np.cumsum(chance[::-1])[::-1] / chance.sum()
    answer = Noisy((9 * math.ceil(weight / step) + noise)[:, None], step, sd * step)
    assert (at_least <= ndtr(-score(answer, 10, np.full(len(noise), weight))) * (1 + 1e-12) + 1e-300).all()


def test_asking_again_about_just_the_luckiest_nodes_stays_within_the_risk():
    """Every cell has one unit too few. With a risk of 0.2, over 240 of 1,000 trials fail by a chance of 1e-3."""
    cube, random, step = Cube(table_spec().code_lists), np.random.default_rng(0), 2**-20
    wrong = 0
    for _ in range(1000):
        found, nodes = Evidence(cube, 10, 0.2), np.arange(cube.cells)
        for risks in ((0.1, 0.8), (0.1, 0.0)):
            weight, sd = random.uniform(0.2, 1, len(nodes)), random.uniform(1, 5)
            noise = random.normal(0, sd, len(nodes))
            found.test(nodes, weight, Noisy(((9 * weight + noise) / step).astype(np.int64)[:, None], step, sd), *risks)
            nodes = nodes[np.argsort(noise)[-20:]]
        wrong += found.passed.any()
    assert 120 < wrong <= 240


def test_the_risks_of_all_rounds_and_tables_add_up_to_under_one_in_ten_thousand(monkeypatch):
    risks = []

    def watched(risk, weight):
        risks.append(ndtr(-(found := bar(risk, weight))).sum())
        return found

    monkeypatch.setattr(evidence, "bar", watched)
    alike = {name: {"by": ["job", "site"], "statistics": ["units"]} for name in ("one", "two", "three")}
    release(table_spec(tables=alike, min_units=60), firms())
    assert len(risks) >= 9
    assert 5e-5 < sum(risks) < 1e-4


def employers(sizes):
    """Each cell has so many, and each employer is in three cells on average."""
    random, everyone = np.random.default_rng(0), max(sizes.sum() // 3, sizes.max())
    unit = np.concatenate([random.choice(everyone, size, replace=False) for size in sizes])
    job, site = np.divmod(np.arange(CELLS, dtype=np.int32).repeat(sizes), 4)
    return pa.table({"_unit": unit, "job": job, "site": site, "pay": np.full(len(unit), 3e4)})


def spec(history=True):
    return table_spec({"statistics": ["units"], "roll_ups": False}, COLUMNS, 0.1, min_units=MINIMUM, history=history)


@cache
def series(history=True):
    found, snapshot = [None], employers(SIZES)
    for seed, period in enumerate(map(str, Period.parse_range("2022Q1..2025Q2", "quarter"))):
        found.append((period, release(spec(history), snapshot, period, found[-1], SeededNoise(seed))))
    return found[1:]


def cells(result):
    rows = frame(result)
    return set(4 * rows["job"].astype(int) + rows["site"].map("abcd".index))


def test_with_history_fewer_cells_drop_out_and_as_many_get_through():
    steered, alone = ([cells(result) for _, result in series(history)[1:]] for history in (True, False))
    assert sum(map(len, steered)) > 0.98 * sum(map(len, alone))
    dropped = [sum(len(before - after) for before, after in pairwise(each)) for each in (steered, alone)]
    assert dropped[0] < 0.8 * dropped[1]


def test_a_cell_that_was_always_large_has_no_row_once_it_has_one_unit_too_few():
    fallen = np.arange(CELLS) % 2 == 0
    after = release(spec(), employers(np.where(fallen, MINIMUM - 1, SIZES)), "2025Q3", series()[-1])
    assert fallen[list(cells(series()[-1][1]))].sum() > 40
    assert len(cells(after)) > 40
    assert not fallen[list(cells(after))].any()


def test_a_cell_that_was_always_small_gets_a_row_as_soon_as_it_has_grown():
    grown = np.arange(CELLS) < 12
    assert cells(release(spec(), employers(np.where(grown, 170, SIZES)), "2025Q3", series()[-1])) >= set(range(12))


def test_history_that_is_all_wrong_costs_few_cells():
    snapshot = employers(SIZES[::-1])
    misled, alone = (cells(release(spec(), snapshot, "2025Q3", after)) for after in (series()[-1], None))
    assert len(misled) > 0.93 * len(alone)
