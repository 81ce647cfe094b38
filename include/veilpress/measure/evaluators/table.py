"""The closed table from a request's exact type to its stored name and its evaluator."""

from collections.abc import Callable, Mapping
from typing import Any

from veilpress.arrays import Arrays, Integers
from veilpress.measure.evaluators import (
    descent,
    elastic,
    individual,
    key_selection,
    marginals,
    model,
    reports,
    tallies,
    weighted,
)
from veilpress.measure.evaluators.sums import Summing, top
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Engine, Rows
from veilpress.mechanisms.individual import Individual
from veilpress.mechanisms.marginals import Marginals, Misfits
from veilpress.mechanisms.model.requests import Bias, Descent, Errors, Gradients, Residuals, Screening, UnitSizes
from veilpress.mechanisms.protocol import BoundedSum, Request
from veilpress.mechanisms.query.requests import JoinCounts, KeySelection
from veilpress.mechanisms.reports import NamedAnswers, ReportedBits
from veilpress.mechanisms.tallies import Clipped, Lengths, Overall, Top
from veilpress.mechanisms.weighted import Weighted

EVALUATORS: Mapping[type, tuple[str, Callable[[Any, Engine, Noise], Arrays]]] = {
    Clipped: ("tally.sum", Summing(tallies.clipped)),
    Lengths: ("tally.lengths", Summing(tallies.lengths)),
    Top: ("tally.top", top),
    Overall: ("tables.histogram", Summing(tallies.overall)),
    Weighted: ("tables.weighted", weighted.noisy_totals),
    Individual: ("tables.individual", individual.noisy_totals),
    KeySelection: ("query.key_selection", key_selection.key_selection),
    JoinCounts: ("query.join_counts", elastic.join_counts),
    UnitSizes: ("model.unit_sizes", Summing(model.unit_sizes)),
    Residuals: ("model.residuals", Summing(model.residuals)),
    Gradients: ("model.gradients", Summing(model.gradients)),
    Screening: ("model.screening", Summing(model.screening)),
    Bias: ("model.bias", Summing(model.bias)),
    Errors: ("model.errors", Summing(model.errors)),
    Descent: ("model.descent", descent.descent),
    Marginals: ("synthetic.marginals", marginals.marginals),
    Misfits: ("synthetic.misfits", marginals.misfits),
    NamedAnswers: ("local.answers", Summing(reports.named_answers)),
    ReportedBits: ("local.bits", Summing(reports.reported_bits)),
}
"""Stored rounds hold the names, so they never change. A request whose meaning changes takes a new one."""


def evaluate(request: Request[Any], engine: Engine, noise: Noise) -> Arrays:
    """Run a request's mechanism. What it returns is stored and may be published."""
    _, evaluator = EVALUATORS[type(request)]
    return evaluator(request, engine, noise)


def exact_totals(request: BoundedSum | Weighted | Individual, rows: Rows) -> Integers:
    """A shard's bounded totals before noise, for attacks and audits on made-up rows."""
    if isinstance(request, Individual):
        return individual.totals(request, rows)
    if isinstance(request, Weighted):
        return weighted.totals(request, rows)
    _, evaluator = EVALUATORS[type(request)]
    assert isinstance(evaluator, Summing)
    return evaluator.totals(request, rows)
