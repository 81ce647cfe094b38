"""An account's allowance: the part of its lifetime cap that each unit spends for itself.

Releases on the allowance keep every unit's total within it (Feldman and Zrnic, arXiv 2008.11193), so together they are
one mechanism of that ρ. The ledger charges it once, as a reservation, with the first release that draws on it. Nothing
changes or returns it afterwards. It lasts for a public number of releases: `ALLOWANCE_LASTS` says why.

A unit's weights depend on its earlier releases. So the rows of one window, or of one product, bear on other releases
too, and only the lifetime cap bounds what they give away. A cap that would claim more is refused.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from fractions import Fraction

from veilpress.charge.caps import LIFETIME, Cap, figure, loss_of, uses
from veilpress.charge.cost import Cost
from veilpress.charge.forecast import life_left
from veilpress.charge.pricing import allowance_of
from veilpress.charge.repository import LedgerRepository
from veilpress.charge.request import ChargeRequest
from veilpress.errors import LedgerError
from veilpress.spec.budget import ALLOWANCE_LASTS, BudgetSpec, why_not_with_allowance


def reserve(repository: LedgerRepository, request: ChargeRequest, held: Sequence[Cap], own: Sequence[Cap]) -> None:
    """Reserve the spec's allowance. `held` are the ledger's caps, and `own` those of the spec that are tighter."""
    account, total = request.budget.account, repository.total(request.budget.account)
    if (rho := allowance_of(request.budget, held)) is None:
        raise LedgerError(
            f'{request.release} draws on an allowance, and "{account}" has none. Nothing was charged. Give the spec a '
            "budget.allowance."
        )
    for cap in (cap for cap in (*held, *own) if cap.scope == LIFETIME):
        (before,) = uses(cap, {(): total})
        if rho > before.rho_left:
            raise LedgerError(
                f"The allowance needs ρ {figure(rho)}, and the {'' if cap in held else 'spec’s own '}{cap.name} on "
                f'"{account}" has {figure(before.rho_left)} left. Nothing was charged or reserved. Lower '
                "budget.allowance, and leave room beside it for the releases' ordinary charges."
            )
    public = {"rho": str(rho), "loss": asdict(loss_of(total + Cost(rho), held))}
    repository.record("reservation", account, None, {"dataset": request.release.dataset}, public)


def check_draw(repository: LedgerRepository, request: ChargeRequest, reserved: Fraction) -> None:
    """Refuse a release that the allowance does not last for. That follows from the charges, and from no unit's rows."""
    account, needed = request.budget.account, request.cost.individual / reserved
    if needed > 1:
        raise LedgerError(
            f'{request.release} would take more from a unit than the whole allowance of "{account}". Nothing was '
            "charged. Lower its cost."
        )
    if needed > (left := life_left(reserved, repository.on_allowance(account), repository.forfeited(account))):
        raise LedgerError(
            f'The allowance of "{account}" is used up: {request.release} has a cost.allowance of {figure(needed, 12)}, '
            f"and its releases have {figure(left, 12)} left of the {figure(ALLOWANCE_LASTS)} that it lasts for. "
            "Nothing was charged. To go on with ordinary charges from what is left of the lifetime cap, take allowance "
            "out of the cost and the budget, and raise the rest of the cost: alone it buys far rougher figures."
        )


def check_caps(
    repository: LedgerRepository, account: str, caps: Iterable[Cap], way_out: str, drawing: str | None = None
) -> None:
    """Refuse a cap that would not hold on an account with an allowance. `drawing` is a product about to draw on it."""
    for cap in caps:
        drawn = (charge.release.product for charge in repository.on_allowance(account)) if cap.product else ()
        draws = cap.product is not None and cap.product in (drawing, *drawn)
        if reason := why_not_with_allowance(cap.months, draws):
            raise LedgerError(f'"{account}" cannot have both an allowance and the {cap.name}: {reason}. {way_out}')


def difference(reserved: Fraction | None, held: Sequence[Cap], budget: BudgetSpec) -> Iterator[str]:
    """A sentence, if the spec's allowance is not the one that was reserved."""
    if reserved is not None and (asked := allowance_of(budget, held)) not in (None, reserved):
        yield (
            f"The spec's allowance on \"{budget.account}\" comes to ρ {figure(asked or 0, 12)}. The ledger's applies, "
            f'and never changes; to match it, write "allowance: {{rho: {figure(reserved, 12)}}}".'
        )
