"""Warning of a schedule that the caps would soon end, or that outruns its plan.

A product's first release is the time to foresee the end: the cost can still be lowered, and a cap that is raised
later weakens the promise.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from veilpress.charge.amendments import tighter_caps
from veilpress.charge.caps import Cap
from veilpress.charge.events import Charge
from veilpress.charge.forecast import Scheduled, allowance_runs_out, latest_of, runs_out, schedule, spent_under
from veilpress.charge.pricing import allowance_of
from veilpress.charge.repository import LedgerRepository
from veilpress.charge.request import ChargeRequest
from veilpress.spec.periods import Period

SHORT_YEARS = 5
"""A series that ends sooner is taken for an oversight. It is half of the decade that a series is planned for."""
_ALLOWANCE = "allowance"


def short_schedules(repository: LedgerRepository | None, requests: Sequence[ChargeRequest]) -> tuple[str, ...]:
    """The warnings that each account needs. The requests are not charged yet, and there may be no ledger."""
    found: list[str] = []
    for budget in dict.fromkeys(request.budget for request in requests):
        asked = [request for request in requests if request.budget == budget]
        if repository is None:
            found += _warning((), None, Fraction(0), (), asked)
        elif any(_is_first(repository, request) for request in latest_of(asked)):
            charges = [Charge.of(event) for event in repository.events(type="charge", account=budget.account)]
            reserved, forfeited = repository.allowance(budget.account), repository.forfeited(budget.account)
            found += _warning(repository.caps(budget.account), reserved, forfeited, charges, asked)
    if repository:
        found += _beyond_plan(repository, requests)
    return tuple(found)


def _beyond_plan(repository: LedgerRepository, requests: Sequence[ChargeRequest]) -> Iterator[str]:
    """A warning for each product that these requests take past the `periods` of its cost."""
    for latest in latest_of(requests):
        if not (planned := latest.relative_cost and latest.relative_cost.periods):
            continue
        dataset, product = series = latest.release.dataset, latest.release.product
        events = repository.events(type="charge", dataset=dataset, product=product)
        charged = {event.release.period for event in events if event.release}
        asked = {each.release.period for each in requests if (each.release.dataset, each.release.product) == series}
        if len(charged) <= planned < len(charged | asked):
            yield (
                f"The cost of {dataset}/{product} plans for {planned} periods, and this brings it to "
                f'{len(charged | asked)}. The further ones take what "{latest.budget.account}" has left for revisions, '
                "queries and other datasets."
            )


def _is_first(repository: LedgerRepository, request: ChargeRequest) -> bool:
    """Of its product, or on the allowance, whose reservation leaves less for every schedule."""
    if request.cost.individual and not repository.allowance(request.budget.account):
        return True
    return not repository.any(dataset=request.release.dataset, product=request.release.product, type="charge")


def _warning(
    held: Sequence[Cap],
    reserved: Fraction | None,
    forfeited: Fraction,
    charges: Sequence[Charge],
    asked: Sequence[ChargeRequest],
) -> Iterator[str]:
    budget, charged = asked[0].budget, {charge.release for charge in charges}
    new = [request.priced(held, reserved) for request in asked if request.release not in charged]
    if not reserved and any(request.cost.individual for request in new):
        reserved = allowance_of(budget, held)
    together: list[Scheduled] = [*charges, *new]
    going_on = latest_of([*schedule(together), *new])  # A series that starts with a backfill has not stopped.
    caps = (*held, *tighter_caps(held, budget))
    own = [cap for cap in caps if any(cap.counts(each.release.product, each.analyst) for each in latest_of(new))]
    ends = [(cap.name, end) for cap in own if (end := runs_out(cap, spent_under(cap, together, reserved), going_on))]
    draws = any(request.cost.individual for request in new)
    if reserved and draws and (end := allowance_runs_out(reserved, together, forfeited, going_on)):
        ends.append((_ALLOWANCE, end))
    if not ends:
        return
    limit, end = min(ends, key=lambda each: each[1].last_month)
    start: Period = min(request.release.period for request in new)
    lasts = max((end.last_month - start.first_month) // start.months, 0)
    series = {(each.dataset, each.product) for each in charged}
    starting = (each for each in new if (each.release.dataset, each.release.product) not in series)
    planned = max((each.relative_cost.periods or 0 for each in starting if each.relative_cost), default=0)
    said = (
        f'The schedule of "{budget.account}" runs out after {lasts} {start.frequency}{"s" * (lasts != 1)}: the '
        f"{limit} would refuse {end}."
    )
    if lasts >= planned and lasts * start.months >= SHORT_YEARS * 12:
        return
    if limit == _ALLOWANCE:
        yield f"{said} It is never renewed, so lower cost.allowance now if the series is to go on."
    elif lasts < planned:
        yield f"{said} The cost plans for {planned}. Lower its share, or the cost of what else that cap counts."
    else:
        decade = 2 * SHORT_YEARS * 12 // start.months
        example = f'"cost: {{share: 0.8, periods: {decade}}}" spreads most of the lifetime cap over ten years.'
        yield (
            f"{said} Raising a cap later weakens the promise, so lower the cost now if the series is to go on: "
            + ("the ordinary charges must fit into what the allowance leaves." if reserved else example)
        )
