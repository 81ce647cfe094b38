"""The ledger is one list of events, and all else is worked out from it.

An event holds the hash of the one before it. Those that concern the public carry an entry of their account's mirror.
Whatever is private is in `details`, which no public hash covers. The journal holds each event's text as it stands.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, Self

from veilpress.charge.accounting import Loss
from veilpress.charge.caps import Cap, Span
from veilpress.charge.cost import Cost
from veilpress.errors import UsageError
from veilpress.formats.mirror import Entry, canonical
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

FORMAT = 2
_FORMAT_OF = {"reservation": 2}
"""Any other type is written in format 1. A version that would leave the allowance out of a statement must stop."""

EventType = Literal[
    "caps",
    "unit",
    "reservation",
    "charge",
    "withdrawal",
    "allowance",
    "round",
    "decision",
    "publication",
    "refusal",
    "note",
    "gap",
    "identity",
    "turn",
    "new_units",
]
"""An `allowance` lets a period use rows again. A `gap` says that a rebuild went on without a part of the journal.

A `reservation` sets the units' allowance aside.
A `turn` names the record of what they have spent, and `new_units` lets a period's units be strangers to it.
An `identity` says which stores, secrets and keys belong with the ledger.
"""


@dataclass(frozen=True)
class Event:
    sequence: int
    """From 1, over all accounts."""
    follows: str
    time: str
    type: EventType
    account: str
    release: ReleaseId | None
    entry: Entry | None
    details: Mapping[str, Any]

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Raises a ValueError if it is not an event."""
        try:
            fields = json.loads(text)
            version, release, line = fields.pop("format"), fields.pop("release", None), fields.pop("entry", None)
            if version <= FORMAT:
                return cls(**fields, release=release and ReleaseId.from_path(release), entry=line and Entry(line))
        except (LookupError, TypeError, AttributeError, UsageError):
            raise ValueError("not an event") from None
        raise UsageError("The ledger was written by a newer Veilpress. Upgrade this one.")

    @cached_property
    def text(self) -> str:
        fields = {name: getattr(self, name) for name in ("sequence", "follows", "time", "type", "account", "details")}
        release, entry = self.release and self.release.path, self.entry and self.entry.line
        return canonical({**fields, "format": _FORMAT_OF.get(self.type, 1), "release": release, "entry": entry})

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def comes_after(self, last: "Event | None") -> bool:
        return (self.sequence, self.follows) == ((last.sequence + 1, last.hash) if last else (1, ""))


@dataclass(frozen=True)
class Charge:
    release: ReleaseId
    account: str
    kind: str
    cost: Cost
    rho: float
    """The cost as one figure. A curve is read at the order of the lifetime cap. `cost.individual` is not in it."""
    loss: Loss
    """The account's loss so far, this charge included."""
    also_reads: tuple[Period, ...]
    outside_promise: bool
    position: int
    hash: str
    """With `position`, where the charge is in the account's mirror."""
    time: str
    plan: str
    """Like all below it, this is private, and empty if a rebuild found the charge in the mirror alone."""
    fingerprint: str
    snapshot: str
    previous: ReleaseId | None
    analyst: str | None
    linked: tuple[tuple[str, str], ...]
    """Each period whose rows were linked, with their digest."""
    uses: tuple[ReleaseId, ...] = ()

    @classmethod
    def of(cls, event: Event) -> Self:
        assert event.entry is not None
        assert event.release is not None
        public, private = event.entry.fields, event.details
        return cls(
            event.release,
            event.account,
            public["kind"],
            cost_from_json(public["cost"]),
            public["rho"],
            Loss(**public["loss"]),
            tuple(map(Period.parse, public["also_reads"])),
            public["outside_promise"],
            event.entry.position,
            event.entry.hash,
            event.time,
            private.get("plan", ""),
            private.get("fingerprint", ""),
            private.get("snapshot", ""),
            ReleaseId.from_path(private["previous"]) if private.get("previous") else None,
            private.get("analyst"),
            tuple(private.get("linked", {}).items()),
            tuple(map(ReleaseId.from_path, private.get("uses", ()))),
        )

    @property
    def span(self) -> Span:
        return span_of(self.release, self.also_reads)


@dataclass(frozen=True)
class Decision:
    approved: bool
    by: str
    time: str

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(event.details["approved"], event.details["by"], event.time)


def span_of(release: ReleaseId, also_reads: Iterable[Period]) -> Span:
    return tuple(sorted({release.period, *also_reads}))


def manifest_of(publication: Event) -> str:
    """The SHA-256 of a release's manifest. It is private unless the manifest is public, and then may be lost."""
    public = publication.entry and publication.entry.listed_manifest
    return str(public or publication.details.get("manifest", ""))


def caps_of(event: Event) -> tuple[Cap, ...]:
    """An analyst's name is not public, so the caps for analysts are in the details."""
    assert event.entry is not None
    return tuple(map(_cap_from_json, (*event.entry.fields["caps"], *event.details.get("caps", ()))))


def reserved_by(reservation: Event) -> Fraction:
    assert reservation.entry is not None
    return Fraction(reservation.entry.fields["rho"])


def forfeited_by(turn: Event | None) -> Fraction:
    """How much of the allowance's life write-offs had cost by that turn, beyond what the charges show."""
    return Fraction(turn.details["forfeited"] if turn else 0)


def cost_to_json(cost: Cost) -> dict[str, Any]:
    """Fractions are written as text, so that nothing is rounded."""
    ordinary = {"rho": str(cost.rho), "delta": str(cost.delta), "curve": [str(value) for value in cost.curve]}
    return ordinary | ({"individual": str(cost.individual)} if cost.individual else {})


def cost_from_json(fields: Mapping[str, Any]) -> Cost:
    texts = (fields["rho"], fields["delta"], fields.get("individual", "0"), *fields["curve"])
    rho, delta, individual, *curve = (Fraction(*map(int, text.split("/"))) for text in texts)
    return Cost(rho, delta, tuple(curve), individual)


def cap_to_json(cap: Cap) -> dict[str, Any]:
    scope = {name: getattr(cap, name) for name in ("months", "product", "analyst") if getattr(cap, name)}
    return scope | {name: str(getattr(cap, name)) for name in ("epsilon", "delta", "delta_reserve", "order", "rho")}


def _cap_from_json(fields: Mapping[str, Any]) -> Cap:
    terms = (Decimal(fields["epsilon"]), Decimal(fields["delta"]), Decimal(fields["delta_reserve"]))
    scope = (fields.get("months"), fields.get("product"), fields.get("analyst"))
    return Cap(*terms, *scope, Fraction(fields["order"]), Fraction(fields["rho"]))
