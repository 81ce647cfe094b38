"""All the checks of one product."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from veilpress.assess.audit import loss
from veilpress.assess.audit.allowance import allowance_check
from veilpress.assess.audit.clients import check_client
from veilpress.assess.audit.findings import Audit, Check
from veilpress.assess.audit.neighbours import Neighbours
from veilpress.assess.audit.replaying import Pair, Replays, replay
from veilpress.assess.audit.sampler import Sample, check_choices
from veilpress.charge.accounting import epsilon_of
from veilpress.measure.sampling import SamplingKey
from veilpress.pipeline.kinds import measured_kind
from veilpress.products.kind import Earlier
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.local import LocalSpec
from veilpress.spec.products.query import QuerySpec


@dataclass(frozen=True)
class Effort:
    periods: int
    """Releases in a row, each on new rows and building on the one before."""
    units: int
    calls: int
    """Of each sampler."""
    reports: int
    """Of a client, for each answer."""
    series: int = 40
    """The most releases through which units are followed on an allowance."""


QUICK, FULL = Effort(1, 1500, 2, 1500, series=5), Effort(4, 6000, 24, 20_000)
_SERIES_UNITS = 600


def audit(spec: Spec, product: str, period: Period, effort: Effort) -> Audit:
    spec = spec.at(period)
    runs = list(_runs(spec, product, period, effort))
    charge, settings = measured_kind(spec, product, period).cost(), spec.products[product]
    pairs = [pair for run in runs for pair in run.pairs]
    draws = [draw for run in runs for draw in run.recorded.draws]

    checks = [
        sensitivity_check(pairs),
        unless(
            "Same requests",
            [fault for run in runs for fault in run.diverged],
            f"All {len(pairs)} neighbours were asked the same requests, over the same domains.",
        ),
        unless(
            "Same output",
            [fault for run in runs for fault in run.leaked],
            "The same noisy answers gave the same output on every extract.",
        ),
        unless(
            "Row order",
            [fault for run in runs for fault in run.reordered],
            "Other ids and another order of rows gave the same totals."
            if runs[0].shuffled
            else "Other ids gave the same totals. The order was kept, because rows are sampled by position.",
        ),
        unless(
            "Cost",
            [fault for run in runs for fault in loss.overspent(charge, run.recorded)],
            "The draws cost no more than their rounds declare, nor the rounds more than the charge.",
        ),
        *loss.check_sampling(pairs),
        *loss.check_selection(pairs),
    ]
    if charge.individual:
        checks.append(allowance_check(spec, product, period, effort.series, units_for(spec, product, _SERIES_UNITS)))
    widest = {}
    for method in dict.fromkeys(draw.method for draw in draws):
        alike = [draw for draw in draws if draw.method == method]
        if alike[0].mechanism.choice:
            checks.append(check_choices(alike[0]))
        else:
            sample = Sample.of(alike, effort.calls)
            checks += sample.checks()
            widest[method] = sample.scale_limits()[1]

    lifetime = next(cap for cap in spec.budget.caps if not (cap.months or cap.product or cap.analyst))
    delta = max(float(lifetime.delta), 2 * float(charge.delta))
    lower = max((loss.epsilon_at_least(pair, widest, delta) for pair in pairs), default=0.0)
    claimed = epsilon_of(replace(charge, rho=charge.rho + charge.individual), delta)  # At a unit's full weight.
    if isinstance(settings, QuerySpec) and settings.epsilon:
        claimed = min(claimed, float(settings.epsilon))
    found = f"ε is at least {lower:.3g}, and the charge claims at most {claimed:.3g}, at δ = {delta:g}."
    checks.append(Check("Lower bound on ε", lower <= claimed, found))
    if isinstance(settings, LocalSpec):
        checks += (check_client(name, survey, effort.reports) for name, survey in settings.questions.items())
    return Audit(product, settings.kind, spec.plan(product), checks, lower, claimed, delta, _moved(pairs))


def units_for(spec: Spec, product: str, least: int) -> int:
    """Cells must be large enough to be published, or the rounds that describe them would never be asked."""
    return min(max(least, 40 * getattr(spec.products[product], "min_units", 0)), 100_000)


def _runs(spec: Spec, product: str, period: Period, effort: Effort) -> Iterator[Replays]:
    units = units_for(spec, product, effort.units)
    previous = None
    for number in range(effort.periods):
        kind = measured_kind(spec, product, period.shifted(number), previous)
        kind.check()
        sampling_key = SamplingKey(hashlib.sha256(bytes([number])).digest())
        yield (run := replay(kind, Neighbours(spec, product, number), units, sampling_key))
        previous = Earlier(kind.period, run.result.carried) if run.result and run.result.carried else None


def sensitivity_check(pairs: Sequence[Pair]) -> Check:
    shares = [
        (max(moved, default=0), pair.unit, f"round {number} ({pair.without.rounds[number].name})")
        for pair in pairs
        for number, moved in enumerate(pair.moved())
    ]
    share, unit, where = max(shares, default=(0, "", ""))
    if not share:
        return Check("Sensitivity", False, "No hostile unit moved any total, so nothing was shown.")
    return Check("Sensitivity", share <= 1, f"At worst, {unit} moved {where} by {share:.4g} of what is declared.")


def unless(name: str, faults: Sequence[str], otherwise: str) -> Check:
    more = f", and {len(faults) - 1} more like it" if len(faults) > 1 else ""
    return Check(name, not faults, f"{faults[0]}{more}." if faults else otherwise)


def _moved(pairs: Sequence[Pair]) -> dict[str, list[float]]:
    worst: dict[str, list[float]] = {}
    for pair in pairs:
        own = [max(moved, default=0.0) for moved in pair.moved()]
        worst[pair.unit] = [max(both) for both in zip_longest(worst.get(pair.unit, []), own, fillvalue=0.0)]
    return worst
