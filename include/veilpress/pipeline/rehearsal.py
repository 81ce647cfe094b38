"""Running a product's real planner, measuring code and estimator with no ledger and no store.

It is for simulations, audits and benchmarks. Nothing here is charged, so nothing made here may be published.
"""

import secrets
from pathlib import Path

import pyarrow as pa

from veilpress.engines.base import Engine, MemoryEngine
from veilpress.engines.choosing import open_engine
from veilpress.measure.measurer import Measurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.measure.rows import Coins, Layout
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
) -> Result:
    kind = measured_kind(spec, product, period, previous)
    kind.check()
    setting = (Layout.of(spec, product), kind.product.sample, Coins(secrets.token_bytes(32)))

    def over(engine: Engine) -> Result:
        return kind.estimate(kind.plan(Measurer(kind.cost(), lambda: engine, UnkeptRounds(), noise or Noise())))

    if isinstance(snapshot, Path):
        with open_engine(spec, snapshot, *setting) as engine:
            return over(engine)
    return over(MemoryEngine(snapshot, *setting))
