"""What the ledger is asked to charge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

from veilpress.charge.caps import Cap, Span
from veilpress.charge.cost import Cost
from veilpress.charge.events import span_of
from veilpress.charge.pricing import cost_of
from veilpress.charge.units import ProtectedUnit
from veilpress.spec.budget import BudgetSpec, CostSpec
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId


@dataclass(frozen=True)
class LinkedExtract:
    """One period's rows, of a release whose columns link rows to each other."""

    period: Period
    fingerprint: str
    """As a release of that period would have it."""
    digest: str
    """Keyed, of all that the links read. It tells apart some extracts that the fingerprint does not."""


@dataclass(frozen=True)
class ChargeRequest:
    release: ReleaseId
    kind: str
    budget: BudgetSpec
    cost: Cost
    plan: str
    """The digest of the measuring plan."""
    fingerprint: str
    """Keyed, and the same for the same rows in any order or file format. Empty in a preview that has no extract."""
    snapshot: str
    """The SHA-256 of the snapshot that is measured."""
    previous: ReleaseId | None = None
    """The earlier release whose noisy measurements may be used."""
    also_reads: tuple[Period, ...] = ()
    """Periods whose rows are read besides the release's own."""
    analyst: str | None = None
    outside_promise: bool = False
    """True for rows that are not differentially private."""
    unit: ProtectedUnit | None = None
    """Whom the noise protects. A release outside the promise has none."""
    linked: tuple[LinkedExtract, ...] = ()
    uses: tuple[ReleaseId, ...] = ()
    """Releases whose noisy figures its indicators add up."""
    relative_cost: CostSpec | None = None
    """The product's cost, if that depends on the account. `cost` is then what it would be on a new one."""

    @property
    def span(self) -> Span:
        return span_of(self.release, self.also_reads)

    def priced(self, held: Sequence[Cap], reserved: Fraction | None) -> Self:
        """The request with its cost on an account that has these caps and this allowance."""
        if self.relative_cost is None:
            return self
        return replace(self, cost=cost_of(self.relative_cost, self.budget, held, reserved))
