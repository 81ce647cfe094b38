"""The differentially private kinds of product, each imported only when a spec uses it."""

from pkgutil import resolve_name
from typing import Any

from veilpress.products.kind import Earlier, Kind
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

_KINDS = {
    "tables": "veilpress.products.tables.kind:Tables",
    "synthetic": "veilpress.products.synthetic.kind:Synthetic",
    "model": "veilpress.products.model.kind:Model",
    "query": "veilpress.products.query.kind:Query",
    "local": "veilpress.products.local.kind:Local",
}


def kind_class(spec: Spec, product: str) -> type[Kind[Any]]:
    found: type[Kind[Any]] = resolve_name(_KINDS[spec.products[product].kind])
    return found


def measured_kind(
    spec: Spec, product: str, period: Period, previous: Earlier | None = None, others: tuple[Earlier, ...] = ()
) -> Kind[Any]:
    return kind_class(spec, product)(spec, spec.products[product], period, previous, others)
