"""The filter: whether a charge is taken. It runs under the ledger's lock, and a refusal undoes the transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from fractions import Fraction

from veilpress.charge import allowance
from veilpress.charge.accounting import Loss, rho_at
from veilpress.charge.amendments import check_account, differences, record_caps, tighter_caps
from veilpress.charge.caps import LIFETIME, Cap, Use, cost_in_words, figure, fullest, loss_of, uses
from veilpress.charge.cost import Cost
from veilpress.charge.events import Charge, cost_to_json
from veilpress.charge.pacing import short_schedules
from veilpress.charge.repository import LedgerRepository
from veilpress.charge.request import ChargeRequest
from veilpress.charge.units import PublishedUnit, UnitBindings
from veilpress.errors import LedgerError
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

_AFTER_OTHERS = " after the other charges of this run"


class RevisionTakenError(LedgerError):
    """This revision was charged for another plan or another extract."""


@dataclass(frozen=True)
class Item:
    release: ReleaseId
    rho: float
    """What it would cost now: nothing, if it is charged already."""
    already_charged: bool
    outside_promise: bool
    individual: float = 0.0
    """The most that it would take of a unit's allowance, besides `rho`."""

    def __str__(self) -> str:
        if self.already_charged:
            return f"{self.release} is charged already, and costs nothing more."
        if self.outside_promise:
            return f"{self.release} is not differentially private. It is recorded as outside the promise."
        return f"{self.release} costs ρ {cost_in_words(self.rho, self.individual)}."


@dataclass(frozen=True)
class Left:
    """What would be left of a cap, in the fullest window that the charges touch."""

    account: str
    cap: str
    rho: float
    of: float
    window: str | None

    def __str__(self) -> str:
        where = f" in {self.window}" if self.window else ""
        return f'That leaves ρ {figure(self.rho)} of {figure(self.of)} under the {self.cap} on "{self.account}"{where}.'


@dataclass(frozen=True)
class Reserved:
    """The allowance of an account whose releases would draw on it."""

    account: str
    rho: float
    is_new: bool
    loss: Loss
    """The account's, with the allowance and the charges."""

    def __str__(self) -> str:
        does = "This reserves, for good," if self.is_new else "The ledger has reserved"
        return (
            f'{does} an allowance of ρ {figure(self.rho)} for each unit of "{self.account}". With it and all charges, '
            f"the account's loss comes to ε {figure(self.loss.epsilon)} at δ {self.loss.delta:g}."
        )


@dataclass(frozen=True)
class ChargePreview:
    items: tuple[Item, ...]
    left: tuple[Left, ...]
    notices: tuple[str, ...]
    """Where the spec's caps are not the ledger's."""
    short_schedules: tuple[str, ...] = ()
    """At a product's first release, a warning if the caps would soon end the series."""
    allowances: tuple[Reserved, ...] = ()

    @property
    def rho(self) -> float:
        """What the releases' own charges would take from the caps. A new allowance is not in it."""
        return sum(item.rho for item in self.items)

    def __str__(self) -> str:
        periods = {item.release.period for item in self.items}
        besides = ", besides the allowance" if self.allowances else ""
        total = [f"The {len(periods)} periods cost ρ {figure(self.rho)} in all{besides}."] if len(periods) > 1 else []
        warnings = (f"Warning: {each}" for each in self.short_schedules)
        lines = (*self.items, *total, *self.allowances, *self.left, *self.notices, *warnings)
        return "\n".join(map(str, lines)) or "There is nothing to charge."


def admit(
    repository: LedgerRepository, requests: Sequence[ChargeRequest], published_unit: PublishedUnit
) -> list[tuple[Charge, bool]]:
    """Each request's charge and whether it is new, or else the reason why one of them is refused."""
    admitted: list[tuple[Charge, bool]] = []
    for request in requests:
        check_account(repository, request.release.dataset, request.budget.account)
        if earlier := repository.charge(request.release):
            _check_same(repository, earlier, request)
        elif request.unit:
            UnitBindings(repository, request.budget.account, published_unit).check(
                request.release.dataset, request.unit
            )
        with_others = any(new and charge.rho for charge, new in admitted)
        admitted.append((earlier or _add(repository, request, with_others), earlier is None))
    return admitted


def preview_of(
    repository: LedgerRepository, requests: Sequence[ChargeRequest], published_unit: PublishedUnit
) -> ChargePreview:
    """It admits the requests, for the caller to undo."""
    short = short_schedules(repository, requests)
    drawn_on = {
        each.budget.account: repository.allowance(each.budget.account) for each in requests if each.cost.individual
    }
    items = tuple(
        Item(charge.release, charge.rho * new, not new, charge.outside_promise, float(charge.cost.individual * new))
        for charge, new in admit(repository, requests, published_unit)
    )
    allowances = tuple(
        Reserved(account, float(rho), before is None, loss_of(repository.total(account), repository.caps(account)))
        for account, before in drawn_on.items()
        if (rho := repository.allowance(account))
    )
    touched: dict[tuple[str, Cap], list[Use]] = {}
    for request in requests:
        for use in _uses(repository, request, repository.caps(request.budget.account), Cost()):
            touched.setdefault((request.budget.account, use.cap), []).append(use)
    worst = [(account, fullest(cap, among)) for (account, cap), among in touched.items()]
    left = (Left(account, use.cap.name, float(use.rho_left), float(use.cap.rho), use.window) for account, use in worst)
    return ChargePreview(items, tuple(left), notices(repository, requests), short, allowances)


def notices(repository: LedgerRepository, requests: Sequence[ChargeRequest]) -> tuple[str, ...]:
    found: list[str] = []
    for budget in dict.fromkeys(request.budget for request in requests):
        held = repository.caps(budget.account)
        found += (*differences(held, budget), *allowance.difference(repository.allowance(budget.account), held, budget))
    return tuple(found)


def _add(repository: LedgerRepository, request: ChargeRequest, with_others: bool) -> Charge:
    release, account = request.release, request.budget.account
    _check_begun(request)
    _check_revision(repository, release)
    _check_rows(repository, request, release.period, request.fingerprint)
    for other in (each for each in request.linked if each.period != release.period):
        _check_rows(repository, request, other.period, other.fingerprint)
    caps = repository.caps(account)
    if not caps:
        caps = tuple(map(Cap.made, request.budget.caps))
        record_caps(repository, account, caps, release.dataset, "The account was opened.")
    if request.cost != Cost():
        request = _within_caps(repository, request, caps, with_others)

    public = {
        "release": release.path,
        "kind": request.kind,
        "also_reads": [str(period) for period in sorted(set(request.also_reads) - {release.period})],
        "outside_promise": request.outside_promise,
        "cost": cost_to_json(request.cost),
        "rho": float(rho_at(request.cost, next(cap.order for cap in caps if cap.scope == LIFETIME))),
        "loss": asdict(loss_of(repository.total(account) + request.cost, caps)),
    }
    private = {name: getattr(request, name) for name in ("plan", "fingerprint", "snapshot", "analyst")}
    private["unit"] = asdict(request.unit) if request.unit else None
    private["previous"] = request.previous.path if request.previous else None
    private |= {"uses": [each.path for each in request.uses]} if request.uses else {}
    if request.linked:
        private["linked"] = {str(each.period): each.digest for each in request.linked}
    return Charge.of(repository.record("charge", account, release, private, public))


def _within_caps(
    repository: LedgerRepository, request: ChargeRequest, held: Sequence[Cap], with_others: bool
) -> ChargeRequest:
    """The request at its price, if it fits. The allowance is reserved here, so a refusal undoes that too."""
    account, own = request.budget.account, tighter_caps(held, request.budget)
    reserved, after = repository.allowance(account), _AFTER_OTHERS if with_others else ""
    drawing = request.release.product if request.cost.individual else None
    if reserved or drawing:
        amend = 'Drop that cap from the spec and run "veilpress budget amend SPEC --drop-caps --reason TEXT"'
        allowance.check_caps(repository, account, held, f"Nothing was charged. {amend}, or use no allowance.", drawing)
        allowance.check_caps(repository, account, own, "Nothing was charged. Drop that cap from the spec.", drawing)
    if drawing and not reserved:
        allowance.reserve(repository, request, held, own)
        reserved, after = repository.allowance(account), after or " after the allowance"
    request = request.priced(held, reserved)
    if drawing and reserved:
        allowance.check_draw(repository, request, reserved)
    if passed := next((use for use in _uses(repository, request, (*held, *own), request.cost) if use.passed), None):
        raise _over_cap(request, passed, passed.cap in held, after)
    return request


def _uses(repository: LedgerRepository, request: ChargeRequest, caps: Sequence[Cap], more: Cost) -> Iterator[Use]:
    """For each cap that counts the request, its use in the fullest window that the request touches."""
    span = request.span
    for cap in caps:
        if cap.counts(request.release.product, request.analyst):
            spent = repository.spent(request.budget.account, cap, near=span)
            spent[span] = spent.get(span, Cost()) + more
            yield fullest(cap, uses(cap, spent, touching=span))


def _over_cap(request: ChargeRequest, use: Use, in_ledger: bool, after: str) -> LedgerError:
    cap, cost, release = use.cap, request.cost, request.release
    if use.rho > cap.rho:
        symbol, needed = "ρ", rho_at(cost, cap.order)
        left = Use(cap, use.rho - needed).rho_left
    else:
        symbol, needed = "δ", cost.delta
        left = max(Fraction(cap.delta_reserve) - use.delta + needed, Fraction(0))
    digits = next((digits for digits in range(3, 17) if figure(needed, digits) != figure(left, digits)), 17)
    name = f"{'' if symbol == 'ρ' else 'delta_reserve of the '}{'' if in_ledger else 'spec’s own '}{cap.name}"
    where = f" in {use.window}" if use.window else ""
    way_out = 'raise the cap with "veilpress budget amend"' if in_ledger else "change that cap in the spec"
    if in_ledger and symbol == "ρ" and cap.scope == LIFETIME:
        way_out = 'end the series. That cap is the guarantee: raising it with "veilpress budget amend" weakens it'
    if left or after:
        fewer = "release fewer periods or products, " * (after == _AFTER_OTHERS)
        way_out = f"{fewer}lower the cost of {release.dataset}/{release.product}, or {way_out}"
    else:
        way_out = f"no lower cost would fit, so {way_out}"
    return LedgerError(
        f'{release.period} needs {symbol} {figure(needed, digits)}, and the {name} on "{request.budget.account}" has '
        f"{figure(left, digits)} left{where}{after}. Nothing was charged. {way_out[0].upper()}{way_out[1:]}."
    )


def _check_same(repository: LedgerRepository, charge: Charge, request: ChargeRequest) -> None:
    pinned = dict(charge.linked)
    changed = [each.period for each in request.linked if pinned.get(str(each.period), each.digest) != each.digest]
    if not charge.plan:
        why = "and the record of its plan was lost with the journal"
    elif charge.plan != request.plan:
        why = "for another measuring plan"
    elif request.fingerprint not in ("", charge.fingerprint):
        why = "for another extract"
    elif changed:
        why = f"for another extract of {changed[0]}"
    else:
        return
    raise RevisionTakenError(
        f"{request.release} was charged already, {why}. Nothing was charged now. Run it as it was, or ask for "
        f"--revision {repository.next_revision(request.release)}, which is charged in full."
    )


def _check_begun(request: ChargeRequest) -> None:
    for period in request.span:
        if period.first_day > datetime.now(UTC).date():
            raise LedgerError(f"{period} has not begun, so it has no rows yet. Nothing was charged. Check the period.")


def _check_revision(repository: LedgerRepository, release: ReleaseId) -> None:
    if release.revision != (expected := repository.next_revision(release)):
        raise LedgerError(
            f"{release} would skip a revision. Nothing was charged. The next is --revision {expected}; if the spec's "
            f"products are at different revisions, add --product {release.product}."
        )


def _check_rows(repository: LedgerRepository, request: ChargeRequest, read: Period, fingerprint: str) -> None:
    """Rows belong to one period and one account. Another dataset may read them, but not by the very same plan."""
    dataset, period, account = request.release.dataset, str(read), request.budget.account
    if not fingerprint or repository.any(fingerprint=fingerprint, dataset=dataset, period=period):
        return
    misused = "period <> :period OR account <> :account OR plan = :plan"
    earlier = repository.any(misused, fingerprint=fingerprint, period=period, account=account, plan=request.plan)
    if earlier is None or earlier.release is None:
        return
    allowances = repository.events(type="allowance", account=account)
    if any((each.details["dataset"], each.details["period"]) == (dataset, period) for each in allowances):
        return
    if earlier.account != account:
        mistake = f'on the account "{earlier.account}", and another account would start their budget afresh'
    elif earlier.release.period != read:
        mistake = "so the period or the extract is probably the wrong one"
    else:
        mistake = f'by the same plan, so "{dataset}" looks like "{earlier.release.dataset}" renamed'
    whose = request.release if read == request.release.period else f"{read}, which {request.release} reads too,"
    raise LedgerError(
        f"The rows of {whose} were charged already as {earlier.release}, {mistake}. Nothing was charged. "
        f'If that is meant, run "veilpress budget amend SPEC --allow-reuse {period} --reason TEXT".'
    )
