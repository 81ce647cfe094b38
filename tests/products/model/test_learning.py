"""Coins and noise are fixed here, so no test has false alarms."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError
from scipy import sparse

from tests.support.models import NETWORK, SCATTER, SeededNoise, forecasts, jobs, model_spec, train, true_median
from veilpress.errors import UsageError
from veilpress.measure.rows import UNIT
from veilpress.products.kind import Earlier
from veilpress.products.model import network
from veilpress.products.model.features import describe
from veilpress.products.model.shrinkage import NormalEstimate, shrunk
from veilpress.spec.periods import Period

FRESH = jobs(seed=1)
BOTH = pytest.mark.parametrize("keys", [{}, NETWORK], ids=["additive", "network"])


def distance(result, **truth):
    """The mean relative distance from the true medians."""
    medians = true_median(*(FRESH[name].to_numpy() for name in ("job", "manager", "years")), **truth)
    return np.abs(np.log(forecasts(result, FRESH)[1] / medians)).mean()


def changed(snapshot, **columns):
    return pa.table({name: columns.get(name, snapshot[name]) for name in snapshot.column_names})


@BOTH
def test_the_forecast_is_near_the_true_median_and_its_range_covers_four_in_five(keys):
    result, pay = train(model_spec(**keys), jobs()), FRESH["pay"].to_numpy()
    low, middle, high = forecasts(result, FRESH)
    assert distance(result) < SCATTER / 6
    assert 0.77 < ((low <= pay) & (pay <= high)).mean() < 0.83
    assert result.method["test"]["error"] == pytest.approx(np.abs(pay - middle).mean(), rel=0.12)
    assert result.method["test"]["coverage"] == pytest.approx(0.8, abs=0.07)


@BOTH
def test_wild_pay_on_both_sides_does_not_move_the_median(keys):
    snapshot = jobs()
    pay = snapshot["pay"].to_numpy().copy()
    pay[::20], pay[1::20] = 1e9, 0
    assert distance(train(model_spec(**keys), changed(snapshot, pay=pay))) < SCATTER / 5


def test_one_huge_employer_does_not_dominate():
    snapshot, giant = jobs(), jobs(8000, seed=2, level=3)
    together = pa.concat_tables([snapshot, changed(giant, **{UNIT: np.full(len(giant), -1)})])
    assert distance(train(model_spec(holdout=0), together)) < SCATTER / 6


def test_an_interaction_is_found_where_there_is_one_and_not_where_there_is_none():
    with_one, without = (train(model_spec(cost={"rho": 3}), jobs(bonus=bonus)) for bonus in (0.3, 0))
    assert (with_one.method["interactions"], without.method["interactions"]) == ([["job", "manager"]], [])
    forbidden = train(model_spec(cost={"rho": 3}, interactions=0), jobs(bonus=0.3))
    assert distance(with_one, bonus=0.3) < distance(forbidden, bonus=0.3) / 2


def test_an_earlier_version_helps_a_poor_release_and_does_not_hold_back_a_real_change():
    earlier = Earlier(Period.parse("2024-01"), train(model_spec(), jobs(seed=3)).carried)
    poor = model_spec(cost={"rho": 0.004})
    warm = train(poor, jobs(), previous=earlier)
    assert warm.method["started_from"] == "2024-01"
    assert distance(warm) < 0.7 * distance(train(poor, jobs()))
    snapshot = jobs()
    raised = changed(snapshot, pay=snapshot["pay"].to_numpy() * np.where(snapshot["job"].to_numpy() == 4, 1.3, 1))
    after, before = (forecasts(train(model_spec(), rows, previous=earlier), FRESH)[1] for rows in (raised, snapshot))
    assert np.median((after / before)[FRESH["job"].to_numpy() == 4]) == pytest.approx(1.3, abs=0.06)


@pytest.mark.parametrize("keys", [{"features": ["years", "job"]}, NETWORK])
def test_an_earlier_version_of_another_shape_is_left_aside(keys):
    earlier = Earlier(Period.parse("2024-01"), train(model_spec(), jobs(200)).carried)
    assert train(model_spec(**keys), jobs(200), previous=earlier).method["started_from"] is None


def test_a_code_without_data_takes_after_its_parent():
    parents = sparse.csr_array(np.repeat(np.eye(2), 5, 0))
    seen = NormalEstimate(np.array([9, 1, 1, 1, 1, -1, -1, -1, -1, 9.0]), np.array([1e4, *[1e-4] * 8, 1e4]))
    found = shrunk(seen, NormalEstimate(np.zeros(10), np.zeros(10)), [sparse.csr_array(np.ones((10, 1))), parents], 0.1)
    assert found.mean == pytest.approx([1] * 5 + [-1] * 5, abs=0.02)


def test_the_networks_gradients_match_finite_differences():
    rng, features = np.random.default_rng(0), describe(model_spec(), ("job", "manager", "years"))
    blank = network.blank(features, 4)
    net = replace(blank, weights=rng.normal(0, 0.3, len(blank.weights)))
    levels, target = (
        np.stack([rng.integers(0, each.feature.size, (2, 3)) for each in features]),
        rng.normal(size=(2, 3)),
    )

    def losses(weights):
        return ((target - replace(net, weights=weights).at(levels.reshape(3, -1)).reshape(2, 3)) ** 2).sum(1) / 200

    slopes = [
        (losses(net.weights - step) - losses(net.weights + step)) / 2e-3 for step in 1e-3 * np.eye(len(net.weights))
    ]
    assert net.gradients(levels, target, 100) == pytest.approx(np.array(slopes).T, abs=2e-5)


@BOTH
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", ["none", "one", "unusable", "tied"])
def test_any_extract_gives_an_ordered_forecast_within_the_bounds(keys, rows):
    some = jobs(400)
    pays = {"unusable": np.nan, "tied": 50_000.0}
    snapshot = changed(some, pay=np.full(len(some), pays[rows])) if rows in pays else some.slice(0, rows == "one")
    result = train(model_spec(**keys, max_error=5000), snapshot, SeededNoise(len(rows)))
    low, middle, high = forecasts(result, FRESH)
    assert ((low >= 10_000) & (low <= middle) & (middle <= high) & (high <= 400_001)).all()
    if rows == "tied":
        assert np.median(middle) == pytest.approx(50_000, rel=0.02)
    else:
        assert (result.method["test"], result.method["passed"]) == (None, False)


@pytest.mark.parametrize(("max_error", "passed"), [(None, True), (20_000, True), (2_000, False)])
def test_the_gate_goes_by_the_noisy_test_error(max_error, passed):
    assert train(model_spec(max_error=max_error), jobs(1500)).method["passed"] is passed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": ["job", "job"]}, "each feature once"),
        ({"features": ["pay"]}, "leave the target out"),
        ({"features": ["employer"]}, "dimension or measure"),
        ({"features": ["years"], "target": "job"}, "role measure"),
        ({"holdout": 0, "max_error": 5}, "holdout must be above 0"),
        ({"network": {"steps": 5}}, "learner: network"),
    ],
)
def test_a_spec_that_cannot_work_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        model_spec(**keys)


def test_a_network_that_would_draw_for_hours_is_refused_before_the_charge():
    spec = model_spec(learner="network", network={"steps": 10_000, "hidden": 256})
    codes = {"role": "dimension", "codes": [str(number) for number in range(2000)]}
    with pytest.raises(UsageError, match=r"Lower network\.steps"):
        train(spec.changed(columns=spec.columns | {"job": codes}), jobs(10))
