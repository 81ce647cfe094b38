"""Means and the shares of a histogram's bins. With a count, they make sums and the histogram."""

from dataclasses import dataclass, replace

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import Bins, Deviations
from veilpress.products.tables.clipping import LUMP_IN_ONE_SLOT, Clip, Losses, Profile, measure_losses
from veilpress.products.tables.counts import Census
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.mixture import settled
from veilpress.products.tables.pieces import Pieces
from veilpress.products.tables.pooling import Belief, Pooling
from veilpress.products.tables.purse import Purse
from veilpress.products.tables.ruler import Ruler
from veilpress.products.tables.setting import Setting

_HEIGHT = 0.5
_HARM = 0.15
"""How many standard deviations an average is off after correction, for each share of votes lost to clipping."""


@dataclass(frozen=True)
class Average:
    """For the piece of each node."""

    value: Floats
    variance: Floats
    shared: Floats
    """The standard deviation of the error that all pieces have in common."""
    echo: Floats
    limits: tuple[float, float]

    def cells(self, pieces: Pieces, votes: Floats) -> Floats:
        """For each cell, moved to agree with the measured rests."""
        (low, high), count = self.limits, pieces.raked(votes, votes)
        height = (self.value - low) * np.concatenate([count, votes[len(count) :]])
        return np.asarray((low + pieces.raked(height, height) / np.maximum(count, 1e-100)).clip(low, high))

    def spread(self, pieces: Pieces, votes: Floats, doubt: Floats) -> Floats:
        """The variance for each node, given each piece's votes and the variance of those."""
        total, value = pieces.total, self.value - self.value.mean()
        count = np.maximum(total(votes), 1e-100)
        mean = total(votes * value) / count
        mixing = total(doubt * value**2) - 2 * mean * total(doubt * value) + mean**2 * total(doubt)
        variance = (total(votes**2 * self.variance) + total(votes * self.shared) ** 2 + mixing.clip(0)) / count**2
        cells = pieces.cube.cells
        variance[:cells] = (self.variance + self.shared**2)[:cells]
        return np.asarray(variance)


@dataclass(frozen=True)
class Means:
    average: Average
    votes: Floats
    """For each piece, in case the table counts none."""

    def mean(self, pieces: Pieces, census: Census | None) -> Figures:
        votes, doubt = (census.pieces.value, census.pieces.variance) if census else (self.votes, self.votes)
        votes = votes + 1e-9
        weight = census.cells + 1e-9 if census else pieces.raked(votes, votes) + 1e-9
        value = pieces.cube.roll(weight * self.average.cells(pieces, votes)) / pieces.cube.roll(weight)
        by_pieces = pieces.total(votes * self.average.value) / pieces.total(votes)
        variance = self.average.spread(pieces, votes, doubt) + (value - by_pieces) ** 2
        found = Figures.around(value[pieces.rows], variance[pieces.rows], self.average.limits)
        return replace(found, echo=(pieces.total(votes * self.average.echo) / pieces.total(votes))[pieces.rows])

    def sum(self, pieces: Pieces, census: Census) -> Figures:
        cells = census.cells * self.average.cells(pieces, census.pieces.value + 1e-9)
        return _total(pieces, census, self.average, cells)


def means(purse: Purse, setting: Setting, ruler: Ruler) -> Means:
    """A first round finds each piece's centre, so that the second spends its bound on the distances from there."""
    pieces, measure = setting.pieces, ruler.measure
    slots, weight, size = pieces.slots(setting.ballot), pieces.weight, pieces.size[pieces.measured]
    scale = _Scale(measure.scale == "log", ruler.mean, ruler.sd, measure.bounds)

    def ask(centre: Floats, share: float) -> tuple[Deviations, Clip, Floats, Floats, Floats]:
        tally = Deviations(slots, centre, scale.spread(centre), _HEIGHT)
        profile = Profile.measure(purse, tally, pieces.units, setting.power, 2.0, most=0.03)
        each = profile.each if setting.ballot.per_row else 1
        clip = profile.balance(purse.sd(share), pieces.sized, each, 2 * _HARM, 1, lumpy=True)
        answer = purse.ask(tally, clip.length, share * (1 - np.clip(clip.lost, 0.03, 0.2)))
        (count, distance), noise = answer.values.T / weight, (answer.sd / weight) ** 2
        votes, doubt = settled(count / _HEIGHT, noise / _HEIGHT**2, size)
        distance = distance / votes
        return tally, clip, votes, distance, (noise + doubt * np.minimum(distance**2, 4)) / votes**2

    def pooled(
        pooling: Pooling, tally: Deviations, votes: Floats, distance: Floats, noise: Floats
    ) -> tuple[Belief, Belief]:
        observed, noise = scale.inward(np.asarray(tally.centre), distance)[None], noise[None]
        prior = pooling.prior(observed, noise, 0.7 / np.maximum(votes, 1)[None], sweeps=12)
        return prior, prior.given(observed, noise)

    tally, _, votes, distance, noise = ask(np.full(len(size), ruler.mean), 0.15)
    _, first = pooled(Pooling(replace(setting, shrinkage=True), "", 1), tally, votes, distance, noise)
    tally, clip, votes, distance, noise = ask(scale.outward(first.mean[0]), 1.0)
    kept = (votes * weight)[:, None] * np.column_stack([np.full(len(size), _HEIGHT), distance])
    losses = measure_losses(purse, tally, clip, kept, np.array([1 / _HEIGHT, 0]), pieces.units)

    pooling = Pooling(setting, "means", 1)
    prior, posterior = pooled(pooling, tally, votes, distance + losses.shift[:, 1], noise)
    votes = pieces.extended(votes * (1 + losses.growth) / setting.sample)
    shift = losses.shift[:, 1]
    # Far values are cut off too, and a few of them make up much of a mean.
    outliers = (np.abs(shift) + losses.share / 2) * np.maximum(1, LUMP_IN_ONE_SLOT * clip.lump / weight)
    lasting = _lasting(setting, votes, clip, losses, shift) + np.minimum(
        outliers / votes[pieces.measured], shift**2 + 0.1
    )
    echo = np.zeros(len(votes))
    echo[pieces.measured] = pooling.conclude(prior, posterior, lasting, losses.shift_sd[:, 1] ** 2)
    belief = _for_all(pooling, pieces, votes, Belief(posterior.mean, posterior.variance + lasting))
    value = scale.outward(belief.mean[0])
    spread, shared = scale.spread(value), np.full(len(votes), losses.shift_sd[:, 1].mean())
    shared[pieces.measured] = np.sqrt(losses.shift_sd[:, 1] ** 2 + _uneven(losses, shift) / 4)
    return Means(Average(value, belief.variance[0] * spread**2, shared * spread, echo, measure.bounds), votes)


def histogram(purse: Purse, setting: Setting, cuts: Floats, census: Census) -> list[Figures]:
    """Whole numbers that add up to the census, across bins and across cells."""
    pieces, bins = setting.pieces, len(cuts) + 1
    weight, votes = pieces.weight, census.pieces.value + 1e-9
    size = votes[pieces.measured] + 1
    tally = Bins(pieces.slots(setting.ballot), np.tile(cuts, (len(size), 1)), np.eye(bins))
    profile = Profile.measure(purse, tally, pieces.units, setting.power)
    each = profile.each if setting.ballot.per_row else 1
    clip = profile.balance(purse.sd() * np.sqrt(bins), pieces.sized, each, _HARM, 0.75, setting.ballot.per_row)
    answer = purse.ask(tally, clip.length, 1 - np.clip(clip.lost / 2, 0.02, 0.15))
    counts, noise = answer.values.T / weight, (answer.sd / weight) ** 2
    kept, _ = settled(counts.sum(axis=0), noise * bins, size)
    overall = np.maximum(counts @ weight, answer.sd * np.sqrt(len(size)) / 2)[:, None]
    overall /= overall.sum()
    observed = overall + (counts - overall * counts.sum(axis=0)) / kept
    losses = measure_losses(purse, tally, clip, (observed * kept * weight).T, np.ones(bins), pieces.units)

    spread = np.sqrt(overall * (1 - overall) + 1e-6)
    observed, noise = (observed + losses.shift.T - overall) / spread, noise / (kept * spread) ** 2
    pooling = Pooling(setting, "", bins)
    posterior = pooling.prior(observed, noise, np.tile(1 / size, (bins, 1))).given(observed, noise)
    lasting = _lasting(setting, votes + 1, clip, losses, losses.shift.T / spread)
    belief = _for_all(pooling, pieces, votes, Belief(posterior.mean, posterior.variance + lasting))
    shares = (overall + spread * belief.mean).clip(1e-9)
    shares /= shares.sum(axis=0)
    averages = [
        Average(share, variance, np.full(len(share), shared), 0 * share, (0, 1))
        for share, variance, shared in zip(
            shares, belief.variance * spread**2, losses.shift_sd.mean(axis=0), strict=True
        )
    ]
    reached = np.cumsum([each.cells(pieces, votes) + 1e-12 for each in averages], axis=0)
    # Small cells round at staggered points, or all of them would put their one vote into the middle bin.
    stagger = np.where(pieces.apart, 0.5, (0.5 + np.arange(pieces.cube.cells) * 0.6180339887) % 1)
    whole = np.diff(np.floor(reached / reached[-1] * census.cells + stagger), axis=0, prepend=0)
    return [_total(pieces, census, each, cells) for each, cells in zip(averages, whole, strict=True)]


@dataclass(frozen=True)
class _Scale:
    """Means as `Pooling` sees them: about in standard deviations of a vote, and by factors on a log scale."""

    log: bool
    mean: float
    sd: float
    bounds: tuple[float, float]

    def spread(self, centre: Floats) -> Floats:
        return centre * self.sd / self.mean if self.log else np.full(len(centre), self.sd)

    def inward(self, centre: Floats, distance: Floats) -> Floats:
        if not self.log:
            return (centre - self.mean) / self.sd + distance
        # Beyond a factor of 2 the logarithm goes on straight, since noise may have made the mean negative.
        ratio = 1 + distance * self.sd / self.mean
        near = ratio.clip(0.5, 2)
        return np.asarray((np.log(near * centre / self.mean) + (ratio - near) / near) * self.mean / self.sd)

    def outward(self, score: Floats) -> Floats:
        value = (
            self.mean * np.exp((score * self.sd / self.mean).clip(-80, 80)) if self.log else self.mean + score * self.sd
        )
        return np.asarray(value.clip(*self.bounds))


def _lasting(setting: Setting, votes: Floats, clip: Clip, losses: Losses, shift: Floats) -> Floats:
    """The variance that sampling and clipping leave in each measured piece, for votes of variance 1."""
    scatter = setting.scatter(votes[setting.pieces.measured], losses.share, clip.lump)
    return scatter + _uneven(losses, shift)


def _uneven(losses: Losses, shift: Floats) -> Floats:
    """The variance of a piece's true shift around that of its group."""
    return (0.4 * shift) ** 2 + (_HARM * losses.share) ** 2


def _for_all(pooling: Pooling, pieces: Pieces, votes: Floats, measured: Belief) -> Belief:
    found = pooling.predict(np.arange(len(votes)), 1 / np.maximum(votes, 1))
    found.mean[:, pieces.measured], found.variance[:, pieces.measured] = measured.mean, measured.variance
    return found


def _total(pieces: Pieces, census: Census, average: Average, cells: Floats) -> Figures:
    votes, total = census.pieces, pieces.total
    variance = total((votes.value**2 + votes.variance) * average.variance + votes.variance * average.value**2)
    variance += total(votes.value * average.shared) ** 2 + total(votes.shared * average.value) ** 2
    limits = (0 if average.limits[0] >= 0 else -np.inf, 0 if average.limits[1] <= 0 else np.inf)
    value = pieces.cube.roll(cells)
    variance += (value - total(votes.value * average.value)) ** 2
    return Figures.around(value[pieces.rows], variance[pieces.rows], limits)
