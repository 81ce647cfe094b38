"""Exact discrete noise from OpenDP's samplers, which use the system's secure randomness. There is no seed."""

import os
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import Any

import numpy as np

from veilpress.arrays import Integers
from veilpress.mechanisms.calibration import gaussian_scale, laplace_scale

_CHUNK = 1024


class Noise:
    """Every draw goes through one of these methods, so an audit can watch them all."""

    def gaussian(self, totals: Integers, sensitivity: float, rho: Fraction) -> Integers:
        """ρ-zCDP for totals that one unit moves by at most `sensitivity` in the L2 norm."""
        domain, metrics, measurements = _opendp()
        scale = gaussian_scale(sensitivity, rho)
        return _add(measurements.make_gaussian(domain, metrics.l2_distance(T="i64"), scale), totals)

    def laplace(self, totals: Integers, sensitivity: float, epsilon: Fraction) -> Integers:
        """ε-DP for totals that one unit moves by at most `sensitivity` in the L1 norm."""
        domain, metrics, measurements = _opendp()
        scale = laplace_scale(sensitivity, epsilon)
        return _add(measurements.make_laplace(domain, metrics.l1_distance(T="i64"), scale), totals)

    def noisy_max(self, scores: Integers, sensitivity: float, rho: Fraction) -> Integers:
        """The exponential mechanism's pick in each row. ρ-zCDP in all, if a unit only adds, at most this in L2.

        A row that rises by at most Δ has a range of Δ / scale, which costs (Δ / scale)² / 8 (Cesar and Rogers,
        arXiv 2004.07223), and the rows' Δ² add up to at most sensitivity².
        """
        return _pick(scores, "zero_concentrated_divergence", gaussian_scale(sensitivity, 4 * rho))

    def pure_max(self, scores: Integers, sensitivity: float, epsilon: Fraction) -> Integers:
        """The same by permute-and-flip. ε-DP in all, if a unit only adds, at most `sensitivity` in the L1 norm."""
        return _pick(scores, "max_divergence", laplace_scale(sensitivity, epsilon))


def _pick(scores: Integers, measure: str, scale: float) -> Integers:
    from opendp import measures

    domain, metrics, measurements = _opendp()
    metric = metrics.linf_distance(T="i64", monotonic=True)
    mechanism = measurements.make_noisy_max(domain, metric, getattr(measures, measure)(), scale)
    return np.array([mechanism(row) for row in np.ascontiguousarray(scores, np.int64)], np.int64)


def _opendp() -> tuple[Any, Any, Any]:
    from opendp import domains, measurements, metrics, mod

    mod.enable_features("contrib")
    return domains.vector_domain(domains.atom_domain(T="i64")), metrics, measurements


def _add(mechanism: Any, totals: Integers) -> Integers:
    """Each position gets its own draw. The sampler releases the GIL, so chunks run on all cores."""
    flat = np.ascontiguousarray(totals, np.int64).ravel()
    if flat.size <= _CHUNK:
        return np.array(mechanism(flat) if flat.size else [], np.int64).reshape(totals.shape)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        parts = pool.map(mechanism, np.array_split(flat, -(-flat.size // _CHUNK)))
        return np.concatenate([np.array(part, np.int64) for part in parts]).reshape(totals.shape)
