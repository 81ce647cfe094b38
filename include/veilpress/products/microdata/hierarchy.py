"""The ways in which one column can be generalised, and what each loses.

A value's loss runs from 0 for itself to 1 for `*`. It is the share of the column's other codes that it can no longer
be told from, or for numbers the share of the bounds that its range covers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.arrays import Floats, Integers
from veilpress.products.microdata.grouping import examples, numbered

ANY = "*"

Lineage = tuple[str | None, ...]
"""A value and then its ever coarser generalisations. None stands for a missing value."""


@dataclass(frozen=True)
class Generalised:
    """One column as it would be released."""

    labels: pa.Array
    losses: Floats


@dataclass(frozen=True)
class Hierarchy:
    """A tree, by level and leaf. The leaves under any node are adjacent, and the last level is `*`."""

    nodes: Integers
    losses: Floats
    labels: tuple[pa.Array, ...]
    """By level and node."""
    numbers: Floats | None = None
    """For a measure, the leaves' values in order. A missing one is NaN, and comes last."""
    span: float = 1.0

    @cached_property
    def height(self) -> int:
        return len(self.nodes)

    def at(self, level: int, leaves: Integers) -> Generalised:
        return Generalised(self.labels[level].take(self.nodes[level, leaves]), self.losses[level, leaves])

    def meeting(self, low: Integers, high: Integers) -> Integers:
        """The lowest level at which two leaves have one node."""
        return np.asarray(sum(nodes[low] != nodes[high] for nodes in self.nodes), np.int64)

    def loss(self, low: Integers, high: Integers) -> Floats:
        """What is lost by the tightest label that covers the leaves from `low` to `high`."""
        if self.numbers is None:
            return self.losses[self.meeting(low, high), low]
        return np.where(low == high, 0, np.nan_to_num((self.numbers[high] - self.numbers[low]) / self.span, nan=1))

    def covering(self, low: Integers, high: Integers) -> Generalised:
        if self.numbers is None:
            level, starts = self.meeting(low, high), np.cumsum([0, *map(len, self.labels)])
            labels = pa.concat_arrays(self.labels).take(starts[level] + self.nodes[level, low])
        else:
            lowest, highest = self.labels[0].take(low), self.labels[0].take(high)
            ranges = pc.binary_join_element_wise("[", lowest, ", ", highest, "]", "").fill_null(ANY)
            labels = pc.if_else(low == high, lowest, ranges)
        return Generalised(labels, self.loss(low, high))


@dataclass(frozen=True)
class QuasiIdentifier:
    hierarchy: Hierarchy
    leaves: Integers
    """For each row."""


def of_codes(lineages: Sequence[Lineage], positions: Integers) -> QuasiIdentifier:
    """Rows that each have a position among lineages. Those must make a tree, and may repeat."""
    leaves = sorted(set(lineages), key=lambda lineage: [label or "" for label in reversed(lineage)])
    levels = [pa.array(labels, pa.string()) for labels in zip(*leaves, strict=True)]
    if levels[-1].unique().to_pylist() != [ANY]:
        levels.append(pa.repeat(ANY, len(leaves)))
    nodes = np.array([numbered(labels) for labels in levels])
    losses = np.array([np.bincount(level)[level] - 1 for level in nodes]) / max(len(leaves) - 1, 1)
    labels = tuple(labels.take(examples(level)) for labels, level in zip(levels, nodes, strict=True))
    places = {lineage: place for place, lineage in enumerate(leaves)}
    found = np.array([places[lineage] for lineage in lineages])
    return QuasiIdentifier(Hierarchy(nodes, losses, labels), found[positions])


def of_numbers(values: Floats, span: float, widths: Sequence[float]) -> QuasiIdentifier:
    """Bands start at multiples of their width, and each width is a multiple of the one before."""
    numbers, leaves = np.unique(values + 0.0, return_inverse=True)
    missing = np.isnan(numbers)
    nodes, losses = [np.arange(len(numbers))], [np.zeros(len(numbers))]
    labels = [pa.array(numbers, mask=missing).cast(pa.string())]
    steps, finer = numbers, 1.0
    for width in widths:
        # Each band comes from the finer one, so that rounding cannot break the tree. 0.3 / 0.1 must give 3.
        steps, finer = np.floor(np.round(steps * finer / width, 9)), width
        bands, level = np.unique(steps, return_inverse=True)
        nodes.append(level)
        losses.append(np.where(missing, 0, min(width / span, 1)))
        labels.append(pa.array([_band(band, width) for band in bands], pa.string()))
    nodes.append(np.zeros(len(numbers), np.int64))
    losses.append(np.ones(len(numbers)))
    labels.append(pa.array([ANY]))
    return QuasiIdentifier(Hierarchy(np.array(nodes), np.array(losses), tuple(labels), numbers, span), leaves)


def round_widths(span: float) -> list[float]:
    """Four widths from the series 1, 5, 10, 50 that cut the bounds into two bands or more."""
    power = int(np.floor(np.log10(span)))
    series = [float(f"{digit}e{exponent}") for exponent in range(power - 3, power + 1) for digit in (1, 5)]
    return [width for width in series if width <= span / 2][-4:]


def _band(step: float, width: float) -> str | None:
    if np.isnan(step):
        return None
    start, end = ((int(step) + side) * Decimal(str(width)) for side in (0, 1))
    return f"[{start.normalize():f}, {end.normalize():f})"
