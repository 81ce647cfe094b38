"""A table's public domain. A node is a cell or a roll-up of cells, and a level is one way of rolling them up."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.tallies import Grouping, TableGroups
from veilpress.spec.code_lists import CodeList

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Cube:
    """Nodes are numbered level by level. Cells come first, so a cell's number is its node's, and the total is last."""

    dimensions: Mapping[str, CodeList]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(codes) for codes in self.dimensions.values())

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def nodes(self) -> int:
        return len(self.level_of)

    @property
    def heights(self) -> tuple[int, ...]:
        """For each dimension, the steps from a code up to its total."""
        return tuple(len(codes.parents) + 1 for codes in self.dimensions.values())

    @cached_property
    def levels(self) -> Integers:
        """Levels × dimensions: how many steps up each dimension is. Finer levels come first."""
        return np.array(sorted(product(*(range(height + 1) for height in self.heights)), key=sum), np.int64)

    @cached_property
    def parents(self) -> dict[str, list[Integers]]:
        """For each dimension and each step up, each code's group."""
        return {
            name: [np.arange(len(codes)), *(np.array(codes.positions(steps + 1)) for steps in range(height))]
            for (name, codes), height in zip(self.dimensions.items(), self.heights, strict=True)
        }

    @cached_property
    def ancestors(self) -> NDArray[np.int32]:
        """Levels × cells: the node that holds each cell."""
        found, first = np.empty((len(self.levels), self.cells), np.int32), 0
        for level, steps in enumerate(self.levels):
            node = np.zeros(1, np.int64)
            for of_dimension, step in zip(self.parents.values(), steps, strict=True):
                node = (node[:, None] * (of_dimension[step].max() + 1) + of_dimension[step]).ravel()
            found[level] = first + node
            first += node.max() + 1
        return found

    @cached_property
    def level_of(self) -> Integers:
        return np.repeat(np.arange(len(self.levels)), np.diff(self.ancestors.max(axis=1), prepend=-1))

    @cached_property
    def member(self) -> Integers:
        """One of each node's cells."""
        found = np.empty(self.nodes, np.int64)
        for ancestor in self.ancestors:
            found[ancestor] = np.arange(self.cells)
        return found

    def roll(self, of_cell: NDArray[np.float64 | np.bool_]) -> Floats:
        """For each node, the sum over its cells."""
        return np.concatenate([np.bincount(each - each[0], of_cell) for each in self.ancestors], dtype=np.float64)

    def holding(self, nodes: Integers, level: int) -> Integers:
        """The node of a level that holds each of these, or -1 where none does."""
        within = (self.levels <= self.levels[level]).all(axis=1)[self.level_of[nodes]]
        return np.where(within, self.ancestors[level, self.member[nodes]], -1).astype(np.int64)

    def above(self, marked: Mask) -> Mask:
        """The nodes that hold a marked node other than themselves."""
        nodes, found = np.flatnonzero(marked), np.zeros(self.nodes, np.bool_)
        for level in range(1, len(self.levels)):
            holder = self.holding(nodes, level)
            found[holder[(holder >= 0) & (holder != nodes)]] = True
        return found

    @cached_property
    def margins(self) -> Integers:
        """The levels that keep one dimension's codes and total over the others."""
        return np.flatnonzero(((self.levels == 0).sum(axis=1) == 1) & ((self.levels % self.heights).sum(axis=1) == 0))

    def independent(self, of_node: Floats, total: float) -> Floats:
        """Cells with this total and the proportions of these positive margins, were the dimensions independent."""
        found = np.full(self.cells, total / self.cells)
        for level in self.margins:
            found *= of_node[self.ancestors[level]] / of_node[self.level_of == level].mean()
        return found

    def groups(self, grouping: Grouping, nodes: Integers, reused: bool = False) -> TableGroups:
        """An output group for each node, with a layer for each of their levels."""
        group = np.full(self.nodes, -1, np.int32)
        group[nodes] = np.arange(len(nodes))
        layers = group[self.ancestors[np.unique(self.level_of[nodes])]]
        return TableGroups(grouping, layers, np.ones(len(nodes)), reused)

    def places(self, nodes: Integers) -> dict[str, tuple[Integers, Integers]]:
        """For each dimension: how many steps up each node is, and one of its codes."""
        steps, member = self.levels[self.level_of[nodes]], self.member[nodes]
        return {
            name: (steps[:, axis], member // math.prod(self.shape[axis + 1 :]) % len(codes))
            for axis, (name, codes) in enumerate(self.dimensions.items())
        }

    def keys(self, nodes: Integers) -> dict[str, tuple[tuple[str, ...], Integers]]:
        """For each key column, its texts and each node's position among them, which is -1 where it is rolled up."""
        found = {}
        for name, (steps, code) in self.places(nodes).items():
            codes = self.dimensions[name]
            for step, (column, texts) in enumerate({name: codes.codes, **codes.parents}.items()):
                found[column] = texts, np.where(steps <= step, code, -1)
        return found

    def names(self, nodes: Integers) -> Integers:
        """A number for each node that is made from its codes, and so outlasts a change to the code lists."""
        found = np.zeros(len(nodes), np.uint64)
        for column, (texts, position) in sorted(self.keys(nodes).items()):
            digests = b"".join(hashlib.sha256(f"{column}\0{text}".encode()).digest()[:8] for text in texts)
            found += np.where(position >= 0, np.frombuffer(digests, "<u8")[position], np.uint64(0))
        return found.view(np.int64)
