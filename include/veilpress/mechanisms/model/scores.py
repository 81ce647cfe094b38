"""Functions from features to a score. They are made of public and noisy values, and work on one row at a time.

A score is a position on the target's scale: 0 at its lower bound and 1 at its upper.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.checks import require

Levels = NDArray[np.int32]
"""One line for each feature, with each row's level of it."""

Singles = NDArray[np.float32]

CHANNELS = 2
"""How many numbers stand for a feature inside the network."""

_BLOCK = 16_384


@dataclass(frozen=True)
class Scale:
    """A measure's bounds, as a map to positions from 0 to 1."""

    low: float
    high: float
    log: bool

    def position(self, values: Floats) -> Floats:
        values = values.clip(self.low, self.high)
        if self.log:
            return np.log(values / self.low) / math.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def value(self, positions: Floats) -> Floats:
        positions = positions.clip(0, 1)
        if self.log:
            return self.low * np.exp(positions * math.log(self.high / self.low))
        return self.low + positions * (self.high - self.low)


@dataclass(frozen=True)
class Feature:
    """A dimension, whose levels are its codes, or a measure, whose levels are evenly spaced over its scale."""

    name: str
    size: int
    scale: Scale | None = None

    def levels(self, values: NDArray[Any]) -> NDArray[np.int32]:
        nearest = values if self.scale is None else np.rint(self.scale.position(values) * (self.size - 1))
        return nearest.astype(np.int32).clip(0, self.size - 1)


@dataclass(frozen=True)
class View:
    """A feature with its levels in groups."""

    feature: int
    groups: tuple[int, ...]

    @cached_property
    def size(self) -> int:
        return max(self.groups) + 1

    @cached_property
    def _lookup(self) -> Integers:
        return np.array(self.groups)

    def of(self, levels: Levels) -> Integers:
        groups: Integers = self._lookup.take(levels[self.feature])
        return groups


@dataclass(frozen=True)
class Term:
    """One view, or two crossed. Each row is in one of its cells."""

    views: tuple[View, ...]

    @property
    def size(self) -> int:
        return math.prod(view.size for view in self.views)

    def cells(self, levels: Levels) -> Integers:
        cells = self.views[0].of(levels)
        for view in self.views[1:]:
            cells = cells * view.size + view.of(levels)
        return cells


@dataclass(frozen=True, eq=False)
class Additive:
    """A score that is a constant plus one effect for each term."""

    centre: float
    terms: tuple[Term, ...] = ()
    effects: tuple[Floats, ...] = ()
    """For each term, what each of its cells adds."""

    def at(self, levels: Levels) -> Floats:
        score = np.full(levels.shape[1], self.centre)
        for start in range(0, len(score), _BLOCK):
            block = slice(start, start + _BLOCK)
            for term, effects in zip(self.terms, self.effects, strict=True):
                score[block] += effects.take(term.cells(levels[:, block]))
        return score


@dataclass(frozen=True, eq=False)
class Network:
    """Embeddings, one hidden layer of ReLUs, and a direct path from each feature's first channel to the output.

    Arrays are laid out by unit, then row. Each unit has matrix products of its own, so that not even their rounding
    depends on another unit.
    """

    centre: float
    spread: float
    """What an output of 1 adds to `centre`."""
    starts: Integers
    """Where each feature's levels start in `embeddings`."""
    embeddings: Integers
    shares: Floats
    """A level is embedded as these shares of these embeddings: a code and its parents, or the two nearest knots."""
    hidden: int
    weights: Floats

    @property
    def sections(self) -> Integers:
        """Where the embeddings, the hidden layer and the output layer end in `weights`."""
        inputs = CHANNELS * len(self.starts) + 1
        return np.cumsum([CHANNELS * (self.embeddings.max() + 1), inputs * self.hidden, self.hidden])

    def at(self, levels: Levels) -> Floats:
        blocks = np.array_split(levels.T[:, None, :] + self.starts, levels.shape[1] // _BLOCK + 1)
        return np.concatenate([self._forward(block)[0][:, 0] for block in blocks])

    def gradients(self, levels: Levels, target: Floats, width: float) -> Floats:
        """Each unit's direction of descent on the sum of its rows' Huber losses. `target` has a line for each unit."""
        _, inner, outer = self._layers
        units, first, second = len(target), *self.sections[:2]
        places = np.moveaxis(levels, 0, -1) + self.starts
        score, inputs, active = self._forward(places)
        gradient = ((target - score) / width).clip(-1, 1).astype(np.float32)[..., None]
        at_hidden = gradient * outer * (active > 0)
        at_inputs = (at_hidden @ inner[:-1].T).reshape(*places.shape, 1, CHANNELS)
        at_inputs[..., 0] += gradient[..., None]
        index = np.arange(units)[:, None, None, None] * len(self.weights) + self.embeddings[places] * CHANNELS
        shared = at_inputs * self.shares[places][..., None]
        flat = np.bincount((index[..., None] + np.arange(CHANNELS)).ravel(), shared.ravel(), units * len(self.weights))
        gradients = flat.astype(np.float64, copy=False).reshape(units, -1)
        gradients[:, first:second] = (inputs.mT @ at_hidden).reshape(units, -1)
        gradients[:, second:] = (gradient.mT @ active)[:, 0]
        return gradients

    @cached_property
    def _layers(self) -> tuple[Singles, Singles, Singles]:
        table, inner, outer = np.split(self.weights.astype(np.float32), self.sections[:2])
        embedded = (table.reshape(-1, CHANNELS)[self.embeddings] * self.shares[..., None]).sum(1)
        return embedded.astype(np.float32), inner.reshape(-1, self.hidden), outer

    def _forward(self, places: Integers) -> tuple[Floats, Singles, Singles]:
        embedded, inner, outer = self._layers
        inputs = np.ones((*places.shape[:2], len(inner)), np.float32)
        inputs[..., :-1] = embedded.take(places, 0).reshape(inputs[..., :-1].shape)
        active = np.maximum(inputs @ inner, 0)
        output = active @ outer + inputs[..., :-1:CHANNELS].sum(-1)
        return self.centre + self.spread * output.astype(np.float64), inputs, active


Score = Additive | Network


def check_terms(terms: Sequence[Term], features: Sequence[Feature]) -> None:
    """Require that every level of these features is in a cell of each term."""
    for term in terms:
        for view in term.views:
            require(0 <= view.feature < len(features), "a view is of one of the features")
            require(len(view.groups) == features[view.feature].size and min(view.groups) >= 0, "each level has a group")
        require(term.views and term.size < 2**31, "a term has a view, and fewer than 2**31 cells")


def check_score(score: Score, features: Sequence[Feature]) -> None:
    """Require that the score is defined at every level of these features."""
    sizes = [feature.size for feature in features]
    require(min(sizes) > 0, "a feature has levels")
    if isinstance(score, Additive):
        check_terms(score.terms, features)
        require([each.shape for each in score.effects] == [(t.size,) for t in score.terms], "each cell has an effect")
        return
    *starts, levels = np.cumsum([0, *sizes]).tolist()
    require(score.starts.tolist() == starts and score.embeddings.ndim == 2, "each feature has embeddings")
    require(
        len(score.embeddings) == levels and score.embeddings.shape == score.shares.shape, "each level has embeddings"
    )
    require(score.embeddings.min() >= 0 and score.hidden > 0, "a network has embeddings and a hidden layer")
    require(score.weights.shape == (score.sections[-1],), "a network has a weight for each connection")
