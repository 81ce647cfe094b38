"""A query's run, and the one snapshot of a join."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.charge.ledger import Charge
from veilpress.charge.request import ChargeRequest
from veilpress.home import Home
from veilpress.measure.rows import UNIT, Layout
from veilpress.mechanisms.query.relation import DATASET
from veilpress.pipeline.run import Run
from veilpress.pipeline.snapshots import Snapshot
from veilpress.products.query.deriving import PRODUCT, query_of
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


@dataclass(frozen=True)
class QueryRun(Run):
    analyst: str | None = None
    also_reads: tuple[Period, ...] = ()
    paid: bool = False
    """Whether the charge under this number is known to be this query's."""

    @classmethod
    def next(cls, home: Home, derived: Spec, period: Period, input: str | None = None) -> "QueryRun":
        return cls(home, derived, period, 1, input, (PRODUCT,)).renumbered()

    def renumbered(self) -> "QueryRun":
        """With the period's next free running number."""
        return replace(self, revision=1 + max((each.release.revision for each in self._charges()), default=0))

    def paid_for(self, fingerprint: str | None) -> "QueryRun | None":
        """The latest run of the same plan on these rows (with None, on any), unless its answer was withdrawn."""
        plan = self.spec.plan(PRODUCT)
        for charge in reversed(self._charges()):
            same = charge.plan == plan and fingerprint in (None, charge.fingerprint)
            if same and self.home.ledger.withdrawal(charge.release) is None:
                return replace(self, revision=charge.release.revision, paid=True)
        return None

    def is_charged(self) -> bool:
        """A charge under this run's number proves nothing, because another query may have taken the number."""
        return self.paid

    def request(self, product: str, fingerprint: str = "", sha256: str = "") -> ChargeRequest:
        return replace(super().request(product, fingerprint, sha256), analyst=self.analyst, also_reads=self.also_reads)

    @property
    def snapshot_folder(self) -> str:
        """One for the period, because a run's number changes when it loses a race."""
        return f"{self.period_folder}unnumbered/"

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
