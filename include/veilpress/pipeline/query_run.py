"""A query's run, and the one snapshot of a join."""

from collections.abc import Sequence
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
from veilpress.products.query.deriving import PRODUCT, query_of, with_extracts
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


@dataclass(frozen=True)
class QueryRun(Run):
    analyst: str | None = None
    parts: tuple["QueryRun", ...] = ()
    """For a join of datasets, a run that reads each of them, this run's own first."""
    paid: bool = False
    """Whether the charge under this number is known to be this query's."""

    is_operators = False

    @classmethod
    def next(cls, home: Home, derived: Spec, period: Period, input: str | None = None) -> "QueryRun":
        return cls(home, derived, period, 1, input, (PRODUCT,)).renumbered()

    def renumbered(self) -> "QueryRun":
        """With the period's next free running number."""
        return replace(self, revision=1 + max((each.release.revision for each in self._charges()), default=0))

    def on_rows(self, fingerprints: Sequence[str]) -> "QueryRun":
        """With the plan that a charge pins. A join's names the rows of all its datasets."""
        if not self.parts:
            return self
        named = zip(self.parts, fingerprints, strict=True)
        extracts = (f"{part.period} {part.spec.plan(PRODUCT)} {fingerprint}" for part, fingerprint in named)
        return replace(self, spec=with_extracts(self.spec, extracts))

    def answers(self) -> list["QueryRun"]:
        """The runs that have paid for this question, oldest first, whatever rows they read.

        A join's plan is rebuilt with the fingerprints in the ledger. Each further dataset's is in the charge of nothing
        that follows the join's own.
        """
        charges, plan = self._charges(), self.spec.plan(PRODUCT)  # Read first, so no charge is seen without its pins.
        pins = [part._charges(part.spec.plan(PRODUCT)) for part in self.parts[1:]]
        found = []
        for charge in charges:
            following = [next((pin for pin in own if pin.position > charge.position), None) for own in pins]
            if None not in following:
                run = self.on_rows([each.fingerprint for each in (charge, *following) if each])
                if charge.plan == (run.spec.plan(PRODUCT) if pins else plan):
                    found.append(replace(run, revision=charge.release.revision, paid=True))
        return found

    def is_charged(self) -> bool:
        """A charge under this run's number proves nothing, because another query may have taken the number."""
        return self.paid

    def request(self, product: str, fingerprint: str = "", sha256: str = "") -> ChargeRequest:
        return replace(super().request(product, fingerprint, sha256), analyst=self.analyst)

    def reads(self, product: str) -> tuple[Period, ...]:
        joined = (period for part in self.parts for period in (part.period, *part.reads(product)))
        return tuple(sorted({*super().reads(product), *joined} - {self.period}))

    @property
    def snapshot_folder(self) -> str:
        """One for the period, because a run's number changes when it loses a race."""
        return f"{self.period_folder}unnumbered/"

    def _charges(self, plan: str | None = None) -> list[Charge]:
        charges = self.home.ledger.charges(self.spec.name, PRODUCT)
        return [each for each in charges if each.release.period == self.period and plan in (None, each.plan)]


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
