"""Temporal differencing over a whole series of the spec's own product.

The tables, statistics, sampling, history and cost are the spec's. The rows are made up, and favour the attacker:
nothing changes from period to period but the targets, each of which joins and leaves at times that the attacker knows.
Its secret is whether it exists at all. The attacker knows every other row, and so what each figure would truly be
either way. Comparing periods with each other takes away whatever bias the publisher's estimates have.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.linalg import hadamard

from veilpress.arrays import Floats, Integers
from veilpress.assess.attack.game import CELLS, AttackGame
from veilpress.assess.attack.scoring import Guesses, Outcome
from veilpress.assess.plan.simulation import is_flag, value_at
from veilpress.assess.series import RehearsedSeries
from veilpress.assess.truth import Truth
from veilpress.measure.noise import Noise
from veilpress.measure.rows import UNIT, Layout
from veilpress.products.tables.plan import TablePlan
from veilpress.progress import step_over
from veilpress.publish.result import Result

_GUESSES_WANTED = 300
"""With so many, a success of 95% passes a bound of 80% by more than chance can explain."""
_MOST_TARGETS_A_CELL = 16
_TINY = 1e-18
"""In place of a variance of 0, which exact figures have."""


@dataclass(frozen=True, eq=False)
class _Cohort:
    """Targets that come and go together, one in each of a table's filled cells."""

    plan: TablePlan
    cells: pd.DataFrame
    """The codes of each target's cell."""
    rows: pa.Table
    secret: NDArray[np.bool_]
    present: NDArray[np.bool_]
    """By period."""

    def figures(self, frame: pd.DataFrame) -> Floats:
        """Targets × statistics, from a table's rows. NaN where it has none."""
        keys = list(self.cells.columns)
        found = self.cells.merge(frame, "left", keys) if keys else frame.reindex([0])
        return np.asarray(found[self.plan.statistics].to_numpy(np.float64, na_value=np.nan))

    def published(self, result: Result) -> Floats:
        return self.figures(next(each for each in result.tables if each.name == self.plan.name).data.to_pandas())

    def true(self, *parts: pa.Table) -> Floats:
        return self.figures(Truth(self.plan, pa.concat_tables(parts)).values)


@dataclass(frozen=True, eq=False)
class _Seen:
    """Of one cohort in one period, each as targets × statistics."""

    without: Floats
    """The true figures if the cohort's targets do not exist."""
    shift: Floats
    """What each target would add to them."""
    exact: Floats
    shipped: Floats


def differencing_over_series(game: AttackGame, releases: int) -> Outcome:
    played = _SeriesGame(game, releases)
    seen = step_over("Temporal differencing over the whole series", played.release, range(releases))
    exact, shipped = [], []
    for cohort, own in zip(played.cohorts, zip(*seen, strict=True), strict=True):
        without, shift, true, published = np.array([list(vars(each).values()) for each in own]).swapaxes(0, 1)
        exact.append(Guesses(cohort.secret, _estimate(true - without, shift)))
        shipped.append(Guesses(cohort.secret, _estimate(published - without, shift)))
    story = (
        f"The product is released {releases} times as the spec has it, each release building on the one before. Each "
        "target joins and leaves at times that the attacker knows, and nothing else changes. The attacker compares "
        "the figures of the target's cell between the periods with it and those without."
    )
    measure = "whether a unit is in the series"
    against = Guesses.joined(exact), None, Guesses.joined(shipped)
    return Outcome("Whole series", story, measure, *against, game.loss_after(releases))


def _estimate(left: Floats, shift: Floats) -> Floats:
    """The multiple of each target's `shift` that fits what is `left` best. Both are periods × targets × statistics.

    It is weighted least squares with an intercept for each figure, so only differences between periods count.
    """
    shown = ~np.isnan(left + shift)
    periods = np.maximum(shown.sum(0), 1)
    left, shift = (np.where(shown, each - np.where(shown, each, 0).sum(0) / periods, 0) for each in (left, shift))
    fit, size = (left * shift).sum(0), (shift**2).sum(0)
    misfit = ((left - shift * fit / np.where(size > 0, size, 1)) ** 2).sum((0, 1)) / periods.sum(0)
    # A figure that never moves has no misfit either, and would drown the others.
    weight = np.where(left.any((0, 1)), 1 / np.maximum(misfit, _TINY), _TINY)
    known = size @ weight
    return np.asarray(fit @ weight / np.where(known > 0, known, np.nan))


class _SeriesGame:
    def __init__(self, game: AttackGame, releases: int) -> None:
        self._game, self._releases, self._spec = game, releases, game.source
        self._layout, self._series = Layout.of(self._spec, game.product), RehearsedSeries(game.product, Noise())
        self._sites = {
            name: game.random.permutation(size)[game.random.permutation(CELLS) % size]
            for name, size in self._layout.sizes.items()
        }
        """For each of the game's cells, a code in each dimension."""
        known = game.known_units
        # Ties are broken, since one unit more need not move a quantile that lies among them.
        self._others = self._rows(known.cell, 0.2 + 0.5 * known.value + 0.1 * game.random.random(len(known.cell)))

    @cached_property
    def cohorts(self) -> list[_Cohort]:
        product = self._game.settings
        return [cohort for name in product.tables for cohort in self._cohorts(TablePlan(self._spec, product, name))]

    def release(self, number: int) -> list[_Seen]:
        there = [each.rows.filter(each.secret & each.present[number]) for each in self.cohorts]
        period, rows = self._game.first_period.shifted(number), self._with_ids(number, there)
        result = self._series.release(self._spec, period, rows)
        seen, true = [], dict[str, Floats]()
        for place, cohort in enumerate(self.cohorts):
            if cohort.plan.name not in true:
                true[cohort.plan.name] = cohort.true(self._others, *there)
            actual = other = true[cohort.plan.name]
            if cohort.present[number]:
                others = (*there[:place], *there[place + 1 :])
                other = cohort.true(self._others, *others, cohort.rows.filter(~cohort.secret))
            exists = cohort.secret[:, None]
            without, beside = np.where(exists, other, actual), np.where(exists, actual, other)
            seen.append(_Seen(without, beside - without, actual, cohort.published(result)))
        return seen

    def _with_ids(self, number: int, targets: list[pa.Table]) -> pa.Table:
        """A target keeps its id. The others get new ones each period, so that none of them uses up an allowance."""
        rows = pa.concat_tables([self._others, *targets])
        if self._layout.row_is_unit:
            return rows
        first, own = (number + 1) * len(self._others), -1 - np.cumsum([0, *(len(each.rows) for each in self.cohorts)])
        ids = [first + np.arange(len(self._others))]
        for start, cohort in zip(own, self.cohorts, strict=False):
            ids.append(start - np.flatnonzero(cohort.secret & cohort.present[number]))
        return rows.append_column(UNIT, pa.array(np.concatenate(ids)))

    def _cohorts(self, plan: TablePlan) -> Iterator[_Cohort]:
        everywhere = Truth(plan, self._rows(np.arange(CELLS), np.ones(CELLS)))
        cells = everywhere.contributions.to_pandas().sort_values("unit").drop_duplicates("cell")
        rows, tables = everywhere.snapshot.take(cells["unit"].to_numpy()), len(self._game.settings.tables)
        wanted = min(math.ceil(_GUESSES_WANTED / tables / len(cells)), _MOST_TARGETS_A_CELL, self._releases // 2)
        for present in _walsh_functions(self._releases)[1 : wanted + 1]:
            yield _Cohort(plan, cells[everywhere.keys], rows, self._game.secret_bits(len(cells)), present)

    def _rows(self, site: Integers, position: Floats) -> pa.Table:
        """A unit of one row at each `site`, with its values at this `position` in their bounds, from 0 to 1."""
        columns = {name: pa.array(codes[site], pa.int32()) for name, codes in self._sites.items()}
        for further in (column for names in self._layout.several.values() for column in names[1:]):
            columns[further] = pa.nulls(len(site), pa.int32())
        for name in self._layout.bounds:
            measure = self._spec.measures[name]
            columns[name] = pa.array(np.rint(position) if is_flag(measure) else value_at(measure, position))
        return pa.table(columns or {"_row": site})


def _walsh_functions(periods: int) -> NDArray[np.bool_]:
    """Patterns of presence that hardly correlate, slowest first, since history smooths a quick one away."""
    matrix = hadamard(size := 1 << (periods - 1).bit_length())
    ordered = matrix[np.argsort((np.diff(matrix) != 0).sum(axis=1))]
    signs = np.resize([1, -1], (size, 1))  # Every other one starts by joining.
    return np.asarray((ordered * signs)[:, np.arange(periods) * size // periods] > 0)
