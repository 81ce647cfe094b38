"""Mondrian (LeFevre, DeWitt and Ramakrishnan, 2006): cut the rows into classes for as long as every piece passes.

Each round tries one cut in every class that is still open, along its widest untried column. Numbers are cut at the
median, and codes into the children of their common node. Children that would fail stay together under that node, so one
rare code does not block the cut. No step depends on the order of the rows.
"""

from collections.abc import Sequence

import numpy as np

from veilpress.arrays import Integers
from veilpress.products.microdata.grouping import examples, extent, group
from veilpress.products.microdata.hierarchy import Generalised, Hierarchy, QuasiIdentifier
from veilpress.products.microdata.requirements import Records, Requirements

_REST = 0


def partition(columns: Sequence[QuasiIdentifier], records: Records, requirements: Requirements) -> list[Generalised]:
    trees = [column.hierarchy for column in columns]
    lows = highs = [column.leaves for column in columns]
    if requirements.linked and (units := records.units) is not None:
        # Rows that a pseudonym ties together move together, so that each unit is in one class.
        ranges = [_range(units, leaves, leaves) for leaves in lows]
        lows, highs = [low[units] for low, _ in ranges], [high[units] for _, high in ranges]

    classes = _cut(trees, lows, highs, records, requirements)
    covers = (tree.covering(*_range(classes, low, high)) for tree, low, high in zip(trees, lows, highs, strict=True))
    return [Generalised(cover.labels.take(classes), cover.losses[classes]) for cover in covers]


def _cut(
    trees: list[Hierarchy], lows: list[Integers], highs: list[Integers], release: Records, requirements: Requirements
) -> Integers:
    final = np.zeros(len(release), np.int64)
    rows, classes = np.arange(len(release)), np.zeros(len(release), np.int64)
    tried = np.zeros((len(trees), 1), np.bool_)
    closed = 0
    while len(rows):
        ranges = [_range(classes, low[rows], high[rows]) for low, high in zip(lows, highs, strict=True)]
        widths = np.where(tried, 0, [tree.loss(*ends) for tree, ends in zip(trees, ranges, strict=True)])
        done = (widths.max(axis=0) == 0) | (np.bincount(classes) < 2 * max(requirements.k, requirements.l))
        leaving = done[classes]
        final[rows[leaving]] = closed + classes[leaving]
        closed += len(done)
        rows, classes = rows[~leaving], classes[~leaving]

        along, sides = widths.argmax(axis=0), np.zeros(len(rows), np.int64)
        chosen = along[classes]
        for column, tree in enumerate(trees):
            here = np.flatnonzero(chosen == column)
            low, high = lows[column][rows[here]], highs[column][rows[here]]
            if tree.numbers is not None:
                sides[here] = _halves(classes[here], low)
            else:
                below = tree.meeting(*ranges[column])[classes[here]] - 1
                child = tree.nodes[below, low]
                sides[here] = np.where(child == tree.nodes[below, high], child + 1, _REST)

        pieces = _passing(classes, sides, release.take(rows), release, requirements)
        parents = classes[examples(pieces)]
        tried[along, np.arange(len(along))] = True
        tried = tried[:, parents] & (np.bincount(parents) == 1)[parents]
        classes = pieces
    return group([final], len(final))


def _halves(classes: Integers, leaves: Integers) -> Integers:
    """1 up to each class's median and 2 above it. Ties go to whichever side leaves the halves more even."""
    sizes, width = np.bincount(classes), extent(leaves)
    middle = (np.cumsum(sizes) - sizes + sizes // 2)[classes]
    median = np.sort(classes * width + leaves)[middle] - classes * width
    ties_go_low = np.bincount(classes, leaves < median) < np.bincount(classes, leaves > median)
    return np.where(leaves < median + ties_go_low[classes], 1, 2)


def _passing(
    classes: Integers, sides: Integers, records: Records, release: Records, requirements: Requirements
) -> Integers:
    """The pieces of each class. Those that fail join the rest; a rest that fails takes in the smallest other piece."""
    rows = np.arange(len(classes))
    while len(rows):
        pieces = group((classes[rows], sides[rows]), len(rows))
        owners, side = classes[rows[examples(pieces)]], sides[rows[examples(pieces)]]
        size = extent(owners)
        failing = requirements.failing(pieces, records.take(rows), release) & (np.bincount(owners) > 1)[owners]
        joining = failing & (side != _REST)
        unsettled = np.bincount(owners, failing, size) > 0
        short = unsettled & (np.bincount(owners, joining, size) == 0)

        others = np.flatnonzero(short[owners] & (side != _REST))
        others = others[np.lexsort((side[others], np.bincount(pieces)[others], owners[others]))]
        joining[others[np.diff(owners[others], prepend=-1) != 0]] = True
        sides[rows[joining[pieces]]] = _REST
        rows = rows[unsettled[classes[rows]]]
    return group((classes, sides), len(classes))


def _range(groups: Integers, lows: Integers, highs: Integers) -> tuple[Integers, Integers]:
    low, high = np.full(extent(groups), extent(lows) - 1), np.zeros(extent(groups), np.int64)
    np.minimum.at(low, groups, lows)
    np.maximum.at(high, groups, highs)
    return low, high
