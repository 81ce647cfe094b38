"""What a product's `cost` comes to.

A cost that is a share of the lifetime cap, or of the allowance, depends on the account. So the ledger works it out,
under its lock, and from then on the charge says what the release may spend, whatever becomes of the caps.
"""

from collections.abc import Sequence
from decimal import ROUND_FLOOR
from fractions import Fraction

from veilpress.charge.accounting import rho_for, rounded
from veilpress.charge.caps import LIFETIME, Cap
from veilpress.charge.cost import Cost
from veilpress.spec.budget import LEAST_RHO, MOST_RHO, BudgetSpec, CostSpec


def cost_of(cost: CostSpec, budget: BudgetSpec, held: Sequence[Cap] = (), reserved: Fraction | None = None) -> Cost:
    """The cost of one release. `held` and `reserved` are the account's caps and allowance in the ledger, if any."""
    if cost.allowance is None:
        return Cost(_ordinary(cost, budget, held))
    allowance = reserved or allowance_of(budget, held)
    assert allowance is not None, "a spec that draws on an allowance has one"
    return Cost(_ordinary(cost, budget, held), individual=Fraction(cost.allowance) * allowance)


def allowance_of(budget: BudgetSpec, held: Sequence[Cap] = ()) -> Fraction | None:
    """The ρ that a spec would reserve, if nothing is reserved yet."""
    if budget.allowance is None:
        return None
    if budget.allowance.rho is not None:
        return rounded(Fraction(budget.allowance.rho), ROUND_FLOOR)
    assert budget.allowance.share is not None
    return _part(Fraction(budget.allowance.share), budget, held)


def _ordinary(cost: CostSpec, budget: BudgetSpec, held: Sequence[Cap]) -> Fraction:
    if cost.rho is not None:
        return Fraction(cost.rho)
    if cost.share is not None and cost.periods is not None:
        return _part(Fraction(cost.share) / cost.periods, budget, held)
    assert cost.epsilon is not None
    assert cost.delta is not None
    return rho_for(cost.epsilon, cost.delta)


def _part(share: Fraction, budget: BudgetSpec, held: Sequence[Cap]) -> Fraction:
    """Of the tighter lifetime cap, as the spec's and the ledger's both bind. Rounded down, so that all parts fit."""
    whole = min(cap.rho for cap in (*held, *map(Cap.made, budget.caps)) if cap.scope == LIFETIME)
    return min(max(rounded(share * whole, ROUND_FLOOR), Fraction(LEAST_RHO)), Fraction(MOST_RHO))
