"""Retention: where a dataset's copies of rows are kept, and their deletion once no measurement needs them."""

from dataclasses import dataclass

from veilpress.charge.cost import Cost
from veilpress.home import Home
from veilpress.pipeline import snapshots
from veilpress.pipeline.measurements import is_measured
from veilpress.pipeline.snapshots import Snapshot
from veilpress.spec.dataset import Spec
from veilpress.spec.products.query import QuerySpec
from veilpress.spec.release_id import ReleaseId
from veilpress.spending.files import SpendingFiles

# Days until an unpinned copy counts as a killed run's. A DAG's run may stall for days; a query is one process.
_RELEASE_ABANDONED_AFTER = 7
_QUERY_ABANDONED_AFTER = 1


@dataclass(frozen=True)
class RetentionPolicy:
    """A folder of copies, the products that read them, and how long they stay."""

    folder: str
    dataset: str
    products: tuple[str, ...]
    kept_days: int
    abandoned_after_days: int

    @classmethod
    def of(cls, spec: Spec) -> "RetentionPolicy":
        if all(isinstance(product, QuerySpec) for product in spec.products.values()):
            return cls.of_queries(spec.name)
        return cls(f"snapshots/{spec.name}/", spec.name, tuple(spec.products), spec.retention, _RELEASE_ABANDONED_AFTER)

    @classmethod
    def of_queries(cls, dataset: str) -> "RetentionPolicy":
        """Queries have their own folder, since a query's spec does not know which releases wait for their rows."""
        return cls(f"snapshots/{dataset}.query/", dataset, ("query",), 0, _QUERY_ABANDONED_AFTER)


def sweep(home: Home, spec: Spec, finished: Snapshot | None = None) -> None:
    """Delete a dataset's copies that are past their time, and its account's spare spending files.

    `finished` is the copy of a run that has ended.
    """
    for policy in {RetentionPolicy.of(spec), RetentionPolicy.of_queries(spec.name)}:
        snapshots.delete_stray_parts(home.private, policy.folder, policy.abandoned_after_days)
        for copy in snapshots.copies(home.private, policy.folder):
            if copy.age_in_days < policy.kept_days:
                continue
            ended = copy == finished or copy.age_in_days > policy.abandoned_after_days
            if _is_used_up(home, policy, copy) or (ended and not _is_pinned(home, policy, copy)):
                snapshots.delete_rows(home.private, copy)
    SpendingFiles(home, spec.budget.account).sweep(
        lambda release: is_measured(home, release) or home.ledger.withdrawal(release) is not None
    )


def _is_used_up(home: Home, policy: RetentionPolicy, copy: Snapshot) -> bool:
    """Whether all that the copy was made for is measured. Until then, its run may be about to pin it."""
    return copy.revision is not None and all(
        is_measured(home, ReleaseId(policy.dataset, product, copy.period, copy.revision)) for product in policy.products
    )


def _is_pinned(home: Home, policy: RetentionPolicy, copy: Snapshot) -> bool:
    """Whether a charge still waits for these rows. A joined dataset's charge of nothing pays for no measurement."""
    return any(
        (charge.snapshot, charge.release.period) == (copy.sha256, copy.period)
        and (charge.cost != Cost() or charge.outside_promise)
        and not is_measured(home, charge.release)
        and home.ledger.withdrawal(charge.release) is None
        for product in policy.products
        for charge in home.ledger.charges(policy.dataset, product)
    )
