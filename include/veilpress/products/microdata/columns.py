"""A snapshot's columns as one product sees them: clamped, coded and masked, but not yet generalised."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.arrays import Integers
from veilpress.errors import ExtractError
from veilpress.products.microdata import hierarchy
from veilpress.products.microdata.coding import lineages
from veilpress.products.microdata.grouping import extent, numbered
from veilpress.products.microdata.hierarchy import ANY, Lineage, QuasiIdentifier
from veilpress.products.microdata.requirements import MISSING, Records, Sensitive
from veilpress.spec.columns import Dimension
from veilpress.spec.dataset import Spec
from veilpress.spec.products.microdata import Mask, MicrodataSpec

_LONGEST_PREFIX = 6


@dataclass(frozen=True)
class Columns:
    spec: Spec
    product: MicrodataSpec
    snapshot: pa.Table

    def __len__(self) -> int:
        return int(self.snapshot.num_rows)

    def raw(self, name: str) -> pa.Array:
        """The extract's values: numbers for a measure, and text for all else."""
        role = self.spec.columns[name].role
        values = self.snapshot["_unit" if role == "unit" else name].combine_chunks()
        if role == "dimension":
            return pa.array(self.spec.code_lists[name].codes).take(values)
        return values if name in self.spec.measures else values.cast(pa.string())

    def coded(self, name: str) -> pa.Array:
        if name in self.spec.code_lists:
            codes = [lineage[0] for lineage in lineages(self.spec, self.product, name)]
            return pa.array(codes).take(self.snapshot[name].combine_chunks())
        if name in self.spec.measures:
            values = np.clip(self.raw(name).to_numpy(zero_copy_only=False), *self.limits(name)) + 0.0
            return pa.array(values, mask=np.isnan(values))
        return masked(self.raw(name), self.product.mask[name]) if name in self.product.mask else self.raw(name)

    def limits(self, name: str) -> tuple[float, float]:
        low, high = self.spec.measures[name].bounds
        return max(low, self.product.bottom_code.get(name, low)), min(high, self.product.top_code.get(name, high))

    @cached_property
    def records(self) -> Records:
        units = None if self.spec.unit == "row" else numbered(self.raw(self.spec.unit_name))
        sensitive = tuple(map(self._sensitive, self.product.sensitive))
        several = units is not None and extent(units) < len(self)
        return Records(np.ones(len(self), np.int64), units if several else None, sensitive)

    def quasi_identifier(self, name: str) -> QuasiIdentifier:
        if name in self.spec.measures:
            low, high = self.limits(name)
            widths = self.product.bands.get(name) or hierarchy.round_widths(high - low)
            return hierarchy.of_numbers(self.coded(name).to_numpy(zero_copy_only=False), high - low, widths)
        if name in self.spec.code_lists:
            found, positions = lineages(self.spec, self.product, name), self.snapshot[name].combine_chunks()
        else:
            texts = self.coded(name).dictionary_encode()
            found, positions = _prefixes(texts.dictionary.to_pylist()), texts.indices
        filled: Integers = np.asarray(positions.fill_null(len(found)), np.int64)
        if positions.null_count:
            above = [{*labels} for labels in zip(*found, strict=True)] or [set()]
            found = [*found, tuple(ANY if labels == {ANY} else None for labels in above)]
        return hierarchy.of_codes(found, filled)

    def check_complete(self) -> None:
        """A snapshot cannot tell an empty value from one that is not in the hierarchy, so both are refused."""
        if not len(self):
            raise ExtractError("The extract has no rows to release. Check the period and the source's filters.")
        for name in self.product.released if self.product.missing == "refuse" else ():
            column = self.spec.columns[name]
            needed = name in self.product.quasi_identifiers or (isinstance(column, Dimension) and column.hierarchy)
            if needed and self.snapshot[name].null_count:
                unknown = " or missing from its hierarchy" if isinstance(column, Dimension) else ""
                raise ExtractError(
                    f'A value of "{name}" is empty{unknown}; the validation report in the private store has details. '
                    f"Nothing was released. Mend the extract{' or the hierarchy' if unknown else ''}, or write "
                    '"missing: keep" in the product to release such values as empty.'
                )

    def _sensitive(self, name: str) -> Sensitive:
        values = self.coded(name)
        order = np.asarray(pc.rank(values, tiebreaker="dense"), np.int64)
        return Sensitive(np.where(values.is_null(), MISSING, order), ordered=name in self.spec.measures)


def masked(texts: pa.Array, mask: Mask) -> pa.Array:
    """A text that would show in full is hidden in full."""
    first = pc.utf8_slice_codeunits(texts, 0, mask.keep_first)
    last = pc.utf8_slice_codeunits(texts, -mask.keep_last) if mask.keep_last else ""
    partly = pc.greater(pc.utf8_length(texts), mask.keep_first + mask.keep_last)
    return pc.if_else(partly, pc.binary_join_element_wise(first, "***", last, ""), "***")


def _prefixes(texts: list[str]) -> list[Lineage]:
    """A text generalises as a postcode does: 75011, 7501*, 750* and so on."""
    longest = min(max(map(len, texts), default=1) - 1, _LONGEST_PREFIX)
    return [(text, *(text[:length] + ANY for length in range(longest, -1, -1))) for text in texts]
