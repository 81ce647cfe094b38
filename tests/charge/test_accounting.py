import math
from decimal import Decimal
from fractions import Fraction

import pytest

from harness.ledgers import budget
from veilpress.charge.accounting import epsilon_of, fits, order_for, rho_at, rho_for
from veilpress.charge.cost import ORDERS, Cost
from veilpress.charge.pricing import cost_of
from veilpress.errors import LedgerError
from veilpress.spec.budget import CostSpec

TARGETS = [(epsilon, delta) for epsilon in (0.01, 0.3, 1, 4.5, 9, 60) for delta in (1e-12, 1e-6, 1e-3)]


def curve_of(divergence):
    return Cost(curve=tuple(Fraction(divergence(order)) for order in ORDERS))


def randomised_response(order, truth=0.7):
    """Its exact divergence, written so that no power overflows."""
    odds = truth / (1 - truth)
    return math.log(odds) + math.log(truth + (1 - truth) * odds ** (2 - 2 * order)) / (order - 1)


def test_the_documented_cap_has_the_documented_rho():
    assert round(float(rho_for(4.5, 1e-6)), 5) == 0.38398


@pytest.mark.parametrize(("epsilon", "delta"), TARGETS)
def test_the_conversion_agrees_with_opendp(epsilon, delta):
    import opendp.prelude as dp

    dp.enable_features("contrib")
    rho = rho_for(epsilon, delta)
    space = dp.atom_domain(T=int), dp.absolute_distance(T=int)
    gaussian = dp.m.make_gaussian(*space, scale=math.sqrt(1 / (2 * rho)))
    theirs = dp.c.make_zCDP_to_approxDP(gaussian).map(1).epsilon(delta)
    assert theirs == pytest.approx(epsilon, rel=1e-6)
    assert epsilon_of(Cost(rho), delta) == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize(("epsilon", "delta"), [*TARGETS, (1e-6, 1e-100), (1e6, 1e-6), (0.01, 0.999999)])
def test_a_cost_that_equals_a_cap_fits_it_exactly_once(epsilon, delta):
    cost = cost_of(CostSpec(epsilon=epsilon, delta=delta), budget())
    assert fits(cost, epsilon, delta)
    assert not fits(cost, epsilon, delta, times=2)
    assert not fits(cost + Cost(Fraction(1, 10**200)), epsilon, delta)
    assert epsilon_of(cost, delta, order_for(epsilon, delta)) <= epsilon


@pytest.mark.parametrize(("epsilon", "delta"), TARGETS)
def test_rho_is_rounded_against_the_release(epsilon, delta):
    """The other form of the theorem, δ = exp((α − 1)(αρ − ε)) (1 − 1/α)^α / (α − 1), in decimals."""
    order, rho = (
        Decimal(each.numerator) / each.denominator for each in (order_for(epsilon, delta), rho_for(epsilon, delta))
    )
    reached = ((order - 1) * (order * rho - Decimal(str(epsilon)))).exp() * (1 - 1 / order) ** order / (order - 1)
    assert Decimal("0.999999") < reached / Decimal(str(delta)) <= 1


def test_a_decimal_rho_is_charged_exactly_however_it_is_spelled():
    assert cost_of(CostSpec(rho=0.095), budget()).rho == Fraction(95, 1000)
    assert CostSpec(rho="0.0950").model_dump_json() == CostSpec(rho="9.5e-2").model_dump_json()


@pytest.mark.parametrize("order", ["1.01", "1.9", "2", "2.5", "6.57452", "64.5", "700", "1024"])
def test_a_curve_is_bounded_from_above_between_its_orders(order):
    at = Fraction(order)
    for divergence in (randomised_response, lambda order: order / 8):
        bound = float(at * rho_at(curve_of(divergence), at))
        assert divergence(float(at)) * (1 - 1e-12) <= bound
        assert at < 2 or bound <= 1.15 * divergence(float(at))


def test_a_curve_is_unbounded_above_its_last_order():
    tiny = curve_of(lambda order: order * 1e-15)
    assert order_for(0.001, 1e-9) > ORDERS[-1]
    assert not fits(tiny, 0.001, 1e-9)
    with pytest.raises(LedgerError, match="Rényi order"):
        rho_at(tiny, order_for(0.001, 1e-9))


def test_a_gaussian_curve_costs_about_what_its_rho_does():
    cost = curve_of(lambda order: order * Fraction("0.095"))
    assert fits(cost, 4.5, 1e-6, times=4)
    assert not fits(cost, 4.5, 1e-6, times=5)
    assert 1 <= epsilon_of(cost, 1e-6) / epsilon_of(Cost(Fraction("0.095")), 1e-6) < 1.01


def test_a_mechanisms_own_delta_comes_out_of_the_total():
    rho = rho_for(4.5, 1e-6)
    assert not fits(Cost(rho, Fraction(1, 10**7)), 4.5, 1e-6)
    assert fits(Cost(rho_for(4.5, 9e-7), Fraction(1, 10**7)), 4.5, 1e-6)
    assert not fits(Cost(delta=Fraction(1, 10**7)), 4.5, 1e-6, times=10)
    assert epsilon_of(Cost(delta=Fraction(1, 10**6)), 1e-6) == math.inf


def test_nothing_spent_is_no_loss():
    assert epsilon_of(Cost(), 1e-6) == 0
