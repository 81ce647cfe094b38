"""Each aggregate's rounds, and its estimate with a 90% interval. All of it is a function of noisy values."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.protocol import Measurer, Noisy
from veilpress.mechanisms.query.relation import Cells, ListedCells, Relation
from veilpress.mechanisms.tallies import (
    Bins,
    Categories,
    Clipped,
    Count,
    Deviations,
    Lengths,
    Presence,
    QueryGroups,
    Tally,
    Top,
    Total,
)
from veilpress.products.query.statement import Aggregate

BINS = 16
_LENGTHS: Floats = np.exp2(np.arange(-8.0, 21))
"""The upper ends of the classes in which units' lengths are counted."""
_FOR_CLIP = Fraction(1, 5)
_FOR_CENTRE = Fraction(1, 10)
_HARM_OF_REWEIGHTING = 0.1
FOR_FIRST_BINS = Fraction(1, 3)


@dataclass(frozen=True)
class Estimates:
    """An aggregate's value and 90% interval in each cell."""

    value: Floats
    low: Floats
    high: Floats
    clip: float = math.nan
    lost: float = 0.0
    """About what share of all that units proposed lay beyond the clip."""


@dataclass(frozen=True)
class Statistic:
    """The planner and estimator of one aggregate."""

    aggregate: Aggregate
    relation: Relation
    cells: Cells
    spend: Spend
    max_rows: int | None

    @property
    def scale(self) -> float:
        """The most that one row adds to a sum."""
        return max(map(abs, self.aggregate.bounds))

    def clip_for(self, rows: int) -> float:
        """The greatest length that a unit with this many rows can have."""
        power = 1 / self.spend.norm
        if self.aggregate.function == "units":
            return float(min(rows, self.cells.size) ** power)
        return float(rows * (2**power if self.aggregate.function == "avg" else 1))

    @property
    def fixed_clip(self) -> float | None:
        if self.aggregate.function == "units" and self.cells.size == 1:
            return 1.0
        return None if self.max_rows is None else self.clip_for(self.max_rows)

    @property
    def main(self) -> Spend:
        """What is left for the figure itself."""
        if self.fixed_clip:
            return self.spend
        return self.spend * (1 - _FOR_CLIP - _FOR_CENTRE * (self.aggregate.function == "avg"))

    def measure(self, measurer: Measurer) -> Estimates:
        tally, clip, lost, at_most = self._tally(), self.fixed_clip, 0.0, 0.0
        if clip is None:
            tally = self._centred(measurer, tally) if isinstance(tally, Deviations) else tally
            lengths = measurer.ask(Lengths(tally=tally, edges=_LENGTHS[:-1], spend=self.spend * _FOR_CLIP))
            clip, lost, at_most = self._choose_clip(lengths)
        if isinstance(tally, Categories):
            picked = measurer.ask(Top(tally=tally, spend=self.main, clip=clip)).astype(np.float64)
            figures = Estimates(picked, picked, picked)
        elif self.aggregate.function == "quantile":
            figures = self._quantile(measurer, clip)
        else:
            noisy = measurer.ask(Clipped(tally=tally, spend=self.main, clip=clip))
            margin = self.main.margin * clip
            if isinstance(tally, Deviations):
                figures = self._mean(tally, noisy.values, margin, at_most)
            else:
                figures = self._total(noisy.values[:, 0], margin, at_most)
        return replace(figures, clip=clip, lost=lost)

    def _tally(self) -> Tally:
        (low, high), groups = self.aggregate.bounds, QueryGroups(self.relation, self.cells, self.aggregate.value)
        match self.aggregate.function:
            case "units":
                return Presence(groups)
            case "sum":
                return Total(groups, self.scale)
            case "avg":
                return Deviations(groups, (low + high) / 2, (high - low) / 2)
            case "mode":
                return Categories(groups, len(self.aggregate.categories))
        return Count(groups)

    def _bins(self, cells: Cells, edges: Floats) -> Bins:
        """With a value on an edge in the bin above."""
        return Bins(QueryGroups(self.relation, cells, self.aggregate.value), np.nextafter(edges, -np.inf))

    def _centred(self, measurer: Measurer, tally: Deviations) -> Deviations:
        """Values are mostly far closer together than their bounds, and a mean's noise follows the radius."""
        low, high = self.aggregate.bounds
        edges = (np.geomspace if self.aggregate.log else np.linspace)(low, high, BINS + 1)
        whole = self._bins(ListedCells((), ()), edges[None, 1:-1])
        noisy = measurer.ask(Clipped(tally=whole, spend=self.spend * _FOR_CENTRE, clip=1.0))
        weights, middles = noisy.values[0] * (noisy.values[0] > 3 * noisy.sd), (edges[1:] + edges[:-1]) / 2
        if weights.sum() < 30 * noisy.sd:
            return tally
        centre = float(np.average(middles, weights=weights))
        spread = math.sqrt(np.average((middles - centre) ** 2 + np.diff(edges) ** 2 / 12, weights=weights))
        return replace(tally, centre=centre, spread=min(2 * spread, float(tally.spread)))

    def _choose_clip(self, lengths: Noisy) -> tuple[float, float, float]:
        """The clip with the least error, the share that it loses, and a generous ratio of what is lost to what is kept.

        The longest units are too few to stand out of the noise, so their number is carried on from the last class
        that does, halving with each class.
        """
        units, floor = lengths.values, lengths.sd * (5 if self.spend.pure else 2.5)
        # Noise in one empty class far out would ruin the answer, so a class must be beyond doubt or next to another.
        seen = np.flatnonzero(units > 2.6 * floor)
        top = int(seen[-1]) if len(seen) else int(np.searchsorted(_LENGTHS, 1))
        while top + 1 < len(units) and units[top + 1] > floor:
            top += 1
        beyond = np.arange(len(units)) - top
        tail = min(max(units[top], floor), 3 * floor) * 0.5 ** beyond.clip(0) * (beyond <= 4)
        counts = np.where(beyond <= 0, units * (units > floor), np.minimum(tail, units + 2 * lengths.sd).clip(0))
        clips = _LENGTHS[max(top - 10, 0) if len(seen) else top :]
        typical = 0.75 * _LENGTHS
        if self.aggregate.function == "units":
            longest = self.clip_for(self.cells.size)
            clips, typical = clips.clip(1, longest), typical.clip(max=longest)
        excess = (typical - clips[:, None]).clip(0)
        lost, whole = excess @ counts, counts @ typical + 1e-9
        # What a total loses is all error. A mean or a rank moves only as far as large units differ from the rest.
        harm = 1 if self.aggregate.function in ("count", "units", "sum") else _HARM_OF_REWEIGHTING
        error = np.hypot(harm * lost / self.cells.size, self.main.sd * clips)
        best = int(np.argmin(np.where(lost <= whole / 2, error, np.inf)))
        surely_lost = excess[best, : top + 1] @ counts[: top + 1]
        return float(clips[best]), float(surely_lost / whole), float(2 * lost[best] / (whole - lost[best]))

    def _total(self, totals: Floats, margin: float, lost: float) -> Estimates:
        """Clipping draws a total towards 0, so the interval reaches further on the other side."""
        is_sum = self.aggregate.function == "sum"
        ends = totals - margin + lost * totals.clip(max=0), totals + margin + lost * totals.clip(0)
        low, high = self.aggregate.bounds
        possible = (-math.inf if is_sum and low < 0 else 0, 0 if is_sum and high <= 0 else math.inf)
        value, lower, upper = ((each * (self.scale if is_sum else 1)).clip(*possible) for each in (totals, *ends))
        return Estimates(value, lower, upper) if is_sum else Estimates(value.round(), np.floor(lower), np.ceil(upper))

    def _mean(self, tally: Deviations, totals: Floats, margin: float, lost: float) -> Estimates:
        """Fieller's interval for a ratio, widened for reweighting. A count that could be 0 leaves only the bounds."""
        count, total = totals.T
        known = count > margin
        with np.errstate(all="ignore"):
            room = count**2 - margin**2
            reach = np.hypot(margin * np.sqrt(total**2 + room), room * _HARM_OF_REWEIGHTING * min(lost, 1))
            ratios = total / count, (count * total - reach) / room, (count * total + reach) / room
        value, low, high = (
            (tally.centre + float(tally.spread) * np.where(known, ratio, otherwise)).clip(*self.aggregate.bounds)
            for ratio, otherwise in zip(ratios, (np.nan, -np.inf, np.inf), strict=True)
        )
        return Estimates(value, low, high)

    def _quantile(self, measurer: Measurer, clip: float) -> Estimates:
        """A histogram over the bounds, then a finer one over the stretch where each cell's quantile can still be."""
        aggregate, size = self.aggregate, self.cells.size
        forth, back = (np.log, np.exp) if aggregate.log else (np.asarray, np.asarray)
        least, most = (np.full(size, forth(end)) for end in aggregate.bounds)
        low, high = least, most
        for share, caution in ((FOR_FIRST_BINS, 1.5), (1 - FOR_FIRST_BINS, 1.0)):
            spend, edges = self.main * share, np.linspace(low, high, BINS - 1, axis=1)
            tally = self._bins(self.cells, back(edges))
            counts = measurer.ask(Clipped(tally=tally, spend=spend, clip=clip)).values
            edges = np.column_stack([least, edges, most])
            value, low, high = _crossing(counts, edges, aggregate.share, caution * spend.margin * clip)
        known = counts.sum(axis=1) > spend.margin * clip * math.sqrt(BINS)
        figures = np.where(known, value, np.nan), np.where(known, low, least), np.where(known, high, most)
        value, low, high = (back(each).clip(*aggregate.bounds) for each in figures)
        return Estimates(value, low, high)


def _crossing(counts: Floats, edges: Floats, share: float, margin: float) -> tuple[Floats, Floats, Floats]:
    """Where the rows below reach their share, between the edges that are clearly short of it and clearly past it."""
    cell, below = np.arange(len(counts)), np.arange(BINS + 1)
    surplus = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0))) - share * counts.sum(axis=1, keepdims=True)
    noise = margin * np.sqrt(below * (1 - share) ** 2 + (BINS - below) * share**2)
    surplus = np.sort(surplus, axis=1)  # The true ones rise, and sorting brings noisy ones no further from them.

    def last(flags: np.typing.NDArray[np.bool_]) -> np.typing.NDArray[np.int64]:
        return np.asarray((flags.sum(axis=1) - 1).clip(0, BINS - 1), np.int64)

    at = last(surplus < 0)
    part = (-surplus[cell, at] / np.maximum(surplus[cell, at + 1] - surplus[cell, at], 1e-12)).clip(0, 1)
    value = edges[cell, at] + part * (edges[cell, at + 1] - edges[cell, at])
    return value, edges[cell, last(surplus < -noise)], edges[cell, last(surplus < noise) + 1]
