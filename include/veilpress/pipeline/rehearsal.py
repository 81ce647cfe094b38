"""Running a product's real planner, measuring code and estimator with no ledger and no store.

It is for simulations, audits and benchmarks. Nothing here is charged, so nothing made here may be published.
"""

import secrets
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from veilpress.engines.choosing import open_engine
from veilpress.engines.memory import MemoryEngine
from veilpress.engines.sharding import with_weights
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.measure.rows import UNIT, Engine, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import Spent, taper
from veilpress.pipeline.kinds import measured_kind
from veilpress.products.kind import Earlier
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


class SimulatedSpending:
    """What each unit has spent of the allowance, in memory and under its own id, over a simulated series."""

    def __init__(self) -> None:
        self.ids: pa.Array = pa.array([], pa.large_string())
        self.spent: Spent = np.zeros(0, np.uint32)
        self.taken = Fraction(0)

    def weighted(self, snapshot: pa.Table, share: Fraction) -> pa.Table:
        """Charge the snapshot's units for a release that takes this share, and give each row its unit's weight."""
        ids = snapshot[UNIT].cast(pa.large_string()).fill_null("").combine_chunks()
        # Ids are numbered as they first appear, so the known ones keep their places.
        encoded = pc.dictionary_encode(pa.concat_arrays([self.ids, ids]))
        unit = encoded.indices.to_numpy()[len(self.ids) :]
        self.ids, self.spent = encoded.dictionary, np.pad(self.spent, (0, len(encoded.dictionary) - len(self.ids)))
        weights, self.spent[unit] = taper(self.spent[unit], share, self.taken)
        self.taken += share
        return with_weights(snapshot, weights)


def rehearse(
    spec: Spec,
    product: str,
    period: Period,
    snapshot: pa.Table | Path,
    previous: Earlier | None = None,
    noise: Noise | None = None,
    others: tuple[Earlier, ...] = (),
    spending: SimulatedSpending | None = None,
) -> Result:
    """A product on the allowance adds to `spending`. Without that, none of its units has spent anything."""
    kind = measured_kind(spec, product, period, previous, others)
    kind.check()
    setting = (Layout.of(spec, product), kind.product.sample, SamplingKey(secrets.token_bytes(32)))

    def over(engine: Engine) -> Result:
        return kind.estimate(
            TrustedMeasurer(kind.cost(), lambda: engine, UnkeptRounds(), noise or Noise()).run(kind.plan)
        )

    if kind.cost().individual:
        rows = pq.read_table(snapshot, columns=[UNIT, *setting[0].names]) if isinstance(snapshot, Path) else snapshot
        snapshot = (spending or SimulatedSpending()).weighted(rows, Fraction(kind.product.cost.allowance or 0))
    if isinstance(snapshot, Path):
        with open_engine(spec, snapshot, *setting) as engine:
            return over(engine)
    return over(MemoryEngine(snapshot, *setting))
