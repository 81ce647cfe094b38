"""Quick noise for simulations. It protects nobody, so nothing that is made with it may be published."""

from fractions import Fraction

import numpy as np

from veilpress.arrays import Integers
from veilpress.measure.noise import Noise
from veilpress.mechanisms.calibration import gaussian_scale


class SimulatedNoise(Noise):
    """A rounded Gaussian from NumPy, with the scale of the real one."""

    def __init__(self, seed: int | None = None) -> None:
        self._random = np.random.default_rng(seed)

    def gaussian(self, totals: Integers, sensitivity: float, rho: Fraction) -> Integers:
        drawn = self._random.normal(0, gaussian_scale(sensitivity, rho), totals.shape)
        return totals + np.rint(drawn).astype(np.int64)
