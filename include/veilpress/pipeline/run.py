"""One attempt at releasing one period of a dataset."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from veilpress.charge.request import ChargeRequest
from veilpress.charge.units import ProtectedUnit
from veilpress.errors import LedgerError, RefusedError, UsageError, VeilpressError
from veilpress.home import Home
from veilpress.ingest import needs
from veilpress.pipeline import snapshots
from veilpress.pipeline.measurements import carried_key
from veilpress.pipeline.producers import Producer, producer_of
from veilpress.pipeline.retention import RetentionPolicy
from veilpress.pipeline.snapshots import Snapshot
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId
from veilpress.tabular.headings import fold_header

if TYPE_CHECKING:
    from veilpress.charge.ledger import Charge


def protected_unit(spec: Spec) -> ProtectedUnit:
    if spec.unit == "row":
        return ProtectedUnit(spec.unit_name)
    source = " ".join(map(fold_header, spec.inputs(spec.unit_name)))
    return ProtectedUnit(spec.unit_name, f"{source} {spec.unit_spelling or 'usual'}")


@dataclass(frozen=True)
class Run:
    home: Home
    spec: Spec
    """As it stands for the period."""
    period: Period
    revision: int
    input: str | None
    """Read in place of the spec's source."""
    products: tuple[str, ...]
    accept_changes: bool = False
    """Whether a large change from the period before is let through."""

    is_operators: ClassVar[bool] = True
    """Whether the operator alone hears what the run says. Only then is its extract reviewed."""

    @classmethod
    def of(
        cls,
        home: Home,
        spec: Spec,
        period: str,
        revision: int = 1,
        input: str | None = None,
        product: str | None = None,
        accept_changes: bool = False,
    ) -> "Run":
        if type(revision) is not int or not 1 <= revision <= 1_000_000:
            raise UsageError("Revisions are numbered from 1, in whole numbers.")
        if product is not None and product not in spec.products:
            raise UsageError(f'"{spec.name}" has no product "{product}". It has: {", ".join(spec.products)}.')
        parsed = Period.parse(period, spec.period)
        products = (product,) if product else tuple(spec.products)
        return cls(home, spec.at(parsed), parsed, revision, input, products, accept_changes)

    def release(self, product: str) -> ReleaseId:
        return ReleaseId(self.spec.name, product, self.period, self.revision)

    def producer(self, product: str) -> Producer:
        return producer_of(self.home, self.spec, self.release(product))

    def request(self, product: str, fingerprint: str = "", sha256: str = "") -> ChargeRequest:
        pinned = replace(self.outline(product), fingerprint=fingerprint, snapshot=sha256)
        return replace(pinned, previous=self._previous(product), uses=self.uses(product))

    def outline(self, product: str) -> ChargeRequest:
        """As much of a request as follows from the spec, without the extract or the ledger."""
        producer, cost = self.producer(product), self.spec.costs.get(product)
        return ChargeRequest(
            self.release(product),
            self.spec.products[product].kind,
            self.spec.budget,
            producer.cost(),
            self.spec.plan(product),
            fingerprint="",
            snapshot="",
            also_reads=self.reads(product),
            outside_promise=producer.outside_promise,
            unit=None if producer.outside_promise else protected_unit(self.spec),
            relative_cost=cost if cost and cost.is_relative else None,
        )

    def uses(self, product: str) -> tuple[ReleaseId, ...]:
        """For each period that a year's figure adds to this one, its latest revision that stands."""
        periods = self.producer(product).periods_used()
        published = self.home.ledger.published(self.spec.name, product) if periods else ()
        latest = {each.period: each for each in published if each.period in periods}
        return tuple(each for each in latest.values() if self.home.private.exists(carried_key(each)))

    def reads(self, product: str) -> tuple[Period, ...]:
        """The other periods whose rows bear on a product. Leavers' rows are in the snapshot that all products share."""
        before = [self.period.shifted(-1)] if needs.adds_leavers(self.spec, self.products) else []
        return tuple(sorted({*before, *self.spec.linked([product]).other_periods(self.period)}))

    def charge(self, product: str) -> "Charge":
        """The product's charge, if the spec still has the plan that it pinned."""
        charge = self.home.ledger.find(self.release(product))
        if charge is None:
            raise LedgerError(f"{self.release(product)} has not been charged. Run the release from its first step.")
        if charge.plan != self.spec.plan(product):
            raise LedgerError(
                f"The spec has changed since {self.release(product)} was charged. Put it back as it was, or pay for "
                f"--revision {self.revision + 1}."
            )
        return charge

    def is_charged(self) -> bool:
        return all(self.home.ledger.find(self.release(product)) for product in self.products)

    @property
    def snapshot_folder(self) -> str:
        """Where this run puts its copy of the rows."""
        return f"{self.period_folder}r{self.revision}/"

    @property
    def period_folder(self) -> str:
        """Where the copies are that this run may read."""
        return f"{RetentionPolicy.of(self.spec).folder}{self.period}/"

    def rows(self, sha256: str, own: Snapshot | None) -> AbstractContextManager[Path]:
        return snapshots.rows(self.home, self.period_folder, sha256, lambda copy: copy == own)

    @contextmanager
    def recording_refusals(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as refusal:
            with suppress(VeilpressError):
                self.home.ledger.record_refusal(self.spec.budget.account, self.spec.name, self.period, str(refusal))
            raise

    def _previous(self, product: str) -> ReleaseId | None:
        earlier = [
            release
            for release in self.home.ledger.published(self.spec.name, product)
            if release.period.last_month < self.period.first_month
        ]
        latest = max(earlier, default=None)
        return latest if latest and self.home.private.exists(carried_key(latest)) else None
