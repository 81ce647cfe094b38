"""A query's run, and its copies of rows.

The copies have a folder of their own. A sweep knows only the products of the spec that it is given, so in one folder
a query would delete what a release's charge pins, and a release what a query's does.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.charge.ledger import Charge
from veilpress.charge.request import ChargeRequest
from veilpress.home import Home
from veilpress.measure.questions.query.relation import DATASET
from veilpress.measure.rows import UNIT, Layout
from veilpress.pipeline import snapshots
from veilpress.pipeline.retention import is_measured
from veilpress.pipeline.run import Run
from veilpress.pipeline.snapshots import Snapshot
from veilpress.products.query.deriving import PRODUCT, query_of
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

_FOR_EVER = 10**9
_ABANDONED_AFTER_DAYS = 1


@dataclass(frozen=True)
class QueryRun(Run):
    analyst: str | None = None
    also_reads: tuple[Period, ...] = ()

    @classmethod
    def next(cls, home: Home, derived: Spec, period: Period, input: str | None = None) -> "QueryRun":
        """The steps sweep the releases' folder by this spec, so it is told to keep everything."""
        return cls(home, derived.changed(retention=_FOR_EVER), period, 1, input, (PRODUCT,)).renumbered()

    def renumbered(self) -> "QueryRun":
        """With the period's next free running number."""
        return replace(self, revision=1 + max((each.release.revision for each in self._charges()), default=0))

    def paid_for(self, fingerprint: str | None) -> "QueryRun | None":
        """The latest run of the same plan on these rows (with None, on any), unless its answer was withdrawn."""
        plan = self.spec.plan(PRODUCT)
        for charge in reversed(self._charges()):
            same = charge.plan == plan and fingerprint in (None, charge.fingerprint)
            if same and self.home.ledger.withdrawal(charge.release) is None:
                return replace(self, revision=charge.release.revision)
        return None

    def request(self, product: str, fingerprint: str = "", sha256: str = "") -> ChargeRequest:
        return replace(super().request(product, fingerprint, sha256), analyst=self.analyst, also_reads=self.also_reads)

    @property
    def snapshot_folder(self) -> str:
        """One for the period, because a run's number changes when it loses a race."""
        return snapshots.folder(f"{self.spec.name}.{PRODUCT}", self.period, 0)

    def _charges(self) -> list[Charge]:
        return [
            each for each in self.home.ledger.charges(self.spec.name, PRODUCT) if each.release.period == self.period
        ]


def stack(derived: Spec, parts: list[tuple[QueryRun, Snapshot]], path: Path) -> None:
    """Write a join's datasets as one snapshot, so that one hash pins them all and a unit's rows share a shard."""
    layout = Layout.of(derived, PRODUCT)
    types = ((layout.sizes, pa.int32()), (layout.bounds, pa.float64()), (layout.texts, pa.string()))
    unit = [] if derived.unit == "row" else [UNIT]
    schema = pa.schema([(name, type) for names, type in (*types, (unit, pa.string())) for name in names])
    with pq.ParquetWriter(path, schema) as writer:
        for number, (run, snapshot) in enumerate(parts):
            prefix = f"{run.spec.name}." if number else ""
            names = {prefix + name: name for name in query_of(run.spec).columns} | {name: name for name in unit}
            with run.rows(snapshot.sha256, snapshot) as rows, pq.ParquetFile(rows) as file:
                for batch in file.iter_batches(2**18):
                    held = {name: batch[own] for name, own in names.items()}
                    held[DATASET] = pa.array(np.full(len(batch), number))
                    columns = [held.get(each.name, pa.nulls(len(batch))).cast(each.type) for each in schema]
                    writer.write_batch(pa.record_batch(columns, schema=schema))


def sweep_queries(home: Home, dataset: str, own: Snapshot | None = None) -> None:
    """Delete a finished run's copy and those that were left behind, unless a charge still waits for them."""
    folder = f"snapshots/{dataset}.{PRODUCT}/"
    charges = [charge for charge in home.ledger.charges(dataset, PRODUCT) if charge.cost.rho]
    snapshots.delete_stray_parts(home.private, folder, _ABANDONED_AFTER_DAYS)
    for copy in snapshots.copies(home.private, folder):
        if copy == own or copy.age_in_days > _ABANDONED_AFTER_DAYS:
            pins = [each.release for each in charges if each.snapshot == copy.sha256]
            if all(is_measured(home, release) or home.ledger.withdrawal(release) is not None for release in pins):
                snapshots.delete_rows(home.private, copy)
