"""What a discrete Gaussian sum over a Poisson sample of the units costs.

Zhu and Wang, "Poisson Subsampled Rényi Differential Privacy" (ICML 2019), Theorem 8, is for adding or removing one
member, and for any mechanism whose odd Pearson–Vajda pseudo-divergences E[(P/Q − 1)^k] are not negative. Where each
member is taken with chance q, the divergence at a whole order α is at most

    ln Σ C(α, k) q^k (1 − q)^(α − k) exp(k (k − 1) ρ) / (α − 1),    over k from 0 to α.

Their Theorem 17 shows the condition for the continuous Gaussian. It carries over to ours: a unit moves the totals by
a vector μ of integers, and kμ is one too, so completing the square gives E[(P/Q)^k] = exp(k (k − 1) ‖μ‖² / 2σ²) on the
lattice, in any dimension, exactly as on the line. The pseudo-divergences are sums of these moments, so they agree.
"""

from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, logsumexp

from veilpress.charge.cost import ORDERS, Cost


@lru_cache(maxsize=16)
def sampled_cost(rho: Fraction, chance: float, steps: int) -> Cost:
    """`steps` sums of ρ each, every one over a fresh, secret sample."""
    return Cost(curve=tuple(steps * _divergence(order, float(rho), chance) for order in ORDERS))


def _divergence(order: int, rho: float, chance: float) -> Fraction:
    # The binomial weights add up to 1, so only the excess is summed. Its terms are positive, and no digit cancels.
    k = np.arange(2, order + 1)
    ways = gammaln(order + 1) - gammaln(k + 1) - gammaln(order - k + 1)
    exponent = k * (k - 1) * rho
    excess = ways + k * np.log(chance) + (order - k) * np.log1p(-chance) + exponent + np.log(-np.expm1(-exponent))
    divergence = np.logaddexp(0, logsumexp(excess)) / (order - 1)
    # Six digits lose at most 5e-6 of it, and the floats far less. They also let every processor agree on the charge.
    return Fraction(f"{divergence * (1 + 1e-5):.5e}")
