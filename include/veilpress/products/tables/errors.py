"""The error of a direct estimate, in the four parts that add up differently, and the interval that they give."""

from dataclasses import dataclass, fields

import numpy as np

from veilpress.arrays import Floats
from veilpress.intervals import Z90
from veilpress.products.tables.groups import Groups

BIAS_FACTOR = 2.576 / Z90
"""A bias is the same in every draw, so an interval must reach past it in nearly every cell, and not only on average.
It is taken at its 99% level, where noise is taken at its 90% level."""


@dataclass(frozen=True)
class Errors:
    """For each group. Noise is new in each release. A bias comes from the rows, and its size can only be estimated."""

    noise: Floats
    """A variance, independent between groups."""
    shared_noise: Floats
    """A standard deviation, of one draw that moves all groups."""
    bias: Floats
    """A variance, independent between groups."""
    shared_bias: Floats
    """A standard deviation, of one cause that moves all groups."""

    @classmethod
    def of_noise(cls, variance: Floats) -> "Errors":
        return cls(variance, *np.zeros((3, len(variance))))

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(
            self.noise + other.noise,
            np.hypot(self.shared_noise, other.shared_noise),
            self.bias + other.bias,
            np.hypot(self.shared_bias, other.shared_bias),
        )

    def __getitem__(self, part: slice) -> "Errors":
        return Errors(*(getattr(self, each.name)[part] for each in fields(self)))

    def times(self, factor: Floats) -> "Errors":
        square, size = factor**2, np.abs(factor)
        return Errors(self.noise * square, self.shared_noise * size, self.bias * square, self.shared_bias * size)

    def total(self, groups: Groups) -> tuple[Floats, Floats]:
        """For each row's sum: the variance of the noise, and that of the bias."""
        noise = groups.total(self.noise) + groups.total(self.shared_noise) ** 2
        return noise, groups.total(self.bias) + groups.total(self.shared_bias) ** 2

    def shared(self, groups: Groups) -> Floats:
        """For each row's sum: the reach of the errors that other rows have too."""
        return reach(groups.total(self.shared_noise) ** 2, groups.total(self.shared_bias) ** 2)


def reach(noise: Floats | float, bias: Floats | float) -> Floats:
    """Half the width of the 90% interval, from the two variances."""
    return np.asarray(Z90 * np.sqrt(noise + BIAS_FACTOR**2 * bias))


def lasting(noise: Floats, bias: Floats) -> Floats:
    """The share of the squared reach that is there for the bias."""
    return np.asarray(BIAS_FACTOR**2 * bias / np.maximum(noise + BIAS_FACTOR**2 * bias, 1e-300))


def fieller(top: Floats, bottom: Floats, variances: tuple[Floats, Floats, Floats]) -> tuple[Floats, Floats]:
    """The ratios that a test at the 90% level cannot tell from top / bottom (Fieller 1954).

    `variances` are that of the top, the covariance, and that of the bottom. A bottom that may be 0 rules out nothing.
    """
    of_top, between, of_bottom = (Z90**2 * each for each in variances)
    square, linear, constant = bottom**2 - of_bottom, top * bottom - between, top**2 - of_top
    known = (bottom > 0) & (square > 0)
    root, square = np.sqrt((linear**2 - square * constant).clip(0)), np.where(known, square, 1)
    return np.where(known, (linear - root) / square, -np.inf), np.where(known, (linear + root) / square, np.inf)
