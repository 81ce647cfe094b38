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
from veilpress.mechanisms.tallies import EstimatedCounts, Grouping, Presence, Tally
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.cube import Cube, Mask
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.profile import LENGTHS, Profile
from veilpress.products.tables.survey import Survey

RISK = 0.99e-4
"""The chance that a release holds any node with too few units. Its tables share it."""

_SURVEY_RISK, _ROUND_RISKS = 0.1, (0.1, 0.8)
"""The shares of a table's risk that the survey and the two later rounds take."""

# The rest only steers the spending. It is tuned on the payroll benchmark, and the guarantee does not depend on it.
_STRICT_SIGNAL, _STRICT_SHARES = 60, (0.12, 0.45)
"""The signal-to-noise ratio that is wanted at the minimum, and the least and the most that it may take of the cost."""
_NOISE_DECIDES = ((0.5, 1.5), (0.2, 0.45))
"""The most that it takes, by the minimum over the noise's margin. Where that is small, more would only let through
cells whose figures are mostly noise."""
_ESTIMATED_SIGNAL, _ESTIMATED_SHARES = 40, (0.08, 0.3)
_FEW_IN_DOUBT, _DOUBT_WEIGHT = 0.15, 3
"""That share is cut to the first plus the second times the share of the nodes that are in doubt."""
_FIRST_ROUND, _SECOND_ROUND = 0.2, 0.85
_CLEARLY_LARGE = 5
"""In first rounds' thresholds."""
_NEAR_ENOUGH = 0.9
"""A node is asked about again if it may be this near the threshold."""
_PROFILE_UNITS, _PROFILE_SHARES = 200, (0.003, 0.02)
"""The noise that is wanted in a class of lengths, as one in so many units, and the least and most that it may take."""
_NODES = 1000
_UNEVEN_LOSS = 0.5
"""How far what a clip takes from one node may be from what it takes on average, as a share of that."""
_CLEARLY_ABOVE = 0.01
"""The risk at which `estimated` takes the survey's word for a node."""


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
    grouping: Grouping
    survey: Survey
    min_units: int
    wanted: Mask
    """The nodes that could have a row."""

    def strict(self, budget: SubBudget, risk: float) -> Mask:
        """Later rounds ask only about nodes in doubt, so each unit has more of its bound for them."""
        passed = np.zeros(self.cube.nodes, np.bool_)

        def test(nodes: Integers, answer: Noisy, share: float) -> None:
            passed[nodes[answer.integers[:, 0] >= threshold(answer, self.min_units, risk * share)]] = True
            passed[self.cube.above(passed)] = True

        for nodes, answer in self.survey.rounds:
            test(nodes, answer, _SURVEY_RISK / len(self.survey.rounds))

        z = -float(ndtri(risk / _NODES))  # Only to plan by.
        most = budget.share_for(self.min_units / _STRICT_SIGNAL, *_STRICT_SHARES)
        most = min(most, float(np.interp(self.min_units / (z * budget.sd(most)), *_NOISE_DECIDES)))
        hopeful = self.survey.ceiling(self.cube) > self.min_units + z * budget.sd(most)
        # A node that holds a clearly large one will pass with it.
        rough = self.cube.roll(self.survey.size)
        large = self.wanted & (rough > _CLEARLY_LARGE * (self.min_units + z * budget.sd(most * _FIRST_ROUND)))
        nodes = np.flatnonzero(self.wanted & hopeful & ~passed & ~self.cube.above(large & ~passed))
        if not len(nodes):
            return passed
        most *= min(1, _FEW_IN_DOUBT + _DOUBT_WEIGHT * len(nodes) / (len(nodes) + passed.sum()))

        tally = Presence(self.cube.groups(self.grouping, nodes, reused=True))
        clip, kept = self._clip(budget, tally, 3 * budget.sd(most * _FIRST_ROUND))
        answer = budget.ask(tally, clip, most * _FIRST_ROUND)
        test(nodes, answer, _ROUND_RISKS[0])

        bar = self.min_units + z * budget.sd(most) * clip
        size = rough * self.cube.above(large)
        size[nodes] = answer.values[:, 0] / np.sqrt(kept)
        hopeful = size + answer.sd > _NEAR_ENOUGH * bar
        nodes = np.flatnonzero(hopeful & ~passed & ~self.cube.above(size - answer.sd > bar))
        if len(nodes):
            tally = Presence(self.cube.groups(self.grouping, nodes, reused=True))
            clip, _ = self._clip(budget, tally, z * budget.sd(most))
            test(nodes, budget.ask(tally, clip, _SECOND_ROUND * most), _ROUND_RISKS[1])
        return passed

    def estimated(self, budget: SubBudget, sample: float) -> Mask:
        size = self.cube.roll(self.survey.size)
        passed = np.zeros(self.cube.nodes, np.bool_)
        for nodes, answer in self.survey.rounds:
            passed[nodes[answer.integers[:, 0] >= threshold(answer, self.min_units, _CLEARLY_ABOVE)]] = True
        passed |= self.cube.above(passed)
        hopeful = self.survey.ceiling(self.cube) / sample > self.min_units
        nodes = np.flatnonzero(self.wanted & hopeful & ~passed & ~self.cube.above(size > self.min_units))
        if len(nodes):
            tally = EstimatedCounts(self.cube.groups(self.grouping, nodes, reused=True), "distinct", sample)
            share = budget.share_for(self.min_units / _ESTIMATED_SIGNAL, *_ESTIMATED_SHARES)
            profile = self._profile(budget, tally)
            keeps = profile.kept(2)
            clip = profile.best(
                np.hypot(budget.sd(share) * LENGTHS / keeps, self.min_units * (1 - keeps) * _UNEVEN_LOSS)
            )
            kept = np.interp(clip, LENGTHS, keeps)
            answer = budget.ask(tally, clip, share)
            counts, _ = settled(answer.values[:, 0], answer.sd**2, size[nodes])
            passed[nodes[counts / kept >= self.min_units - 0.5]] = True
        return passed | self.cube.above(passed)

    def _clip(self, budget: SubBudget, tally: Tally, margin: float) -> tuple[float, float]:
        """The clip that lets the smallest nodes pass a margin that grows with it, and the share that it keeps."""
        profile = self._profile(budget, tally)
        kept = profile.kept(2)
        clip = profile.best((self.min_units + margin * LENGTHS) / kept)
        return clip, float(np.interp(clip, LENGTHS, kept))

    def _profile(self, budget: SubBudget, tally: Tally) -> Profile:
        return Profile.measure(budget, tally, budget.share_for(self.survey.units / _PROFILE_UNITS, *_PROFILE_SHARES))
