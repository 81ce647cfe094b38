"""How much of each unit counts in a table: a weight for each group, and one clip for each unit's whole vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import BOUND
from veilpress.mechanisms.individual import LEAST_WEIGHT
from veilpress.mechanisms.tallies import EstimatedCounts, Grouping
from veilpress.mechanisms.weighted import Scoring, Weighting
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.mixture import settled, shrunk
from veilpress.products.tables.outliers import measure_weighted
from veilpress.products.tables.plan import Counted
from veilpress.products.tables.profile import LENGTHS, Outliers, Profile
from veilpress.products.tables.setting import Setting
from veilpress.products.tables.strategy import whole_code

# All of these trade noise against bias, and are tuned on the calibration benchmark. Intervals allow for both.
_FULL_PRIORITY, _LEAST_FULL = 24.0, 5.0
"""A group of up to this many standard deviations of the noise, or units, has priority 1. Larger ones need less."""
_FALL, _FULL_FALL_FROM = 0.5, 3.0
"""Priority falls as this power of the size, once units are this uneven. Equal units gain nothing by a fall."""
_ASIDE = 0.6
"""The priority of a group that has no row of its own, beside that of one that has."""
_SEVERAL_ROWS, _TYPICAL_SHARE = 3.0, 0.08
"""From this many rows for each unit, it is worth this share of the cost to learn how many it has in each group."""
_UNEVEN_WEIGHTS = 1.8
"""From this 1 + CV² of the case weights, it is worth that share again to learn which groups have heavy rows."""
_MOST_ROOM = 4.0
"""In an average group, that is the geometric mean times the units' unevenness, up to this."""
_LEAST_EXPOSURE = 0.3
"""A group's loss is expected to go as this if those rows are 1, and as 1 more if they are 2 or more."""
_PROFILE_UNITS, _PROFILE_SHARES = 1000, (0.005, 0.04)
"""The noise that is wanted in a class of lengths, as one in so many units, and the least and most that it may take."""
_POWERS = {"units": 1.8, "rows": 1.2, "weighted": 1.2}
"""A unit's count grows as this power of its length: 2 if each is in a group of its own, and 1 if all are in one."""
_UNCORRECTED = 0.4
"""The bias for each share that is lost, where the round that would correct it has more noise than that."""
_CASE_DRIFT = 0.3
"""Every statistic's `drift` where the clip cuts case weights. A low clip would give the unweighted figure."""
_MANY_GROUPS = 2000
"""With fewer groups a unit is in few of them, and the fall is gentler."""
_LEAST_STEPS = 64
"""Of a whole contribution, so that cutting a fraction of one to whole steps loses little."""
_ROLL_UPS = 0.2
"""How much all roll-ups matter, beside all cells."""
_MOST_COMPARED = 500


@dataclass(frozen=True)
class Use:
    """What one kind of statistic needs of the weights. Its errors are relative, or in standard deviations."""

    share: float
    """Of the cost."""
    noise: float
    """Its error for each 1 of noise in a count."""
    drift: float
    """Its bias for each share that is lost, once that is corrected."""
    scatter: float = 1.0
    """The variance that each lost contribution leaves in it."""


@dataclass(frozen=True)
class Weights:
    weighting: Weighting
    profile: Profile | None
    """The units by their lengths. There is none where each is one unweighted row, since no clip takes anything."""
    size: Floats
    """Roughly, each group's count."""
    lost: float
    """Roughly, the share of all counts that the clip takes."""
    exposure: Floats
    """How much each group is expected to lose, beside the others."""
    outliers: Outliers | None

    @property
    def weight(self) -> Floats:
        return self.weighting.counts.groups.weight

    @property
    def clip(self) -> float:
        return self.weighting.clip

    def of_measure(self, measure: str | None) -> "Weights":
        """For another measure of the table. The same rows have it, so each unit keeps the same."""
        counts = self.weighting.counts
        if measure == counts.groups.grouping.measure:
            return self
        groups = replace(counts.groups, grouping=replace(counts.groups.grouping, measure=measure))
        return replace(self, weighting=replace(self.weighting, counts=replace(counts, groups=groups)))


def with_case_weights(budget: SubBudget, setting: Setting) -> Setting:
    """The setting of a table's weighted statistics.

    A group of heavy rows gets a larger scale, and so more room. None gets a smaller one: its noise would then be less
    than a few heavy rows, which no round can rule out.
    """
    found = setting.population.case_weights[setting.grouping.case_weight or ""]
    scale = np.full(len(setting.groups), found.scale)
    if found.rows.unevenness >= _UNEVEN_WEIGHTS and len(scale) > 1:
        top = max(float(np.log2(found.rows.largest)), 1.0)
        place, _ = _mean_score(budget, setting, "log_case_weight", float(np.log2(found.scale)), top)
        scale = np.minimum(scale * 2 ** (top * place), found.most)
    return replace(setting, case_weights=found, scale=scale, per_case=np.maximum(scale, found.per_case))


def choose_weights(
    budget: SubBudget, setting: Setting, grouping: Grouping, of: Counted, uses: Sequence[Use]
) -> Weights:
    groups, population, sample = setting.groups, setting.population, setting.sample
    priority, typical = _priorities(setting, budget.sd(max(use.share for use in uses))), np.ones(len(groups))
    if of != "units" and population.mean_rows >= _SEVERAL_ROWS:
        typical = _typical_rows(budget, setting)

    def counts(weight: Floats) -> EstimatedCounts:
        return EstimatedCounts(groups.request(grouping, weight * sample / setting.scale), of, sample, setting.max_rows)

    profile, outliers, clip, lost, size = None, None, 1.0, 0.0, groups.size * priority
    if setting.needs_clip or setting.case_weights:
        share = budget.share_for(population.units / _PROFILE_UNITS, *_PROFILE_SHARES)
        # In the survey a unit that is in k cells counts for √k in all, which is its length here.
        usual = np.clip(size.sum() / population.units, 1, len(groups) ** 0.5) if of == "units" else 1.0
        if (outliers := population.outliers) and of == "units":
            outliers = outliers.in_groups(len(groups), norm=2)
        if outliers and budget.ordinary:  # On the allowance, a unit's length is divided by its weight.
            outliers = replace(outliers, most=outliers.most / float(LEAST_WEIGHT))
        if setting.case_weights:  # Heavy rows are outliers too, unless their group has a scale to match.
            share = max(share, heavy.share(budget)) if (heavy := setting.case_weights.outliers) else share
            profile, outliers = measure_weighted(budget, counts(priority / typical), share, outliers)
        else:
            profile = Profile.measure(budget, counts(priority / typical), share, float(usual), outliers)
        power = _POWERS[of] if setting.needs_clip else 1.0
        size = size * max(0 if setting.case_weights and profile.seen else 1, profile.moment(power) / size.sum())
        kept = profile.kept(power)
        wanted = np.isin(groups.nodes, groups.rows[groups.measured])
        uses = [replace(use, drift=np.interp(setting.by_case_weight, (0, 1), (use.drift, _CASE_DRIFT))) for use in uses]
        errors = [use.share * _error(profile, kept, size, wanted, budget.sd(use.share), use) for use in uses]
        # Rows can be hundreds of times too heavy, and keeping them whole would drown every other group.
        least_clip = profile.least_clip(population.outliers if setting.case_weights else outliers, power)
        clip = max(profile.best(np.sum(errors, axis=0)), least_clip)
        lost = 1 - float(np.interp(clip, LENGTHS, kept))
    # A whole contribution is a whole number of steps, so one that the clip leaves alone is counted exactly.
    weight = np.maximum(np.floor(priority / typical * BOUND / clip), _LEAST_STEPS) * clip / BOUND
    exposure = _LEAST_EXPOSURE + np.minimum(np.log2(typical), 1)
    # A large unit has much in a residual cell, so it is cut there by the part of its bound that this takes.
    typical[len(groups.cells) :] /= priority[len(groups.cells) :]
    if weighted := setting.case_weights:  # Most of a weighted count is in rows that are heavier than the mean.
        typical *= min(weighted.per_case / weighted.scale, clip)
    weighting = Weighting(counts(weight), typical * setting.scale / sample, clip)
    return Weights(weighting, profile, size * setting.scale / (weight * sample), lost, exposure, outliers)


def _priorities(setting: Setting, noise: float) -> Floats:
    """A unit with one contribution has a length of at most 1, in however many residual cells it is."""
    groups, cube = setting.groups, setting.groups.cube
    uneven = min(1, np.log(setting.unevenness) / np.log(_FULL_FALL_FROM))
    uneven *= min(1, np.log(len(groups)) / np.log(_MANY_GROUPS)) ** 2
    full = max(_FULL_PRIORITY * noise, setting.min_units / 2, _LEAST_FULL)
    found = np.minimum(1, full / cube.roll(groups.cell_size)[groups.nodes]) ** _FALL
    found *= np.where((groups.nodes < cube.cells) & (groups.row_of[groups.nodes] >= 0), 1, _ASIDE)
    found /= found.max()
    cells = len(groups.cells)
    found[:cells] **= uneven
    if cells < len(groups):
        layers = groups.request(setting.grouping, found).of_cell[1:, groups.pooled]
        length, longest = np.sqrt((np.append(found, 0)[layers] ** 2).sum(axis=0)), np.zeros(len(found) + 1)
        for layer in layers:
            np.maximum.at(longest, layer, length)
        found[cells:] /= np.maximum(longest[cells:-1], uneven)
    return np.asarray(found)


def _typical_rows(budget: SubBudget, setting: Setting) -> Floats:
    """For each group, the sampled rows that a fairly large unit has in one of its cells."""
    top = float(np.log2(setting.population.mean_rows)) + 2
    found, overall = _mean_score(budget, setting, "log_rows", 0.0, top)
    # Where units have several rows, the large ones have many more, and need room. Where they have one, they need none.
    room = 1 + np.log2(min(setting.population.unevenness, _MOST_ROOM)) / max(top * overall, 2)
    return np.asarray(2 ** (room * top * found)).clip(1, setting.max_rows)


def _mean_score(
    budget: SubBudget, setting: Setting, of: Literal["log_rows", "log_case_weight"], low: float, top: float
) -> tuple[Floats, float]:
    """How far its units are from `low` to `low` + `top`, in each group and in all. It is 0 unless it clearly is not."""
    groups, ones = setting.groups, np.ones(len(setting.groups))
    weighting = Weighting(EstimatedCounts(groups.request(setting.grouping, ones), "units", 1.0), ones, 1.0)
    coding = Scoring(of, low * ones, (low + top) * ones, whole_code(np.eye(2)))
    reading = budget.weigh(weighting, coding, _TYPICAL_SHARE)
    noise = reading.covariance[0, 0]
    units, _ = settled(reading.counts.sum(axis=1), 2 * noise, groups.size)
    overall = float(np.clip(reading.counts[:, 1] @ units / max(reading.counts.sum(axis=1) @ units, noise), 0, 1))
    found, variance = shrunk(
        overall + reading.counts @ [-overall, 1 - overall] / units, noise / units**2, overall, ones / 2
    )
    found[found < np.minimum(2 * np.sqrt(variance), 1 / top)] = 0
    return found.clip(0, 1), overall


def _error(profile: Profile, kept: Floats, size: Floats, wanted: Mask, sd: float, use: Use) -> Floats:
    """For each of `LENGTHS` as the clip: the sum of the wanted rows' logarithms of error. Sizes are weighted."""
    sizes = size[wanted] if wanted.any() else size
    sizes = sizes[:: len(sizes) // _MOST_COMPARED + 1]
    # Two roll-ups of typical groups stand for all the roll-ups.
    groups = np.concatenate([np.ones(len(sizes)), [len(size) ** 0.5, len(size)]])[:, None]
    share = np.concatenate([np.ones(len(sizes)), np.full(2, _ROLL_UPS * len(sizes) / 2)])
    sizes = np.append(sizes, [size.mean()] * 2)[:, None]
    variance = (use.noise * sd * LENGTHS / (sizes * kept)) ** 2 / groups + (use.drift * (1 - kept)) ** 2
    correction = use.noise * sd * profile.largest / size.sum()
    variance += np.minimum(correction, _UNCORRECTED * (1 - kept)) ** 2
    variance += use.scatter * np.minimum(profile.excess(2) / (size.sum() * sizes * groups), (1 - kept) ** 2)
    return np.asarray(share @ np.log(variance / (use.noise**2 + variance)))
