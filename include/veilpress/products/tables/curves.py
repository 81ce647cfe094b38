"""A distribution for each group, fitted to its noisy counts below a few knots.

The share of a group's contributions below a knot is Φ(z) plus a remainder. As a function of the grid's score, z is a
line with a location and a log scale, and two gentle bends. The remainder is a Brownian bridge, as large as the counts
show it to be. It lets the curve pass through any counts that are measured well, so no shape is forced on the data.

The curve is read in two ways. With the priors that `pooling` gives the parameters it is the best estimate. With flat
priors on the count, the location and the scale, it is a weighted sum of the group's own noisy counts: a direct one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.budget import Reading
from veilpress.products.tables.parts import joined
from veilpress.products.tables.pooling import Belief

VAGUE = np.array([[1.0], [0.25], [0.05], [0.01]])
"""The variance of each parameter when nothing is known."""
_CHANCE = np.array([[1.0], [0.5], [0.5], [0.05]])
"""The variance that each has in a group of one contribution, were contributions drawn at random."""
_LOWEST = np.array([[-6.0], [-4.0], [-0.8], [-0.6]])
_HIGHEST = np.array([[6.0], [1.5], [0.8], [0.4]])
"""Within these, z rises with the score."""
_FLAT, _BENDS_DOUBT = 25.0, 4.0
"""What a direct estimate multiplies `VAGUE` by for the location and the scale, and the bends' prior variance by."""
_NO_PRIOR = 1e8
"""The same for the count, times the noise."""
_WEAK, _WEAK_FROM = 100.0, 0.3
"""Its bridge's variance grows by the first times the squared noise in a share, in full from a noise of the second."""

_LONGEST_STEP = 0.7
"""In z. Φ is only straight over a short way."""
_ANYWHERE = 0.03
"""The share of the bridge that is spread over all knots, so that values can turn up where the line expects none."""
_LEFT_TO_LINE = 0.95
"""Of the bridge's own location and scale. The parameters have those, and the rest keeps its covariance positive."""
_ROUGHNESS, _FIRST_ROUGHNESS = (1e-5, 0.3), 0.001
"""The limits of the bridge's variance beyond chance, and its value before any is seen."""
_STEADINESS, _SMOOTHEST = 6, 0.5
"""A group's own roughness is a multiple of the table's, with a prior of so many degrees of freedom, and this least."""


def smooth(parameters: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Groups × knots: z, and its slopes by each parameter along a last axis."""
    location, log_scale, skew, peak = parameters.clip(_LOWEST, _HIGHEST)[:, :, None]
    line = (scores - location) * np.exp(-log_scale)
    bell = np.sqrt(2) * np.exp(-(line**2) / 2)
    first, second = 1 - bell, line * (1 - 2 * bell)
    slope = 1 + skew * line * bell + peak * (1 - 2 * bell * (1 - line**2))
    slopes = np.stack([-slope * np.exp(-log_scale), -slope * line, first, second], axis=-1)
    return line + skew * first + peak * second, slopes


def density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


@dataclass(frozen=True)
class _Bridge:
    """Groups × knots: how far along the bridge each is."""

    along: Floats
    taken: Floats

    @classmethod
    def at(cls, below: Floats, position: Floats) -> "_Bridge":
        along = ((1 - _ANYWHERE) * below + _ANYWHERE * position).clip(1e-12, 1 - 1e-12)
        z = ndtri(along)
        height = _LEFT_TO_LINE * density(z)
        return cls(along, np.stack([along, height, height * z / np.sqrt(2)], axis=-1))

    def covariance(self, other: "_Bridge") -> Floats:
        found = np.minimum(self.along[:, :, None], other.along[:, None, :])
        found -= self.taken @ other.taken.mT
        return found

    def variance(self) -> Floats:
        return np.asarray(self.along - np.einsum("gkt,gkt->gk", self.taken, self.taken))


@dataclass(frozen=True)
class Curve:
    """Groups × knots: the count below each."""

    below: Floats
    count: Floats
    noise: Floats
    """The variance of the count below a knot, for a given whole count."""
    between: Floats
    """The part of that which is there because the curve may be rougher than chance, away from the measured knots."""
    count_noise: Floats


class Curves:
    """Fitted by Gauss–Newton steps, each a generalised least squares fit of the count and the four parameters."""

    def __init__(self, scores: Floats, weight: Floats, start: Belief, count: Belief, doubt: float = 0.0) -> None:
        """`doubt` is that of the grid, which bends every group's curve in the same way."""
        self._doubt = doubt
        self._scores, self._positions = scores, np.linspace(0, 1, len(scores))
        self._weight = weight
        self.prior = self.posterior = start
        self.count = self._count_prior = count
        self._knots, self._observed = np.zeros((len(weight), 0), np.int64), np.zeros((len(weight), 0))
        self._noise, self._is_total = np.zeros((0, 0)), np.zeros(0, np.bool_)
        self._roughness, self._rougher, self._chance = _FIRST_ROUGHNESS, np.ones(len(weight)), np.ones(len(weight))

    def add(self, knots: Integers, reading: Reading) -> None:
        """A round's counts in the bins between these knots."""
        bins = reading.counts.shape[1]
        self._knots = np.column_stack([self._knots, knots, np.full(len(knots), len(self._scores) - 1)])
        self._observed = np.hstack([self._observed, reading.counts.cumsum(axis=1)])
        self._noise = block_diag(self._noise, np.tri(bins) @ reading.covariance @ np.tri(bins).T)
        self._least_noise = float(reading.covariance.diagonal().min()) / 4
        self._is_total = np.append(self._is_total, np.arange(bins) == bins - 1)

    @property
    def knots(self) -> Integers:
        """Groups × the knots at which each was measured."""
        return self._knots[:, ~self._is_total]

    @property
    def shared(self) -> float:
        """The share of the bridge's standard deviation that is the grid's, and so the same in all groups."""
        return float(np.sqrt(self._doubt / (self._doubt + self._roughness + np.median(self._chance))))

    def counted(self) -> Belief:
        """Each group's count, from all the rounds' totals."""
        precision = 1 / self._noise.diagonal()[self._is_total]
        return Belief(
            self._observed[:, self._is_total] @ precision / precision.sum(), self._weight**-2 / precision.sum()
        )

    def expect(self, count: Belief, chance: Floats) -> None:
        """`chance` is 1 over the number of random contributions that would be as uneven as the weighted ones."""
        self.count, self._count_prior, self._chance = count, count, chance

    def by_chance(self) -> Floats:
        """The variance that chance gives each parameter."""
        found: Floats = _CHANCE * self._chance
        found[0] *= np.exp(2 * self.posterior.mean[1])
        return found

    def fit(self, prior: Belief, steps: int) -> None:
        self.prior = prior
        mean, variance, self._aim, used, free = (
            each.T for each in joined(lambda part: self._fit(part, steps), len(self._weight))
        )
        self.count, self.posterior = Belief(mean[0], variance[0]), Belief(mean[1:], variance[1:])
        # MacKay's fixed point for a variance: what the bridge explains, over what it could be expected to.
        own = self._roughness / (self._roughness + self._chance)
        self._roughness = float(np.clip(self._roughness * (own @ used + 1) / (own @ free + 1), *_ROUGHNESS))
        rougher = (_STEADINESS + self._rougher * used) / (_STEADINESS + free)
        self._rougher = np.minimum(rougher, 2 / (self._roughness + self._chance)).clip(_SMOOTHEST)

    def evidence(self) -> tuple[Floats, Floats]:
        """Each parameter as the group's own counts show it, and the variance of that."""
        prior, posterior = self.prior, self.posterior
        noise = 1 / np.maximum(1 / posterior.variance - 1 / prior.variance, 1e-3)
        return prior.mean + (self._aim[1:] - prior.mean) * (1 + noise / prior.variance), noise

    def read(self, part: slice, direct: bool) -> tuple[Floats, Curve | None]:
        """The best estimate of the share below each knot and, if it is wanted, the direct curve."""
        state = np.vstack([self.count.mean[part], self.posterior.mean[:, part]])
        count, (design, residual) = state[0, :, None], self._linearised(part, state)
        rough, measured, precision = self._whitened(part, state, design)
        z, slopes = smooth(state[1:], self._scores)
        share = ndtr(z)
        bridge = _Bridge.at(share, self._positions)
        kernel = bridge.covariance(measured)
        kernel *= rough[:, None, None]
        best = share + _times(kernel, _times(precision, residual)) / count
        if not direct:
            return best, None

        # Where a group's noise is large, a prior that is flat for others would hold it to the curve that it was given.
        prior, noise = self._priors(part), self._least_noise / self._weight[part] ** 2
        weak = _WEAK * noise / state[0] ** 2 * np.minimum(noise / (_WEAK_FROM * state[0]) ** 2, 1)
        loose, _, precision = self._whitened(part, state, design, weak)
        kernel *= (loose / rough)[:, None, None]
        doubt = np.vstack([_NO_PRIOR * noise, _FLAT * VAGUE[:2] * (1 + weak), _BENDS_DOUBT * prior.variance[3:]])
        step, covariance = _solved(design, residual, precision, Belief(prior.mean - state, doubt))
        gain = kernel @ precision
        by_parameter = -gain @ design
        by_parameter[:, :, 1:] += slopes * (count * density(z))[:, :, None]
        below = (count + step[:, :1]) * share + _times(gain, residual) + _times(by_parameter, step)
        left = (loose[:, None] * bridge.variance() - np.einsum("gkp,gkp->gk", gain, kernel)).clip(0)
        noise = left + np.einsum("gkp,gkp->gk", by_parameter @ covariance, by_parameter)
        estimated = (1 - state[0] ** 2 * self._chance[part] * np.minimum(self._rougher[part], 1) / loose).clip(0)
        # Of the bridge that is left, the rest is noise that the fit took for a part of the curve.
        passed = np.einsum("gkp,gkp->gk", gain @ self._noise, gain) / self._weight[part, None] ** 2
        return best, Curve(
            below, (count + step[:, :1])[:, 0], noise, (left - passed).clip(0) * estimated[:, None], covariance[:, 0, 0]
        )

    def _fit(self, part: slice, steps: int) -> tuple[Floats, ...]:
        state, prior = np.vstack([self.count.mean[part], self.posterior.mean[:, part]]), self._priors(part)
        for number in range(steps):
            design, residual = self._linearised(part, state)
            if number % 2 == 0:  # The covariance changes little from one step to the next.
                rough, bridge, precision = self._whitened(part, state, design)
            step, covariance = _solved(design, residual, precision, Belief(prior.mean - state, prior.variance))
            aim = state + step.T
            move = aim[1:].clip(_LOWEST, _HIGHEST) - state[1:]
            longest = np.maximum(np.abs(move[0]) * np.exp(-state[2]), np.abs(move[1:]).max(axis=0))
            state[1:] += move * (_LONGEST_STEP / np.maximum(longest, _LONGEST_STEP))
            state[0] = np.maximum(aim[0], prior.mean[0] / 4)
        weights, explained = _times(precision, residual - _times(design, step)), precision @ design
        of_bridge = bridge.covariance(bridge) * rough[:, None, None]
        used = (_times(of_bridge, weights) * weights).sum(axis=1)
        free = np.einsum("gij,gij->g", precision - explained @ covariance @ explained.mT, of_bridge)
        return state.T, np.diagonal(covariance, axis1=1, axis2=2), aim.T, used, free

    def _priors(self, part: slice) -> Belief:
        count, prior = self._count_prior, self.prior
        return Belief(
            np.vstack([count.mean[part], prior.mean[:, part]]),
            np.vstack([count.variance[part], prior.variance[:, part]]),
        )

    def _linearised(self, part: slice, state: Floats) -> tuple[Floats, Floats]:
        """The slopes of each measured count by the group's count and parameters, and how far it is from the curve."""
        z, slopes = smooth(state[1:], self._scores[self._knots[part]])
        z[:, self._is_total] = 40
        share, count = ndtr(z), state[0, :, None]
        design = np.concatenate([share[:, :, None], slopes * (count * density(z))[:, :, None]], axis=2)
        return design, self._observed[part] - count * share

    def _whitened(
        self, part: slice, state: Floats, design: Floats, more: Floats | float = 0.0
    ) -> tuple[Floats, _Bridge, Floats]:
        """The bridge's size and places, and the inverse covariance of the measured counts around the curve."""
        rough = state[0] ** 2 * ((self._roughness + self._chance[part]) * self._rougher[part] + self._doubt + more)
        bridge = _Bridge.at(design[:, :, 0], self._positions[self._knots[part]])
        covariance = (
            bridge.covariance(bridge) * rough[:, None, None] + self._noise / self._weight[part, None, None] ** 2
        )
        covariance += (1e-5 * state[0, :, None, None]) ** 2 * np.eye(len(self._noise))
        return rough, bridge, np.linalg.inv(covariance)


def _solved(design: Floats, residual: Floats, precision: Floats, prior: Belief) -> tuple[Floats, Floats]:
    """The generalised least squares step under a normal prior, and its covariance."""
    weighted, sd = design.mT @ precision, np.sqrt(prior.variance.T)
    scale = sd[:, :, None] * sd[:, None, :]
    covariance = np.linalg.inv(weighted @ design * scale + np.eye(len(prior.mean))) * scale
    return _times(covariance, _times(weighted, residual) + (prior.mean / prior.variance).T), covariance


def _times(matrices: NDArray[np.float64], vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])
