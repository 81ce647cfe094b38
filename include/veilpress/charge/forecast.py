"""When the present schedule runs out: each product goes on at the cost of its latest period, once a period."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

from veilpress.charge.caps import LIFETIME, Cap, Span, uses
from veilpress.charge.cost import Cost
from veilpress.charge.events import Charge
from veilpress.charge.request import ChargeRequest
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spec.periods import Period

HORIZON_YEARS = 50

Scheduled = Charge | ChargeRequest
"""A release that was charged, or is about to be."""
S = TypeVar("S", bound=Scheduled)


def schedule(charges: Sequence[S]) -> list[S]:
    """Each product's latest charge. Queries keep no schedule, nor does a product that lags over a year behind."""
    latest = latest_of(charges)
    now = max((charge.release.period.last_month for charge in latest), default=0)
    return [charge for charge in latest if charge.release.period.shifted(1).last_month >= now - 12]


def lagging(charges: Sequence[Charge]) -> list[Charge]:
    """The latest charge of each product that `schedule` leaves out. It may have ended, or may yet catch up."""
    scheduled = schedule(charges)
    return [charge for charge in latest_of(charges) if charge not in scheduled]


def latest_of(charges: Sequence[S]) -> list[S]:
    """The latest of each product that has a schedule and a cost."""
    scheduled = [charge for charge in charges if charge.kind != "query" and charge.cost != Cost()]
    scheduled.sort(key=lambda charge: (charge.release.period.last_month, charge.release.revision))
    return list({(charge.release.dataset, charge.release.product): charge for charge in scheduled}.values())


def spent_under(cap: Cap, charges: Iterable[Scheduled], reserved: Fraction | None) -> dict[Span, Cost]:
    """What the cap counts of these charges, by span. The lifetime cap has a reserved allowance too, under no period."""
    spent: defaultdict[Span, Cost] = defaultdict(Cost)
    if reserved and cap.scope == LIFETIME:
        spent[()] = Cost(reserved)
    for charge in charges:
        if cap.counts(charge.release.product, charge.analyst) and charge.cost != Cost():
            spent[charge.span] += charge.cost
    return spent


def runs_out(cap: Cap, spent: Mapping[Span, Cost], latest: Iterable[Scheduled]) -> Period | None:
    """The first period that the cap would refuse, if there is one within the horizon."""
    repeated: defaultdict[tuple[Period, Span], Cost] = defaultdict(Cost)
    for charge in latest:
        if cap.counts(charge.release.product, charge.analyst):
            repeated[charge.release.period, charge.span] += charge.cost
    if not repeated:
        return None
    # Once a window holds nothing but scheduled releases, the years repeat.
    now = max(period.last_month for span in (*spent, *(span for _, span in repeated)) for period in span)
    end = now + (cap.months + 24 if cap.months else HORIZON_YEARS * 12)
    coming = [
        (own.shifted(step), tuple(period.shifted(step) for period in span), cost)
        for (own, span), cost in repeated.items()
        for step in range(1, (end - span[-1].last_month) // span[-1].months + 1)
    ]
    coming.sort(key=lambda each: each[0].last_month)

    def refuses_by(index: int) -> bool:
        together = defaultdict(Cost, spent)
        for _, span, cost in coming[: index + 1]:
            together[span] += cost
        periods = tuple({period for _, span, _ in coming[: index + 1] for period in span})
        return any(use.passed for use in uses(cap, together, touching=periods))

    first = bisect_left(range(len(coming)), True, key=refuses_by)
    return coming[first][0] if first < len(coming) else None


def life_left(reserved: Fraction, charges: Iterable[Scheduled], forfeited: Fraction) -> Fraction:
    """What `cost.allowance` may still add up to, after these charges on an allowance of that ρ, and any write-offs."""
    return max(ALLOWANCE_LASTS - forfeited - sum(charge.cost.individual for charge in charges) / reserved, Fraction(0))


def allowance_runs_out(
    reserved: Fraction, charges: Iterable[Scheduled], forfeited: Fraction, latest: Iterable[Scheduled]
) -> Period | None:
    """The first period that the allowance would not last for, if there is one within the horizon."""
    coming = [
        (each.release.period.shifted(step), each.cost.individual / reserved)
        for each in latest
        if each.cost.individual
        for step in range(1, HORIZON_YEARS * 12 // each.release.period.months + 1)
    ]
    left = life_left(reserved, charges, forfeited)
    for period, share in sorted(coming, key=lambda each: each[0].last_month):
        if (left := left - share) < 0:
            return period
    return None
