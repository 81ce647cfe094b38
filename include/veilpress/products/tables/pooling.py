"""What the other groups, and the release before, say about a group. It moves values, and never an interval.

A group's parameter is a sum of effects, one for each roll-up that holds it and one for its size, and a deviation of
its own. Where the group has a history, a second such sum is its change, and the two priors count by how well they
predict. Each kind of effect has a `Mixture` for its prior, so how alike groups are is learned, and a real jump is let
through. The effects are fitted by Gaussian belief propagation, which gives each group a prior that leaves its own
measurement out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.history import Memory
from veilpress.products.tables.mixture import Mixture, unsure
from veilpress.products.tables.setting import Setting

_MOST_LEVELS, _MOST_DIMENSIONS = 24, 2
"""Of the roll-ups that have effects. An effect of more dimensions at once is left to the groups."""
_VAGUE = 4.0
"""The least prior variance when shrinkage is off."""
_FIRST_SPREAD = 0.1
"""The variance of a group's own deviation before any is seen."""
_TURNOVER = 0.01
"""The share of a group's variance by chance that each period renews. Tuned on payroll."""
_TRUST = np.linspace(0, 1, 11)
"""The weights that one prior may have beside another."""


@dataclass(frozen=True)
class Belief:
    """A mean and a variance for each group, or for parameters × groups."""

    mean: Floats
    variance: Floats

    def __getitem__(self, groups: Integers) -> "Belief":
        return Belief(self.mean[..., groups], self.variance[..., groups])

    def given(self, observed: Floats, noise: Floats) -> "Belief":
        """The posterior under an estimated prior."""
        gain = self.variance / (self.variance + noise)
        return Belief(self.mean + gain * (observed - self.mean), unsure(gain, observed - self.mean, noise))

    def combined(self, other: "Belief") -> "Belief":
        """With an independent measurement of the same thing."""
        gain = self.variance / (self.variance + other.variance)
        return Belief(self.mean + gain * (other.mean - self.mean), gain * other.variance)

    def intersected(self, other: "Belief", measured: "Belief") -> tuple["Belief", Floats]:
        """One prior from two whose errors are related, and the share that this one has in it.

        Their precisions are averaged, and not added (covariance intersection). Each parameter's weight is its posterior
        mean, by how well it predicts what was `measured`.
        """

        def blend(trust: Floats) -> tuple[Belief, Floats]:
            variance = 1 / (trust / self.variance + (1 - trust) / other.variance)
            share = trust * variance / self.variance
            return Belief(other.mean + share * (self.mean - other.mean), variance), share

        def log_likelihood(prior: Belief) -> Floats:
            variance = prior.variance + measured.variance
            return np.asarray(-((measured.mean - prior.mean) ** 2 / variance + np.log(variance)).sum(axis=-1) / 2)

        likelihood = softmax(np.stack([log_likelihood(blend(trust)[0]) for trust in _TRUST], axis=-1), axis=-1)
        return blend(np.asarray(likelihood @ _TRUST)[..., None])


class Pooling:
    """For parameters on a scale where 1 is a large deviation. History is kept under `topic`, if there is one."""

    def __init__(self, setting: Setting, topic: str, parameters: int, related: bool | None = None) -> None:
        self._setting, self._topic, groups = setting, topic, setting.groups
        self._related = setting.shrinkage if related is None else related
        self._fresh = Effects(groups, np.arange(len(groups)), parameters, self._related)
        self._memory = setting.history.recall(topic, groups.cells)
        self._known = np.zeros(0, np.int64)
        if self._memory:
            self._known = np.flatnonzero(~np.isnan(self._memory.mean[0]))
            self._memory = Memory(self._memory.mean[:, self._known], self._memory.variance[:, self._known])
            self._change = Effects(groups, self._known, parameters, self._related)

    @property
    def remembered(self) -> float:
        """The share of the groups that have a history."""
        return len(self._known) / len(self._setting.groups)

    def prior(self, observed: Floats, noise: Floats, chance: Floats, sweeps: int = 6) -> Belief:
        """For the groups. `chance` is the variance that a group has from being made of few contributions."""
        found = self._fresh.fit(observed, noise, chance, sweeps)
        if not self._related:
            found = Belief(found.mean, np.maximum(found.variance, _VAGUE))
        if self._memory:
            known, memory = self._known, self._memory
            turnover = chance[:, known] * min(1, _TURNOVER * self._setting.history.periods)
            change = self._change.fit(
                observed[:, known] - memory.mean, noise[:, known], memory.variance + turnover, sweeps
            )
            forecast = Belief(memory.mean + change.mean, change.variance)
            forecast, _ = forecast.intersected(found[known], Belief(observed, noise)[known])
            found.mean[:, known], found.variance[:, known] = forecast.mean, forecast.variance
        return found

    def predict(self, nodes: Integers) -> Floats:
        """Parameters × nodes, for nodes that were not measured."""
        return self._fresh.predict(nodes)

    def conclude(self, posterior: Belief) -> None:
        """Pass the cells' posterior on to the next release."""
        cells = self._setting.groups.cells
        self._setting.history.keep(
            self._topic, cells, posterior.mean[:, : len(cells)], posterior.variance[:, : len(cells)]
        )


class Effects:
    """What the chosen groups have in common, and how far each strays from that."""

    def __init__(self, groups: Groups, chosen: Integers, parameters: int, related: bool) -> None:
        cube, nodes = groups.cube, groups.nodes[chosen]
        self._cube, self._size = cube, cube.roll(groups.cell_size)
        self._size[groups.nodes] = groups.size
        spans = (cube.levels < cube.heights).sum(axis=1)
        coarse_first = np.argsort(np.bincount(cube.level_of), kind="stable")
        levels = [level for level in coarse_first if level and 0 < spans[level] <= _MOST_DIMENSIONS]
        self._levels = levels[:_MOST_LEVELS] if related else None
        self._factors = [_Factor(label, parameters) for label in self._labels(nodes)]
        # A residual cell mixes many cells, and strays further than one does, so each kind has its own prior.
        self._cells, self._own = int(np.searchsorted(nodes, cube.cells)), (Mixture(parameters), Mixture(parameters))
        self._spread = np.full((parameters, len(nodes)), _FIRST_SPREAD)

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
                if deviation[:, part].size:
                    self._spread[:, part] = mixture.fit(deviation[:, part], known[:, part])
        return Belief(mean, variance + chance + self._spread)

    def predict(self, nodes: Integers) -> Floats:
        labels = self._labels(nodes)
        return np.asarray(sum(factor.predict(label) for factor, label in zip(self._factors, labels, strict=True)))


class _Factor:
    """One kind of effect. A group with the label -1 has none."""

    def __init__(self, label: Integers, parameters: int) -> None:
        self._has = label >= 0
        self._labels, self._effect = np.unique(np.where(self._has, label, label.max()), return_inverse=True)
        self._flat = (self._effect + len(self._labels) * np.arange(parameters)[:, None]).ravel()
        self._mixture = Mixture(parameters)
        self._effects = np.zeros((parameters, len(self._labels)))
        self.mean, self.variance = np.zeros((2, parameters, len(label)))
        """Each group's effect, as the other groups see it."""

    def update(self, residual: Floats, noise: Floats) -> None:
        if not self._has.any():
            return
        weight = self._has / noise
        weighted = weight * residual
        shown, total = (np.bincount(self._flat, each.ravel()).reshape(len(noise), -1) for each in (weight, weighted))
        precision = shown + 1 / self._mixture.fit(total / shown, 1 / shown)
        self._effects = total / precision
        self.variance = self._has / np.maximum(precision.take(self._effect, axis=1) - weight, 1e-3)
        self.mean = (total.take(self._effect, axis=1) - weighted) * self.variance

    def predict(self, label: Integers) -> Floats:
        effect = np.searchsorted(self._labels[:-1], label)
        return np.asarray(self._effects[:, effect] * ((self._labels[effect] == label) & (label >= 0)))
