"""Rehearsing a product period after period, with all that one release hands on to the next."""

from dataclasses import dataclass, field
from fractions import Fraction

import pyarrow as pa

from veilpress.measure.noise import Noise
from veilpress.pipeline.rehearsal import SimulatedSpending, rehearse
from veilpress.products.kind import Earlier
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.base import MeasuredSpec


@dataclass
class RehearsedSeries:
    product: str
    noise: Noise
    spending: SimulatedSpending = field(default_factory=SimulatedSpending)
    """Products that draw on one allowance share it."""
    _previous: Earlier | None = None

    def release(self, spec: Spec, period: Period, snapshot: pa.Table) -> Result:
        """`spec` is as it stands for the period."""
        result = rehearse(spec, self.product, period, snapshot, self._previous, self.noise, spending=self.spending)
        self._previous = Earlier(period, result.carried)
        return result


def as_first_release(product: MeasuredSpec, snapshot: pa.Table) -> pa.Table:
    """The rows as an engine gets them. On the allowance they have the weights of units that have spent nothing."""
    share = product.cost.allowance
    return SimulatedSpending().weighted(snapshot, Fraction(share)) if share else snapshot
