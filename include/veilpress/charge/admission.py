"""The filter: whether a charge is taken. It runs under the ledger's lock, and a refusal undoes the transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from fractions import Fraction

from veilpress.charge.accounting import Loss, epsilon_of, rho_at
from veilpress.charge.amendments import check_account, differences, record_caps, tighter_caps
from veilpress.charge.caps import LIFETIME, Cap, Use, figure, fullest, uses
from veilpress.charge.cost import Cost
from veilpress.charge.events import Charge, cost_to_json
from veilpress.charge.pacing import short_schedules
from veilpress.charge.repository import LedgerRepository
from veilpress.charge.request import ChargeRequest
from veilpress.charge.units import PublishedUnit, UnitBindings
from veilpress.errors import LedgerError
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId


class RevisionTakenError(LedgerError):
    """This revision was charged for another plan or another extract."""


@dataclass(frozen=True)
class Item:
    release: ReleaseId
    rho: float
    """What it would cost now: nothing, if it is charged already."""
    already_charged: bool
    outside_promise: bool

    def __str__(self) -> str:
        if self.already_charged:
            return f"{self.release} is charged already, and costs nothing more."
        if self.outside_promise:
            return f"{self.release} is not differentially private. It is recorded as outside the promise."
        return f"{self.release} costs ρ {figure(self.rho)}."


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
class ChargePreview:
    items: tuple[Item, ...]
    left: tuple[Left, ...]
    notices: tuple[str, ...]
    """Where the spec's caps are not the ledger's."""
    short_schedules: tuple[str, ...] = ()
    """At a product's first release, a warning if the caps would soon end the series."""

    @property
    def rho(self) -> float:
        return sum(item.rho for item in self.items)

    def __str__(self) -> str:
        periods = {item.release.period for item in self.items}
        total = [f"The {len(periods)} periods cost ρ {figure(self.rho)} in all."] if len(periods) > 1 else []
        lines = (*self.items, *total, *self.left, *self.notices, *(f"Warning: {each}" for each in self.short_schedules))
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
    items = tuple(
        Item(charge.release, charge.rho if new else 0.0, not new, charge.outside_promise)
        for charge, new in admit(repository, requests, published_unit)
    )
    touched: dict[tuple[str, Cap], list[Use]] = {}
    for request in requests:
        for use in _uses(repository, request, repository.caps(request.budget.account), Cost()):
            touched.setdefault((request.budget.account, use.cap), []).append(use)
    worst = [(account, fullest(cap, among)) for (account, cap), among in touched.items()]
    left = (Left(account, use.cap.name, float(use.rho_left), float(use.cap.rho), use.window) for account, use in worst)
    return ChargePreview(items, tuple(left), notices(repository, requests), short)


def notices(repository: LedgerRepository, requests: Sequence[ChargeRequest]) -> tuple[str, ...]:
    budgets = dict.fromkeys(request.budget for request in requests)
    return tuple(notice for budget in budgets for notice in differences(repository.caps(budget.account), budget))


def loss_of(total: Cost, caps: Sequence[Cap]) -> Loss:
    """The loss at the lifetime cap's δ, and above it by any δ that was spent before the cap was lowered."""
    cap = next(cap for cap in caps if cap.scope == LIFETIME)
    delta = Fraction(cap.delta) + max(total.delta - Fraction(cap.delta_reserve), Fraction(0))
    return Loss(float(rho_at(total, cap.order)), epsilon_of(total, delta, cap.order), float(delta))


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
    request = request.priced(caps)
    if request.cost != Cost():
        checked = _uses(repository, request, (*caps, *tighter_caps(caps, request.budget)), request.cost)
        if passed := next((use for use in checked if use.passed), None):
            raise _over_cap(request, passed, passed.cap in caps, with_others)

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


def _uses(repository: LedgerRepository, request: ChargeRequest, caps: Sequence[Cap], more: Cost) -> Iterator[Use]:
    """For each cap that counts the request, its use in the fullest window that the request touches."""
    span = request.span
    for cap in caps:
        if cap.counts(request.release.product, request.analyst):
            spent = repository.spent(request.budget.account, cap, near=span)
            spent[span] = spent.get(span, Cost()) + more
            yield fullest(cap, uses(cap, spent, touching=span))


def _over_cap(request: ChargeRequest, use: Use, in_ledger: bool, with_others: bool) -> LedgerError:
    cap, cost, release = use.cap, request.cost, request.release
    if use.rho > cap.rho:
        symbol, needed, room = "ρ", rho_at(cost, cap.order), cap.rho - use.rho
    else:
        symbol, needed, room = "δ", cost.delta, Fraction(cap.delta_reserve) - use.delta
    left = max(room + needed, Fraction(0))
    digits = next((digits for digits in range(3, 17) if figure(needed, digits) != figure(left, digits)), 17)
    name = f"{'' if symbol == 'ρ' else 'delta_reserve of the '}{'' if in_ledger else 'spec’s own '}{cap.name}"
    where = f" in {use.window}" if use.window else ""
    where += " after the other charges of this run" if with_others else ""
    way_out = 'raise the cap with "veilpress budget amend"' if in_ledger else "change that cap in the spec"
    return LedgerError(
        f'{release.period} needs {symbol} {figure(needed, digits)}, and the {name} on "{request.budget.account}" has '
        f"{figure(left, digits)} left{where}. Nothing was charged. Lower the cost of {release.dataset}/"
        f"{release.product}, or {way_out}."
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
