"""Measuring quantiles: a few bins for each piece, placed where earlier rounds expect the quantiles to be."""

import numpy as np
from scipy.special import ndtr, ndtri

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.tallies import Bins
from veilpress.products.tables.clipping import Clip, Losses, Profile, measure_losses
from veilpress.products.tables.curves import VAGUE, Curves, Reading, density
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.parts import in_parts
from veilpress.products.tables.pooling import Belief, Pooling
from veilpress.products.tables.purse import Purse
from veilpress.products.tables.readout import HARM, Readout, band, crossing
from veilpress.products.tables.ruler import Ruler
from veilpress.products.tables.setting import Setting

_FIRST_SHARE = 0.18
_FIRST_EDGES = 5
_STEPS = 3
_COUNT_WEIGHT = 0.15
_MOST_EDGES = 15
_DRAWS = 10_000
_ENTRIES = 1e6
"""A round has more than the fewest edges only within about so many draws of noise, and so many numbers from units."""

_QUARTILES = ndtri([0.25, 0.5, 0.75])
_LOSS_CODE = np.array([[0.45, -0.82, 0.35], [0.45, -0.3, -0.35], [0.45, 0.3, -0.35], [0.45, 0.82, 0.35]])
"""For each quarter of a distribution: a count, a score for location and one for scale."""


def quantiles(purse: Purse, setting: Setting, ruler: Ruler, shares: Floats) -> list[Figures]:
    """Spend the purse on the quantiles that have these rising shares of votes below them."""
    pieces = setting.pieces
    slots, weight, size = pieces.slots(setting.ballot), pieces.weight, pieces.size[pieces.measured]
    profile = Profile.measure(purse, Bins(slots, np.zeros((len(size), 0)), np.eye(1)), pieces.units, setting.power)
    each = profile.each if setting.ballot.per_row else 1
    clip = profile.balance(0.7 * purse.sd(), pieces.sized, each, HARM * 0.5, 0.15)
    # The noise of the correction is in every cell, so the fewer the units, the more it is worth.
    for_losses = purse.part(np.clip(min(clip.lost / 3, 3500 * purse.sd() / pieces.units), 0.01, 0.18))

    pooling = Pooling(setting, "quantiles", len(VAGUE))
    curves = Curves(ruler.scores, pooling.start(Belief(0 * VAGUE * size, VAGUE + 0 * size)), size)
    clarity = float(np.quantile(size * each * weight, 0.75)) / (purse.sd() * clip.length)
    room = min(_DRAWS / len(size), _ENTRIES / size.sum())
    edges = int(np.clip(max(room, min(np.sqrt(clarity), 3 * room)), 3, _MOST_EDGES)) if room > 3 or clarity > 60 else 3
    for share in _rounds(clarity, edges):
        levels, marks = _place(curves, shares, edges)
        code = _code(levels)
        answer = purse.ask(Bins(slots, ruler.cuts[marks], code), clip.length, share)
        curves.readings.append(Reading(marks, code, answer.values / weight[:, None], answer.sd / weight))
        _fit(curves, pooling, size, clip)
    losses = _losses(for_losses, setting, ruler, curves, clip)
    return Readout(setting, ruler, curves, pooling, clip, losses).figures(shares)


def _rounds(clarity: float, edges: int) -> list[float]:
    """Each round's share of what is left. `clarity` is the signal to noise of a fairly large piece."""
    if clarity < (25 if edges > 8 else 100):
        return [_FIRST_SHARE, 1.0]
    return [_FIRST_SHARE, 0.4, 1.0] if clarity < 300 else [_FIRST_SHARE, 0.3, 0.5, 1.0]


def _place(curves: Curves, shares: Floats, edges: int) -> tuple[Floats, Integers]:
    """The share of votes that each edge is meant to have below it, and its mark in each piece.

    The first round looks at the whole distribution. Later ones cut at each quantile and, if they have edges to spare,
    at both ends of the range where it may still be.
    """
    if not curves.readings:
        edges = max(edges, _FIRST_EDGES)
        levels = ndtr(1.2 * ndtri(np.arange(1, edges + 1) / (edges + 1)))
    else:
        levels = shares if len(shares) <= 19 else np.linspace(shares[0], shares[-1], 19)
    bracket = bool(curves.readings) and edges >= 2.5 * len(levels)

    def of_part(part: slice) -> Integers:
        z, variance = curves.z_and_variance(part) if bracket else (curves.z(part), np.zeros(0))
        found = _marks(z, ndtri(levels))
        if bracket:
            least, most = (_marks(each, ndtri(levels)) for each in band(z, np.sqrt(variance)))
            found = np.sort(np.hstack([np.minimum(most, found - 1), found, np.maximum(least, found + 1)]), axis=1)
        return found.clip(1, z.shape[1] - 2)

    marks = np.vstack(list(in_parts(of_part, len(curves.votes.mean))))
    if bracket:
        levels = np.sort(ndtr(ndtri(levels)[:, None] + [-0.1, 0, 0.1]).ravel())
    return levels, marks


def _marks(z: Floats, levels: Floats) -> Integers:
    return np.rint(np.column_stack([crossing(z, level) for level in levels])).astype(np.int64)


def _code(levels: Floats) -> Floats:
    """A vector of length 1 for each bin, such that the shares below the edges can be read with little noise.

    Neighbouring bins get similar vectors. That is the square-root strategy of the matrix mechanism, and it leaves a
    third less variance than plain counts do with four bins, and still less with more.
    """
    wanted = np.tri(len(levels), len(levels) + 1) - levels[:, None]
    wanted /= np.sqrt(density(ndtri(levels)))[:, None]
    wanted = np.vstack([wanted, wanted.sum(axis=0) / np.sqrt(len(levels)), np.full(len(levels) + 1, _COUNT_WEIGHT)])
    values, vectors = np.linalg.eigh(wanted.T @ wanted)
    code = (vectors * values.clip(1e-4) ** 0.25) @ vectors.T
    return np.asarray(code / np.linalg.norm(code, axis=1, keepdims=True))


def _fit(curves: Curves, pooling: Pooling, size: Floats, clip: Clip) -> None:
    """Fit each piece to its bins and the prior to all pieces, in turn."""
    total, precision = np.zeros((2, len(size)))
    for reading in curves.readings:
        counter = np.linalg.inv(reading.code).sum(axis=1)
        weight = 1 / (reading.sd**2 * (counter @ counter))
        total, precision = total + weight * (reading.values @ counter), precision + weight
    votes, variance = settled(total / precision, 1 / precision, size)
    # The fit reads these counts again from the same bins, so it is told to trust them less.
    curves.votes = expected = Belief(votes, 3 * variance + (0.05 * votes) ** 2)
    chance = (1 - clip.lost) * (1 + 0.75 * clip.lost) / np.maximum(votes, 1)
    curves.fit(curves.prior, expected, chance, _STEPS + 2 * (len(curves.readings) == 1))
    for _ in range(2):
        curves.fit(pooling.prior(*curves.evidence(), curves.by_chance(chance), sweeps=4), expected, chance, _STEPS)


def _losses(purse: Purse, setting: Setting, ruler: Ruler, curves: Curves, clip: Clip) -> Losses:
    """With shifts that are what to add to z, and what to add in proportion to z."""
    pieces = setting.pieces

    def quartiles(part: slice) -> tuple[Integers, Floats]:
        z = curves.z(part)
        marks = _marks(z, _QUARTILES).clip(1, z.shape[1] - 2)
        return marks, np.take_along_axis(z, marks, axis=1)

    marks, z = map(np.vstack, zip(*in_parts(quartiles, len(pieces.measured)), strict=True))
    kept = (curves.votes.mean * pieces.weight)[:, None] * (np.diff(ndtr(z), prepend=0, append=1) @ _LOSS_CODE)
    tally = Bins(pieces.slots(setting.ballot), ruler.cuts[marks], _LOSS_CODE)
    losses = measure_losses(purse, tally, clip, kept, np.array([1 / _LOSS_CODE[0, 0], 0, 0]), pieces.units, 0.1)
    location, scale = -np.diff(_LOSS_CODE[:, 1:], axis=0).T * density(_QUARTILES)
    response = np.array([location.sum(), scale @ _QUARTILES])
    shift, shift_sd = losses.shift[:, 1:] / response, losses.shift_sd[:, 1:] / np.abs(response)
    return Losses(losses.growth, losses.growth_sd, shift, shift_sd)
