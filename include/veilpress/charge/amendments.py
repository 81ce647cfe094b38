"""How a spec's caps stand to the ledger's, and the one way to change the ledger's.

Every cap in the ledger binds every dataset on the account. A spec can loosen none of them. A cap that it adds or
tightens binds that spec's own charges at once, and the whole account once it is recorded by an amendment.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from veilpress.charge import allowance
from veilpress.charge.caps import LIFETIME, Cap, figure, uses
from veilpress.charge.events import cap_to_json
from veilpress.charge.pricing import cost_of
from veilpress.charge.repository import LedgerRepository
from veilpress.charge.units import ProtectedUnit, PublishedUnit, UnitBindings
from veilpress.errors import LedgerError, UsageError
from veilpress.spec.budget import BudgetSpec, CostSpec
from veilpress.spec.periods import Period


@dataclass(frozen=True)
class Amendment:
    dataset: str
    budget: BudgetSpec
    reason: str
    by: str = ""
    allow_reuse: tuple[Period, ...] = ()
    """Periods of the dataset that may use rows which were charged under another period, account or name."""
    drop_caps: bool = False
    """Drop the caps that the spec does not list, even though other datasets share the account."""
    allow_unit: ProtectedUnit | None = None
    """The dataset's unit from now on, even if it had another or the account mixes rows with larger units."""
    costs: Mapping[str, CostSpec] = field(default_factory=dict)
    """Of the dataset's products, so that the operator hears of those that the new caps change."""
    allow_new_units: tuple[Period, ...] = ()
    """Periods of the dataset that may draw on the allowance although hardly any of their units has done so before."""


def amend(repository: LedgerRepository, amendment: Amendment, published_unit: PublishedUnit) -> list[str]:
    """Record an amendment, and say what it changed."""
    dataset, account, reason = amendment.dataset, amendment.budget.account, amendment.reason.strip()
    if not reason:
        raise UsageError("An amendment needs a reason. Give one with --reason.")
    check_account(repository, dataset, account)
    before = {cap.scope: cap for cap in repository.caps(account)}
    after = {cap.scope: cap for cap in map(Cap.made, amendment.budget.caps)}
    shared = repository.any("dataset <> :dataset", dataset=dataset, type="charge", account=account)
    said = [f"Added the {cap.name}: {cap.limit}." for scope, cap in after.items() if scope not in before]
    for scope, old in before.items():
        new = after.get(scope)
        if new and new.terms != old.terms:
            said.append(f"Changed the {old.name} from {old.limit} to {new.limit}.")
        elif new:
            after[scope] = old  # It keeps the order that it was made with.
        elif shared and not amendment.drop_caps:
            after[scope] = old
            said.append(f"Kept the {old.name}, since other datasets share the account. --drop-caps would drop it.")
        else:
            said.append(f"Dropped the {old.name}.")
    for scope, cap in after.items():
        if cap != before.get(scope) and any(use.passed for use in uses(cap, repository.spent(account, cap))):
            said.append(f"More than the {cap.name} allows is spent already. It stops new charges, and undoes none.")
    if reserved := repository.allowance(account):
        way_out = "Nothing was recorded. Drop that cap from the spec, and give --drop-caps if the ledger has it."
        allowance.check_caps(repository, account, after.values(), way_out)
        said += allowance.difference(reserved, [after[LIFETIME]], amendment.budget)
    if before and after[LIFETIME].rho != before[LIFETIME].rho:
        said += _repriced(amendment, after[LIFETIME])
    if after != before:
        record_caps(repository, account, tuple(after.values()), dataset, reason, amendment.by)
    elif not (amendment.allow_reuse or amendment.allow_unit or amendment.allow_new_units):
        said.append("The caps are as they were, so nothing was recorded.")
    details = {"dataset": dataset, "reason": reason, "by": amendment.by}
    for period in amendment.allow_new_units:
        repository.record("new_units", account, None, details | {"period": str(period)})
        said.append(f'The units of {period} of "{dataset}" may be new to the allowance. Each then starts afresh.')
    for period in amendment.allow_reuse:
        repository.record("allowance", account, None, details | {"period": str(period)})
        said.append(f'{period} of "{dataset}" may use rows that were charged before. It is charged in full.')
    if amendment.allow_unit:
        bindings = UnitBindings(repository, account, published_unit)
        said.append(bindings.amend(dataset, amendment.allow_unit, reason, amendment.by))
    return said


def _repriced(amendment: Amendment, lifetime: Cap) -> Iterator[str]:
    for product, cost in amendment.costs.items():
        if cost.share:
            rho = cost_of(cost, amendment.budget, [lifetime]).rho
            yield (
                f'The cost of "{product}" is a share of the lifetime cap, so each release that is not charged yet now '
                f"costs ρ {figure(rho)}{', besides the allowance' if cost.allowance else ''}."
            )


def record_caps(
    repository: LedgerRepository, account: str, caps: Sequence[Cap], dataset: str, reason: str, by: str = ""
) -> None:
    private = {
        "caps": [cap_to_json(cap) for cap in caps if cap.analyst],
        "dataset": dataset,
        "reason": reason,
        "by": by,
    }
    repository.record("caps", account, None, private, {"caps": [cap_to_json(cap) for cap in caps if not cap.analyst]})


def check_account(repository: LedgerRepository, dataset: str, account: str) -> None:
    if (bound := repository.account_of(dataset)) not in (None, account):
        raise LedgerError(
            f'"{dataset}" is bound to the account "{bound}" for good, and its spec now says "{account}". Nothing was '
            f'charged. Put "{bound}" back; if its caps are too tight, raise them with "veilpress budget amend".'
        )


def tighter_caps(held: Sequence[Cap], budget: BudgetSpec) -> list[Cap]:
    """The spec's caps that the ledger's do not imply."""
    return [
        cap
        for cap in map(Cap.made, budget.caps)
        if not any(own.scope == cap.scope and own.epsilon <= cap.epsilon and own.delta <= cap.delta for own in held)
    ]


def differences(held: Sequence[Cap], budget: BudgetSpec) -> Iterator[str]:
    """A sentence for each cap of the spec that is not in the ledger as it stands."""
    by_scope, tighter = {cap.scope: cap for cap in held}, tighter_caps(held, budget)
    for cap in map(Cap.made, budget.caps):
        own = by_scope.get(cap.scope)
        if own is None or own.terms != cap.terms:
            has = f"has {own.limit}" if own else "has no such cap"
            effect = "This spec's charges are held to it too" if cap in tighter else "The ledger's cap applies"
            yield (
                f'The spec sets the {cap.name} on "{budget.account}" to {cap.limit}, and the ledger {has}. {effect}; '
                'to record the spec\'s, run "veilpress budget amend".'
            )
