"""Coins and noise are fixed here, so no test has false alarms."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import logsumexp

from tests.support.models import NETWORK, SeededNoise, engine_for, jobs, model_spec, train
from veilpress.arrays import pack
from veilpress.charge.accounting import epsilon_of, fits
from veilpress.charge.cost import ORDERS, Cost
from veilpress.measure.bounding import bounded_lines
from veilpress.measure.evaluators.descent import step_totals
from veilpress.measure.evaluators.examples import examples_of, usable_rows
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rows import UNIT
from veilpress.mechanisms.amplification import sampled_cost
from veilpress.mechanisms.calibration import BOUND
from veilpress.mechanisms.model.requests import Descent, ExampleSelection, Schedule
from veilpress.pipeline.kinds import measured_kind
from veilpress.products.model import network
from veilpress.products.model.features import describe, scale_of
from veilpress.spec.periods import Period

LEARNERS = {
    "additive": {"cost": {"rho": 50}},
    "bootstrap": {"bootstrap": True, "max_rows": 6},
    "network": NETWORK | {"network": {"steps": 12, "hidden": 8, "batch": 0.5}},
}


class Replay(Noise):
    """Answers as in another run, so that the same questions are asked, and notes how far the totals have moved."""

    def __init__(self, calls):
        self._calls, self.moved = iter(calls), []

    def gaussian(self, totals, sensitivity, rho):
        earlier, declared, paid, noisy = next(self._calls)
        assert (totals.shape, totals.dtype, sensitivity, rho) == (earlier.shape, np.int64, declared, paid)
        self.moved.append(sum(int(step) ** 2 for step in totals - earlier) / sensitivity**2)
        return noisy


def with_giant(snapshot):
    """Its rows come last, so that the other units meet the same coins."""
    pay = np.resize([1e300, 1e300, 4e5, np.nan, np.inf], 600)
    giant = {UNIT: [-1] * 600, "job": np.resize([3, 3, 3, 99], 600), "manager": [1] * 600, "years": [1e9] * 600}
    return pa.concat_tables([snapshot, pa.table(giant | {"pay": pay}).cast(snapshot.schema)])


def kind_of(spec):
    return measured_kind(spec, "forecast", Period.parse("2024-01"))


def selection_of(spec, **keys):
    features = tuple(each.feature for each in describe(spec, spec.products["forecast"].features))
    return ExampleSelection(features, "pay", scale_of(spec.measures["pay"]), **keys)


def rows_of(snapshot, coins=0):
    return next(engine_for(model_spec(), snapshot, coins).shards())


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("held_out", [False, True])
def test_one_unit_moves_no_draw_by_more_than_its_sensitivity_and_reaches_the_model_only_through_them(learner, held_out):
    spec, snapshot = model_spec(holdout=0.5, **LEARNERS[learner]), jobs(1000, bonus=0.4)
    side = selection_of(spec, holdout=0.5, held_out=held_out)
    coins = next(
        coins for coins in range(99) if usable_rows(side, rows_of(with_giant(snapshot), coins))[-1] >= len(snapshot)
    )
    first = SeededNoise()
    without = train(spec, snapshot, first, coins=coins)
    second = Replay(first.calls)
    together = train(spec, with_giant(snapshot), second, coins=coins)

    assert 0.5 < max(second.moved) <= 1
    assert [moved > 0 for moved in (max(second.moved[:-1]), second.moved[-1])] == [not held_out, held_out]
    assert (pack(together.carried), together.method) == (pack(without.carried), without.method)
    assert learner != "additive" or without.method["interactions"]


@pytest.mark.parametrize("keys", [{}, {"holdout": 0}, {"learner": "network", "network": {"steps": 5, "batch": 0.25}}])
def test_under_a_rho_the_draws_add_up_to_the_charge_with_no_discount(keys):
    spec, noise = model_spec(cost={"rho": 0.3}, **keys), SeededNoise()
    train(spec, jobs(300), noise)
    assert kind_of(spec).cost() == Cost(Fraction(3, 10))
    assert sum(rho for _, _, rho, _ in noise.calls) == Fraction(3, 10)


def test_a_sampled_network_is_charged_the_curve_of_the_steps_that_it_draws():
    spec, noise = model_spec(**NETWORK), SeededNoise()
    weights = train(spec, jobs(300), noise).method["network"]["weights"]
    steps = [rho for totals, _, rho, _ in noise.calls if totals.size == weights]
    others = sum(rho for totals, _, rho, _ in noise.calls if totals.size != weights)
    cost = kind_of(spec).cost()
    assert steps == [steps[0]] * 60
    assert cost == Cost(others) + sampled_cost(steps[0], 0.125, 60)
    assert fits(cost, 4, 1e-6)
    assert 3.9 < epsilon_of(cost, 1e-6) <= 4


@pytest.mark.parametrize(("shift", "variance", "chance"), [((1, 0), 2, 0.125), ((2, 1), 9, 0.5), ((1, 1), 1.5, 0.01)])
def test_the_sampled_curve_bounds_the_discrete_gaussian_for_adding_and_for_removing(shift, variance, chance):
    grid = np.stack(np.meshgrid(*[np.arange(-70, 71)] * 2), -1).reshape(-1, 2)
    absent, present = (-((grid - centre) ** 2).sum(1) / (2 * variance) for centre in (0, np.array(shift)))
    absent, present = absent - logsumexp(absent), present - logsumexp(absent)
    mixed = np.logaddexp(math.log1p(-chance) + absent, math.log(chance) + present)
    curve = sampled_cost(Fraction(sum(step**2 for step in shift) / (2 * variance)), chance, 3).curve
    for order, charged in zip(ORDERS[:16], curve, strict=False):
        adding, removing = (
            logsumexp(order * p + (1 - order) * q) / (order - 1) for p, q in [(mixed, absent), (absent, mixed)]
        )
        assert 3 * max(adding, removing) <= charged <= 3 * adding * (1 + 1e-4)


def test_each_step_takes_each_unit_whole_by_a_fresh_coin():
    spec, alike = model_spec(), {"job": 1, "manager": 1, "years": 5.0, "pay": 9e4}
    rows = rows_of(pa.table({UNIT: np.arange(1200) // 3} | {name: [value] * 1200 for name, value in alike.items()}))
    start = network.blank(describe(spec, ("job", "manager", "years")), 2)

    def totals(chance, step):
        setting = {"selection": selection_of(spec, holdout=0, max_rows=3), "start": start, "width": 0.1, "clip": 0.1}
        question = Descent(schedule=Schedule(1, chance, Fraction(1), True), rate=0, decay=0, **setting)
        return step_totals(question, start, step, rows).max()

    sizes = np.array([totals(0.25, step) for step in range(200)]) / (totals(1, 0) / 400)
    assert (sizes == sizes.round()).all()
    assert sizes.mean() == pytest.approx(100, abs=3)
    assert sizes.var() == pytest.approx(75, rel=0.4)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e308, 1e154, 1.0, -1 / 3, 1e-300])
def test_no_gradient_gets_past_the_bound(value):
    for width in (1, 3, 1000):
        steps = bounded_lines(np.full((1, width), value), 0.1)
        assert sum(int(step) ** 2 for step in steps) <= BOUND**2
    both = bounded_lines(np.array([[value, 0], [0, 5]]), 0.1)
    assert BOUND - 1 <= both[1] <= BOUND


def test_whole_units_are_held_out():
    rows, side = rows_of(jobs(3000)), selection_of(model_spec(), holdout=0.2)
    trained, tested = (set(rows.unit[usable_rows(replace(side, held_out=held), rows)]) for held in (False, True))
    assert len(trained) + len(tested) == len(trained | tested) == 3000
    assert len(tested) == pytest.approx(600, abs=90)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_unit_gives_at_most_max_rows_of_its_own_rows_chosen_evenly(bootstrap):
    unit = np.concatenate([np.tile(np.arange(1000), 10), np.arange(1000, 1100)])
    place = np.arange(len(unit)) // 1000
    rows = rows_of(pa.table({UNIT: unit, "job": unit % 20, "manager": unit % 2, "years": place, "pay": unit + 2e4}))
    examples = examples_of(selection_of(model_spec(), holdout=0, max_rows=4, bootstrap=bootstrap), rows)
    assert examples.counts.tolist() == [4] * 1000 + [4 if bootstrap else 1] * 100
    assert (examples.levels[0] == examples.unit % 20).all()
    picked = examples.levels[2][:4000]
    assert np.bincount(picked) == pytest.approx([400] * 10, abs=80)
    assert any(len(set(own)) < 4 for own in picked.reshape(-1, 4)) == bootstrap


def test_a_bootstraps_coins_stay_with_their_unit_from_round_to_round():
    unit, place = np.divmod(np.arange(2000), 10)
    rows = rows_of(pa.table({UNIT: unit, "job": unit % 20, "manager": unit % 2, "years": place, "pay": unit + 2e4}))
    one, four = (selection_of(model_spec(), holdout=0.3, max_rows=most, bootstrap=True) for most in (1, 4))
    assert examples_of(one, rows).levels[2].tolist() == examples_of(four, rows).levels[2][::4].tolist()


@pytest.mark.parametrize("learner", ["additive", "network"])
def test_a_replay_needs_no_rows_and_gives_the_same_bytes(learner):
    class Kept(dict):
        def settle(self, number, draw):
            return self[number] if number in self else self.setdefault(number, draw())

    spec, kept = model_spec(**LEARNERS[learner]), Kept()
    kind, engine = kind_of(spec), engine_for(spec, jobs(600))
    first = TrustedMeasurer(kind.cost(), lambda: engine, kept, SeededNoise()).run(kind.plan)
    assert pack(TrustedMeasurer(kind.cost(), None, kept, None).run(kind.plan)) == pack(first)
