"""What the clip takes away: how much in each group, and how it differs from what is kept.

A low clip means little noise, but large units then count for less. Two rounds measure the loss. One has every group,
and sees a unit's loss up to twice what it kept. The other pools the groups, which lets it bear a far higher clip. What
neither sees is taken from the profile's tail, and all that is estimated or guessed here widens the intervals.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.weighted import Binning, Coding, Lost, Scoring
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.errors import Errors
from veilpress.products.tables.pooling import Belief, Pooling
from veilpress.products.tables.profile import LENGTHS, TYPICAL, Profile
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.strategy import whole_code
from veilpress.products.tables.weights import Weights

_NEAR = 2.0
"""The round by group sees a unit's loss up to this many times what it kept."""

# Tuned on the calibration benchmark.
_WORTH_GROUPS = 0.01
"""The share that must be lost for the round by group to be asked."""
_GROUPS_SHARES, _COUNTS_SHARE = (0.01, 0.04), 0.35
"""What that round takes of the cost, as the loss grows, and at most what it takes of the counts' part as well."""
_POOLED_SHARES, _PROFILE_SHARE = (0.01, 0.08), 0.25
"""What the pooled round takes, as the loss grows, and what its profile takes of that."""
_FOR_OTHERS, _POOLED_NOISE = 0.2, 0.0003
"""How much other statistics need that round, beside counts, and the noise that is low enough, as a share of all."""
_LOSS_DRIFT, _LOSS_JUMP = 0.25, 2.0
"""How far a cell's loss moves in a period, as a share of what all cells lose on average or of its own excess, and the
standard deviations beyond which a move is taken for a jump."""
_FREQUENT_BEYOND, _FREQUENT_UNLIKE = 1.5, 1.2
"""On the allowance, a group that loses more than others may hold a ward of frequent units, which show least in every
round. If all of its loss is such an excess, they may have lost this many times as much again, and lie this many
standard deviations from the other lost contributions. Both fall as the square of the excess's share."""
_GUESSED = 0.5
"""The standard deviation of a loss that is not seen, as a share of the guess."""
_MISPLACED = 0.2
"""The share of what shrinking may have got wrong in a group's loss that its neighbours may have in common with it."""
_UNLIKE, _UNLIKE_BY_GROUP, _UNLIKE_SHARED = 0.5, 0.05, 0.025
"""In standard deviations of a contribution: how far the lost ones are expected to be from the kept, and how far one
group, and neighbouring groups together, may stray from that."""
_UNEVEN_SHIFT, _UNEVEN_SHARED = 0.12, 0.06
"""The same two, as shares of the distance that was measured."""
_BETWEEN_UNITS = {"units": 0.35, "rows": 0.4, "weighted": 0.4}
"""The share of the contributions' variance that a unit's contributions to a group have in common."""
_HIDDEN_GIANTS = 4.0
"""Where sizes have a heavy tail, the largest units are larger than its continuation, and the variance this much so."""
_GIANTS_UNLIKE = 0.3
"""And they may be most of what a group lost, and this many standard deviations from the other lost contributions."""
_HEAVY_ROWS_UNLIKE, _HEAVY_ROWS_SHARED = 0.3, 0.12
"""The same for a group's heavy rows, and for neighbouring groups'. Case weights are there because such rows differ."""
_HIDDEN_ROW = 0.25
"""The standard deviation that allows for one hidden row with a great case weight, as a share of that weight."""


@dataclass(frozen=True)
class Losses:
    growth: Floats
    """For each group, what was lost for each 1 that was kept."""
    errors: Errors
    """Of `growth`."""
    scatter: Floats
    """The variance that the choice of lost units gives a group's mean, for contributions of variance 1."""
    high_clip: float
    seen: float
    """The weight that the pooled round sees of the loss."""
    unseen: float
    """The share of the loss that is beyond the high clip."""
    stray: Floats | float = 0.0
    """How far else, in standard deviations, what neighbouring groups lost may be from what all groups did."""

    @classmethod
    def none(cls, groups: int) -> "Losses":
        return cls(np.zeros(groups), Errors.of_noise(np.zeros(groups)), np.zeros(groups), 1.0, 0.0, 0.0)

    @property
    def share(self) -> Floats:
        return self.growth / (1 + self.growth)

    def unlike(
        self, budget: SubBudget, weights: Weights, coding: Coding, response: Floats, room: float = 1.0
    ) -> list[tuple[Floats, Errors]]:
        """Spend the budget on what to add to each group's mean of each of the code's columns, and on its errors.

        Both are in standard deviations of a contribution. A column must average 0 in what was kept, and moves by its
        `response` when the contributions move by one standard deviation. They may be `room` times as unlike as usual.
        """
        answer = budget.ask(Lost(weights.weighting, coding), self.high_clip)
        found, share = [], self.share
        # Where hardly anything is lost, the noise hides how much. That matters as the room to differ grows.
        most = np.hypot(share, (1 - 1 / room) * self.errors.shared_noise / (1 + self.growth) ** 2)
        for total, scale in zip(answer.values[0], response * self.seen, strict=True):
            observed, noise = total / scale, (answer.sd / scale) ** 2
            prior = max(_UNLIKE**2 * room, observed**2 - 4 * noise)
            gain = prior / (prior + noise)
            distance = gain * observed
            own = self.scatter + share**2 * (_UNLIKE_BY_GROUP**2 + (_UNEVEN_SHIFT * distance) ** 2)
            shared = (1 - gain) ** 2 * max(prior, (_UNLIKE * room) ** 2)
            shared += _UNLIKE_SHARED**2 + (_UNEVEN_SHARED * distance) ** 2
            shared += self.unseen**2 * (_UNLIKE**2 + distance**2) + self.stray**2
            errors = Errors(0 * share, share * gain * np.sqrt(noise), own, most * np.sqrt(shared))
            found.append((share * distance, errors + self.errors.times(distance / (1 + self.growth) ** 2)))
        return found


@dataclass(frozen=True)
class LossRounds:
    """The noisy totals from which `Losses` are estimated, once it is known how much each group kept."""

    setting: Setting
    weights: Weights
    near: Floats
    near_noise: Floats
    total: float
    total_sd: float
    high_clip: float
    beyond: float
    """The weight that the profile expects beyond the high clip."""
    tapered: bool
    """Whether the units' weights on the allowance take a part of the loss."""

    @classmethod
    def measure(cls, budget: SubBudget, setting: Setting, weights: Weights, for_counts: float) -> "LossRounds":
        """`for_counts` is the share of the budget that is meant for counts, which need the loss by group most."""
        weighting, ones = weights.weighting, np.ones(len(setting.groups))
        near, near_noise = 0 * ones, np.inf * ones
        if weights.lost > _WORTH_GROUPS:
            doubt = _GUESSED * weights.lost * np.median(weights.size * weights.weight)
            signal = (doubt / (_NEAR * budget.sd() * weights.clip)) ** 2
            share = np.clip(weights.lost / 4, *_GROUPS_SHARES) + for_counts * _COUNTS_SHARE * signal / (1 + signal)
            coding = Scoring("loss", 0 * ones, _NEAR * ones, whole_code(np.array([[0.0], [1.0]])))
            reading = budget.weigh(weighting, coding, share)
            near, near_noise = _NEAR * reading.counts[:, 1], _NEAR**2 * reading.covariance[1, 1] / weights.weight**2

        assert weights.profile is not None
        enough = _POOLED_NOISE * float(weights.size @ weights.weight) / weights.profile.largest
        most = float(np.clip(weights.lost * (for_counts + _FOR_OTHERS) / 2, *_POOLED_SHARES))
        share, outliers = budget.share_for(enough, _POOLED_SHARES[0], most), setting.population.outliers
        if outliers and weighting.counts.of == "units":
            outliers = outliers.in_groups(len(ones), norm=1)
        elif setting.case_weights:
            outliers = weights.outliers
        tally = Lost(weighting, Binning(np.zeros((len(ones), 0)), whole_code(np.eye(1))))
        tapered = budget.ordinary is not None
        if budget.ordinary:  # These rounds see every unit whole, whatever it has spent.
            budget = budget.ordinary
            profile = Profile.measure(budget, tally, _PROFILE_SHARE, weights.clip, outliers)
        else:
            profile = Profile.measure(budget, tally, _PROFILE_SHARE * share, weights.clip, outliers)
            budget = budget.part(max((1 - _PROFILE_SHARE) * share, outliers.share(budget) if outliers else 0))
        if not profile.seen:  # Few units lose anything, and the tail of all the lengths says more about them.
            profile = _beyond(weights.profile, weights.clip)
        clip = profile.best((budget.sd() * LENGTHS) ** 2 + profile.excess() ** 2)
        answer = budget.ask(tally, clip)
        beyond = profile.excess_at(clip)
        return cls(setting, weights, near, near_noise, answer.values[0, 0], answer.sd, clip, beyond, tapered)

    def given(self, kept: Floats) -> Losses:
        """`kept` is a positive estimate for each group."""
        weights, profile, clip = self.weights, self.weights.profile, self.weights.clip
        assert profile is not None
        weight, mass = weights.weight, float(weights.weight @ kept)
        far = min(profile.excess_at((1 + _NEAR) * clip) / max(profile.excess_at(clip), 1e-9), 0.9)
        total, noise, bias = self._total(far)
        scale = (total + np.sqrt(noise + bias)) / mass  # The mean growth, or as much as the noise may hide of it.
        exposure = weights.exposure / np.average(weights.exposure, weights=weight * kept)
        usual = (1 - far) * exposure * total / mass
        near, errors = self._near(kept, usual, (1 - far) * exposure * scale)
        excess = self.tapered * (near - usual).clip(0) / np.maximum(near, 1e-9)

        # Where many units lose a little, more of them lose a lot.
        further = near * (near + scale / 4)
        seen = float(weight @ (kept * near))
        rest = max(total - seen, 0.0)
        further *= rest / max(float(weight @ (kept * further)), 1e-100)
        growth = (near + further) * min(1, total / max(seen, 1e-100))
        share = (growth + exposure * (scale - total / mass)) / (
            scale * mass
        )  # A group's growth for each 1 of the total.
        lumps = share * profile.excess_at((1 + _NEAR) * clip, 2) / (weight * kept)
        own = np.minimum(lumps, 4 * (further + far * exposure * scale) ** 2 + (self.setting.per_case / kept) ** 2)
        own += (_GUESSED * further / 2) ** 2
        misplaced = _MISPLACED * np.sqrt(errors.bias)
        misplaced = np.hypot(misplaced, _FREQUENT_BEYOND * excess**2 * near)
        errors += Errors(0 * own, share * np.sqrt(noise), own, np.hypot(share * np.sqrt(bias), misplaced))

        lost, whole = total / (total + mass), kept * (1 + growth)
        spread = float((TYPICAL - np.minimum(TYPICAL, clip) / (1 - lost)) ** 2 @ profile.units)
        lump = spread / (scale * mass * weight)
        if weights.weighting.counts.of == "units":  # A unit has one contribution in a cell.
            alone = spread / max(float((TYPICAL * (TYPICAL - clip).clip(0)) @ profile.units), 1e-9)
            lump[: len(self.setting.groups.cells)] = min(alone, 1 / (1 - lost))
        lost_share = share * scale * mass / (1 + growth)
        scatter = np.minimum(lump * lost_share / whole, lost_share**2 + lost_share * self.setting.per_case / whole)
        of = weights.weighting.counts.of
        # What a unit loses of one heavy row has all of that row's variance.
        scatter *= _BETWEEN_UNITS[of] + (1 - _BETWEEN_UNITS[of]) * self.setting.by_case_weight
        scatter += (_HEAVY_ROWS_UNLIKE * self.setting.by_case_weight * lost_share) ** 2
        if of != "units" and self.setting.has_giants:
            scatter = _HIDDEN_GIANTS * scatter + (_GIANTS_UNLIKE * lost_share) ** 2
        if (heavy := self.setting.case_weights) and heavy.hidden:  # Any group may have that row, and no round shows it.
            errors += Errors(0 * own, 0 * own, (_HIDDEN_ROW * heavy.hidden / kept) ** 2, 0 * own)
            scatter += (_HIDDEN_ROW * heavy.hidden / (whole + heavy.hidden)) ** 2
        unseen = min(self.beyond / (scale * mass), 1)
        seen = max(total - self.beyond, self.total_sd)
        stray = np.hypot(_HEAVY_ROWS_SHARED * self.setting.by_case_weight, _FREQUENT_UNLIKE * excess**2)
        return Losses(growth, errors, scatter, self.high_clip, seen, unseen, stray)

    def _total(self, far: float) -> tuple[float, float, float]:
        """The weight that all groups lost, from both rounds, with the variances of its noise and its bias."""
        weight = self.weights.weight
        found = [(self.total + self.beyond, self.total_sd**2, (_GUESSED * self.beyond) ** 2)]
        if np.isfinite(self.near_noise).all():
            total, noise = float(weight @ self.near) / (1 - far), float(weight**2 @ self.near_noise) / (1 - far) ** 2
            found.append((total, noise, far**2 * max(total, self.total) ** 2))
        totals, noises, biases = np.array(found).T
        share = 1 / (noises + biases) / (1 / (noises + biases)).sum()
        return max(float(share @ totals), 0.0), float(share**2 @ noises), float(share @ np.sqrt(biases)) ** 2

    def _near(self, kept: Floats, mean: Floats, scale: Floats) -> tuple[Floats, Errors]:
        """Each group's growth by the losses that the round by group sees, shrunk towards that of groups like it."""
        chance = self.weights.clip / (2 * self.weights.weight * kept * scale + self.weights.clip)
        if not np.isfinite(self.near_noise).all():
            return mean, Errors(0 * kept, 0 * kept, scale**2 * (chance + _GUESSED**2), 0 * kept)
        observed, noise = (self.near / kept - mean) / scale, self.near_noise / (kept * scale) ** 2
        # With heavy-tailed units and a low cost, averaging gave totals of rows a quarter more error.
        if self.tapered or not self.setting.giant or self.weights.weighting.counts.of == "units":
            observed, noise = self._with_history(observed, noise)
        prior = Pooling(self.setting, "", 1, related=True).prior(observed[None], noise[None], chance[None])
        gain = prior.variance[0] / (prior.variance[0] + noise)
        near = mean + scale * (prior.mean[0] + gain * (observed - prior.mean[0]))
        errors = Errors(gain**2 * noise, 0 * kept, (1 - gain) ** 2 * prior.variance[0], 0 * kept)
        return near.clip(0, _NEAR), errors.times(scale)

    def _with_history(self, observed: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The same units lose weight in release after release, so how much more a cell loses than others is averaged.

        What is passed on is not shrunk. So a cell that differs stands out more clearly each time.
        """
        history, cells = self.setting.history, self.setting.groups.cells
        topic, found = f"loss of {self.weights.weighting.counts.of}", Belief(observed.copy(), noise.copy())
        if memory := history.recall(topic, cells):
            known = np.flatnonzero(~np.isnan(memory.mean[0]))
            then = memory.mean[0, known]
            drift = history.periods * _LOSS_DRIFT**2 * (1 + then.clip(0) ** 2)
            unsure = memory.variance[0, known] + drift
            unsure = np.maximum(unsure, ((observed[known] - then) / _LOSS_JUMP) ** 2 - noise[known])
            both = Belief(then, unsure).combined(Belief(observed[known], noise[known]))
            found.mean[known], found.variance[known] = both.mean, both.variance
        history.keep(topic, cells, found.mean[None, : len(cells)], found.variance[None, : len(cells)])
        return found.mean, found.variance


def _beyond(profile: Profile, clip: float) -> Profile:
    """The profile of what units have beyond a clip, with one unit at the clip's length so that it is never empty."""
    excess = np.append(TYPICAL - clip, clip)
    units = np.append(profile.units * (clip < TYPICAL), 1)
    return Profile(np.bincount(np.searchsorted(LENGTHS[:-1], excess), units, len(LENGTHS)).astype(np.float64), 0.0)
