"""The tests of `strict`: which nodes the noisy counts of this release show to have `min_units` distinct units.

The argument. In a round of `Presence`, a node with fewer than k units has a total of at most k − 1 times its weight
before noise. So its score, which is how many standard deviations its noisy total is above that, is at most a standard
normal, whatever was chosen before the noise was drawn: the nodes, their weights, the clip and the cost. A node passes
if its score reaches the bar for its share of the round's risk, which is also chosen before.

A node that is asked about twice passes too if the sum of its scores over √2 reaches a bar that was set before the
first. The second score is at most a standard normal whatever the first was, so that sum is too (the inverse normal
method of adaptive trials). Not asking again only takes a chance away.

The risks of all these tests add up to no more than the table's. A node that holds a passed node has at least its
units, so it needs no test of its own. Nothing from an earlier release is evidence, or gets into this file.
"""

import numpy as np
from scipy.special import ndtri

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.protocol import Noisy
from veilpress.products.tables.cube import Cube

RISK = 0.99e-4
"""The chance that a release holds any node with too few units. Its tables share it."""


def score(answer: Noisy, min_units: int, weight: Floats) -> Floats:
    """For each node. It is rounded down, so that the noise of whole numbers cannot help it.

    A discrete Gaussian reaches m no more often than the continuous one reaches m − 1 (Canonne, Kamath and Steinke,
    arXiv 2004.00010, proposition 25). One more step covers the error of floating point.
    """
    too_few = (min_units - 1) * np.ceil(weight / answer.step).astype(np.int64)
    return np.asarray((answer.integers[:, 0] - too_few - 2) * answer.step / answer.sd)


def bar(risk: float, weight: Floats) -> Floats:
    """The score that each node needs. They share the risk by their squared weights, as those in doubt gain most."""
    return np.asarray(-ndtri(risk * weight**2 / (weight @ weight)))


class Evidence:
    """Each `risk` below is a share of the table's."""

    def __init__(self, cube: Cube, min_units: int, risk: float) -> None:
        self._cube, self._min_units, self._risk, self._risk_left = cube, min_units, risk, 1.0
        self.passed = np.zeros(cube.nodes, np.bool_)
        self.lacking = np.full(cube.nodes, np.inf)
        """The score by which each node would pass in the next round, together with its last."""

    def test(self, nodes: Integers, weight: Floats, answer: Noisy, risk: float, risk_with_next: float = 0.0) -> None:
        """Take in a round. Its nodes, their weights and both risks must not depend on its answer."""
        self._risk_left -= risk + risk_with_next
        assert self._risk_left > -1e-9
        found = score(answer, self._min_units, weight)
        self.passed[nodes[found >= np.minimum(bar(risk * self._risk, weight), self.lacking[nodes])]] = True
        self.passed |= self._cube.above(self.passed)
        self.lacking[:] = np.inf
        if risk_with_next:
            self.lacking[nodes] = np.sqrt(2) * bar(risk_with_next * self._risk, weight) - found
