"""All the attacks, against each publisher."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from veilpress.assess.attack import inference, membership
from veilpress.assess.attack.averaging import AveragingAttempt, attempt_averaging
from veilpress.assess.attack.game import AttackGame
from veilpress.assess.attack.publishers import Exact, Fresh, Publisher, Shipped
from veilpress.assess.attack.scoring import Guesses, Outcome
from veilpress.assess.attack.series import differencing_over_series
from veilpress.progress import step

_CHANGE = 4
"""Changing a unit's rows is a removal and an addition, which costs up to 4ρ."""
_VALUE, _PRESENCE = "whether a known unit's value is low or high", "whether a unit is in the extract"

Attack = Callable[[AttackGame, Publisher], Guesses]

_ON_VALUES: dict[str, tuple[Attack, str]] = {
    "Temporal differencing": (
        inference.temporal_differencing,
        "One employer, or one employee of an employer, joins or leaves a cell between two periods, and the attacker "
        "knows who. Nothing else changes, so the difference between the two sums is that one's value.",
    ),
    "Overlapping tables": (
        inference.overlap_differencing,
        "The target is alone in its part of a cell, so the minimum group size hides that part. The attacker takes the "
        "cell's total from the roll-up and from a coarser table, and subtracts the part that is shown.",
    ),
    "Reconstruction": (
        inference.reconstruction,
        "Each target counts in half of the cells. The attacker knows the other units, and solves a linear program for "
        "the targets' values that fit all the published sums best.",
    ),
}


@dataclass(frozen=True, eq=False)
class SuiteResult:
    temporal: Outcome
    averaging: Outcome
    overlap: Outcome
    reconstruction: Outcome
    membership: Outcome
    series: Outcome
    attempt: AveragingAttempt
    reruns: int
    """That the attacker gets where noise is drawn afresh."""
    fresh_success: dict[int, float]
    """Of averaging, by the number of reruns."""

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return self.temporal, self.averaging, self.overlap, self.reconstruction, self.membership, self.series


def run_attacks(game: AttackGame, repeats: int, most_releases: int, series_releases: int) -> SuiteResult:
    reruns = 100 * math.ceil(3 / game.rho)
    exact, fresh = Exact(game.settings.min_units), Fresh(game, reruns)

    def played(attack: Attack, publisher: Publisher, times: int = repeats) -> Guesses:
        return Guesses.joined(attack(game, publisher) for _ in range(times))

    with step("Averaging over retries, revisions and periods"):
        attempt = attempt_averaging(game, most_releases)
        counted = played(membership.from_counts, exact), played(membership.from_counts, fresh)
        story = (
            "The attacker knows every other row, has each period released, retried and revised for as long as that "
            "is allowed, and takes the mean of a cell's counts."
        )
        loss = attempt.charges[-1].loss.rho
        averaging = Outcome("Averaging", story, _PRESENCE, *counted, attempt.guesses(), loss, attempt.faults)
        times = sorted({round(reruns ** (power / 8)) for power in range(9)})
        curve = {n: played(membership.from_counts, Fresh(game, n), 2 * repeats).success for n in times}

    rho, on_values = attempt.charges[0].rho + float(attempt.charges[0].cost.individual), []
    for name, (attack, story) in _ON_VALUES.items():
        with step(name):
            against = played(attack, exact), played(attack, fresh), played(attack, Shipped(game))
            on_values.append(Outcome(name, story, _VALUE, *against, _CHANGE * rho))

    with step("Membership inference"):
        story = (
            "The attacker knows every other row and uses the likelihood-ratio test, the best there is. Against "
            "Veilpress it is also handed every noisy round behind the release, which is more than is published."
        )
        best = Guesses.joined(membership.from_rounds(game) for _ in range(3 * repeats))
        against = played(membership.from_counts, exact), played(membership.from_counts, fresh), best
        inferred = Outcome("Membership inference", story, _PRESENCE, *against, rho)
    temporal, overlap, reconstruction = on_values
    series = differencing_over_series(game, series_releases)
    return SuiteResult(temporal, averaging, overlap, reconstruction, inferred, series, attempt, reruns, curve)
