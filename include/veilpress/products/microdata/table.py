"""The table that the recipient gets."""

from collections.abc import Callable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from veilpress.products.microdata.grouping import Flags
from veilpress.products.microdata.selection import Draft
from veilpress.publish.result import Table

Rewriter = Callable[[list[str]], list[str]]


def released_table(draft: Draft, kept: Flags, rewriters: Mapping[str, Rewriter]) -> Table:
    """`rewriters` make the pseudonyms and scrub the texts."""
    product, generalised = draft.columns.product, draft.generalisation.columns
    columns = {}
    for name in product.released:
        values = (generalised[name].labels if name in generalised else draft.columns.coded(name)).filter(kept)
        if name in rewriters:
            each = values.dictionary_encode()
            values = pa.array(rewriters[name](each.dictionary.to_pylist()), pa.string()).take(each.indices)
        columns[name] = values

    # The order is a function of the released values alone, so it says nothing that they do not.
    keys = {name: pc.rank(values, tiebreaker="dense") for name, values in columns.items()}
    order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys])
    descriptions = {name: _description(draft, name) for name in columns}
    return Table("rows", pa.table(columns).take(order), title=product.title or "", descriptions=descriptions)


def _description(draft: Draft, name: str) -> str:
    product, spec = draft.columns.product, draft.columns.spec
    parts = [spec.columns[name].title or name]
    if name in product.identifiers:
        parts.append("A pseudonym for this recipient alone")
    if name in product.quasi_identifiers:
        parts.append("Generalised: * stands for any value")
    if name in spec.measures:
        parts.append("Values beyond {:.15g} and {:.15g} are given as those".format(*draft.columns.limits(name)))
    if name in product.areas:
        parts.append(f"Areas of under {product.areas[name].min_population:,} inhabitants are merged")
    if name in product.mask:
        parts.append("Masked with ***")
    if name in product.scrub:
        parts.append("Names, places and numbers that were found are replaced by tags such as [NAME]")
    return ". ".join(parts) + "."
