"""`kind: model`."""

import hashlib
from dataclasses import asdict, dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from veilpress.arrays import Arrays
from veilpress.charge.cost import Cost
from veilpress.errors import UsageError
from veilpress.mechanisms.model.requests import ExampleSelection, Schedule
from veilpress.mechanisms.model.scores import Additive, Feature, Network, Score
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.kind import Kind
from veilpress.products.model import network
from veilpress.products.model.additive import Backfitting, Fitted
from veilpress.products.model.features import Described, describe, scale_of
from veilpress.products.model.forecaster import Forecaster, Input
from veilpress.products.model.ranges import calibrate
from veilpress.products.model.shrinkage import NormalEstimate
from veilpress.products.model.stored import arrays_of, forecast_of
from veilpress.products.model.survey import TargetSummary, survey
from veilpress.products.model.testing import Test, held_out_test
from veilpress.progress import log
from veilpress.publish.result import Audience, Result
from veilpress.spec.columns import Dimension
from veilpress.spec.products.model import ModelSpec

_SURVEY, _LEARNING, _RANGES, _TEST = (Fraction(percent, 100) for percent in (5, 74, 15, 6))
"""Shares of the cost."""
_MOST_CODES = 100_000
_MOST_DRAWS = 30_000_000


@dataclass(frozen=True)
class Model(Kind[ModelSpec]):
    """The planner and estimator of a forecasting model."""

    audience: ClassVar[Audience] = "private"

    def check(self) -> None:
        for each in self._features:
            if each.feature.size > _MOST_CODES:
                raise UsageError(
                    f'"{each.feature.name}" has more than {_MOST_CODES:,} codes, too many for a feature. '
                    "Give it a coarser code list, or leave it out."
                )
        if self.product.learner == "network":
            weights = len(network.blank(self._features, self.product.network.hidden).weights)
            if weights * self.product.network.steps > _MOST_DRAWS:
                raise UsageError(
                    f"The network has {weights:,} weights, and each step draws noise for all of them: more than "
                    f'{_MOST_DRAWS:,} draws. Lower network.steps or network.hidden, or use "learner: additive".'
                )

    def cost(self) -> Cost:
        if self.product.learner == "additive":
            return Cost(self._rho)
        return Cost(self._rho * (1 - _LEARNING)) + self._schedule.cost

    def plan(self, measurer: Measurer) -> Arrays:
        product, features = self.product, tuple(each.feature for each in self._features)
        scale = scale_of(self.spec.measures[product.target])
        selection = ExampleSelection(features, product.target, scale, product.holdout, bootstrap=product.bootstrap)
        found = survey(measurer, self._rho * _SURVEY, selection, product.max_rows)
        score, doubts = self._network(measurer, found) if product.learner == "network" else self._fit(measurer, found)
        forecast = calibrate(measurer, self._rho * (_RANGES if product.holdout else _RANGES + _TEST), found, score)
        test = held_out_test(measurer, measurer.rho_left, found, forecast) if product.holdout else None
        facts = {"max_rows": np.array(found.selection.max_rows), "domain": np.array(self._domain)}
        return {**arrays_of(forecast), **doubts, **facts, "test": np.array(list(asdict(test).values()) if test else [])}

    def estimate(self, measurement: Arrays) -> Result:
        product, forecast = self.product, forecast_of(measurement)
        test = Test(*measurement["test"].tolist()) if measurement["test"].size else None
        passed = product.max_error is None or (test is not None and test.error <= product.max_error)
        if not passed:
            log.warning("The noisy test error is not within max_error, so this version does not go live.")
        method = {
            "learner": product.learner,
            "target": product.target,
            "features": list(product.features),
            "holdout": product.holdout,
            "max_rows": int(measurement["max_rows"]),
            "bootstrap": product.bootstrap,
            "started_from": str(self.previous.period) if self.previous and self._earlier else None,
            **self._parameters(forecast.score),
            "test": test and {name: float(f"{value:.4g}") for name, value in asdict(test).items()},
            "max_error": product.max_error,
            "passed": passed,
        }
        how = "an additive model, fitted from noisy sums" if product.learner == "additive" else "a network (DP-SGD)"
        summary = (
            f"A forecast of {product.target}, as a median with an 80% range, from {how}. Each unit's influence is "
            "capped. The test error is noisy, and is part of the cost."
        )
        title = product.title or self.spec.title or self.spec.name
        inputs = tuple(self._input(each.feature) for each in self._features)
        shown = {
            name: {"title": self.spec.title_of(name), "measured_in": each.measured_in}
            | {"decimals": each.decimals, "percent": each.is_share}
            for name, each in self.spec.measures.items()
            if name in (product.target, *product.features)
        }
        files = Forecaster(title, product.target, inputs, forecast, shown).files()
        return Result(summary, method, files=files, carried=measurement)

    def _fit(self, measurer: Measurer, found: TargetSummary) -> tuple[Score, Arrays]:
        earlier, score = None, self._earlier and forecast_of(self._earlier).score
        if self._earlier and isinstance(score, Additive):
            beliefs = (NormalEstimate(mean, self._earlier[f"{n}.variances"]) for n, mean in enumerate(score.effects))
            earlier = Fitted(score.centre, dict(zip(score.terms, beliefs, strict=True)))
        backfitting = Backfitting(measurer, found, self._features, earlier)
        fitted = backfitting.fit(self._rho * _LEARNING, self.product.interactions)
        return fitted.score, {f"{n}.variances": belief.variance for n, belief in enumerate(fitted.beliefs.values())}

    def _network(self, measurer: Measurer, found: TargetSummary) -> tuple[Score, Arrays]:
        start = self._earlier and forecast_of(self._earlier).score
        if not isinstance(start, Network):
            start = network.blank(self._features, self.product.network.hidden, found.centre, found.spread)
        return network.train(measurer, found, start, self._schedule, self.product.max_rows), {}

    def _parameters(self, score: Score) -> dict[str, Any]:
        if isinstance(score, Additive):
            pairs = (term.views for term in score.terms if len(term.views) > 1)
            return {"interactions": [[self.product.features[view.feature] for view in pair] for pair in pairs]}
        schedule = self._schedule
        steps = {"steps": schedule.steps, "batch": schedule.chance, "rho_per_step": float(schedule.rho)}
        return {"network": {"weights": len(score.weights), **steps, "sampling_discount": schedule.amplified}}

    def _input(self, feature: Feature) -> Input:
        column = self.spec.columns[feature.name]
        title = column.title or feature.name
        if not isinstance(column, Dimension):
            return Input(feature, title, recode=column.recode, missing=column.missing)
        listed, lenient = self.spec.code_lists[feature.name], column.unknown == "other"
        return Input(feature, title, listed.codes, listed.labels or (), column.recode, column.missing, lenient)

    @property
    def _rho(self) -> Fraction:
        return super().cost().rho

    @property
    def _schedule(self) -> Schedule:
        return network.schedule_for(self.product.network, self.product.cost, self._rho, _LEARNING)

    @cached_property
    def _features(self) -> tuple[Described, ...]:
        return describe(self.spec, self.product.features)

    @cached_property
    def _domain(self) -> str:
        """A digest of what gives the weights their meaning. Under another, an earlier version is of no use."""
        product = self.product
        codes = [self.spec.code_lists[name].codes for name in product.features if name in self.spec.code_lists]
        target = (product.target, scale_of(self.spec.measures[product.target]))
        meaning = (product.learner, product.network.hidden, target, self._features, codes)
        return hashlib.sha256(repr(meaning).encode()).hexdigest()

    @property
    def _earlier(self) -> Arrays | None:
        carried = self.previous.carried if self.previous else {}
        return carried if str(carried.get("domain")) == self._domain else None
