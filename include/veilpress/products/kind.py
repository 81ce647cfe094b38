"""How a kind of product plugs into the one path."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from veilpress.arrays import Arrays
from veilpress.charge.cost import Cost
from veilpress.charge.pricing import cost_of
from veilpress.mechanisms.protocol import Measurer
from veilpress.publish.result import Audience, Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.base import MeasuredSpec

P = TypeVar("P", bound=MeasuredSpec)


@dataclass(frozen=True)
class Earlier:
    """What a published release of an earlier period passed on. It is noisy, so using it is free."""

    period: Period
    carried: Arrays
    revision: int = 1

    @property
    def name(self) -> str:
        """For readers."""
        return str(self.period) + f" (revision {self.revision})" * (self.revision > 1)


@dataclass(frozen=True)
class Kind(ABC, Generic[P]):
    """One product for one period. Apart from the answers that `plan` gets, each method depends on the fields alone."""

    spec: Spec
    product: P
    period: Period
    previous: Earlier | None = None
    others: tuple[Earlier, ...] = ()
    """Of the `periods_used`, those that have a release."""
    charged: Cost | None = None
    """What the release was charged, once it has been."""

    audience: ClassVar[Audience] = "public"

    def check(self) -> None:
        """Raise a UsageError for all that would otherwise fail after the charge."""

    def periods_used(self) -> tuple[Period, ...]:
        """The earlier periods whose figures `estimate` adds to its own."""
        return ()

    def cost(self) -> Cost:
        """A cost that depends on the account is as it was charged, and until then as on a new account."""
        if self.charged and self.product.cost.is_relative:
            return self.charged
        return cost_of(self.product.cost, self.spec.budget)

    @abstractmethod
    def plan(self, measurer: Measurer) -> Arrays:
        """Ask for rounds, and return the measurement. The same answers must lead to the same requests."""

    @abstractmethod
    def estimate(self, measurement: Arrays) -> Result: ...
