"""The additive learner: backfitting from noisy sums, one term to a round."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.model.requests import COUNT, Gradients
from veilpress.mechanisms.model.scores import Additive, Term
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.model import interactions
from veilpress.products.model.features import Described
from veilpress.products.model.shrinkage import NormalEstimate, layers_of, shrunk
from veilpress.products.model.survey import SLOPE, WIDTH, TargetSummary, locate

_PASSES = tuple(Fraction(percent, 100) for percent in (10, 15, 25, 50))
"""Shares of the budget. Early passes only get close, and the last one counts."""
_PAIRS_FROM = 2
_LOCATING, _SCREENING = Fraction(1, 100), Fraction(1, 10)
_SCREEN_FROM = 2000
"""Units × √ρ. With less, screening finds nothing."""
_CLIP = 0.85
_BOOST = 0.75
_REACH = 1 / 16
"""The share of `max_rows` from which on a unit has its full weight."""
_GUESS = 0.15
"""In spreads: how far effects might be from nothing. Since an earlier version, they might have moved a tenth of it."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """An additive model, with the variance of each effect."""

    centre: float
    beliefs: Mapping[Term, NormalEstimate] = field(default_factory=dict)

    @property
    def score(self) -> Additive:
        return Additive(self.centre, tuple(self.beliefs), tuple(belief.mean for belief in self.beliefs.values()))


@dataclass
class Backfitting:
    """The state of one fit, which updates each term in turn against the others' residuals."""

    measurer: Measurer
    survey: TargetSummary
    features: tuple[Described, ...]
    earlier: Fitted | None
    """The last version, which is the start and the prior."""

    def __post_init__(self) -> None:
        self._start = self._fitted = self.earlier or Fitted(self.survey.centre)
        self._spread = self.survey.spread
        self._seen: dict[Term, NormalEstimate] = {}
        self._boosts: dict[Term, Floats] = {}

    def fit(self, rho: Fraction, most_pairs: int) -> Fitted:
        # Features with many levels come last, so that what they share with the others goes where there is less noise.
        singles = sorted((Term(each.views[:1]) for each in self.features), key=lambda term: term.size)
        pairs = [term for term in self._start.beliefs if len(term.views) > 1][:most_pairs]
        self._start = self._fitted = Fitted(
            self._start.centre, {term: known for term, known in self._start.beliefs.items() if term in singles + pairs}
        )
        untried = [term for term in interactions.candidates(self.features) if term not in pairs]
        screening = untried and len(pairs) < most_pairs and self.survey.units * math.sqrt(rho) > _SCREEN_FROM
        for_passes = rho * (1 - len(_PASSES) * _LOCATING - (_SCREENING if screening else 0))

        for number, share in enumerate(_PASSES):
            selection, score = self.survey.selection, self._fitted.score
            _, self._spread = locate(self.measurer, rho * _LOCATING, selection, score, self._spread)
            if screening and number == _PAIRS_FROM:
                setting = (selection, score, WIDTH * self._spread, untried, self.features)
                pairs = (pairs + interactions.screen(self.measurer, rho * _SCREENING, *setting))[:most_pairs]
            terms = singles + pairs if number >= _PAIRS_FROM else singles
            # A term's error grows with its cells over its ρ, and the sum of such errors is least at these shares.
            needs = [math.isqrt(min(term.size, 1000)) + 1 for term in terms]
            for term, need in zip(terms, needs, strict=True):
                self._update(term, for_passes * share * need / sum(needs))
        return self._fitted

    def _update(self, term: Term, rho: Fraction) -> None:
        nothing = NormalEstimate(np.zeros(term.size), np.zeros(term.size))
        step = self._step(term, rho)
        seen = NormalEstimate(self._fitted.beliefs.get(term, nothing).mean + step.mean, step.variance)
        self._seen[term] = seen = _pooled(self._seen[term], seen) if term in self._seen else seen
        guess = _GUESS * self._spread / (10 if term in self._start.beliefs else 1)
        belief = shrunk(seen, self._start.beliefs.get(term, nothing), layers_of(term, self.features), guess)
        self._fitted = Fitted(self._fitted.centre, {**self._fitted.beliefs, term: belief})

    def _step(self, term: Term, rho: Fraction) -> NormalEstimate:
        """How far each cell's median lies from the score."""
        selection = self.survey.selection
        boost, reach = self._boosts.get(term, np.ones(term.size)), max(1, _REACH * selection.max_rows)
        request = Gradients(
            spend=Spend(rho),
            clip=_CLIP,
            selection=selection,
            score=self._fitted.score,
            width=WIDTH * self._spread,
            term=term,
            boost=boost,
            reach=reach,
        )
        noisy = self.measurer.ask(request)
        # A count that came out too low would overshoot, so small ones are raised by about their noise.
        counts = np.hypot(np.maximum(noisy.values[:, 1], 0), noisy.sd) / COUNT
        gradient = noisy.values[:, 0] / counts
        variance = (noisy.sd**2 + counts * np.minimum(boost / reach, 1) / 2) / counts**2
        # A large unit would spend nearly all of its length on the common cells, which need it least.
        rarity = (counts / boost).max() / (counts / boost)
        self._boosts[term] = np.minimum(rarity**_BOOST, reach)
        # Gradients level off at 1, so a strong one that is no accident stands for a longer way.
        stretch = 1 + 0.6 * np.minimum(gradient**2, 1) / (1 + 100 * variance)
        return NormalEstimate(self._spread / SLOPE * gradient * stretch, (self._spread / SLOPE) ** 2 * variance)


def _pooled(old: NormalEstimate, new: NormalEstimate) -> NormalEstimate:
    """Two passes' measurements as one. The old one counts for less as far as the other terms have moved under it."""
    noise = old.variance + new.variance
    moved = max(0.0, float(np.average((new.mean - old.mean) ** 2 - noise, weights=1 / noise**2)))
    trust = new.variance / (noise + 4 * moved + 0.25 * (new.mean - old.mean) ** 2)
    return NormalEstimate(new.mean + trust * (old.mean - new.mean), new.variance * (1 - trust))
