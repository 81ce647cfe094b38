"""How long an account's caps last if every product goes on being released once a period."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Self

from veilpress.charge.accounting import rho_at
from veilpress.charge.amendments import tighter_caps
from veilpress.charge.caps import LIFETIME, Cap
from veilpress.charge.cost import Cost
from veilpress.charge.database import NoTablesError
from veilpress.charge.events import Charge
from veilpress.charge.forecast import life_left, schedule
from veilpress.charge.pricing import allowance_of, cost_of
from veilpress.charge.statement import Account, BudgetStatement, CapLine, Note
from veilpress.home import Home
from veilpress.pipeline.kinds import measured_kind
from veilpress.spec.budget import CapSpec
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


@dataclass(frozen=True)
class Outlook:
    spec: Spec
    period: Period
    costs: Mapping[str, Cost]
    """Of one release of each measured product of the spec."""
    statement: BudgetStatement | None
    """None where there is no ledger."""
    all_charges: tuple[Charge, ...]
    """Of every account."""
    forfeited: Fraction = Fraction(0)
    """Of the allowance's life, by write-offs."""

    @classmethod
    def of(cls, home: Home, spec: Spec, period: Period) -> Self:
        costs = {name: measured_kind(spec, name, period).cost() for name in spec.costs}
        try:
            statement = home.ledger.statement()
        except NoTablesError:
            return cls(spec, period, costs, None, ())
        products = {(line.dataset, line.product) for account in statement.accounts for line in account.charges}
        charges = tuple(charge for product in sorted(products) for charge in home.ledger.charges(*product))
        outlook = cls(
            spec, period, costs, statement, charges, home.ledger.turns(spec.budget.account, writing=False).forfeited
        )
        for name in (name for name, cost in spec.costs.items() if cost.is_relative):
            outlook = outlook.with_cost(name, cost_of(spec.costs[name], spec.budget, outlook.caps, outlook.allowance))
        return outlook

    @property
    def account(self) -> Account | None:
        """None before its first charge."""
        accounts = self.statement.accounts if self.statement else ()
        return next((each for each in accounts if each.name == self.spec.budget.account), None)

    @property
    def notes(self) -> list[Note]:
        """The account's uses of rows outside the promise."""
        notes = self.statement.notes if self.statement else ()
        return [note for note in notes if note.account == self.spec.budget.account]

    @property
    def caps(self) -> list[Cap]:
        """Those that bind the spec: the ledger's, and then any of its own that is tighter."""
        held = [_cap(line) for line in self.account.caps] if self.account else []
        return [*held, *tighter_caps(held, self.spec.budget)]

    @property
    def lifetime_cap(self) -> Cap:
        """The one that binds the whole account."""
        return next(cap for cap in self.caps if cap.scope == LIFETIME)

    @property
    def allowance(self) -> Fraction:
        """Each unit's: the one that is reserved, or else the one that the spec's first release would reserve."""
        draws = any(cost.allowance for cost in self.spec.costs.values())
        return self._reserved or (draws and allowance_of(self.spec.budget, self.caps)) or Fraction(0)

    def with_cost(self, product: str, cost: Cost) -> Self:
        return replace(self, costs={**self.costs, product: cost})

    def spent(self, cap: Cap) -> Fraction:
        """Over all time, at the cap's order. The lifetime cap counts a reserved allowance in full."""
        counted = (each.cost for each in self._charges if cap.counts(each.release.product, each.analyst))
        return rho_at(sum(counted, Cost(self._reserved * (cap.scope == LIFETIME))), cap.order)

    def years(self, cap: Cap) -> float:
        """For a cap with a window, it is infinite if a full window fits, and else counted from an empty window.

        The lifetime cap holds the allowance, and so lasts no longer than that does.
        """
        months = self.period.months
        linked = self.spec.linked(self.spec.products)
        before = {self.period.shifted(-1)} if linked.counts_leavers else set()
        rates = [
            (name, cost, months, len({*before, *self.spec.linked([name]).other_periods(self.period)}))
            for name, cost in self.costs.items()
        ]
        others = (each for each in schedule(self._charges) if each.release.dataset != self.spec.name)
        rates += [
            (each.release.product, each.cost, each.release.period.months, len(each.also_reads)) for each in others
        ]
        counted = [
            (rho_at(cost, cap.order), every, more) for name, cost, every, more in rates if cap.counts(name, None)
        ]
        rate = sum(rho * months / every for rho, every, _ in counted)
        if not rate:
            return math.inf
        to_reserve = (self.allowance - self._reserved) * (cap.scope == LIFETIME)
        periods = max(cap.rho - to_reserve - (0 if cap.months else self.spent(cap)), Fraction(0)) // rate
        if cap.months and periods * months >= cap.months:
            # A full window is also touched by the releases outside it that read one of its periods.
            spare = cap.rho - rate * cap.months / months - sum(rho * more for rho, _, more in counted)
            return math.inf if spare >= 0 else cap.months / 12
        return min(periods * months / 12, self._years_of_allowance if cap.scope == LIFETIME else math.inf)

    @property
    def _years_of_allowance(self) -> float:
        months = self.period.months
        others = (each for each in schedule(self._charges) if each.release.dataset != self.spec.name)
        rate = sum(self.costs.values(), Cost()).individual
        rate += sum(each.cost.individual * months / each.release.period.months for each in others)
        if not rate or not self.allowance:
            return math.inf
        return life_left(self.allowance, self._charges, self.forfeited) * self.allowance // rate * months / 12

    @property
    def _reserved(self) -> Fraction:
        """An allowance has 12 digits, so its float prints it exactly."""
        return Fraction(str(self.account.allowance or 0)) if self.account else Fraction(0)

    @property
    def _charges(self) -> list[Charge]:
        return [charge for charge in self.all_charges if charge.account == self.spec.budget.account]


def in_words(years: float) -> str:
    if math.isinf(years):
        return "for good"
    return f"{years:,.2f}".rstrip("0").rstrip(".") + (" year" if years == 1 else " years") if years else "no release"


def _cap(line: CapLine) -> Cap:
    terms = {name: Decimal(str(getattr(line, name))) for name in ("epsilon", "delta", "delta_reserve")}
    return Cap.made(CapSpec(**terms, months=line.months, product=line.product, analyst=line.analyst))
