"""What a product's `cost` comes to.

A cost that is a share of the lifetime cap follows that cap. So the ledger works it out, under its lock, and from then
on the charge says what the release may spend, whatever becomes of the caps.
"""

from collections.abc import Sequence
from decimal import ROUND_FLOOR
from fractions import Fraction

from veilpress.charge.accounting import rho_for, rounded
from veilpress.charge.caps import LIFETIME, Cap
from veilpress.charge.cost import Cost
from veilpress.spec.budget import LEAST_RHO, MOST_RHO, BudgetSpec, CostSpec


def cost_of(cost: CostSpec, budget: BudgetSpec, held: Sequence[Cap] = ()) -> Cost:
    """The cost of one release. `held` are the account's caps in the ledger, if it has been opened."""
    if cost.rho is not None:
        return Cost(Fraction(cost.rho))
    if cost.share is not None and cost.periods is not None:
        # Rounded down, so that all the periods fit.
        rho = rounded(Fraction(cost.share) * lifetime_rho(budget, held) / cost.periods, ROUND_FLOOR)
        return Cost(min(max(rho, Fraction(LEAST_RHO)), Fraction(MOST_RHO)))
    assert cost.epsilon is not None
    assert cost.delta is not None
    return Cost(rho_for(cost.epsilon, cost.delta))


def lifetime_rho(budget: BudgetSpec, held: Sequence[Cap]) -> Fraction:
    """The spec's lifetime cap and the ledger's both bind its charges, so a share is of the tighter."""
    return min(cap.rho for cap in (*held, *map(Cap.made, budget.caps)) if cap.scope == LIFETIME)
