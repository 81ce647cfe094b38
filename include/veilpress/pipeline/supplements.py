"""Supplements: the indicators that a published release lacks, published beside it for nothing.

A release never changes. So an indicator that is added or corrected later, and a year's figure that a late or revised
period changes, go out as a release of their own, of the product `<product>_indicators`. It is worked out from stored
noisy figures alone. Its entry in the ledger costs 0, and pins the releases that it is made from.

What is due follows from the spec and the ledger, and not from what has just happened, so any step may be run again.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from veilpress.charge.cost import Cost
from veilpress.charge.events import Charge
from veilpress.charge.request import ChargeRequest
from veilpress.deployment.witness import keep_witness
from veilpress.errors import LedgerError, UsageError
from veilpress.home import Home
from veilpress.pipeline.producers import MeasuredProducer
from veilpress.pipeline.run import Run, protected_unit
from veilpress.progress import log, step
from veilpress.publish.frozen import freeze, is_frozen, read_frozen
from veilpress.publish.releasing import publish_release
from veilpress.spec.products.tables import TablesSpec
from veilpress.spec.release_id import SUPPLEMENT, ReleaseId, supplement_of

if TYPE_CHECKING:
    from veilpress.products.tables.kind import Tables


def publish(run: Run, product: str) -> dict[ReleaseId, str]:
    """Bring the indicators of the period, and those of its year, up to date. It says where the supplements are."""
    spec, found = run.spec.products[product], dict[ReleaseId, str]()
    if not isinstance(spec, TablesSpec) or not spec.indicators:
        return {}
    if charge := _Supplement(run, product).frozen():
        found |= _published(run, product, charge)
    last = run.period.year[-1]
    if last != run.period and any(each.over for each in spec.indicators.values()):
        try:
            charge = _Supplement(replace(run, period=last), product).frozen()
        except (LedgerError, UsageError) as error:
            log.warning("Warning: The year's figures that %s has are not brought up to date. %s", last, error)
        else:
            found |= _published(run, product, charge) if charge else {}
    return found


def to_approve(run: Run, product: str) -> Charge:
    """What the product's approvers are asked about: the release and, once that is out, its supplement."""
    charge, spec = run.charge(product), run.spec.products[product]
    if not isinstance(spec, TablesSpec) or not spec.indicators or run.home.ledger.decision(charge.release) is None:
        return charge
    supplement = _Supplement(run, product).frozen()
    return supplement if supplement and run.home.ledger.decision(supplement.release) is None else charge


def made_from(home: Home, release: ReleaseId) -> list[Charge]:
    """The standing releases and supplements whose indicators hold this release's figures."""
    return [
        charge
        for product in (release.product, supplement_of(release.product))
        for charge in home.ledger.charges(release.dataset, product)
        if release in charge.uses
        and home.ledger.withdrawal(charge.release) is None
        and not _lacks_its_year(home, charge)
    ]


def _lacks_its_year(home: Home, charge: Charge) -> bool:
    """A release pins the year's other periods even if one is missing, and then goes out without the year's figures."""
    if charge.kind == SUPPLEMENT or not is_frozen(home.private, charge.release):
        return False
    indicators = read_frozen(home.private, charge.release).method.get("indicators", {})
    return not any(each["adds"] for each in indicators.values())


def _published(run: Run, product: str, charge: Charge) -> dict[ReleaseId, str]:
    release, approvers = charge.release, run.spec.products[product].approvers
    if approvers and run.home.ledger.decision(release) is None:
        log.warning(
            "Warning: %s needs the approval of %s before it is published. Trigger the DAG release_%s for %s in "
            "Airflow; that costs nothing.",
            *(release, " or ".join(approvers), release.dataset, release.period),
        )
        return {}
    with step(f"Publishing {release}"):
        return {release: publish_release(run.home, release)}


@dataclass(frozen=True)
class _Supplement:
    """Of the latest revision of the run's period that stands."""

    run: Run
    product: str

    def frozen(self) -> Charge | None:
        """Record and freeze the supplement that is due, if there is one, and it was not withdrawn or rejected."""
        home, ledger = self.run.home, self.run.home.ledger
        if not (base := self._standing(self.product)):
            return None
        uses, producer = self.run.uses(self.product), MeasuredProducer(home, self.run.spec, base)
        kind: Tables = producer.kind(uses=uses)  # type: ignore[assignment]
        for name, reason in kind.indicators.waiting.items():
            log.warning('Warning: The year\'s figure "%s" is not published, as %s.', name, reason)
        due = self._due(base, kind.indicators.method)
        if not due:
            return None
        charged = replace(self.run, revision=base.revision).charge(self.product)
        uses = uses if any(kind.indicators.method[name]["adds"] for name in due) else ()
        plan = hashlib.sha256(json.dumps([base.path, due], sort_keys=True).encode()).hexdigest()
        charge = self._charges[-1] if self._charges and self._charges[-1].plan == plan else None
        if charge and is_frozen(home.private, charge.release):
            decision = ledger.decision(charge.release)
            is_refused = ledger.withdrawal(charge.release) is not None or (decision and not decision.approved)
            return None if is_refused else charge

        result = producer.result(replace(charged, uses=uses))  # What can fail comes before anything is recorded.
        charge = charge or self._record(plan, (base, *uses))
        method = {**result.method, "supplements": base.path}
        method["indicators"] = {name: method["indicators"][name] for name in due}
        summary = f"These figures are worked out from those of the release {base}, at no further cost. {result.summary}"
        tables = tuple(table for table in result.tables if table.name in due)
        title = f"{read_frozen(home.private, base).product_title}: further indicators"
        described = self.run.spec.products[self.product].model_copy(update={"title": title, "kind": SUPPLEMENT})
        spec = self.run.spec.model_copy(update={"products": {charge.release.product: described}})
        freeze(
            home.private, spec, charge.release, "public", replace(result, summary=summary, method=method, tables=tables)
        )
        return charge

    def _due(self, base: ReleaseId, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, object]:
        """Those that the release lacks, and those that an earlier supplement has, which would otherwise go stale."""
        private, before = self.run.home.private, self._standing(supplement_of(self.product))
        has = read_frozen(private, base).method.get("indicators", {})
        kept = read_frozen(private, before).method["indicators"] if before and is_frozen(private, before) else {}

        def made_of(method: Mapping[str, Any] | None) -> object:
            return method and [method["definition"], method["adds"]]

        return {
            name: made_of(each)
            for name, each in wanted.items()
            if name in kept or made_of(has.get(name)) != made_of(each)
        }

    def _standing(self, product: str) -> ReleaseId | None:
        published = self.run.home.ledger.published(self.run.spec.name, product)
        return max((each for each in published if each.period == self.run.period), default=None)

    @cached_property
    def _charges(self) -> list[Charge]:
        charges = self.run.home.ledger.charges(self.run.spec.name, supplement_of(self.product))
        return [each for each in charges if each.release.period == self.run.period]

    def _record(self, plan: str, uses: tuple[ReleaseId, ...]) -> Charge:
        home, spec = self.run.home, self.run.spec
        release = ReleaseId(spec.name, supplement_of(self.product), self.run.period, len(self._charges) + 1)
        request = ChargeRequest(
            release, SUPPLEMENT, spec.budget, Cost(), plan, "", "", unit=protected_unit(spec), uses=uses
        )
        charge = home.ledger.charge(request)
        keep_witness(home, spec.budget.account)
        return charge
