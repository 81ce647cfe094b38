"""Empirical Bayes for deviations whose size is unknown and whose tails may be heavy.

A deviation is drawn from one of a ladder of normal distributions, in proportions that are learned from all the
deviations together. Most then shrink as far as the data allow, while the rare large one is believed.
"""

import numpy as np

from veilpress.arrays import Floats

_LADDER = (2.0 ** np.arange(-7, 2, 1.25)) ** 2
"""The variances, on a scale where 1 is a large deviation. The scheme is Stephens's adaptive shrinkage (2017)."""
_PSEUDO_COUNT = 0.3
"""Deviations that each step of the ladder has before any is seen, so that none is ruled out."""
_BEYOND_DOUBT = 5.0
"""A deviation of more standard deviations than this of the widest step is hardly shrunk."""
_GAIN_DOUBT = 0.3
"""What an estimated gain adds to a posterior variance, as a share of the squared deviation. Tuned on payroll."""
_STEPS_ALONE = 25
_LEAST_SHARE = 0.1
"""A count is never taken for less than this share of its guess, or of its standard deviation if that is less."""


class Mixture:
    """One ladder for each row of the arrays that it is given. It goes on learning from call to call."""

    def __init__(self, rows: int = 1) -> None:
        self._shares = np.full((rows, len(_LADDER), 1), 1 / len(_LADDER))

    def fit(self, observed: Floats, noise: Floats, steps: int = 4) -> Floats:
        """For each deviation, the variance of the one normal prior that shrinks it as the mixture does."""
        precision = 1 / (_LADDER[:, None] + noise[:, None, :])
        surprise = observed[:, None, :] ** 2 * precision
        likelihood = np.exp((surprise[:, -1:] - surprise) / 2) * np.sqrt(precision)
        for _ in range(steps):
            evidence = self._shares.mT @ likelihood
            counts = self._shares * (likelihood @ (1 / evidence).mT) + _PSEUDO_COUNT
            self._shares = counts / counts.sum(axis=1, keepdims=True)
        weight = likelihood * precision
        variance = (self._shares.mT * _LADDER) @ weight / (self._shares.mT @ weight)
        return np.asarray(np.maximum(variance[:, 0], observed**2 - _BEYOND_DOUBT**2 * (noise + _LADDER[-1])))


def unsure(gain: Floats, deviation: Floats, noise: Floats | float) -> Floats:
    """A posterior variance, which allows for the gain being an estimate too."""
    return gain * (noise + _GAIN_DOUBT * (1 - gain) * deviation**2)


def shrunk(observed: Floats, noise: Floats | float, centre: Floats | float, scale: Floats) -> tuple[Floats, Floats]:
    """The posterior means and variances of values that lie around `centre`, by up to a few times `scale`."""
    prior = scale**2 * Mixture().fit(((observed - centre) / scale)[None], (noise / scale**2)[None], _STEPS_ALONE)[0]
    gain = prior / (prior + noise)
    return centre + gain * (observed - centre), unsure(gain, observed - centre, noise)


def settled(counts: Floats, noise: Floats | float, guess: Floats) -> tuple[Floats, Floats]:
    """Noisy counts and their variances, steadied by a positive guess that is right up to a common factor."""
    factor = max(counts.sum(), 1e-9) / guess.sum()
    for _ in range(2):
        weight = guess / (noise + (factor * guess) ** 2)
        factor = max(counts @ weight, np.sqrt(np.sum(noise * weight**2))) / (guess @ weight)
    expected = factor * guess
    mean, variance = shrunk(counts, noise, expected, np.sqrt(expected * (expected + factor)))
    return np.maximum(mean, _LEAST_SHARE * np.minimum(expected, np.sqrt(variance))), variance
