"""Turns: the order in which releases took from an account's allowance, and the spending record that each left.

They are private events, so the journal keeps them and no mirror does. The ledger holds only names and digests, and
what each unit has spent is in the private store.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from veilpress.charge.events import Charge, Event, forfeited_by
from veilpress.charge.repository import LedgerRepository
from veilpress.charge.units import ProtectedUnit
from veilpress.spec.release_id import ReleaseId


@dataclass(frozen=True)
class Turn:
    number: int
    """It rises with each turn of the account."""
    attempt: str
    """Random. It tells this turn's files from those of a worker that tried for the same number."""
    record: str
    """The digest of the spending record after this turn."""
    forfeited: Fraction
    """How much of the allowance's life has gone to write-offs so far, beyond what the charges show."""
    release: ReleaseId | None = None
    """There is none in a write-off, which has none of the fields below either."""
    share: Fraction = Fraction(0)
    """Of the allowance, for a unit of full weight."""
    snapshot: str = ""
    """The rows that the weights are for."""
    weights: str = ""
    """Their digest."""

    @classmethod
    def of(cls, event: Event) -> Self:
        exact = {"share": Fraction(event.details["share"]), "forfeited": forfeited_by(event)}
        return cls(**{**event.details, **exact}, release=event.release)


@dataclass(frozen=True)
class TurnHistory:
    """All that the ledger knows of the use of one account's allowance."""

    turns: Sequence[Turn]
    """Oldest first."""
    shares: Mapping[ReleaseId, Fraction]
    """Of each release that was charged on the allowance."""
    before_gap: Collection[ReleaseId]
    """Those of them whose turn may have been in a lost part of the journal."""
    spelling: str | None
    """How the first of them spelt its units' ids."""
    new_units: Collection[tuple[str, str]]
    """Each dataset and period whose units, by an amendment, need not be in the record."""

    @classmethod
    def read(cls, repository: LedgerRepository, account: str) -> Self:
        turns = [Turn.of(event) for event in repository.events(type="turn", account=account)]
        charged = [(event, Charge.of(event)) for event in repository.draws(account)]
        allowance, gap = repository.allowance(account) or Fraction(0), repository.last(type="gap")
        units = (ProtectedUnit(**event.details["unit"]) for event, _ in charged if event.details.get("unit"))
        amendments = (event.details for event in repository.events(type="new_units", account=account))
        return cls(
            turns,
            {turn.release: turn.share for turn in turns if turn.release}
            | {charge.release: charge.cost.individual / allowance for _, charge in charged},
            {
                charge.release
                for event, charge in charged
                if event.details.get("recovered") or (gap and event.sequence < gap.sequence)
            },
            next((unit.spelling for unit in units), None),
            {(details["dataset"], details["period"]) for details in amendments},
        )

    @property
    def latest(self) -> Turn | None:
        return self.turns[-1] if self.turns else None

    @property
    def forfeited(self) -> Fraction:
        return self.latest.forfeited if self.latest else Fraction(0)

    def turn_of(self, release: ReleaseId) -> Turn | None:
        return next((turn for turn in self.turns if turn.release == release), None)


def append_turn(repository: LedgerRepository, account: str, turn: Turn, after: Turn | None) -> bool:
    """Record a turn, unless another has come since `after`. The caller holds the lock."""
    last = repository.last(type="turn", account=account)
    if (Turn.of(last) if last else None) != after:
        return False
    details = {name: value for name, value in vars(turn).items() if name != "release"}
    repository.record(
        "turn", account, turn.release, details | {"share": str(turn.share), "forfeited": str(turn.forfeited)}
    )
    return True
