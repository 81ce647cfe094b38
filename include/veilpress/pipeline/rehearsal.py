"""Running a product's real planner, measuring code and estimator with no ledger and no store.

It is for simulations, audits and benchmarks. Nothing here is charged, so nothing made here may be published.
"""

import secrets
from pathlib import Path

import pyarrow as pa

from veilpress.engines.choosing import open_engine
from veilpress.engines.memory import MemoryEngine
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.measure.rows import Engine, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.pipeline.kinds import measured_kind
from veilpress.products.kind import Earlier
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


def rehearse(
    spec: Spec,
    product: str,
    period: Period,
    snapshot: pa.Table | Path,
    previous: Earlier | None = None,
    noise: Noise | None = None,
    others: tuple[Earlier, ...] = (),
) -> Result:
    kind = measured_kind(spec, product, period, previous, others)
    kind.check()
    setting = (Layout.of(spec, product), kind.product.sample, SamplingKey(secrets.token_bytes(32)))

    def over(engine: Engine) -> Result:
        return kind.estimate(
            TrustedMeasurer(kind.cost(), lambda: engine, UnkeptRounds(), noise or Noise()).run(kind.plan)
        )

    if isinstance(snapshot, Path):
        with open_engine(spec, snapshot, *setting) as engine:
            return over(engine)
    return over(MemoryEngine(snapshot, *setting))
