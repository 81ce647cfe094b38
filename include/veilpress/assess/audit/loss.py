"""What the draws cost, and a lower bound on the privacy loss that they cause."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np
from scipy.special import log_ndtr, ndtr

from veilpress.assess.audit.findings import Check
from veilpress.assess.audit.replaying import Pair
from veilpress.assess.confidence import least_rate
from veilpress.assess.transcript import Round, Transcript
from veilpress.charge.cost import Cost
from veilpress.mechanisms.amplification import sampled_cost
from veilpress.mechanisms.individual import Individual
from veilpress.mechanisms.model.requests import Descent
from veilpress.mechanisms.query.requests import KeySelection


def overspent(charge: Cost, transcript: Transcript) -> Iterator[str]:
    total = Cost()
    for number, each in enumerate(transcript.rounds):
        total += (drawn := _cost(each))
        if not each.request.cost.covers(drawn):
            yield f"Round {number} ({each.name}) draws more than it declares"
    if not charge.covers(total):
        yield "The draws cost more than the charge"


def _cost(asked: Round) -> Cost:
    rhos = [draw.rho for draw in asked.draws]
    if (chance := _discounted_chance(asked)) and rhos:
        return sampled_cost(max(rhos), chance, len(rhos))
    if isinstance(asked.request, Individual):
        return Cost(individual=sum(rhos, Fraction(0)))
    return Cost(sum(rhos, Fraction(0)), asked.request.cost.delta)


def _discounted_chance(asked: Round) -> float | None:
    request = asked.request
    return request.schedule.chance if isinstance(request, Descent) and request.cost.curve else None


def check_sampling(pairs: Sequence[Pair]) -> Iterator[Check]:
    """A discount is earned only if a unit takes part in no more of the steps than its chance says."""
    steps = [
        (chance, moved > 0)
        for pair in pairs
        for each, draws in zip(pair.without.rounds, pair.moved(), strict=True)
        if (chance := _discounted_chance(each))
        for moved in draws
    ]
    if steps:
        chance, present = max(chance for chance, _ in steps), sum(moved for _, moved in steps)
        yield Check(
            "Poisson sampling",
            least_rate(present, len(steps)) <= chance,
            f"Hostile units took part in {present:,} of {len(steps):,} steps, where the charge assumes {chance:.1%}.",
        )


def check_selection(pairs: Sequence[Pair]) -> Iterator[Check]:
    """The keys that one unit alone has must be selected with a chance of at most the round's δ, in all."""
    risks = []
    for pair in pairs:
        for first, second in zip(pair.without.rounds, pair.beside.rounds, strict=True):
            if isinstance(request := second.request, KeySelection):
                own = np.array([total for key, total in (second.keys or {}).items() if key not in (first.keys or {})])
                chance = ndtr((own + 1 - request.threshold) / second.draws[0].scale).sum()
                risks.append(float(chance / float(request.delta)))
    if risks:
        found = f"A unit's own keys are selected with a chance of {max(risks):.2g} of the δ that is charged, at worst."
        yield Check("Key selection", max(risks) <= 1, found)


def epsilon_at_least(pair: Pair, widest: Mapping[str, float], delta: float) -> float:
    """The loss between two extracts, for the questions of this run, if no noise is wider than `widest` × its scale.

    The shifts are exact, so all the doubt is in the noise. Leaving draws out only lowers a loss: choices are left
    out, and so are sampled steps, where the replay knows the sample and an attacker does not.
    """
    shifts: dict[str, list[float]] = {"gaussian": [], "laplace": []}
    for first, second in zip(pair.without.rounds, pair.beside.rounds, strict=True):
        for draw, other in zip(first.draws, second.draws, strict=True):
            if draw.method in widest and not _discounted_chance(first):
                shift = np.abs(other.totals - draw.totals)
                shifts[draw.method] += (shift[shift > 0] / (draw.scale * max(widest[draw.method], 1e-9))).tolist()
    return max(_gaussian_epsilon(math.hypot(*shifts["gaussian"]), delta), _laplace_epsilon(shifts["laplace"], delta))


def _gaussian_epsilon(distance: float, delta: float) -> float:
    """Exactly, for means that are so many standard deviations apart (Balle and Wang, arXiv 1805.06530)."""
    low, high = 0.0, distance * (distance + 50)
    for _ in range(60 if distance else 0):
        middle = (low + high) / 2
        both = ndtr(distance / 2 - middle / distance)
        needed = both - math.exp(min(middle + log_ndtr(-distance / 2 - middle / distance), 0))
        low, high = (middle, high) if needed > delta else (low, middle)
    return low


def _laplace_epsilon(shifts: Sequence[float], delta: float) -> float:
    """With a chance of 2⁻ᵏ, the k largest shifts all show in full."""
    largest = sorted(shifts, reverse=True)[: max(0, int(-math.log2(delta)) - 2)]
    return max(0.0, sum(largest) + math.log1p(-delta * 2 ** len(largest)))
