"""Reading quantiles off fitted curves: a cell's off its own, and a roll-up's off the mixture of its pieces'."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.clipping import Clip, Losses
from veilpress.products.tables.curves import CHANCE, Curves, density, rising, smooth
from veilpress.products.tables.figures import Z90, Figures
from veilpress.products.tables.parts import in_parts
from veilpress.products.tables.pooling import Pooling
from veilpress.products.tables.ruler import Ruler
from veilpress.products.tables.setting import Setting

HARM = 0.065
"""How far z is off after correction, for each share of votes that is lost to clipping."""

_WITHIN_BIN = 0.7
"""Nothing is measured inside a bin of the ruler, so an interval reaches this much of one to each side, at least."""


@dataclass(frozen=True)
class Readout:
    setting: Setting
    ruler: Ruler
    curves: Curves
    pooling: Pooling
    clip: Clip
    losses: Losses

    def figures(self, shares: Floats) -> list[Figures]:
        pieces, curves, losses = self.setting.pieces, self.curves, self.losses
        cube, rows, measured = pieces.cube, pieces.rows, pieces.measured
        votes = pieces.extended(curves.votes.mean * (1 + losses.growth) / self.setting.sample)
        doubt = votes * (1 + 0.3 * votes)
        doubt[measured] = curves.votes.variance + (0.3 * curves.votes.mean * losses.growth) ** 2
        scatter = self.setting.scatter(votes[measured], losses.share, self.clip.lump)
        echo = np.zeros(cube.nodes)
        lasting, fresh = curves.by_chance(scatter)[0], losses.shift_sd[:, 0] ** 2 + losses.shift_sd[:, 1] ** 2 / 3
        echo[measured] = self.pooling.conclude(curves.prior, curves.posterior, lasting, fresh)

        found = np.zeros((3, len(shares), len(rows)))
        row_of = np.full(cube.nodes, -1)
        row_of[rows] = np.arange(len(rows))
        first = int(np.searchsorted(rows, cube.cells))
        sums = np.zeros((4, len(rows) - first, len(self.ruler.marks)))
        for nodes, z, variance, shared in self._curves(votes, scatter):
            own = (nodes < cube.cells) & (row_of[nodes] >= 0)
            sd = np.sqrt(variance[own] + shared[own] ** 2)
            found[:, :, row_of[nodes[own]]] = self._read(z[own], sd, votes[nodes[own]], shares)
            holders, members = pieces.members(nodes, row_of)
            if len(holders):
                below, count, unsure = ndtr(z), votes[nodes, None], doubt[nodes, None]
                slope = count * density(z / np.sqrt(1 + variance)) / np.sqrt(1 + variance)
                terms = (count * below, slope**2 * variance + unsure * below**2, unsure * below, slope * shared)
                for total, term in zip(sums, terms, strict=True):
                    total[holders - first] += members @ term

        count, unsure = (pieces.total(each)[rows[first:], None] for each in (votes, doubt))
        below = (sums[0] / count).clip(1e-9, 1 - 1e-9)
        variance = (sums[1] - 2 * below * sums[2] + below**2 * unsure).clip(0) + sums[3] ** 2
        z = ndtri(below)
        found[:, :, first:] = self._read(z, np.minimum(np.sqrt(variance) / count / density(z), 2), count[:, 0], shares)

        echo = (pieces.total(echo * votes) / pieces.total(votes))[rows]
        # The correction for clipping is drawn afresh, and is a larger part of a roll-up's error than of a cell's.
        echo[first:] *= 1 - (sums[3] ** 2).sum(axis=1) / np.maximum(variance.sum(axis=1), 1e-100)
        value, low, high = np.sort(found, axis=1)
        value = pieces.within_children(value)
        ends = np.minimum(low, value), np.maximum(high, value)
        return [Figures(*each, echo=echo) for each in zip(value, *ends, strict=True)]

    def _curves(self, votes: Floats, scatter: Floats) -> Iterator[tuple[Integers, Floats, Floats, Floats]]:
        """For some pieces at a time: z at each mark, the variance of its own error, and the error that all share."""
        pieces, shift, shift_sd = self.setting.pieces, self.losses.shift, self.losses.shift_sd
        uneven = ((0.2 * shift[:, 0]) ** 2 + (HARM * self.losses.share) ** 2)[:, None] / 2

        def fitted(part: slice) -> tuple[Integers, Floats, Floats, Floats]:
            z, variance = self.curves.z_and_variance(part, self.pooling.usual, scatter)
            near = z.clip(-2.5, 2.5)
            shared = np.sqrt(shift_sd[part, :1] ** 2 + (shift_sd[part, 1:] * near) ** 2 + uneven[part])
            z += shift[part, :1] + shift[part, 1:].clip(-0.5, 0.5) * near
            return pieces.measured[part], z, variance + uneven[part], shared

        yield from in_parts(fitted, len(pieces.measured))

        others = np.setdiff1d(pieces.rows[votes[pieces.rows] > 0], pieces.measured)
        belief = self.pooling.predict(others, CHANCE / np.maximum(votes[others], 1))
        shared = np.sqrt(np.mean(shift_sd[:, :1] ** 2 + uneven))

        def predicted(part: slice) -> tuple[Integers, Floats, Floats, Floats]:
            z, slopes = smooth(belief.mean[:, part], self.ruler.scores)
            variance = np.minimum((slopes**2 @ belief.variance.T[part, :, None])[..., 0], 4 + z**2 / 4)
            variance += 0.6 * (self.curves.roughness + 1 / np.maximum(votes[others[part], None], 1))
            return others[part], rising(z) + shift[:, 0].mean(), variance, np.full(z.shape, shared)

        yield from in_parts(predicted, len(others))

    def _read(self, z: Floats, sd: Floats, votes: Floats, shares: Floats) -> Floats:
        """(Value, low, high) × shares × pieces."""
        votes, (least, most) = np.maximum(votes, 2), band(z, Z90 * sd)
        found = np.empty((3, len(shares), len(z)))
        for column, share in enumerate(shares):
            # The quantile of n votes lies at rank share × (n − 1), between two of them.
            rank = (share * (votes - 1) + 0.5) / votes
            slack = 0.4 / votes * np.minimum(1, 5 / np.sqrt(votes))
            position = crossing(z, ndtri(rank))
            low = np.minimum(crossing(most, ndtri(rank - slack)), (position - _WITHIN_BIN).clip(np.floor(position)))
            high = np.maximum(crossing(least, ndtri(rank + slack)), (position + _WITHIN_BIN).clip(0, np.ceil(position)))
            found[:, column] = self.ruler.value(np.stack([position, low, high]))
        return found


def band(z: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """The least and the most that z may be. A true curve never falls, so a mark that is known well bounds others."""
    return np.maximum.accumulate(z - reach, axis=1), np.minimum.accumulate((z + reach)[:, ::-1], axis=1)[:, ::-1]


def crossing(z: Floats, level: Floats | float) -> Floats:
    """The fractional mark at which each rising row reaches the level."""
    level = np.broadcast_to(level, len(z))
    after = np.count_nonzero(z < level[:, None], axis=1).clip(1, z.shape[1] - 1)
    low, high = z[np.arange(len(z)), after - 1], z[np.arange(len(z)), after]
    return np.asarray(after - 1 + ((level - low) / np.maximum(high - low, 1e-12)).clip(0, 1))
