"""A distribution for each measured piece, fitted to noisy bins.

The share of a piece's votes below a mark is Φ(z) plus a remainder. As a function of the ruler's score, z is a line with
a location and a log scale, and two gentle bends; those four parameters lean on other pieces. The remainder is a
Brownian bridge, as large as the bins show it to be. It lets the curve pass through any bins that are measured well,
so no shape is forced on the data.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.parts import joined
from veilpress.products.tables.pooling import Belief

VAGUE = np.array([[1.0], [0.25], [0.05], [0.01]])
"""The variance of each parameter when nothing is known."""
CHANCE = np.array([[1.0], [0.5], [0.5], [0.05]])
"""The variance that each has in a piece of one vote, were votes drawn at random."""

_LOWEST = np.array([[-6.0], [-4.0], [-0.8], [-0.6]])
_HIGHEST = np.array([[6.0], [1.5], [0.8], [0.4]])
_LONGEST_STEP = 0.7
_ANYWHERE = 0.03
"""The share of the bridge that is spread over all marks, so that votes can turn up where the line expects none."""


@dataclass(frozen=True)
class Reading:
    """One round of `Bins`, scaled to votes."""

    marks: Integers
    code: Floats
    values: Floats
    sd: Floats


def smooth(parameters: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Pieces × marks: z, and its slopes by each parameter along a last axis."""
    location, log_scale, skew, peak = parameters.clip(_LOWEST, _HIGHEST)[:, :, None]
    line = (scores - location) * np.exp(-log_scale)
    bell = np.sqrt(2) * np.exp(-(line**2) / 2)
    first, second = 1 - bell, line * (1 - 2 * bell)
    slope = 1 + skew * line * bell + peak * (1 - 2 * bell * (1 - line**2))
    slopes = np.stack([-slope * np.exp(-log_scale), -slope * line, first, second], axis=-1)
    return line + skew * first + peak * second, slopes


def density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def rising(z: Floats) -> Floats:
    """The nearest rows that never fall, near enough."""
    return np.asarray((np.maximum.accumulate(z, axis=1) + np.minimum.accumulate(z[:, ::-1], axis=1)[:, ::-1]) / 2)


@dataclass(frozen=True)
class _Bridge:
    """Pieces × marks: how far along the bridge each is. Most of its location and scale are left to the parameters."""

    along: Floats
    taken: Floats

    @classmethod
    def at(cls, below: Floats, position: Floats) -> "_Bridge":
        along = (1 - _ANYWHERE) * below + _ANYWHERE * position
        z = ndtri(along)
        height = 0.95 * density(z)
        return cls(along, np.stack([along, height, height * z / np.sqrt(2)], axis=-1))

    def covariance(self, other: "_Bridge") -> Floats:
        found = np.minimum(self.along[:, :, None], other.along[:, None, :])
        found -= self.taken @ other.taken.mT
        return found

    def variance(self) -> Floats:
        return np.asarray(self.along - np.einsum("pmk,pmk->pm", self.taken, self.taken))

    def __getitem__(self, part: slice) -> "_Bridge":
        return _Bridge(self.along[part], self.taken[part])


class Curves:
    """Fitted by Gauss–Newton steps, each of which is a Kalman update of the prior, for all pieces at once."""

    def __init__(self, scores: Floats, start: Belief, votes: Floats) -> None:
        self._scores, self._positions = scores, (np.arange(len(scores)) + 0.5) / len(scores)
        self.prior = self.posterior = start
        self.votes = Belief(votes, votes**2)
        """The weighted number of votes in each piece."""
        self.readings: list[Reading] = []
        self.roughness = 0.001
        """The variance of the bridge that is not due to chance."""
        self._rougher = np.ones(len(votes))

    def fit(self, prior: Belief, votes: Belief, chance: Floats, steps: int) -> None:
        """`chance` is 1 over the number of random votes that would be as uneven as the weighted ones."""
        self.prior = prior
        for _ in range(steps):
            self._step(votes, chance)
        self._fit_bridge()

    def evidence(self) -> tuple[Floats, Floats]:
        """Each parameter as the piece's own bins show it, and the variance of that."""
        prior, posterior = self.prior, self.posterior
        noise = 1 / np.maximum(1 / posterior.variance - 1 / prior.variance, 1e-3)
        return prior.mean + (self._aim - prior.mean) * (1 + noise / prior.variance), noise

    def z(self, part: slice) -> Floats:
        """Pieces × all marks."""
        z, _ = smooth(self.posterior.mean[:, part], self._scores)
        if not self.readings:
            return rising(z)
        below = ndtr(z)
        kernel = _Bridge.at(below, self._positions).covariance(self._bridge[part])
        return _probit(below + _times(self._pull[part], kernel.mT))

    def z_and_variance(
        self, part: slice, usual: Belief | None = None, scatter: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Those of the weighted votes or, given the `scatter` that weighting adds to `chance`, those of all votes.

        That much of how a piece differs from the `usual` is due to the weights, and is taken out again.
        """
        z, slopes = smooth(self.posterior.mean[:, part], self._scores)
        below, height, rough = ndtr(z), density(z), self._rough[part, None]
        slopes *= height[:, :, None]
        bridge = _Bridge.at(below, self._positions)
        kernel, genuine, added = bridge.covariance(self._bridge[part]), np.ones_like(rough), np.zeros_like(z)
        if usual is not None and scatter is not None:
            artefact = np.minimum(self.by_chance(scatter)[:, part] / usual.variance[:, part], 0.6).T
            below = below - _times(artefact * (self.posterior.mean - usual.mean).T[part], slopes.mT)
            genuine = 1 - np.minimum(scatter[part, None] / rough, 0.6)
            added = scatter[part, None] * genuine * bridge.variance()
            added += _times(self.by_chance(scatter).T[part] * (1 - artefact), slopes.mT**2)
            slopes *= 1 - artefact[:, None, :]

        spread = slopes * self.prior.variance.T[part, None]
        cross = spread @ self._by_parameter[part] + kernel @ (self._by_share[part] * (genuine * rough)[:, :, None])
        variance = np.einsum("pmk,pmk->pm", spread, slopes) + genuine**2 * rough * bridge.variance()
        variance -= np.einsum("pmk,pmk->pm", cross @ self._precision[part], cross)
        z = _probit(below + genuine * _times(self._pull[part], kernel.mT))
        return z, np.minimum((variance.clip(0) + added) / np.maximum(density(z), height / 2) ** 2, 4 + z**2 / 4)

    def by_chance(self, chance: Floats) -> Floats:
        """The variance that it gives each parameter."""
        found: Floats = CHANCE * chance
        found[0] *= np.exp(2 * self.posterior.mean[1])
        return found

    def _step(self, expected: Belief, chance: Floats) -> None:
        prior, now = self.prior, self.posterior.mean
        marks, observed, sd, gain, base = self._stacked()
        votes, self._rough = self.votes.mean, (self.roughness + chance) * self._rougher
        self._by_share = votes[:, None, None] * gain

        def linearised(part: slice) -> tuple[NDArray[Any], ...]:
            z, slopes = smooth(now[:, part], self._scores[marks[part]])
            below, count = ndtr(z), votes[part, None]
            bridge, of_vote = _Bridge.at(below, self._positions[marks[part]]), below @ gain + base
            by_parameter = (slopes * density(z)[:, :, None]).mT @ self._by_share[part]
            from_bridge = gain.T @ bridge.covariance(bridge) @ gain * (count**2 * self._rough[part, None])[:, :, None]
            covariance = from_bridge + by_parameter.mT @ (prior.variance.T[part, :, None] * by_parameter)
            covariance += expected.variance[part, None, None] * of_vote[:, :, None] * of_vote[:, None, :]
            covariance += (sd[part] ** 2 + (1e-4 * count) ** 2)[:, :, None] * np.eye(len(base))
            return z, slopes, of_vote, from_bridge, by_parameter, np.linalg.inv(covariance), bridge.along, bridge.taken

        z, slopes, of_vote, from_bridge, self._by_parameter, self._precision, *bridge = joined(linearised, len(votes))
        self._bridge = _Bridge(*bridge)

        surprise = observed - expected.mean[:, None] * of_vote + _times((now - prior.mean).T, self._by_parameter)
        weights = _times(surprise, self._precision)
        self._aim = prior.mean + prior.variance * _times(weights, self._by_parameter.mT).T
        # Φ is only straight over a short way, so a long step is cut short, and the bridge makes up the difference.
        move = self._aim.clip(_LOWEST, _HIGHEST) - now
        longest = np.abs(_times(move.T, slopes.mT) * (np.abs(z) < 2.5)).max(axis=1)
        pace = _LONGEST_STEP / np.maximum(np.maximum(longest, np.abs(move).max(axis=0)), _LONGEST_STEP)
        known = np.einsum("pkm,pkm->kp", self._by_parameter @ self._precision, self._by_parameter)
        self.posterior = Belief(now + pace * move, prior.variance * (1 - prior.variance * known).clip(1e-9))
        counted = expected.mean + expected.variance * (weights * of_vote).sum(axis=1)
        known = (_times(of_vote, self._precision) * of_vote).sum(axis=1)
        self.votes = Belief(
            np.maximum(counted, expected.mean / 4), expected.variance * (1 - expected.variance * known).clip(0)
        )

        # MacKay's fixed point for a variance: what the bridge explains, over what it could be expected to.
        used = (_times(weights, from_bridge) * weights).sum(axis=1)
        free = np.einsum("pij,pij->p", self._precision, from_bridge)
        own = self.roughness / (self.roughness + chance)
        self.roughness = float(np.clip(self.roughness * (own @ used + 1) / (own @ free + 1), 1e-5, 0.3))
        self._rougher = np.minimum((6 + self._rougher * used) / (6 + free), 2 / (self.roughness + chance)).clip(0.5)

    def _fit_bridge(self) -> None:
        """To what the parameters really leave, which after a long step is not what their slopes foretold."""
        marks, observed, sd, gain, base = self._stacked()
        below = ndtr(smooth(self.posterior.mean, self._scores[marks])[0])
        self._bridge, votes = _Bridge.at(below, self._positions[marks]), self.votes.mean[:, None]
        left = gain.T @ self._bridge.covariance(self._bridge) @ gain * (votes**2 * self._rough[:, None])[:, :, None]
        left += (sd**2 + (1e-4 * votes) ** 2)[:, :, None] * np.eye(len(base))
        misfit = np.linalg.solve(left, (observed - votes * (below @ gain + base))[:, :, None])[:, :, 0]
        self._pull = misfit @ gain.T * votes * self._rough[:, None]

    def _stacked(self) -> tuple[Integers, Floats, Floats, Floats, Floats]:
        """All readings as one, whose expected value is votes × (shares below the marks @ gain + base)."""
        readings = self.readings
        marks, values = np.hstack([each.marks for each in readings]), np.hstack([each.values for each in readings])
        gain, row, column = np.zeros((marks.shape[1], values.shape[1])), 0, 0
        for each in readings:
            block = -np.diff(each.code, axis=0)
            gain[row : row + len(block), column : column + block.shape[1]] = block
            row, column = row + len(block), column + block.shape[1]
        sd = np.hstack([np.broadcast_to(each.sd[:, None], each.values.shape) for each in readings])
        return marks, values, sd, gain, np.concatenate([each.code[-1] for each in readings])


def _probit(below: Floats) -> Floats:
    return np.asarray(ndtri(rising(below).clip(1e-6, 1 - 1e-6)))


def _times(vectors: Floats, matrices: NDArray[Any]) -> Floats:
    return np.asarray((vectors[:, None, :] @ matrices)[:, 0])
