"""How many units each node is expected to have, from the survey and the releases before.

It only steers the rounds of `suppression`. However wrong it is, no node passes on its word.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Integers
from veilpress.products.tables.cube import Cube, Mask
from veilpress.products.tables.history import History
from veilpress.products.tables.mixture import Mixture
from veilpress.products.tables.pooling import Belief
from veilpress.products.tables.survey import Survey

_TOPIC = "nodes"
_UNITS, _SURVEYED, _PASSED = range(3)
"""What is carried for each node."""

# Tuned on payroll.
_UNDERCOUNTS = (0.5, 4.0)
"""The least and the most units that a node is taken to have for each 1 that the survey counts in it."""
_RENEWED, _DRIFT = 0.3, 0.03
"""The least that a period adds to a node's variance for each of its units, and to its relative standard deviation."""
_LEARNING_STEPS = 25


@dataclass(frozen=True)
class Expected:
    """Each array has a place for every node. The rounds of this release change `units`."""

    nodes: Integers
    """Those that may have enough units. No other is asked about or carried."""
    units: Belief
    """As the rounds would count them with no clip."""
    surveyed: Belief
    """What the survey counts in each node, smoothed over the releases. Its change is the node's."""
    known: Mask
    """The nodes that have a history."""
    passed_before: Mask

    @classmethod
    def of(cls, cube: Cube, survey: Survey, history: History, wanted: Mask, min_units: int) -> "Expected":
        ceiling, usual = survey.ceiling(cube), float(np.clip(survey.size.sum() / survey.units, 1, _UNDERCOUNTS[1]))
        rough = usual * cube.roll(survey.size)
        nodes, (known, passed) = np.flatnonzero(wanted & (ceiling > min_units)), np.zeros((2, cube.nodes), np.bool_)
        found = cls(nodes, Belief(rough, ((ceiling - rough) / 2) ** 2), Belief(*survey.unshrunk(cube)), known, passed)
        if len(nodes) and (memory := history.recall(_TOPIC, nodes)):
            has = np.flatnonzero(~np.isnan(memory.mean[_UNITS]))
            known[nodes[has]], passed[nodes[has]] = True, memory.mean[_PASSED, has] > 0
            found._follow(
                nodes[has], Belief(memory.mean, memory.variance)[has], min_units / usual, usual, history.periods
            )
        return found

    def measured(self, nodes: Integers, units: Belief) -> None:
        """Take in a round. One that is far from what was expected is believed."""
        before = self.units[nodes]
        surprise = (units.mean - before.mean) ** 2 / 4 - units.variance
        after = Belief(before.mean, np.maximum(before.variance, surprise)).combined(units)
        self.units.mean[nodes], self.units.variance[nodes] = after.mean, after.variance

    def pass_on(self, history: History, passed: Mask) -> None:
        units, surveyed, passed = self.units[self.nodes], self.surveyed[self.nodes], passed[self.nodes]
        mean, variance = [units.mean, surveyed.mean, passed], [units.variance, surveyed.variance, 0 * units.mean]
        history.keep(_TOPIC, self.nodes, np.array(mean), np.array(variance))

    def _follow(self, nodes: Integers, then: Belief, enough: float, usual: float, periods: int) -> None:
        """A Kalman filter's step. The size of changes is learnt from the survey, so one that jumps there jumps here.

        A count of `enough` in the survey is about the minimum, and each 1 of it is `usual`ly so many units.
        """
        now, (units, surveyed) = self.surveyed[nodes], then.mean[[_UNITS, _SURVEYED]].clip(0)
        noise, scale = now.variance + then.variance[_SURVEYED], surveyed + enough
        weight = surveyed / (noise + scale**2)
        growth = max((weight @ now.mean + 1) / (weight @ surveyed + 1), 0.0)
        unsure = growth**2 * then.variance[_SURVEYED]
        change, noise = now.mean - growth * surveyed, now.variance + unsure
        spread = scale**2 * Mixture().fit((change / scale)[None], (noise / scale**2)[None], _LEARNING_STEPS)[0]
        smoothed = Belief(growth * surveyed, unsure + spread).combined(now)
        self.surveyed.mean[nodes], self.surveyed.variance[nodes] = smoothed.mean, smoothed.variance

        undercount = ((units + usual * enough) / scale).clip(*_UNDERCOUNTS)
        own = Belief(0 * spread, spread).combined(Belief(change, noise))
        self.units.mean[nodes] = mean = (growth * units + undercount * own.mean).clip(0)
        added = np.maximum(undercount**2 * own.variance, periods * (_RENEWED * mean + (_DRIFT * mean) ** 2))
        self.units.variance[nodes] = growth**2 * then.variance[_UNITS] + added
