from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import norm

from veilpress.assess.guarantee import Guarantee, disclosure_risk
from veilpress.charge.caps import Cap
from veilpress.charge.cost import ORDERS, Cost
from veilpress.spec.budget import CapSpec


def discrete_gaussians(rho):
    """The chances of each output with and without a unit that moves a count by 1, the most telling first."""
    outputs = np.arange(200, -200, -1)
    present, absent = np.exp(-rho * (outputs - 1) ** 2), np.exp(-rho * outputs**2)
    return present / present.sum(), absent / absent.sum()


def of_rho(rho):
    return Guarantee.of_cost(Cost(Fraction(rho)))


@pytest.mark.parametrize("rho", [0.005, 0.095, 0.5, 2.0])
def test_the_best_test_on_a_discrete_gaussian_stays_under_the_bound(rho):
    true, false = (np.cumsum(each) for each in discrete_gaussians(rho))
    kept = (false > 1e-12) & (false < 0.999)
    bound = of_rho(rho).true_positives(false[kept])
    assert (true[kept] <= bound).all()
    assert (bound - true[kept]).max() < 0.2


def test_the_continuous_gaussians_curve_would_not_have_been_a_bound():
    true, false = (np.cumsum(each)[199] for each in discrete_gaussians(2.0))
    assert norm.cdf(norm.ppf(false) + 2) < true <= of_rho(2.0).true_positives(false)


@pytest.mark.parametrize("rho", [0.005, 0.095, 2.0])
@pytest.mark.parametrize("prior", [0.01, 0.5])
def test_a_bayesian_attackers_belief_ends_in_the_band(rho, prior):
    present, absent = discrete_gaussians(rho)
    after = prior * present / np.maximum(prior * present + (1 - prior) * absent, 1e-300)
    low, high = of_rho(rho).belief(prior, 0.99)
    for world in (present, absent):
        assert world[(after >= low) & (after <= high)].sum() >= 0.99
    by_markovs_inequality = rho + 2 * np.sqrt(rho * np.log(200))
    assert np.log(high / (1 - high) * (1 - prior) / prior) < 1.01 * by_markovs_inequality


def test_a_curve_counts_like_the_rho_that_it_equals():
    curve = Guarantee.of_cost(Cost(curve=tuple(Fraction(order, 10) for order in ORDERS)))
    assert curve.true_positives(0.001) == pytest.approx(of_rho(0.1).true_positives(0.001), rel=0.02)


def test_a_cap_is_held_to_its_epsilon_and_promises_only_its_own_order():
    cap = Cap.made(CapSpec(epsilon=Decimal("4.5"), delta=Decimal("1e-6")))
    false = np.geomspace(1e-9, 0.5, 30)
    bound = Guarantee.of_cap(cap).true_positives(false)
    assert (bound <= np.exp(4.5) * false + 1.001e-6).all()
    assert bound[-1] > of_rho(cap.rho).true_positives(0.5) + 0.01


def test_a_delta_is_given_to_the_attacker():
    guarantee = Guarantee.of_cost(Cost(Fraction(1, 100), Fraction(1, 50)))
    assert guarantee.true_positives(1e-9) >= 0.02
    assert guarantee.belief(0.5, 0.99) == (0, 1)


def test_the_risk_of_disclosure_inverts_lee_and_cliftons_choice_of_epsilon():
    epsilon = np.log((4 - 1) * (1 / 3) / (1 - 1 / 3)) / 1.06
    assert disclosure_risk(epsilon, 4, 1.06) == pytest.approx(1 / 3)
    assert disclosure_risk(0, 4) == pytest.approx(0.25)
