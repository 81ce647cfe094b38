"""Choosing a clip, and making up for what it takes away.

A low clip means little noise, but large units then count for less, and they may differ from the others. So the part
that was cut off is measured too, with a high clip, in groups of slots that are large enough to bear its noise.
"""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.tallies import Lengths, Remainder, Tally
from veilpress.products.tables.mixture import shrunk
from veilpress.products.tables.purse import Purse

LUMP_IN_ONE_SLOT = 0.4
"""About how much of `Clip.lump` falls on one slot."""

LENGTHS = 2.0 ** (np.arange(-16, 45) / 2)
"""The upper ends of the classes in which units' lengths are counted."""

_MOST_GROUPS = 16


@dataclass(frozen=True)
class Sized:
    """What choosing a clip needs to know of each slot."""

    sizes: Floats
    weight: Floats
    wanted: Floats
    """How much its error matters."""


@dataclass(frozen=True)
class Profile:
    """About how many units have each of `LENGTHS`."""

    units: Floats
    power: float
    """A unit's votes grow as this power of its length: 2 if each is in a slot of its own, and 1 if all are in one."""

    @classmethod
    def measure(
        cls, purse: Purse, tally: Tally, units: float, power: float, usual: float = 1.0, most: float = 0.06
    ) -> "Profile":
        """It takes at most the share `most`. If the noise hides everything, all units have the `usual` length."""
        share = purse.share_for(units / 3000, most / (1 if purse.sd(most) < 3 else 12), most)
        answer = purse.measurer.ask(
            Lengths(tally=tally, edges=LENGTHS[:-1] * (1 + 1e-6), spend=Spend(purse.take(share)))
        )
        counts, sd = answer.values, answer.sd
        # Noise in a far bin would pass for a few huge units, so only an unbroken run and sure bins are believed.
        nearby = np.convolve(counts, np.ones(3), "same") / np.sqrt(3)
        sure = np.flatnonzero((counts > 5 * sd) | (nearby > 5 * sd) & (counts > sd))
        if not len(sure):
            return cls(np.eye(len(LENGTHS))[np.searchsorted(LENGTHS[:-1], usual * 0.999)] * sd, power)
        top = sure[-1]
        while top + 3 < len(counts) and counts[top + 1 : top + 3].sum() > 2.2 * sd:
            top += 1
        believed = np.zeros(len(LENGTHS))
        believed[: top + 1] = np.where(nearby > 1.5 * sd, counts.clip(0), 0)[: top + 1]
        if sd > 0.3 and counts[top] < 8 * sd:  # A tail that fades into the noise goes on below it, as it was going.
            earlier, later = (believed[max(0, top - back - 3) : max(0, top - back)].sum() + sd for back in (2, -1))
            fall = np.clip((later / earlier) ** (1 / 3), 0.35, 0.68 if power < 1.5 else 0.5)
            tail = believed[top + 1 : top + 13]
            tail[:] = np.clip(counts[top], sd, 2 * sd) * fall ** np.arange(1, len(tail) + 1)
            tail[tail < 0.3] = 0
        return cls(believed, power)

    @property
    def kept(self) -> Floats:
        """The share of votes that each of `LENGTHS` would keep as the clip."""
        votes = self.units * LENGTHS**self.power
        return np.asarray(np.minimum(1, LENGTHS[:, None] / LENGTHS) @ votes / votes.sum())

    @property
    def each(self) -> float:
        """About how many votes a unit has in one slot, where each row is a vote."""
        return max(1, float(self.units @ LENGTHS / self.units.sum()))

    @property
    def lumps(self) -> Floats:
        """`Clip.lump` for each of `LENGTHS`."""
        excess = (LENGTHS - LENGTHS[:, None]).clip(0)
        return np.asarray(excess**2 @ self.units / np.maximum(excess @ self.units, 1e-9))

    def best(self, error: Floats) -> "Clip":
        """The clip with the least error, given that of each of `LENGTHS`."""
        used = np.flatnonzero(self.units)
        best = used[0] + int(error[used[0] : used[-1] + 1].argmin())
        return Clip(float(LENGTHS[best]), max(0, 1 - float(self.kept[best])), float(self.lumps[best]))

    def balance(
        self, noise: float, slots: Sized, each: float, harm: float, scatter: float, lumpy: bool = False
    ) -> "Clip":
        """The clip with the least mean error over the slots, where a unit has `each` votes in one.

        Losing a share of the votes does `harm` times that share in bias, and adds `scatter` times it in variance for
        each unit. Losses are `lumpy` if a unit can be long within one slot, and then fall on the slots that weigh most.
        """
        stride = len(slots.weight) // 500 + 1
        size, weight, kept = slots.sizes[::stride, None], slots.weight[::stride, None], self.kept
        lumps: Floats | float = 1.0
        if lumpy:
            felt = LENGTHS * (np.average(slots.weight, weights=slots.sizes) / weight) ** 0.7
            kept, lumps = np.interp(felt, LENGTHS, kept), np.maximum(1, LUMP_IN_ONE_SLOT * self.lumps / weight / each)
        lost = (1 - kept).clip(0)
        variance = (noise * LENGTHS / (weight * size * each * kept)) ** 2 + (harm * lost) ** 2
        variance += scatter * lost * np.minimum(lumps / size, 1 / size + lost)
        return self.best(np.sqrt(variance / (1 + variance)).T @ slots.wanted[::stride])


@dataclass(frozen=True)
class Clip:
    length: float
    lost: float
    """About the share of votes that it takes away."""
    lump: float
    """About the length that it takes from one unit, among those that lose most."""


@dataclass(frozen=True)
class Losses:
    """What clipping did to each slot. An error here is shared by many slots, so it does not average out."""

    growth: Floats
    """The votes that were lost for each that was kept."""
    growth_sd: Floats
    shift: Floats
    """Slots × width: what to add to the average vector of a kept vote, for that of all votes."""
    shift_sd: Floats

    @property
    def share(self) -> Floats:
        return self.growth / (1 + self.growth)


def measure_losses(
    purse: Purse, tally: Tally, clip: Clip, kept: Floats, counter: Floats, units: float, unlike: float = 0.3
) -> Losses:
    """Spend the purse. `kept` estimates the clipped tally, and a vector times `counter` is its number of votes.

    `unlike` is how far the average lost vector is expected to be from the average kept one.
    """
    group = _groups(kept @ counter, int(np.clip(units / purse.sd() / 800, 1, _MOST_GROUPS)))
    remainder = Remainder(tally, clip.length, group)
    profile = Profile.measure(purse, remainder, units, 1.0, clip.length, most=0.4)
    noise = purse.sd() * LENGTHS * np.sqrt(remainder.shape[0])
    high = profile.best(noise**2 + (min(1, 3.5 * unlike) * (1 - profile.kept) * (profile.units @ LENGTHS)) ** 2)
    answer = purse.ask(remainder, high.length)

    # The very largest units escape this clip too. Their share is a guess, so half of it is added and all is doubted.
    boost = 1 / (1 - high.lost / 2)
    lost, sd = answer.values * boost, answer.sd * boost
    kept = np.column_stack([np.bincount(group, column) for column in kept.T])
    votes, usual = kept @ counter, clip.lost / (1 - clip.lost)
    growth, variance = _smoothed(lost @ counter / votes, (sd / votes) ** 2 * (counter @ counter), usual, usual + 0.02)
    growth = growth.clip(0)
    growth_sd = np.sqrt(variance + (growth * high.lost) ** 2)

    votes, average = votes * (1 + growth), kept / votes[:, None]
    moved = (lost - average * (lost @ counter)[:, None]) / votes[:, None]
    reach = float(np.mean(growth / (1 + growth)) + 0.02) * unlike
    shifts = [_smoothed(column, (sd / votes) ** 2, 0.0, reach) for column in moved.T]
    shift, variance = (np.column_stack(each) for each in zip(*shifts, strict=True))
    return Losses(growth[group], growth_sd[group], shift[group], np.sqrt(variance + (shift * high.lost) ** 2)[group])


def _groups(votes: Floats, count: int) -> Integers:
    """Groups of slots that are alike in size and about equal in total."""
    order = np.argsort(votes, kind="stable")
    middle = np.cumsum(votes[order]) - votes[order] / 2
    group = np.empty(len(votes), np.int64)
    group[order] = np.unique((middle / votes.sum() * count).astype(np.int64), return_inverse=True)[1]
    return group


def _smoothed(observed: Floats, noise: Floats, expected: float, reach: float) -> tuple[Floats, Floats]:
    """Groups lean on a trend with size, which leans on what was expected, give or take `reach`."""
    surprise = np.average(observed - expected, weights=1 / noise) ** 2 - 9 / np.sum(1 / noise)
    basis = np.column_stack([np.ones(len(noise)), (np.arange(len(noise)) + 0.5) / len(noise) - 0.5])
    basis *= np.sqrt([max(reach**2, surprise), reach**2 / 2])
    covariance = np.linalg.inv(np.eye(2) + basis.T / noise @ basis)
    trend = expected + basis @ covariance @ (basis.T @ ((observed - expected) / noise))
    mean, variance = shrunk(observed, noise, trend, np.full(len(noise), reach / 2))
    return mean, variance + (1 - variance / noise) ** 2 * np.einsum("gi,ij,gj->g", basis, covariance, basis)
