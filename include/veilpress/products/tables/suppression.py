"""Which nodes have a row: those with `min_units` distinct units, judged from noisy counts alone.

This file chooses what to ask. The guarantee of `strict` does not depend on its choices, and is argued in `evidence`.
"""

from dataclasses import dataclass, replace

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.tallies import EstimatedCounts, Grouping, Presence, Tally
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.cube import Cube, Mask
from veilpress.products.tables.evidence import Evidence, bar, score
from veilpress.products.tables.expected import Expected
from veilpress.products.tables.history import History
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.profile import LENGTHS, Profile
from veilpress.products.tables.survey import Survey


@dataclass(frozen=True)
class _Round:
    """One of the two rounds of `strict`. Each takes half of its cost."""

    risk: float
    risk_with_next: float
    """Shares of the table's risk."""
    hope: float
    """A node is asked about if it is expected to fall short by fewer standard deviations than this."""
    trust: float
    """Unless it holds one that is expected to pass by more than this many."""


# All of these are tuned on the payroll benchmark.
_SURVEY_RISK, _ROUNDS = 0.1, (_Round(0.2, 0.54, 2.5, 0.0), _Round(0.16, 0.0, 0.5, 1.0))
_LASTING_HOPE, _HOPE_FOR_NEW = 3.0, 1.0
"""The `hope` of a node that passed in the release before, so that one which has just failed is asked about again, and
what a node with no history gets on top."""
_STRICT_SIGNAL, _STRICT_SHARES = 60, (0.12, 0.45)
"""The signal-to-noise ratio that is wanted at the minimum, and the least and the most that it may take of the cost."""
_NOISE_DECIDES = ((0.5, 1.5), (0.2, 0.45))
"""The most that it takes, by the minimum over the noise's margin. Where that is small, more would only let through
cells whose figures are mostly noise."""
_ESTIMATED_SIGNAL, _ESTIMATED_SHARES = 40, (0.08, 0.3)
_FEW_IN_DOUBT, _DOUBT_WEIGHT = 0.15, 3
"""That share is cut to the first plus the second times the share of the nodes that are in doubt."""
_SPARE, _LEAST_WEIGHT = 1.0, 1 / 64
"""A node has the weight that lets it pass with this many standard deviations to spare, of its size and of the noise."""
_CLIPPED_IN_DOUBT = 0.5
"""A node in doubt keeps this power of the share that all keep, since the units that a clip cuts are in large nodes."""
_PROFILE_UNITS, _PROFILE_SHARES = 200, (0.003, 0.02)
"""The noise that is wanted in a class of lengths, as one in so many units, and the least and most that it may take."""
_NODES = 1000
_UNEVEN_LOSS = 0.5
"""How far what a clip takes from one node may be from what it takes on average, as a share of that."""
_CLEARLY_ABOVE = 0.01
"""The risk at which `estimated` takes the survey's word for a node."""


@dataclass(frozen=True)
class Suppression:
    cube: Cube
    grouping: Grouping
    survey: Survey
    min_units: int
    wanted: Mask
    """The nodes that could have a row."""

    def strict(self, budget: SubBudget, risk: float, history: History) -> Mask:
        """Only nodes in doubt are asked about, and large ones lightly, so each unit has more of its bound for them."""
        evidence = Evidence(self.cube, self.min_units, risk)
        for nodes, answer in self.survey.rounds:
            evidence.test(nodes, np.ones(len(nodes)), answer, _SURVEY_RISK / len(self.survey.rounds))
        expected = Expected.of(self.cube, self.survey, history, self.wanted, self.min_units)

        z = float(bar(risk / _NODES, np.ones(1))[0])  # Only to plan by.
        most = budget.share_for(self.min_units / _STRICT_SIGNAL, *_STRICT_SHARES)
        most = min(most, float(np.interp(self.min_units / (z * budget.sd(most)), *_NOISE_DECIDES)))
        doubtful = len(self._chosen(evidence, expected, _ROUNDS[0], z, budget.sd(most / 2), 1.0)[0])
        most *= min(1, _FEW_IN_DOUBT + _DOUBT_WEIGHT * doubtful / max(doubtful + evidence.passed.sum(), 1))
        half = most / 2 * float(budget.rho)
        for each in _ROUNDS:
            self._ask(budget, half / float(budget.rho), evidence, expected, each, z)
        expected.pass_on(history, evidence.passed)
        return evidence.passed

    def estimated(self, budget: SubBudget, sample: float) -> Mask:
        size = self.cube.roll(self.survey.size)
        passed = np.zeros(self.cube.nodes, np.bool_)
        for nodes, answer in self.survey.rounds:
            ones = np.ones(len(nodes))
            passed[nodes[score(answer, self.min_units, ones) >= bar(_CLEARLY_ABOVE, ones)]] = True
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

    def _ask(
        self, budget: SubBudget, share: float, evidence: Evidence, expected: Expected, this: _Round, z: float
    ) -> None:
        """The clip is the one that lets the smallest nodes pass. If none is in doubt, most of the share is saved."""
        nodes, weight = self._chosen(evidence, expected, this, z, budget.sd(share), 1.0)
        if not len(nodes):
            return
        profile = self._profile(budget, self._presence(nodes, weight / weight.max()))
        keeps = profile.kept(2)
        clip = max(profile.best((self.min_units + z * budget.sd(share) * LENGTHS) / keeps), 1.0)
        kept = float(np.interp(clip, LENGTHS, keeps)) ** _CLIPPED_IN_DOUBT
        nodes, weight = self._chosen(evidence, expected, this, z, budget.sd(share) * clip, kept)
        if not len(nodes):
            return
        share, weight = share * float(weight.max()) ** 2, weight / weight.max()
        answer = budget.ask(self._presence(nodes, weight), clip, share)
        evidence.test(nodes, weight, answer, this.risk, this.risk_with_next)
        units, sd = answer.values[:, 0] / (weight * kept), answer.sd / (weight * kept)
        expected.measured(nodes, Belief(units, sd**2 + (_UNEVEN_LOSS * (1 - kept) * units) ** 2))

    def _chosen(
        self, evidence: Evidence, expected: Expected, this: _Round, z: float, sd: float, kept: float
    ) -> tuple[Integers, Floats]:
        """The nodes to ask about and their weights, if the noise is `sd` and the clip keeps this share."""
        nodes = expected.nodes[~evidence.passed[expected.nodes]]
        margin = np.minimum(z, evidence.lacking[nodes]) * sd
        units = expected.units[nodes]
        excess, unsure = kept * units.mean - self.min_units, kept * np.sqrt(units.variance)
        lead = (excess - margin) / np.hypot(unsure, sd)
        likely = np.zeros(self.cube.nodes, np.bool_)
        likely[nodes[lead > this.trust]] = True
        hope = this.hope + _HOPE_FOR_NEW * ~expected.known[nodes]
        hopeful = lead > -np.where(expected.passed_before[nodes], _LASTING_HOPE, hope)
        needed = np.maximum(margin, 0) + _SPARE * sd
        weight = np.maximum(needed / np.maximum(excess - _SPARE * unsure, needed), _LEAST_WEIGHT)
        chosen = hopeful & ~self.cube.above(likely)[nodes]
        return nodes[chosen], weight[chosen]

    def _presence(self, nodes: Integers, weight: Floats) -> Presence:
        return Presence(replace(self.cube.groups(self.grouping, nodes, reused=True), weight=weight))

    def _profile(self, budget: SubBudget, tally: Tally) -> Profile:
        return Profile.measure(budget, tally, budget.share_for(self.survey.units / _PROFILE_UNITS, *_PROFILE_SHARES))
