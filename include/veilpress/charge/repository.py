"""The ledger's two tables, over one connection. Rows are only ever added.

An event's `text` is the truth, and its other columns are for finding it. Each charge also adds running totals, for all
time and for the periods that it reads, so that checking a cap takes no longer as the ledger grows.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import Any

import sqlalchemy as sa

from veilpress.charge.caps import Cap, Span
from veilpress.charge.cost import Cost
from veilpress.charge.events import (
    Charge,
    Event,
    EventType,
    caps_of,
    cost_from_json,
    cost_to_json,
    forfeited_by,
    reserved_by,
)
from veilpress.errors import VerificationError
from veilpress.formats.mirror import Entry, Head, canonical
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

EVENTS, TOTALS = "veilpress_events", "veilpress_totals"

Row = dict[str, Any]

_SCOPE = "account = :account AND product = :product AND analyst = :analyst"
_LATEST_TOTALS = f"""
    SELECT span, (
        SELECT cost FROM {TOTALS} WHERE {_SCOPE} AND last_month = found.last_month
        AND first_month = found.first_month AND span = found.span AND sequence = found.latest
    ) FROM (
        SELECT last_month, first_month, span, max(sequence) AS latest FROM {TOTALS}
        WHERE {_SCOPE} AND last_month > :after AND first_month < :before GROUP BY last_month, first_month, span
    ) AS found
"""

_statement = lru_cache(maxsize=None)(sa.text)


class LedgerRepository:
    """A query's keyword arguments are columns and their values, apart from those that its `where` names.

    Only this package writes SQL. Every value reaches the database as a parameter.
    """

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection

    def events(self, where: str = "", **values: object) -> list[Event]:
        return sorted(self._events(where, values, ""), key=lambda event: event.sequence)

    def any(self, where: str = "", **values: object) -> Event | None:
        return next(self._events(where, values, "LIMIT 1"), None)

    def last(self, where: str = "", **values: object) -> Event | None:
        return next(self._events(where, values, "ORDER BY sequence DESC LIMIT 1"), None)

    def about(self, release: ReleaseId, type: EventType) -> list[Event]:
        return self.events(type=type, **_release_columns(release))

    def next_revision(self, release: ReleaseId) -> int:
        same = {"dataset": release.dataset, "product": release.product, "period": str(release.period)}
        return (self._select("max(revision)", EVENTS, "", same).scalar() or 0) + 1

    def rows(self, table: str, where: str = "", **values: object) -> list[Row]:
        return [dict(row) for row in self._select("*", table, where, values, "ORDER BY sequence").mappings()]

    def charge(self, release: ReleaseId) -> Charge | None:
        return next(map(Charge.of, self.about(release, "charge")), None)

    def accounts(self) -> list[str]:
        return sorted(self._select("DISTINCT account", EVENTS, "", {"type": "caps"}).scalars())

    def datasets(self, account: str) -> list[str]:
        return sorted(self._select("DISTINCT dataset", EVENTS, "", {"type": "charge", "account": account}).scalars())

    def account_of(self, dataset: str) -> str | None:
        """Only a charge, and what follows from it, names a dataset in these columns."""
        event = self.any(dataset=dataset)
        return event.account if event else None

    def caps(self, account: str) -> tuple[Cap, ...]:
        event = self.last(type="caps", account=account)
        return caps_of(event) if event else ()

    def allowance(self, account: str) -> Fraction | None:
        """The ρ that was reserved for each unit to spend."""
        event = self.any(type="reservation", account=account)
        return reserved_by(event) if event else None

    def on_allowance(self, account: str) -> list[Charge]:
        return [Charge.of(event) for event in self.draws(account)]

    def draws(self, account: str) -> list[Event]:
        """The charges that draw on the allowance. The pattern only saves parsing all the others."""
        likely = self.events("text LIKE :word", word="%individual%", type="charge", account=account)
        return [event for event in likely if Charge.of(event).cost.individual]

    def forfeited(self, account: str) -> Fraction:
        return forfeited_by(self.last(type="turn", account=account))

    def head(self, account: str) -> Head:
        event = next(self._events("position > 0", {"account": account}, "ORDER BY position DESC LIMIT 1"), None)
        return event.entry.head if event and event.entry else Head()

    def entries(self, account: str, after: int = 0) -> list[Entry]:
        return [event.entry for event in self.events("position > :after", account=account, after=after) if event.entry]

    def total(self, account: str) -> Cost:
        return self._total(_total_key(account, None, None, ()))

    def spent(self, account: str, cap: Cap, near: Span = ()) -> dict[Span, Cost]:
        """What counts against a cap. With `near`, only what may share a window with those periods."""
        if cap.months is None:
            return {(): self._total(_total_key(account, cap.product, cap.analyst, ()))}
        values = {
            "account": account,
            "product": cap.product or "",
            "analyst": cap.analyst or "",
            "after": near[0].first_month - cap.months if near else 0,
            "before": max(period.last_month for period in near) + cap.months if near else 2**31 - 1,
        }
        return {
            tuple(map(Period.parse, span.split())): cost_from_json(json.loads(total))
            for span, total in self.connection.execute(_statement(_LATEST_TOTALS), values)
        }

    def record(
        self,
        type: EventType,
        account: str,
        release: ReleaseId | None,
        details: Mapping[str, Any],
        public: Mapping[str, Any] | None = None,
    ) -> Event:
        """Add an event, with an entry for the mirror if it has `public` fields. The caller holds the lock."""
        entry = None
        if public is not None:
            entry = Entry.after(self.head(account), **public, type=type, account=account, date=_now()[:10])
        event = self.next(type, account, release, entry, details)
        self.add(event)
        return event

    def next(
        self, type: EventType, account: str, release: ReleaseId | None, entry: Entry | None, details: Mapping[str, Any]
    ) -> Event:
        last = self.last()
        place = (last.sequence + 1, last.hash) if last else (1, "")
        return Event(*place, _now(), type, account, release, entry, details)

    def add(self, event: Event) -> None:
        self._insert(EVENTS, [event_row(event)])
        self._insert(
            TOTALS, [_total_row(key, event.sequence, self._total(key) + cost) for key, cost in _additions(event)]
        )

    def _total(self, key: Row) -> Cost:
        text = self._select("cost", TOTALS, "", key, "ORDER BY sequence DESC LIMIT 1").scalar()
        return cost_from_json(json.loads(text)) if text else Cost()

    def _events(self, where: str, values: Row, tail: str) -> Iterator[Event]:
        return map(_parsed, self._select("text", EVENTS, where, values, tail).scalars().all())

    def _select(self, what: str, table: str, where: str, values: Row, tail: str = "") -> sa.CursorResult[Any]:
        conditions = [where or "1 = 1", *(f"{name} = :{name}" for name in values if f":{name}" not in where)]
        return self.connection.execute(
            _statement(f"SELECT {what} FROM {table} WHERE ({') AND ('.join(conditions)}) {tail}"), values
        )

    def _insert(self, table: str, rows: list[Row]) -> None:
        if rows:
            names = list(rows[0])
            self.connection.execute(
                _statement(f"INSERT INTO {table} ({', '.join(names)}) VALUES (:{', :'.join(names)})"), rows
            )


def event_row(event: Event) -> Row:
    return {
        **dict.fromkeys(("dataset", "product", "period", "revision")),
        **(_release_columns(event.release) if event.release else {}),
        "sequence": event.sequence,
        "type": event.type,
        "account": event.account,
        "position": event.entry.position if event.entry else None,
        "round": event.details.get("round", 0),
        "fingerprint": event.details.get("fingerprint") or None,
        "plan": event.details.get("plan"),
        "text": event.text,
    }


def running_totals(events: Iterable[Event]) -> Iterator[Row]:
    """The rows that the table of totals has, if it has followed these events from the first."""
    running: dict[tuple[object, ...], Cost] = {}
    for event in events:
        for key, cost in _additions(event):
            total = running[*key.values()] = running.get((*key.values(),), Cost()) + cost
            yield _total_row(key, event.sequence, total)


def _additions(event: Event) -> Iterator[tuple[Row, Cost]]:
    """The totals that an event adds to: one for each cap that could ever count it, made or not.

    The allowance counts once, as a whole, and under the lifetime cap alone.
    """
    if event.type == "reservation":
        yield _total_key(event.account, None, None, ()), Cost(reserved_by(event))
    if event.type == "charge" and (charge := Charge.of(event)).cost != Cost():
        for key in product((None, charge.release.product), {None, charge.analyst or None}, ((), charge.span)):
            yield _total_key(charge.account, *key), replace(charge.cost, individual=Fraction(0))


def _total_row(key: Row, sequence: int, cost: Cost) -> Row:
    return {**key, "sequence": sequence, "cost": canonical(cost_to_json(cost))}


def _total_key(account: str, product: str | None, analyst: str | None, span: Span) -> Row:
    return {
        "account": account,
        "product": product or "",
        "analyst": analyst or "",
        "last_month": max((period.last_month for period in span), default=0),
        "first_month": span[0].first_month if span else 0,
        "span": " ".join(map(str, span)),
    }


def _release_columns(release: ReleaseId) -> Row:
    return {**vars(release), "period": str(release.period)}


def _parsed(text: str) -> Event:
    try:
        return Event.parse(text)
    except ValueError:
        raise VerificationError(
            'An event in the ledger is damaged. Put an empty database in its place and run "veilpress ledger rebuild".'
        ) from None


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
