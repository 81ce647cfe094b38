"""Producers: the one interface through which the steps make a release, whatever its kind."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from veilpress.arrays import pack
from veilpress.charge.cost import Cost
from veilpress.charge.events import Charge
from veilpress.engines.choosing import Shared, open_engine
from veilpress.errors import LedgerError
from veilpress.home import Home
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import StoredRounds
from veilpress.measure.rows import Engine, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import UnitWeights
from veilpress.pipeline.kinds import kind_class, measured_kind
from veilpress.pipeline.measurements import carried_key, measurement_key, sampling_secret_key
from veilpress.products.kind import Earlier, Kind
from veilpress.progress import follow
from veilpress.publish.frozen import freeze
from veilpress.publish.result import Audience, Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.microdata import MicrodataSpec
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.arrays import read_arrays

if TYPE_CHECKING:
    from veilpress.products.microdata.kind import Microdata

Weights = Callable[[], UnitWeights] | None
"""For a release on the allowance, what reads each row's weight. A replay of stored rounds does not call it."""


@dataclass(frozen=True)
class Producer(ABC):
    """What makes one release. The methods are in the order in which the steps call them."""

    home: Home
    spec: Spec
    release: ReleaseId

    outside_promise: ClassVar[bool]
    """Whether the release is not differentially private."""
    needs_one_file: ClassVar[bool]
    """Whether the rows must be on one machine, whatever the spec's engine."""

    @property
    @abstractmethod
    def audience(self) -> Audience: ...

    @abstractmethod
    def check(self) -> None:
        """Raise a UsageError for all that is wrong whatever the rows."""

    @abstractmethod
    def cost(self) -> Cost: ...

    def periods_used(self) -> tuple[Period, ...]:
        """The earlier periods whose published figures the release adds to its own."""
        return ()

    @abstractmethod
    def read_history(self, previous: ReleaseId | None) -> None:
        """Raise a LedgerError unless what the release would use of an earlier one can be read."""

    @abstractmethod
    def vet(self, snapshot: Path) -> None:
        """Raise an ExtractError if these rows cannot be released. It comes before the ledger records anything."""

    @abstractmethod
    def measure(self, charge: Charge, snapshot: Callable[[], Path], scratch: str, weights: Weights) -> None:
        """Store all that the release needs of the rows. `scratch` is a folder of the private store for an engine."""

    @abstractmethod
    def estimate(self, charge: Charge) -> None:
        """Freeze the release's files, from what `measure` stored."""


class MeasuredProducer(Producer):
    """The producer of a differentially private kind, whose planner and estimator get noisy values and no rows."""

    outside_promise = False
    needs_one_file = False

    @property
    def audience(self) -> Audience:
        return kind_class(self.spec, self.release.product).audience

    def check(self) -> None:
        self.kind().check()

    def cost(self) -> Cost:
        return self.kind().cost()

    def periods_used(self) -> tuple[Period, ...]:
        return self.kind().periods_used()

    def read_history(self, previous: ReleaseId | None) -> None:
        if previous:
            way_out = (
                "Nothing was charged. Restore it from a back-up, or delete it: the release then goes without history."
            )
            read_arrays(self.home.private, carried_key(previous), way_out)
            self.kind(previous).check()

    def vet(self, snapshot: Path) -> None:
        """Any valid rows will do. A refusal on other grounds would say something about them."""

    def measure(self, charge: Charge, snapshot: Callable[[], Path], scratch: str, weights: Weights) -> None:
        kind, private = self._as_charged(charge), self.home.private
        with ExitStack() as stack:

            @cache
            def engine() -> Engine:
                sampling_key = SamplingKey(private.settle(sampling_secret_key(self.release), secrets.token_bytes(32)))
                layout = Layout.of(self.spec, self.release.product)
                of_rows = weights() if weights else None
                shared = Shared(self.home.places["private"], scratch)
                return stack.enter_context(
                    open_engine(self.spec, snapshot(), layout, kind.product.sample, sampling_key, shared, of_rows)
                )

            rounds = StoredRounds(self.release, private, self.home.ledger)
            measurer = TrustedMeasurer(charge.cost, engine, rounds, Noise(), self.release.revision)
            if charge.cost.rho:  # What the rounds cost follows from the plan and from noisy values alone.
                follow(lambda: float(1 - measurer.rho_left / charge.cost.rho))
            private.create(measurement_key(self.release), pack(measurer.run(kind.plan)))

    def estimate(self, charge: Charge) -> None:
        private, result = self.home.private, self.result(charge)
        if result.carried:
            private.create(carried_key(self.release), pack(result.carried))
        freeze(private, self.spec, self.release, self.audience, result)

    def result(self, charge: Charge) -> Result:
        way_out = "Delete it and run the release again, which makes it from the stored rounds at no cost."
        measurement = read_arrays(self.home.private, key := measurement_key(self.release), way_out)
        if measurement is None:
            raise LedgerError(f"{self.home.private.url(key)} is gone. Restore it from a back-up.")
        return self._with_links(self._as_charged(charge, charge.uses).estimate(measurement), charge)

    def _with_links(self, result: Result, charge: Charge) -> Result:
        """Whatever the kind, readers are told what a linked column means and which periods it read."""
        linked = self.spec.linked([self.release.product])
        if not linked:
            return result
        meanings = linked.meanings(self.release.period)
        facts = {"linked_columns": meanings, "also_reads": list(map(str, charge.also_reads))}
        sentences = (f"{self.spec.title_of(name)}: {meaning}" for name, meaning in meanings.items())
        method = {**result.method, **facts, "cut_short": linked.is_cut_short}
        return replace(result, summary=" ".join([result.summary, *sentences]), method=method)

    def kind(self, previous: ReleaseId | None = None, uses: Sequence[ReleaseId] = ()) -> Kind[Any]:
        """Of the releases that it `uses`, any that was withdrawn or lost since the charge is left out."""
        standing = (each for each in uses if self.home.ledger.withdrawal(each) is None)
        others = tuple(self._earlier(each) for each in standing if self.home.private.exists(carried_key(each)))
        earlier = self._earlier(previous) if previous else None
        return measured_kind(self.spec, self.release.product, self.release.period, earlier, others)

    def _as_charged(self, charge: Charge, uses: Sequence[ReleaseId] = ()) -> Kind[Any]:
        return replace(self.kind(charge.previous, uses), charged=charge.cost)

    def _earlier(self, previous: ReleaseId) -> Earlier:
        way_out = f"Restore it from a back-up, or pay for --revision {self.release.revision + 1}."
        carried = read_arrays(self.home.private, carried_key(previous), way_out)
        if carried is None:
            raise LedgerError(
                f"{self.release} builds on {self.home.private.url(carried_key(previous))}, which is gone. {way_out}"
            )
        return Earlier(previous.period, carried, previous.revision)


class _MicrodataProducer(Producer):
    """The producer of the one kind that hands on rows. It costs nothing and is never public."""

    outside_promise = True
    needs_one_file = True

    @property
    def audience(self) -> Audience:
        return "restricted"

    def check(self) -> None:
        self._kind().check()

    def cost(self) -> Cost:
        return Cost()

    def read_history(self, previous: ReleaseId | None) -> None:
        """`vet` reads what the recipient was given before."""

    def vet(self, snapshot: Path) -> None:
        self._kind().vet(snapshot)

    def measure(self, charge: Charge, snapshot: Callable[[], Path], scratch: str, weights: Weights) -> None:
        freeze(self.home.private, self.spec, self.release, self.audience, self._kind().anonymise(snapshot()))

    def estimate(self, charge: Charge) -> None:
        """The anonymised rows are the release, so `measure` has frozen it."""

    def _kind(self) -> "Microdata":
        from veilpress.products.microdata.kind import Microdata

        return Microdata(self.spec, self.release, self.home)


def producer_of(home: Home, spec: Spec, release: ReleaseId) -> Producer:
    hands_on_rows = isinstance(spec.products[release.product], MicrodataSpec)
    return (_MicrodataProducer if hands_on_rows else MeasuredProducer)(home, spec, release)
