"""Each numerical part against brute force or a closed form. All are seeded, so none has false alarms."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from tests.support.tables import table_spec
from veilpress.intervals import Z90
from veilpress.mechanisms.calibration import CODE_BOUND
from veilpress.products.tables.budget import Reading
from veilpress.products.tables.consistency import Limits, fit, whole
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.curves import VAGUE, Curves, smooth
from veilpress.products.tables.errors import Errors, fieller, reach
from veilpress.products.tables.figures import Figures, bounded
from veilpress.products.tables.grid import Grid
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.history import History
from veilpress.products.tables.inversion import crossing
from veilpress.products.tables.mixture import shrunk
from veilpress.products.tables.moments import Moments
from veilpress.products.tables.plan import TablePlan
from veilpress.products.tables.pooling import Belief, Pooling
from veilpress.products.tables.profile import LENGTHS, TYPICAL, Profile
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.strategy import best_code
from veilpress.products.tables.window import Window, spread_at

SPEC = table_spec()
CUBE, PAY = Cube(SPEC.code_lists), SPEC.measures["pay"]
EVERY = Groups(CUBE, np.arange(CUBE.nodes), np.ones(CUBE.nodes, bool), np.arange(48), np.full(48, 100.0))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("bottom", [1.0, 4.0, 30.0])
def test_fiellers_interval_is_the_ratios_that_the_test_keeps(bottom):
    top, variances, ratios = 2.0, (3.0, 1.0, 2.0), np.linspace(-50, 50, 200_001)
    kept = ratios[(top - ratios * bottom) ** 2 <= Z90**2 * (3 - 2 * ratios + 2 * ratios**2)]
    low, high = fieller(np.array(top), np.array(bottom), variances)
    assert np.clip([low, high], -50, 50) == pytest.approx([kept.min(), kept.max()], abs=1e-3)


def test_an_interval_holds_three_times_in_four_for_all_but_the_largest_biases():
    for share in np.linspace(0.01, 0.99, 30):
        half, bias, sd = reach(1 - share, share), 2.3 * np.sqrt(share), np.sqrt(1 - share)
        assert ndtr((half - bias) / sd) - ndtr((-half - bias) / sd) > 0.75
    assert reach(4.0, 0.0) == pytest.approx(2 * ndtri(0.95))


def test_errors_add_up_over_a_roll_up_as_simulated_ones_do(rng):
    errors = Errors(*rng.uniform(0.5, 2, (4, 48)))
    drawn = rng.normal(size=(20_000, 48)) * np.sqrt(errors.noise) + rng.normal(size=(20_000, 1)) * errors.shared_noise
    assert errors.total(EVERY)[0] == pytest.approx((EVERY.members @ drawn.T).var(axis=1), rel=0.05)


@pytest.mark.parametrize("true", [0.0, 0.5, 3.0])
def test_an_interval_near_a_limit_keeps_its_coverage_and_some_width(rng, true):
    drawn = true + rng.normal(size=40_000)
    _, low, high = bounded(drawn, drawn - Z90, drawn + Z90, 0, np.inf)
    assert 0.89 < ((low <= true) & (true <= high)).mean() < 0.96
    assert (high - low).min() == pytest.approx(Z90 / 2)


def test_the_interval_of_a_change_is_that_of_a_difference_of_normals():
    now, then = (Figures(*np.array([[x], [x - half], [x + half], [x], [0], [0]])) for x, half in ((10.0, 3), (4.0, 4)))
    assert now.since(then).stacked()[:3, 0] == pytest.approx([6, 1, 11])


def test_the_best_code_is_as_good_as_a_general_optimiser_finds(rng):
    workload = np.vstack([np.tri(2, 3) - [[0.3], [0.7]], np.full(3, 0.2)])

    def variance(code):
        code = code.reshape(3, 3) / np.linalg.norm(code.reshape(3, 3), axis=1, keepdims=True)
        return (np.linalg.solve(code, workload.T) ** 2).sum()

    code = best_code(workload)
    assert (code**2).sum(axis=1).max() <= CODE_BOUND**2
    assert variance(code * 1.0) == pytest.approx(minimize(variance, np.eye(3).ravel()).fun, rel=0.01)
    assert variance(code * 1.0) < 0.9 * variance(np.eye(3))


def test_a_profile_continues_a_pareto_tail_and_ends_with_a_light_one(rng):
    def excess(lengths):
        counts = np.bincount(np.searchsorted(LENGTHS[:-1], lengths), minlength=len(LENGTHS))
        found = [Profile.denoised(counts + rng.normal(0, 20, len(counts)), 20).excess_at(16) for _ in range(21)]
        return np.median(found), (lengths - 16).clip(0).sum()

    found, true = excess((1 - (np.arange(5000) + 0.5) / 5000) ** (-1 / 1.6))
    assert 0.5 < found / true < 2
    assert excess(rng.uniform(1, 4, 5000))[0] < 30


def test_a_profile_without_noise_has_the_sums_of_its_units():
    counts = np.where(np.isin(LENGTHS, [1, 8]), 100.0, 0)
    profile = Profile.denoised(counts, 1e-6)
    assert (profile.largest, profile.moment(1)) == (8, 900)
    assert profile.excess_at(2, 2) == pytest.approx(100 * (TYPICAL[LENGTHS == 8][0] - 2) ** 2)


def test_shrinking_normal_deviations_comes_near_the_bayes_rule(rng):
    true = rng.normal(0, 0.5, 4000)
    observed = true + rng.normal(size=4000)
    mean, _ = shrunk(observed, 1.0, 0.0, np.ones(4000))
    assert np.mean((mean - true) ** 2) == pytest.approx(np.mean((0.2 * observed - true) ** 2), rel=0.08)


def test_pooling_gives_each_cell_what_least_squares_on_the_others_would(rng):
    job, site = np.divmod(np.arange(48), 4)
    observed = rng.normal(0, 1, 12)[job] + rng.normal(0, 1, 4)[site] + rng.normal(0, 0.05, 48)
    history = History(TablePlan(SPEC, SPEC.products["pay"], "pay"), {}, 1)
    setting = Setting(None, None, EVERY, None, 1.0, 0, None, True, history, needs_clip=True)
    prior = Pooling(setting, "", 1).prior(observed[None], np.full((1, 48), 0.05**2), np.zeros((1, 48)), sweeps=200)
    design = np.hstack([np.eye(12)[job], np.eye(4)[site]])
    others = [
        design[cell] @ np.linalg.lstsq(np.delete(design, cell, 0), np.delete(observed, cell))[0] for cell in range(48)
    ]
    assert prior.mean[0] == pytest.approx(others, abs=0.06)


def test_a_second_count_sharpens_a_sum_as_generalised_least_squares_does():
    covariance, design = np.array([[2.0, 1.5, 0], [1.5, 4, 0], [0, 0, 1]]), np.array([[1.0, 0], [0, 1], [1, 0]])
    observed, one = np.array([10.0, 30, 12]), np.ones(1)
    spread = np.linalg.inv(design.T @ np.linalg.inv(covariance) @ design)
    best = spread @ design.T @ np.linalg.inv(covariance) @ observed
    moments = Moments(None, 0.0, Belief(10 * one, 2 * one), Belief(30 * one, 4 * one), 1.5 * one)
    found = moments.given(moments.count.combined(Belief(12 * one, one)))
    assert [found.count.mean[0], found.sum.mean[0]] == pytest.approx(best)
    assert [found.count.variance[0], found.covariance[0], found.sum.variance[0]] == pytest.approx(
        spread.flat[[0, 1, 3]]
    )


def test_a_window_gives_back_what_clamping_takes_from_values_of_its_shape():
    grid = Grid(PAY, *np.zeros((3, 0)), 50_000.0, 20_000.0, (1e4, 2e5))
    distances, shares = np.array([-1.0, 0, 2, 6]), np.array([0.32, 0.56, 0.1, 0.02])
    window = Window(grid, np.full(3, 1e3), np.full(3, 1.2e5), distances, shares)
    true = np.array([40_000.0, 70_000, 110_000])
    clamped = (true[:, None] + spread_at(grid, true)[:, None] * distances).clip(1e3, 1.2e5) @ shares
    assert (clamped + window.excess(true))[:2] == pytest.approx(true[:2])
    assert window.unclamped(clamped) == pytest.approx(true, rel=0.005)
    assert window.unclamped(np.full(3, 1.2e5)).min() > 1.9e5


def test_a_grid_has_the_normal_scores_of_its_counts_and_a_bin_for_a_heap():
    points, counts = np.array([1e3, 2e4, 5e4, 1e6]), np.array([0, 1000, 0, 4000, 3000, 2000, 0.0])
    grid = Grid.of(PAY, points, counts, 1.0, 20)
    assert ndtr(grid.scores[grid.knots == 2e4]) == pytest.approx([0.1], abs=1e-3)
    assert ndtr(grid.scores[grid.knots == 5e4]) == pytest.approx([0.5, 0.8], abs=1e-3)


def test_a_curves_slopes_are_its_finite_differences():
    parameters, scores = np.array([[0.3], [-0.4], [0.2], [-0.1]]), np.linspace(-3, 3, 13)
    z, slopes = smooth(parameters, scores)
    for number, step in enumerate(1e-6 * np.eye(4)):
        assert (smooth(parameters + step[:, None], scores)[0] - z) / 1e-6 == pytest.approx(
            slopes[..., number], abs=1e-4
        )


def test_a_direct_curve_is_unbiased_and_has_its_stated_noise_even_under_a_wrong_prior(rng):
    scores, knots, groups = np.linspace(-4, 4, 81), np.array([34, 42, 50]), 2000
    true = 1000 * ndtr((scores - 0.2) / 0.9)
    counts = np.diff(true[knots], prepend=0, append=1000) + rng.normal(0, 20, (groups, 4))
    wrong = Belief(np.zeros((4, groups)), VAGUE / 1000 + np.zeros(groups))
    curves = Curves(scores, np.ones(groups), wrong, Belief(np.full(groups, 900.0), np.full(groups, 1e4)))
    curves.add(np.tile(knots, (groups, 1)), Reading(counts, 400 * np.eye(4)))
    curves.expect(curves.count, np.full(groups, 1e-5))
    curves.fit(wrong, 2)
    best, direct = curves.read(slice(None), True)
    gap = direct.below[:, 42] - true[42] / 1000 * direct.count
    assert abs(gap.mean()) < 2 < 1000 * abs(best[:, 42].mean() - true[42] / 1000)
    assert gap.var() == pytest.approx(direct.noise[:, 42].mean(), rel=0.15)


def test_a_crossing_is_the_inverse_of_linear_interpolation(rng):
    rows = np.cumsum(rng.uniform(0.1, 1, (20, 9)), axis=1)
    assert crossing(rows, 2.0) == pytest.approx([np.interp(2.0, row, np.arange(9)) for row in rows])


def test_fitting_two_margins_with_equal_leeway_is_the_least_squares_adjustment(rng):
    cells, wanted = rng.uniform(50, 60, (2, 48))
    nodes = np.arange(48, CUBE.nodes)
    sums = EVERY.members.toarray()[nodes]
    found = fit(CUBE, cells, np.ones(48), Limits(nodes, sums @ wanted, sums @ wanted), -np.inf, np.inf)
    assert found == pytest.approx(cells + np.linalg.pinv(sums) @ sums @ (wanted - cells))


def test_whole_numbers_add_up_to_every_fixed_margin_and_stay_near(rng):
    nodes = np.arange(48, CUBE.nodes)
    sums = CUBE.roll(rng.poisson(2, 48).astype(float))[nodes]
    limits = Limits(nodes, sums, sums)
    cells = fit(CUBE, rng.uniform(1, 3, 48), np.ones(48), limits, 0, np.inf, 200)
    found = whole(CUBE, cells, np.ones(48), limits, np.zeros(48))
    assert CUBE.roll(found)[nodes].tolist() == sums.tolist()
    assert (found == np.rint(found)).all()
    assert np.abs(found - cells).max() < 2
