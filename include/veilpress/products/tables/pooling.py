"""What the other pieces, and the release before, say about a piece.

A piece's parameter is a sum of effects, one for each roll-up that holds it and one for its size, and a deviation of
its own. Where the piece has a history, that sum is its change instead. Each kind of effect has a `Mixture` for its
prior, so how alike pieces are is learned, and a real jump is let through. The effects are fitted by Gaussian belief
propagation, which gives each piece a prior that leaves its own measurement out.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.history import Memory
from veilpress.products.tables.mixture import Mixture, unsure
from veilpress.products.tables.pieces import Pieces
from veilpress.products.tables.setting import Setting

_MOST_LEVELS = 24
_VAGUE = 4.0


@dataclass(frozen=True)
class Belief:
    """Parameters × pieces, on a scale where 1 is a large deviation."""

    mean: Floats
    variance: Floats

    def given(self, observed: Floats, noise: Floats) -> "Belief":
        gain = self.variance / (self.variance + noise)
        return Belief(self.mean + gain * (observed - self.mean), unsure(gain, observed - self.mean, noise))


class Pooling:
    usual: Belief
    """The latest prior, as it would be without history."""

    def __init__(self, setting: Setting, topic: str, parameters: int) -> None:
        self._setting, self._topic = setting, topic
        pieces = setting.pieces
        self._cells = pieces.measured < pieces.cube.cells
        self._names = pieces.cube.names(pieces.measured[self._cells])
        self._fresh = _Effects(pieces, pieces.measured, parameters, setting.shrinkage)
        self._memory = setting.history.recall(topic, self._names)
        self._known = np.zeros(0, np.int64)
        if self._memory:
            self._known = np.flatnonzero(~np.isnan(self._memory.mean[0]))
            self._memory = Memory(self._memory.mean[:, self._known], self._memory.variance[:, self._known])
            self._change = _Effects(pieces, pieces.measured[self._known], parameters, setting.shrinkage)

    def start(self, vague: Belief) -> Belief:
        """What is known before any measurement."""
        mean, variance = vague.mean.copy(), vague.variance.copy()
        if self._memory:
            mean[:, self._known] = self._memory.mean
            variance[:, self._known] = self._memory.variance + vague.variance[:, self._known] / 25
        return Belief(mean, variance)

    def prior(self, observed: Floats, noise: Floats, chance: Floats, sweeps: int = 8) -> Belief:
        """For the measured pieces. `chance` is the variance that a piece has from being made of few votes."""
        found = self._fresh.fit(observed, noise, chance, sweeps)
        if not self._setting.shrinkage:
            found = Belief(found.mean, np.maximum(found.variance, _VAGUE))
        self.usual = Belief(found.mean.copy(), found.variance.copy())
        if self._memory:
            known, memory = self._known, self._memory
            turnover = chance[:, known] * min(1, 0.01 * self._setting.history.periods)
            change = self._change.fit(
                observed[:, known] - memory.mean, noise[:, known], memory.variance + turnover, sweeps
            )
            found.mean[:, known], found.variance[:, known] = memory.mean + change.mean, change.variance
        return found

    def predict(self, nodes: Integers, chance: Floats) -> Belief:
        """For pieces that were not measured."""
        found = self._fresh.predict(nodes)
        return Belief(found.mean, found.variance + chance)

    def conclude(self, prior: Belief, posterior: Belief, lasting: Floats, fresh: Floats) -> Floats:
        """Pass the posterior on, and return each measured piece's `Figures.echo`.

        `lasting` is the variance of an error in the first parameter that the same units cause in every release,
        and `fresh` that of one that is new each time.
        """
        self._setting.history.keep(
            self._topic, self._names, posterior.mean[:, self._cells], posterior.variance[:, self._cells]
        )
        now = posterior.variance[0]
        then, shared = now.copy(), 0.7 * lasting
        if self._memory:
            then[self._known] = self._memory.variance[0]
            shared[self._known] += (now / prior.variance[0] * then)[self._known]
        return np.asarray(np.minimum(shared / np.sqrt((now + lasting + fresh) * (then + lasting + fresh)), 0.95))


class _Effects:
    def __init__(self, pieces: Pieces, nodes: Integers, parameters: int, related: bool) -> None:
        cube = self._cube = pieces.cube
        self._size = pieces.size
        # Coarse effects are fitted first, and an effect of more than two dimensions at once is left to the pieces.
        spans = (cube.levels < cube.heights).sum(axis=1)
        levels = [
            level for level in np.argsort(np.bincount(cube.level_of), kind="stable") if level and spans[level] <= 2
        ]
        self._levels = [level for level in levels if spans[level]][:_MOST_LEVELS] if related else None
        self._factors = [_Factor(label, parameters) for label in self._labels(nodes)]
        # A rest is a medley, and strays further than a cell does.
        self._cells, self._own = int(np.searchsorted(nodes, cube.cells)), (Mixture(parameters), Mixture(parameters))
        self._spread = np.full((parameters, len(nodes)), 0.1)

    def _labels(self, nodes: Integers) -> list[Integers]:
        found = [np.zeros(len(nodes), np.int64)]
        if self._levels is not None:
            found.append(np.where(nodes < self._cube.cells, -1, self._cube.level_of[nodes]))
            found += [self._cube.holding(nodes, level) for level in self._levels]
            found.append(np.log2(1 + self._size[nodes]).astype(np.int64))
        return found

    def fit(self, observed: Floats, noise: Floats, chance: Floats, sweeps: int) -> Belief:
        mean = sum((factor.mean for factor in self._factors), np.zeros(observed.shape))
        variance = sum((factor.variance for factor in self._factors), np.zeros(observed.shape))
        for _ in range(sweeps):
            own = noise + chance + self._spread
            for factor in self._factors:
                mean, variance = mean - factor.mean, (variance - factor.variance).clip(0)
                factor.update(observed - mean, own + variance)
                mean, variance = mean + factor.mean, variance + factor.variance
            deviation, known = observed - mean, noise + chance + variance
            for mixture, part in zip(self._own, (slice(self._cells), slice(self._cells, None)), strict=True):
                self._spread[:, part] = mixture.fit(deviation[:, part], known[:, part])
        return Belief(mean, variance + chance + self._spread)

    def predict(self, nodes: Integers) -> Belief:
        parts = [factor.predict(label) for factor, label in zip(self._factors, self._labels(nodes), strict=True)]
        own = np.where(nodes < self._cube.cells, self._own[0].variance, self._own[1].variance)
        return Belief(sum((part.mean for part in parts), 0 * own), sum((part.variance for part in parts), own))


class _Factor:
    """One kind of effect. A piece with the label -1 has none."""

    def __init__(self, label: Integers, parameters: int) -> None:
        self._has = label >= 0
        self._labels, self._effect = np.unique(np.where(self._has, label, label.max()), return_inverse=True)
        self._flat = (self._effect + len(self._labels) * np.arange(parameters)[:, None]).ravel()
        self._mixture = Mixture(parameters)
        self._posterior = Belief(*np.zeros((2, parameters, len(self._labels))))
        self.mean, self.variance = np.zeros((2, parameters, len(label)))
        """Each piece's effect, as the other pieces see it."""

    def update(self, residual: Floats, noise: Floats) -> None:
        if not self._has.any():
            return
        weight = self._has / noise
        pull = weight * residual
        shown, total = (np.bincount(self._flat, each.ravel()).reshape(len(noise), -1) for each in (weight, pull))
        precision = shown + 1 / self._mixture.fit(total / shown, 1 / shown)
        self._posterior = Belief(total / precision, 1 / precision)
        self.variance = self._has / np.maximum(precision.take(self._effect, axis=1) - weight, 1e-3)
        self.mean = (total.take(self._effect, axis=1) - pull) * self.variance

    def predict(self, label: Integers) -> Belief:
        effect = np.searchsorted(self._labels[:-1], label)
        seen, has = self._labels[effect] == label, label >= 0
        variance = np.where(seen, self._posterior.variance[:, effect], self._mixture.variance if self._has.any() else 0)
        return Belief(self._posterior.mean[:, effect] * (seen & has), variance * has)
