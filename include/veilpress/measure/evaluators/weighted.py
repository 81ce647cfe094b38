"""The evaluators of a table's weights. Each weight is made from one unit's rows and nothing else."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.measure.bounding import BoundedWeights, Contributions
from veilpress.measure.evaluators.grouping import GroupContributions, bins_of, contributions_of, pairs_of, sizes_of
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine, Rows
from veilpress.mechanisms.calibration import BOUND, CODE_BOUND
from veilpress.mechanisms.weighted import Binning, Lost, Scoring, Spread, Weighted, Weighting

_NEWTON_STEPS = 4
"""Of the search for a unit's cap. Each stays below the exact cap, and four come within a few hundredths of it."""


@dataclass(frozen=True, eq=False, repr=False)
class _Weights:
    """For each contribution to each group, in the order of `Pairs`."""

    bounded: BoundedWeights
    value: Floats
    kept: Floats
    """The share that the clip leaves of each unit and group pair."""
    cut: Integers
    """The contributions that lose weight."""
    lost: Floats
    """What each of those loses."""


def totals(request: Weighted, rows: Rows) -> Integers:
    weights, coding = _weights(request.weighting, rows), request.coding
    if isinstance(coding, Binning):
        bins = bins_of(weights.value, weights.bounded.group, coding.edges) if coding.edges.size else 0
        return weights.bounded.binned(bins, coding.code)
    return weights.bounded.split(_shares(request.weighting, coding, rows), coding.code)


def noisy_totals(request: Weighted, engine: Engine, noise: Noise) -> Arrays:
    return {"totals": noise.gaussian(engine.total(partial(totals, request)), BOUND * CODE_BOUND, request.rho)}


def lost(tally: Lost, rows: Rows) -> GroupContributions:
    weights, coding = _weights(tally.weighting, rows), tally.coding
    pairs, cut, code = pairs_of(tally.weighting.counts.groups, rows), weights.cut, coding.code / CODE_BOUND
    unit = pairs.unit[pairs.pair[cut]]
    if isinstance(coding, Binning):
        bins = bins_of(weights.value[cut], weights.bounded.group[cut], coding.edges)
        columns = (column[bins] for column in code.T)
    else:
        share = _shares(tally.weighting, coding, rows)[cut].clip(0, 1)
        columns = (first + (second - first) * share for first, second in code.T)
    vectors = np.column_stack([np.bincount(unit, weights.lost * column, rows.units) for column in columns])
    return GroupContributions.pooled(vectors, np.bincount(unit, weights.lost, rows.units).astype(np.float64))


def spread(tally: Spread, rows: Rows) -> GroupContributions:
    weighting = tally.weighting
    pairs, kept = pairs_of(weighting.counts.groups, rows), _weights(weighting, rows).kept
    distance = (_means(weighting, rows) - tally.centre[pairs.group]) / tally.scale[pairs.group]
    size = pairs.total(sizes_of(weighting.counts, rows)[pairs.contribution]) / weighting.typical[pairs.group]
    return GroupContributions(pairs.unit, np.searchsorted(tally.edges, distance), (size * kept)[:, None])


def _weights(weighting: Weighting, rows: Rows) -> _Weights:
    return rows.derived(weighting.digest, lambda: _weigh(weighting, rows))


def _weigh(weighting: Weighting, rows: Rows) -> _Weights:
    groups = weighting.counts.groups
    pairs, made = pairs_of(groups, rows), contributions_of(groups.grouping, rows)
    group = pairs.spread(pairs.group)
    whole = sizes_of(weighting.counts, rows)[pairs.contribution] * groups.weight[group]
    size, typical = pairs.total(whole), (groups.weight * weighting.typical)[pairs.group]
    if rows.weights is None:
        kept = _kept(pairs.unit, size, typical, weighting.clip)
    else:  # A unit of weight w keeps the same shares under w times the clip as 1 / w times its sizes under the clip.
        kept = _kept(pairs.unit, size * rows.stretch[pairs.unit], typical, weighting.clip)
    share = pairs.spread(kept)
    proposed = Contributions(pairs.spread(pairs.unit), group, whole * share)
    bounded = BoundedWeights.of(proposed, groups.size, weighting.clip, rows.weights)
    cut = np.flatnonzero(share < 1)
    return _Weights(bounded, made.value[pairs.contribution], kept, cut, whole[cut] * (1 - share[cut]))


def _kept(unit: Integers, size: Floats, typical: Floats, clip: float) -> Floats:
    """The share of each size that is left under its unit's cap t, for which Σ min(size, t × typical)² = clip²."""
    kept = np.ones(len(size))
    long = np.flatnonzero((np.bincount(unit, size * size) > clip * clip)[unit])
    unit, size, typical = unit[long], size[long] ** 2, typical[long] ** 2
    # The sum is concave in t², so Newton's method from 0 never passes the answer.
    capped = np.ones(len(long), np.bool_)
    for _ in range(_NEWTON_STEPS):
        room = clip * clip * (1 - 1e-9) - np.bincount(unit, size * ~capped)
        cap = (room / np.maximum(np.bincount(unit, typical * capped), 1e-300))[unit] * typical
        capped &= size > cap
    kept[long[capped]] = np.sqrt(cap[capped].clip(0) / size[capped])
    return kept


def _shares(weighting: Weighting, coding: Scoring, rows: Rows) -> Floats:
    """How far from `low` to `high` each contribution's score is."""
    groups = weighting.counts.groups
    pairs = pairs_of(groups, rows)
    if coding.of == "value":
        score = _means(weighting, rows)
    elif coding.of == "loss":
        score = 1 / _weights(weighting, rows).kept - 1
    else:
        made = contributions_of(groups.grouping, rows)
        behind = pairs.total(made.rows[pairs.contribution])
        if coding.of == "log_rows":
            score = np.log2(behind / pairs.total(np.ones(len(pairs.contribution))))
        else:
            score = np.log2(pairs.total(made.weighted[pairs.contribution]) / behind)
    return pairs.spread((score - coding.low[pairs.group]) / (coding.high - coding.low)[pairs.group])


def _means(weighting: Weighting, rows: Rows) -> Floats:
    pairs, value = pairs_of(weighting.counts.groups, rows), _weights(weighting, rows).value
    if len(value) == len(pairs.unit):
        return value
    count = np.bincount(pairs.pair)
    plain = pairs.total(value) / count
    if weighting.counts.of != "weighted":
        return plain
    size = contributions_of(weighting.counts.groups.grouping, rows).weighted[pairs.contribution]
    # A lone value must be just what the short cut above gives, which other units decide. v × w / w need not be v.
    return np.where(count == 1, plain, pairs.total(value * size) / pairs.total(size))
