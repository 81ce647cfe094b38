"""Which nodes have a row: those with `min_units` distinct units, judged from noisy counts alone.

The argument for `strict`. In a round of `Presence`, a node with fewer than k units has a total of at most k − 1
before noise. It passes only if the noise reaches the round's margin, which has a chance of at most the round's risk
divided by its number of nodes. Nodes and margin are fixed before the round's noise is drawn, so that holds whatever
earlier rounds showed, and the risks of all rounds add up to no more than the table's. A node that holds a passed node
has at least its units, so it needs no test of its own.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from veilpress.arrays import Integers
from veilpress.mechanisms.protocol import Noisy
from veilpress.mechanisms.tallies import EstimatedCounts, Grouping, Presence
from veilpress.products.tables.clipping import LENGTHS, Profile, Sized
from veilpress.products.tables.counts import count
from veilpress.products.tables.cube import Cube, Mask
from veilpress.products.tables.purse import Purse
from veilpress.products.tables.survey import Survey

RISK = 0.99e-4
"""The chance that a release holds any node with too few units. Its tables share it."""

_SURVEY_RISK, _ROUND_RISKS = 0.1, (0.1, 0.8)


def threshold(answer: Noisy, min_units: int, risk: float) -> int:
    """The least noisy integer that passes, so that with the chance `risk` at most any of the round's does wrongly.

    A discrete Gaussian reaches m no more often than the continuous one reaches m − 1 (Canonne, Kamath and Steinke,
    arXiv 2004.00010, proposition 25). Every step rounds up, and one more covers the error of floating point.
    """
    margin = -float(ndtri(risk / answer.integers.size)) * answer.sd / answer.step
    return (min_units - 1) * math.ceil(1 / answer.step) + math.ceil(margin) + 2


@dataclass(frozen=True)
class Suppression:
    cube: Cube
    ballot: Grouping
    survey: Survey
    min_units: int
    wanted: Mask
    """The nodes that could have a row."""

    def strict(self, purse: Purse, risk: float) -> Mask:
        """Later rounds ask only about nodes in doubt, so each unit has more of its bound for them."""
        passed = np.zeros(self.cube.nodes, np.bool_)

        def test(nodes: Integers, answer: Noisy, share: float) -> None:
            passed[nodes[answer.integers[:, 0] >= threshold(answer, self.min_units, risk * share)]] = True
            passed[self.cube.above(passed)] = True

        for nodes, answer in self.survey.rounds:
            test(nodes, answer, _SURVEY_RISK / len(self.survey.rounds))

        z = -float(ndtri(risk / 1000))  # Only to plan by.
        most = purse.share_for(self.min_units / 60, 0.12, 0.45)
        hopeful = self.survey.ceiling(self.cube) > self.min_units + z * purse.sd(most)
        nodes = np.flatnonzero(self.wanted & hopeful & ~passed)
        if not len(nodes):
            return passed
        most *= min(1, 0.15 + 3 * len(nodes) / (len(nodes) + passed.sum()))

        tally = Presence(self.cube.slots(self.ballot, nodes))
        clip, kept = self._clip(purse, tally, 3 * purse.sd(most / 5))
        answer = purse.ask(tally, clip, most / 5)
        test(nodes, answer, _ROUND_RISKS[0])

        bar = self.min_units + z * purse.sd(most) * clip
        size = np.zeros(self.cube.nodes)
        size[nodes] = answer.values[:, 0] / np.sqrt(kept)
        hopeful = size + answer.sd > 0.9 * bar
        nodes = np.flatnonzero(hopeful & ~passed & ~self.cube.above(size - answer.sd > bar))
        if len(nodes):
            tally = Presence(self.cube.slots(self.ballot, nodes))
            clip, _ = self._clip(purse, tally, z * purse.sd(most))
            test(nodes, purse.ask(tally, clip, 0.85 * most), _ROUND_RISKS[1])
        return passed

    def estimated(self, purse: Purse, sample: float) -> Mask:
        size = self.cube.roll(self.survey.size)
        passed = np.zeros(self.cube.nodes, np.bool_)
        for nodes, answer in self.survey.rounds:
            passed[nodes[answer.integers[:, 0] >= threshold(answer, self.min_units, 0.01)]] = True
        passed |= self.cube.above(passed)
        hopeful = self.survey.ceiling(self.cube) / sample > self.min_units
        nodes = np.flatnonzero(self.wanted & hopeful & ~passed & ~self.cube.above(size > self.min_units))
        if len(nodes):
            tally = EstimatedCounts(self.cube.slots(self.ballot, nodes), "distinct", sample)
            share = purse.share_for(self.min_units / 40, 0.08, 0.3)
            slots = Sized(size[nodes], tally.groups.weight, np.ones(len(nodes)))
            counted = count(purse.part(share), tally, slots, self.survey.units, shrinkage=True)
            passed[nodes[counted.value >= self.min_units - 0.5]] = True
        return passed | self.cube.above(passed)

    def _clip(self, purse: Purse, tally: Presence, margin: float) -> tuple[float, float]:
        """The clip that lets the smallest nodes pass a margin that grows with it, and the share that it keeps."""
        profile = Profile.measure(purse, tally, self.survey.units, 2.0, most=0.03)
        clip = profile.best((self.min_units + margin * LENGTHS) / profile.kept)
        return clip.length, 1 - clip.lost
