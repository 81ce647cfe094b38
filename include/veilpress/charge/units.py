"""The unit that each dataset protects, and the rules that keep an account's ε a statement about that unit.

A dataset's first charge binds it to its unit. Rows and larger units do not share an account, because noise that hides
one row does not hide an employer. An amendment lifts either rule, and the public mirror shows it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from veilpress.charge.events import Charge, Event
from veilpress.charge.repository import LedgerRepository
from veilpress.errors import LedgerError, VerificationError
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.base import Store

_AMEND = 'If that is meant, run "veilpress budget amend SPEC --allow-unit --reason TEXT". The public mirror shows it.'

PublishedUnit = Callable[[ReleaseId], str | None]
"""Finds the unit in a release's manifest, for a charge that was recorded without one."""


@dataclass(frozen=True)
class ProtectedUnit:
    name: str
    """The spec's column, or `row`. It is public."""
    source: str | None = None
    """The extract's column and the spelling of its ids. It is private, so a public record does not give it."""

    @property
    def is_row(self) -> bool:
        return self.name == "row"

    @property
    def spelling(self) -> str | None:
        return self.source and self.source.rpartition(" ")[2]

    def is_same(self, other: "ProtectedUnit") -> bool:
        """The extract's column decides, so a new `source` is another unit and a new name alone is not."""
        return self.source == other.source if self.source and other.source else self.name == other.name


@dataclass(frozen=True)
class UnitBindings:
    """The units of one account's datasets. The caller holds the ledger's lock."""

    repository: LedgerRepository
    account: str
    published_unit: PublishedUnit

    def check(self, dataset: str, unit: ProtectedUnit) -> None:
        """Refuse a charge that would protect another unit than the account's earlier ones."""
        if (bound := self._bound(dataset)) and not bound.is_same(unit):
            now = "gives it another source or spelling" if bound.name == unit.name else f'protects each "{unit.name}"'
            raise LedgerError(
                f'"{dataset}" is bound to the unit "{bound.name}", and its spec now {now}. The account\'s ε would no '
                f"longer hold for the first. Nothing was charged. Put the unit back. {_AMEND}"
            )
        for other, theirs in self._mixed_with(dataset, unit).items():
            raise LedgerError(
                f'"{dataset}" protects each "{unit.name}", and "{other}" on the same account each "{theirs.name}". '
                f'Noise that hides a row does not hide a larger unit, so the ε of "{self.account}" would hold for rows '
                f"alone. Nothing was charged. Give both the same unit. {_AMEND}"
            )

    def amend(self, dataset: str, unit: ProtectedUnit, reason: str, by: str) -> str:
        """Record what `check` would refuse, and say what that was."""
        bound, mixed = self._bound(dataset), self._mixed_with(dataset, unit)
        if not mixed and (bound is None or bound.is_same(unit)):
            return f'The unit of "{dataset}" needs no amendment.'
        details = {"dataset": dataset, "unit": asdict(unit), "reason": reason, "by": by}
        was = bound.name if bound and not bound.is_same(unit) else None
        public = {"dataset": dataset, "unit": unit.name, "was": was, "mixed_with": sorted(mixed)}
        return f"{described(self.repository.record('unit', self.account, None, details, public))}."

    def _bound(self, dataset: str) -> ProtectedUnit | None:
        """The unit of the dataset's latest amendment or charge, among those whose unit is known."""
        amendments = [event for event in self._amendments() if _public(event)["dataset"] == dataset]
        for event in self._charges(dataset, after=amendments[-1].sequence if amendments else 0):
            if recorded := event.details.get("unit"):
                return ProtectedUnit(**recorded)
            charge = Charge.of(event)
            if not charge.outside_promise and (name := self.published_unit(charge.release)):
                return ProtectedUnit(name)
        for event in amendments[-1:]:
            return ProtectedUnit(**event.details.get("unit", {"name": _public(event)["unit"]}))
        return None

    def _mixed_with(self, dataset: str, unit: ProtectedUnit) -> dict[str, ProtectedUnit]:
        """The other datasets that differ in whether a row is the unit, unless an amendment allows that pair."""
        amendments = [_public(event) for event in self._amendments()]
        allowed = [{each["dataset"], other} for each in amendments for other in each["mixed_with"]]
        others = (name for name in self.repository.datasets(self.account) if name != dataset)
        units = {name: self._bound(name) for name in others if {dataset, name} not in allowed}
        return {name: theirs for name, theirs in units.items() if theirs and theirs.is_row != unit.is_row}

    def _amendments(self) -> list[Event]:
        return self.repository.events(type="unit", account=self.account)

    def _charges(self, dataset: str, after: int) -> Iterator[Event]:
        """Latest first, and one at a time, since the first nearly always settles it."""
        own = {"type": "charge", "account": self.account, "dataset": dataset}
        event = self.repository.last(**own)
        while event and event.sequence > after:
            yield event
            event = self.repository.last("sequence < :before", before=event.sequence, **own)


def unit_in_manifest(stores: Iterable[Store], release: ReleaseId) -> str | None:
    for store in stores:
        if content := store.get(f"{release}/{MANIFEST}"):
            with suppress(VerificationError, LookupError):  # A damaged manifest is for `verify` to report.
                return str(Manifest(content).facts["unit"])
    return None


def described(amendment: Event) -> str:
    """What an amendment of a unit means for the account's guarantee."""
    fields = _public(amendment)
    said = f'"{fields["dataset"]}" protects each "{fields["unit"]}"'
    if fields["was"]:
        said += f', so the account\'s ε no longer holds for its earlier unit "{fields["was"]}"'
    if fields["mixed_with"]:
        said += f". It shares the account with {', '.join(fields['mixed_with'])}, so the ε holds for rows alone"
    return said


def _public(amendment: Event) -> Mapping[str, Any]:
    assert amendment.entry is not None
    return amendment.entry.fields
