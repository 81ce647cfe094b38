"""Rehearsing a product period after period, with all that one release hands on to the next."""

from dataclasses import dataclass

import pyarrow as pa

from veilpress.measure.noise import Noise
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.kind import Earlier
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period


@dataclass
class RehearsedSeries:
    product: str
    noise: Noise
    _previous: Earlier | None = None

    def release(self, spec: Spec, period: Period, snapshot: pa.Table) -> Result:
        """`spec` is as it stands for the period."""
        result = rehearse(spec, self.product, period, snapshot, self._previous, self.noise)
        self._previous = Earlier(period, result.carried)
        return result
