"""The ledger as people read it. The command, the Airflow page and the impact report all show this one statement.

It holds text and numbers only, and no fingerprint or digest of any rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any, Literal

from veilpress.charge.accounting import Loss, rho_at
from veilpress.charge.caps import Cap, cost_in_words, figure, fullest, loss_of, uses
from veilpress.charge.cost import Cost
from veilpress.charge.events import Charge, Decision, Event, caps_of, forfeited_by, manifest_of, reserved_by
from veilpress.charge.forecast import allowance_runs_out, lagging, life_left, runs_out, schedule, spent_under
from veilpress.charge.units import described
from veilpress.formats.mirror import Head
from veilpress.spec.budget import ALLOWANCE_LASTS, BudgetSpec
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

FORMAT = 1

State = Literal["charged", "drawn", "approved", "rejected", "published", "withdrawn"]

_SHOWN = 20
"""The text lists only so many of the latest charges of an account. The JSON has all."""


@dataclass(frozen=True)
class Spending:
    period: str
    rho: float
    """Charged for this period."""
    used: float
    """Of the cap as the period ends: in all up to then, or in the window that ends with it."""


@dataclass(frozen=True)
class CapLine:
    name: str
    epsilon: float
    delta: float
    delta_reserve: float
    months: int | None
    product: str | None
    analyst: str | None
    order: float
    rho: float
    """What the cap allows. Like `spent` and `left`, it is ρ at the cap's order."""
    spent: float
    left: float
    delta_spent: float
    window: str | None
    """Which months `spent` is for: the fullest window that holds the latest period."""
    runs_out: str | None
    """The first period that this cap would refuse, on the present schedule."""
    periods: tuple[Spending, ...]
    fullest_window: str | None
    """Of all windows, the one with the least left. A charge for an earlier period may fall in it."""
    fullest_left: float


@dataclass(frozen=True)
class ChargeLine:
    dataset: str
    product: str
    period: str
    revision: int
    rho: float
    delta: float
    kind: str
    state: State
    time: str
    analyst: str | None
    outside_promise: bool
    loss: Loss
    """The account's loss so far, this charge included."""
    decision: Decision | None
    manifest_sha256: str | None
    withdrawal_reason: str | None
    individual: float = 0.0
    """The most that it takes of a unit's allowance, besides `rho`. The caps count the whole allowance instead."""

    @property
    def release(self) -> ReleaseId:
        return ReleaseId(self.dataset, self.product, Period.parse(self.period), self.revision)


@dataclass(frozen=True)
class AmendmentLine:
    time: str
    dataset: str
    by: str
    reason: str
    change: str
    """The caps from then on, or the unit or the reuse of rows that it allowed."""


@dataclass(frozen=True)
class Account:
    name: str
    lifetime: Loss
    """The loss so far."""
    caps: tuple[CapLine, ...]
    charges: tuple[ChargeLine, ...]
    amendments: tuple[AmendmentLine, ...]
    """The first is the account's opening."""
    runs_out: str | None
    """The first period that any cap, or the allowance, would refuse, on the present schedule."""
    head: Head
    lagging: tuple[str, ...]
    """The latest release of each product that is over a year behind the others, which `runs_out` leaves out."""
    runs_out_with_lagging: str | None
    """As `runs_out`, if there are such products and they catch up."""
    allowance: float | None = None
    """The ρ that is reserved for each unit to spend. `lifetime`, and what the lifetime cap has `spent`, include it."""
    allowance_life_left: float | None = None
    """What the `cost.allowance` of further releases may add up to."""
    allowance_runs_out: str | None = None
    """The first period that the allowance would not last for, on the present schedule."""
    allowance_written_off: float = 0.0
    """What write-offs of a lost spending record have taken from `allowance_life_left`."""

    @property
    def first_limit(self) -> str:
        """The name of what would refuse `runs_out`."""
        return next((cap.name for cap in self.caps if cap.runs_out == self.runs_out), "allowance")

    @property
    def allowance_in_words(self) -> str | None:
        lost = self.allowance_written_off
        written_off = f" Writing off a lost spending record took {figure(lost)}." if lost else ""
        return (
            f"Of the lifetime cap, ρ {figure(self.allowance)} is reserved as each unit's allowance, and counts in the "
            "loss in full. The guarantee is the account's: a release on the allowance has no ε of its own. "
            f"It lasts until its releases' cost.allowance adds up to {figure(ALLOWANCE_LASTS)}, of which "
            f"{figure(self.allowance_life_left or 0)} is left.{written_off}"
            if self.allowance
            else None
        )

    @property
    def lifetime_cap(self) -> CapLine:
        return next(cap for cap in self.caps if not (cap.months or cap.product or cap.analyst))


@dataclass(frozen=True)
class RefusalLine:
    time: str
    account: str
    dataset: str
    period: str
    reason: str


@dataclass(frozen=True)
class Note:
    """What the journal keeps besides charges: a use of rows that the promise does not cover, or a query's text."""

    time: str
    account: str
    dataset: str
    what: str
    details: Any


@dataclass(frozen=True)
class BudgetStatement:
    accounts: tuple[Account, ...]
    refusals: tuple[RefusalLine, ...]
    """Oldest first. A refusal or a note may name an account that was never opened."""
    notes: tuple[Note, ...]
    """Uses of rows outside the promise."""
    queries: tuple[Note, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    def __str__(self) -> str:
        parts = ["\n".join(_account_text(account)) for account in self.accounts] or ["Nothing has been charged yet."]
        if self.notes:
            notes = [(note.time[:10], note.dataset, note.what) for note in self.notes[-_SHOWN:]]
            parts.append("\n".join(["Uses of rows outside the promise", *_table(notes)]))
        if self.refusals:
            refusals = [(each.time[:10], each.dataset, each.period, each.reason) for each in self.refusals[-3:]]
            parts.append("\n".join([f"Latest refusals, of {len(self.refusals)}", *_table(refusals)]))
        return "\n\n".join(parts)


def draw_up(events: Sequence[Event]) -> BudgetStatement:
    names = sorted({event.account for event in events if event.type == "caps"})
    notes = [Note(event.time, event.account, **event.details) for event in events if event.type == "note"]
    return BudgetStatement(
        tuple(_account(name, [event for event in events if event.account == name]) for name in names),
        tuple(RefusalLine(event.time, event.account, **event.details) for event in events if event.type == "refusal"),
        tuple(note for note in notes if note.what != "query"),
        tuple(note for note in notes if note.what == "query"),
    )


def unspent_caps(budget: BudgetSpec) -> tuple[CapLine, ...]:
    """The caps that an account would get at its first charge."""
    return tuple(_cap_line(Cap.made(cap), (), (), Fraction(0)) for cap in budget.caps)


def _account(name: str, events: Sequence[Event]) -> Account:
    caps = caps_of(next(event for event in reversed(events) if event.type == "caps"))
    charges = [Charge.of(event) for event in events if event.type == "charge"]
    histories: defaultdict[ReleaseId | None, dict[str, Event]] = defaultdict(dict)
    for event in events:
        histories[event.release][event.type] = event
    scheduled, behind = schedule(charges), lagging(charges)
    reserved = next((reserved_by(event) for event in events if event.type == "reservation"), Fraction(0))
    forfeited = forfeited_by(next((event for event in reversed(events) if event.type == "turn"), None))
    lines = tuple(_cap_line(cap, charges, scheduled, reserved) for cap in caps)
    end, end_with_lagging = (
        allowance_runs_out(reserved, charges, forfeited, going_on) if reserved else None
        for going_on in (scheduled, scheduled + behind)
    )
    with_lagging = [_cap_line(cap, charges, scheduled + behind, reserved) for cap in caps if behind]
    return Account(
        name,
        loss_of(sum((charge.cost for charge in charges), Cost(reserved)), caps),
        lines,
        tuple(_charge_line(charge, histories[charge.release]) for charge in charges),
        tuple(_amendment_line(event) for event in events if event.type in ("caps", "allowance", "unit", "new_units")),
        _first_end(lines, end),
        next(event.entry.head for event in reversed(events) if event.entry),
        tuple(str(charge.release) for charge in behind),
        _first_end(with_lagging, end_with_lagging) if behind else None,
        float(reserved) or None,
        float(life_left(reserved, charges, forfeited)) if reserved else None,
        str(end) if end else None,
        float(forfeited),
    )


def _first_end(lines: Sequence[CapLine], of_allowance: Period | None) -> str | None:
    ends = [Period.parse(line.runs_out) for line in lines if line.runs_out] + ([of_allowance] if of_allowance else [])
    return str(min(ends, key=lambda period: period.last_month)) if ends else None


def _cap_line(cap: Cap, charges: Sequence[Charge], scheduled: Sequence[Charge], reserved: Fraction) -> CapLine:
    spent = spent_under(cap, charges, reserved)
    by_period: defaultdict[Period, float] = defaultdict(float)
    for charge in charges:
        if cap.counts(charge.release.product, charge.analyst) and charge.cost != Cost():
            by_period[charge.release.period] += float(rho_at(charge.cost, cap.order))
    periods = sorted(by_period, key=lambda period: (period.last_month, -period.months))
    windows = list(uses(cap, spent))
    by_start, worst = {use.start: float(use.rho) for use in windows}, fullest(cap, windows)
    history, so_far = [], float(spent.get((), Cost()).rho)
    for period in periods:
        so_far += by_period[period]
        used = so_far
        if cap.months:  # The last window that starts in time to end with the period, or else the period's first.
            start = min(period.last_month - cap.months + 1, period.first_month)
            used = next(by_start[month] for month in range(start, start + 12) if month in by_start)
        history.append(Spending(str(period), _tidy(by_period[period]), _tidy(used)))
    now = fullest(cap, uses(cap, spent, touching=tuple(periods[-1:])))
    end = runs_out(cap, spent, scheduled)
    return CapLine(
        cap.name,
        float(cap.epsilon),
        float(cap.delta),
        float(cap.delta_reserve),
        *cap.scope,
        float(cap.order),
        float(cap.rho),
        float(now.rho),
        float(now.rho_left),
        float(now.delta),
        now.window,
        str(end) if end else None,
        tuple(history),
        worst.window,
        float(worst.rho_left),
    )


def _charge_line(charge: Charge, history: dict[str, Event]) -> ChargeLine:
    decision = Decision.of(history["decision"]) if "decision" in history else None
    state: State = "drawn" if "round" in history else "charged"
    if "withdrawal" in history:
        state = "withdrawn"
    elif "publication" in history:
        state = "published"
    elif decision:
        state = "approved" if decision.approved else "rejected"
    return ChargeLine(
        charge.release.dataset,
        charge.release.product,
        str(charge.release.period),
        charge.release.revision,
        charge.rho,
        float(charge.cost.delta),
        charge.kind,
        state,
        charge.time,
        charge.analyst,
        charge.outside_promise,
        charge.loss,
        decision,
        manifest_of(history["publication"]) if "publication" in history else None,
        history["withdrawal"].details.get("reason", "") if "withdrawal" in history else None,
        float(charge.cost.individual),
    )


def _amendment_line(event: Event) -> AmendmentLine:
    if event.type == "caps":
        change = "; ".join(f"{cap.name}: {cap.limit}" for cap in caps_of(event))
    elif event.type == "unit":
        change = described(event)
    elif event.type == "new_units":
        change = f"the units of {event.details['period']} may be new to the allowance"
    else:
        change = f"{event.details['period']} may use rows that were charged before"
    dataset, by, reason = (event.details.get(name, "") for name in ("dataset", "by", "reason"))
    return AmendmentLine(event.time, dataset, by, reason, change)


def _tidy(total: float) -> float:
    """Without the last digits that adding floats leaves."""
    return float(figure(total, 12))


def _account_text(account: Account) -> Iterator[str]:
    loss = account.lifetime
    so_far = f"ε {figure(loss.epsilon)} at δ {loss.delta:g} (ρ {figure(loss.rho)})"
    yield f'Account "{account.name}": the loss so far is {so_far}\n'
    caps = [
        (cap.name, f"{cap.epsilon:g}", f"{cap.delta:g}", *map(figure, (cap.rho, cap.spent, cap.left)), cap.window or "")
        for cap in account.caps
    ]
    yield from _table(
        [("Cap", "ε", "δ", "ρ", "Spent", "Left", "Window" if any(cap[-1] for cap in caps) else ""), *caps]
    )
    for cap in account.caps:
        if cap.fullest_left < cap.left:
            yield f"\n  The {cap.name} is fullest in {cap.fullest_window}, with {figure(cap.fullest_left)} left."
    if account.allowance:
        yield f"\n  {account.allowance_in_words}"
    if account.runs_out:
        yield f"\n  The present schedule runs out in {account.runs_out}, which the {account.first_limit} would refuse."
    if account.lagging:
        end = f"runs out in {account.runs_out_with_lagging}" if account.runs_out_with_lagging else "has no end in sight"
        yield f"\n  The forecast leaves out what stopped at {', '.join(account.lagging)}. With that, it {end}."
    charges = [
        (
            str(line.release),
            "outside the promise" if line.outside_promise else cost_in_words(line.rho, line.individual),
            line.state,
        )
        for line in account.charges[-_SHOWN:]
    ]
    if charges:
        yield ""
        yield from _table([("Release", "ρ", "State"), *charges])
    if len(account.charges) > _SHOWN:
        yield f"  and {len(account.charges) - _SHOWN} earlier charges, which --json lists"
    for line in account.amendments[1:]:
        yield f"\n  Amended on {line.time[:10]} ({_printable(line.reason)}): {line.change}"


def _table(rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _printable(text: str) -> str:
    """A reason is somebody's text, and must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
