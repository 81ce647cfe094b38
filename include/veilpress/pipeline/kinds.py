"""The kinds of product, each imported only when a spec uses it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from veilpress.home import Home
from veilpress.products.kind import Earlier, Kind
from veilpress.publish.result import Audience, Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

_KINDS = {
    "tables": "veilpress.products.tables.kind:Tables",
    "microdata": "veilpress.products.microdata.kind:Microdata",
    "synthetic": "veilpress.products.synthetic.kind:Synthetic",
    "model": "veilpress.products.model.kind:Model",
    "query": "veilpress.products.query.kind:Query",
    "local": "veilpress.products.local.kind:Local",
}


@dataclass(frozen=True)
class RowKind(ABC):
    """A product that hands on rows. It is outside the promise: it costs nothing and is never public."""

    spec: Spec
    release: ReleaseId
    home: Home

    audience: ClassVar[Audience] = "restricted"

    @abstractmethod
    def check(self) -> None:
        """Raise a UsageError for all that is wrong whatever the rows."""

    @abstractmethod
    def vet(self, snapshot: Path) -> None:
        """Raise an ExtractError if these rows cannot be released. It comes before the ledger records anything."""

    @abstractmethod
    def anonymise(self, snapshot: Path) -> Result: ...


def kind_class(spec: Spec, product: str) -> type[Kind[Any]] | type[RowKind]:
    found: type[Kind[Any]] | type[RowKind] = resolve_name(_KINDS[spec.products[product].kind])
    return found


def measured_kind(spec: Spec, product: str, period: Period, previous: Earlier | None = None) -> Kind[Any]:
    made = kind_class(spec, product)
    if issubclass(made, RowKind):
        raise TypeError(f"{product} hands on rows and has no measurement")
    return made(spec, spec.products[product], period, previous)
