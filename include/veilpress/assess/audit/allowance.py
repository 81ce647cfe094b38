"""Following hostile units through a whole series on the allowance, and adding up what each release gives away of them.

Two histories of extracts, one with those units and one without, each have a real ledger and a real spending record. The
first is measured with real noise, and the other is asked the same requests. A draw whose totals lie d apart, under
noise of scale σ, costs the unit d² / 2σ². That is worked out from the totals, and takes no weight on trust.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from veilpress.assess.audit.findings import Check
from veilpress.assess.audit.neighbours import Neighbours
from veilpress.assess.audit.replaying import Pair
from veilpress.assess.scratch_home import scratch_home
from veilpress.assess.transcript import repeat, transcribe
from veilpress.charge.cost import Cost
from veilpress.charge.pricing import allowance_of, cost_of
from veilpress.engines.memory import MemoryEngine
from veilpress.engines.sharding import with_weights
from veilpress.errors import VeilpressError
from veilpress.home import Home
from veilpress.measure.rows import UNIT, WEIGHT
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import STEPS
from veilpress.mechanisms.individual import Individual
from veilpress.pipeline.kinds import measured_kind
from veilpress.pipeline.run import Run, protected_unit
from veilpress.products.kind import Earlier
from veilpress.spec.budget import ALLOWANCE_LASTS, CostSpec
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spending import turns

_NAME = "Allowance"
_FOLLOWED_ID = 10**9
_REPLACED = 4
"""One in so many of the ordinary units gives way to a new one each period, so that they have all kinds of weight."""
_ROUNDING = 1 + 1e-9
"""Losses are added up as floats."""


@dataclass
class _Followed:
    what: str
    rows: pa.Table
    releases: range
    """The numbers of those that it is in."""
    on_allowance: float = 0.0
    ordinary: float = 0.0
    permitted: float = 0.0
    """The loss on the allowance that its weights would have let it reach."""
    charged: float = 0.0
    """The ordinary charges of its releases."""
    beyond_weight: float = 0.0
    """The furthest that it moved a round on the allowance, less its weight, as a share of the full bound."""

    def add(self, pair: Pair, charge: Cost, weight: float) -> None:
        self.charged += float(charge.rho)
        self.permitted += float(charge.individual) * weight**2
        for asked, shares in zip(pair.without.rounds, pair.moved(), strict=True):
            loss = sum(share**2 * float(draw.rho) for draw, share in zip(asked.draws, shares, strict=True))
            if isinstance(asked.request, Individual):
                self.on_allowance += loss
                self.beyond_weight = max(self.beyond_weight, max(shares, default=0) - weight)
            else:
                self.ordinary += loss

    def faults(self, allowance: float) -> Iterator[str]:
        """A giant need not reach its bound in every round, so its weights are checked as well as its loss."""
        if self.on_allowance > allowance * _ROUNDING or self.ordinary > self.charged * _ROUNDING:
            yield self.loss(allowance)
        if self.beyond_weight > _ROUNDING - 1:
            yield f"{self.what} moved the totals further than its weight allows"
        if self.permitted > allowance * _ROUNDING:
            yield f"{self.what} had weights that cost ρ {self.permitted:.3g}, on an allowance of {allowance:.3g}"

    def loss(self, allowance: float) -> str:
        return (
            f"{self.what} lost ρ {self.on_allowance:.3g} on an allowance of {allowance:.3g}, and {self.ordinary:.3g} "
            f"on ordinary charges of {self.charged:.3g}"
        )


def allowance_check(spec: Spec, product: str, period: Period, most_releases: int, units: int) -> Check:
    """The series ends before `period`. If it would leave some of the allowance unopened, each release takes more."""
    releases = min(most_releases, ALLOWANCE_LASTS // Fraction(spec.costs[product].allowance or 1))
    spec, followed = _paced(spec, product, releases), list(_followed(spec, product, releases))
    try:
        with scratch_home() as home, scratch_home() as other_home:
            _follow(spec, product, period.shifted(-releases - 1), units, followed, (home, other_home))
            allowance = float(home.ledger.allowance(spec.budget.account) or 0)
    except VeilpressError as error:
        return Check(_NAME, False, f"The series could not be measured: {error}")
    if not followed[0].on_allowance:
        return Check(_NAME, False, "No round on the allowance was moved, so nothing was shown.")
    faults = [fault for unit in followed for fault in unit.faults(allowance)]
    found = "; ".join(faults) or followed[0].loss(allowance)
    return Check(_NAME, not faults, f"Over {releases} releases, {found}.")


def _follow(
    spec: Spec, product: str, first: Period, units: int, followed: list[_Followed], homes: tuple[Home, Home]
) -> None:
    previous = None
    for number in followed[0].releases:
        kind, neighbours = (
            measured_kind(spec, product, first.shifted(number), previous),
            Neighbours(spec, product, number),
        )
        others = neighbours.ordinary(units)
        others = others.set_column(0, UNIT, pc.add(others[UNIT], number * units // _REPLACED))
        present = [unit for unit in followed if number in unit.releases]
        runs = [Run.of(home, spec, str(kind.period)) for home in homes]
        rows = _weighted(runs[0], product, pa.concat_tables([others, *(unit.rows for unit in present)]))
        # Each neighbour has one unit less, from the end, so the other rows meet the same sample. The last is the
        # other history itself: a weight that depended on a followed unit would show there.
        tables, end = [], len(rows)
        for unit in reversed(present):
            tables.append(rows[:end])
            end -= len(unit.rows)
        tables.append(_weighted(runs[1], product, others))
        key = SamplingKey(hashlib.sha256(number.to_bytes(8)).digest())
        engines = [MemoryEngine(table, neighbours.layout, kind.product.sample, key) for table in tables]
        beside = recorded = transcribe(kind, engines[0])
        for unit, table, engine in zip(reversed(present), tables, engines[1:], strict=False):
            without = repeat(recorded, kind.cost(), engine)
            unit.add(Pair(unit.what, without, beside), runs[0].charge(product).cost, table[WEIGHT][-1].as_py() / STEPS)
            beside = without
        previous = Earlier(kind.period, kind.estimate(recorded.measurement).carried)


def _weighted(run: Run, product: str, rows: pa.Table) -> pa.Table:
    """Charge the release and take its turn, as its steps do, and give the rows the weights that were paid for."""
    home, path = run.home, run.home.folder / "snapshot.parquet"
    pq.write_table(rows, path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    charge = home.ledger.charge(run.request(product, digest, digest))
    turn = turns.take_turn(home, charge, protected_unit(run.spec), lambda: path)
    return with_weights(rows, turns.weights_of(home, charge.account, turn))


def _followed(spec: Spec, product: str, releases: int) -> Iterator[_Followed]:
    """The first is in every release. Each is a giant, so that it moves the totals as far as its weight lets it."""
    top, _, everywhere, *_ = (rows for _, rows in Neighbours(spec, product, 0).hostile(_FOLLOWED_ID))
    yield _Followed("a giant that is in all of them", everywhere, range(releases))
    yield _Followed("a giant that is in every second one", top, range(0, releases, 2))
    late = everywhere.set_column(0, UNIT, pa.repeat(_FOLLOWED_ID - 1, len(everywhere)))
    yield _Followed("a giant that is in the second half", late, range(releases // 2, releases))


def _paced(spec: Spec, product: str, releases: int) -> Spec:
    """The product alone, with its allowance spread over so many releases, under a cap that is never in the way."""
    settings, part = spec.products[product], ALLOWANCE_LASTS / releases
    rho, allowance = cost_of(spec.costs[product], spec.budget).rho, allowance_of(spec.budget)
    share = min(Context(4, ROUND_FLOOR).divide(part.numerator, part.denominator), Decimal(1))
    caps = [{"epsilon": 10**12, "delta": 1e-6}]
    return spec.changed(
        budget={"account": "nobody", "caps": caps, "allowance": {"rho": float(allowance or 0)}},
        products={
            product: settings.model_copy(update={"cost": CostSpec(rho=Decimal(str(float(rho))), allowance=share)})
        },
    )
