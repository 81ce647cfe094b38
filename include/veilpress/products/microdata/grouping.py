"""Grouping rows by integer columns, which is where the searches spend their time."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilpress.arrays import Integers

Flags = NDArray[np.bool_]


def extent(numbers: Integers) -> int:
    return int(numbers.max(initial=-1)) + 1


def numbered(values: pa.Array | Integers) -> Integers:
    """Numbers from 0 without gaps, equal where the values are. Their order means nothing."""
    array = pa.array(values) if isinstance(values, np.ndarray) else values
    return np.asarray(array.dictionary_encode(null_encoding="encode").indices, dtype=np.int64)


def group(columns: Iterable[Integers], rows: int) -> Integers:
    """A number from 0, without gaps, for each combination of small numbers that are not negative."""
    keys, space = np.zeros(rows, np.int64), 1
    for column in columns:
        size = extent(column)
        if space * size >= 2**63:
            keys = numbered(keys)
            space = extent(keys)
        keys *= size
        keys += column
        space *= size
    if space > 4 * rows:
        return numbered(keys)
    used = np.zeros(space, np.bool_)
    used[keys] = True
    return (np.cumsum(used) - 1)[keys]


def examples(groups: Integers) -> Integers:
    """One row of each group, for groups that are numbered without gaps."""
    rows = np.empty(extent(groups), np.int64)
    rows[groups] = np.arange(len(groups))
    return rows


def distinct(groups: Integers, values: Integers, size: int) -> Integers:
    """How many different values each of `size` groups has."""
    return np.bincount(groups[examples(group((groups, values), len(groups)))], minlength=size)


def ranks(groups: Integers) -> Integers:
    """For each row, how many rows of its group come before it."""
    order = np.argsort(groups, kind="stable")
    ordered, found = groups[order], np.empty(len(groups), np.int64)
    found[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return found


def scrambled(numbers: Integers) -> Integers:
    """SplitMix64's output function: sums of its values differ for different sets, but for a chance of 2^-64."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31))).view(np.int64)


def trails(classes: Integers, units: Integers) -> Integers:
    """For each row, a number that two units share if they have rows in just the same classes."""
    visits = examples(group((units, classes), len(units)))
    sums = np.zeros(extent(units), np.int64)
    np.add.at(sums, units[visits], scrambled(classes[visits]))
    return numbered(sums[units])
