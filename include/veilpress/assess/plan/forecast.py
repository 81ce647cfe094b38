"""A series of simulated releases, and its accuracy year by year."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain, groupby, product

import numpy as np
import pyarrow as pa

from veilpress.assess.plan.scoring import Score, pooled, published_cells, score
from veilpress.assess.plan.stand_in import StandIn
from veilpress.assess.plan.trials import Trial, TrialSetting, priced
from veilpress.assess.plan.turnover import DRIFT, SeenUnits, Turnover, modelled_extracts
from veilpress.assess.series import RehearsedSeries
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.assess.truth import Truth
from veilpress.pipeline.rehearsal import SimulatedSpending
from veilpress.products.tables.plan import TablePlan
from veilpress.progress import step_over
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec


@dataclass(frozen=True)
class Horizon:
    first: Period
    releases: int
    returning: float | None = None
    """As in `Turnover`. Without it, it is measured on the extracts, or else guessed."""
    drift: float = DRIFT

    @property
    def periods(self) -> list[Period]:
        return [self.first.shifted(number) for number in range(self.releases)]


@dataclass(frozen=True)
class ForecastYear:
    periods: Sequence[Period]
    trial: Trial
    """Of all the year's releases together."""
    dropped: dict[str, float | None]
    """By table: of the finest cells of one release, the share that the next lacks. None if there were none."""

    @property
    def name(self) -> str:
        return " to ".join(map(str, dict.fromkeys((self.periods[0], self.periods[-1]))))


@dataclass(frozen=True)
class Forecast:
    years: list[ForecastYear]
    extracts: int
    """How many of the first periods had an extract."""
    turnover: Turnover | None
    """Of the other periods, if there are any."""

    @property
    def periods(self) -> list[Period]:
        return [period for year in self.years for period in year.periods]


def forecast(
    spec: Spec, settings: Mapping[str, TrialSetting], stand_in: StandIn, horizon: Horizon, runs: int = 1
) -> dict[str, Forecast]:
    """For each product of `settings`. The series is run so many times, on the same rows and with other noise."""
    extracts = _Extracts(priced(spec, settings), stand_in, horizon)
    coming, a_year = iter(extracts), 12 // horizon.first.months
    spendings = [SimulatedSpending() for _ in range(runs)]
    series = {name: [RehearsedSeries(name, SimulatedNoise(), each) for each in spendings] for name in settings}
    unmeasured = [cost.allowance for name, cost in spec.costs.items() if cost.allowance and name not in settings]
    records = {name: _Record() for name in settings}

    def release(period: Period) -> None:
        then, snapshot = next(coming)
        for name, record in records.items():
            record.add(then, name, period, snapshot, series[name])
        for spending, share in product(spendings, unmeasured):  # The spec's other products use up the allowance too.
            spending.weighted(snapshot, Fraction(share))

    step_over("Simulating the series", release, horizon.periods)
    by_year = [list(numbers) for _, numbers in groupby(range(horizon.releases), lambda number: number // a_year)]
    return {
        name: Forecast([record.year(settings[name], each) for each in by_year], extracts.read, extracts.turnover)
        for name, record in records.items()
    }


@dataclass
class _Extracts:
    """Each period's rows, with the spec that they are coded by: first the extracts that exist, then the model's."""

    spec: Spec
    stand_in: StandIn
    horizon: Horizon
    read: int = 0
    turnover: Turnover | None = None

    def __iter__(self) -> Iterator[tuple[Spec, pa.Table]]:
        seen, horizon, spec, last = SeenUnits(), self.horizon, self.spec, self.stand_in.snapshot
        later = (self.stand_in.later(period) for period in horizon.periods[1:])
        for period, snapshot in zip(horizon.periods, chain([last], later), strict=True):
            if snapshot is None:
                break
            spec, last, self.read = self.spec.at(period), seen.numbered(snapshot), self.read + 1
            yield spec, last
        self.turnover = seen.turnover(spec, last, horizon.returning, horizon.drift)
        for modelled in modelled_extracts(spec, last, seen, self.turnover, np.random.default_rng(0)):
            yield spec, modelled


@dataclass
class _Record:
    """One product's scores, release by release."""

    periods: list[Period] = field(default_factory=list)
    scores: list[dict[str, Score]] = field(default_factory=list)
    drops: list[dict[str, tuple[int, int]]] = field(default_factory=list)
    """By table: the cells that dropped out, and those that could have."""
    _shown: dict[tuple[str, int], set[tuple[str, ...]]] = field(default_factory=dict)

    def add(self, spec: Spec, name: str, period: Period, rows: pa.Table, series: Sequence[RehearsedSeries]) -> None:
        settings, results = spec.products[name], [each.release(spec, period, rows) for each in series]
        assert isinstance(settings, TablesSpec)
        scores, drops = {}, {}
        for table in settings.tables:
            truth = Truth(TablePlan(spec, settings, table), rows)
            scores[table], dropped, before = score(truth, results, settings.min_units), 0, 0
            for run, result in enumerate(results):
                then, now = self._shown.get((table, run), set()), published_cells(truth, result)
                self._shown[table, run], dropped, before = now, dropped + len(then - now), before + len(then)
            drops[table] = dropped, before
        self.periods.append(period)
        self.scores.append(scores)
        self.drops.append(drops)

    def year(self, setting: TrialSetting, releases: Sequence[int]) -> ForecastYear:
        tables = self.scores[0]
        scores = {table: pooled([self.scores[each][table] for each in releases]) for table in tables}
        drops = {table: np.sum([self.drops[each][table] for each in releases], axis=0) for table in tables}
        dropped = {table: float(gone / before) if before else None for table, (gone, before) in drops.items()}
        return ForecastYear([self.periods[each] for each in releases], Trial(setting, scores), dropped)
