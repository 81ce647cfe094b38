"""What the ledger is asked to charge."""

from dataclasses import dataclass

from veilpress.charge.cost import Cost
from veilpress.charge.units import ProtectedUnit
from veilpress.spec.budget import BudgetSpec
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
