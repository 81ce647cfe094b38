"""From a snapshot's columns to classes that meet the product's requirements."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from veilpress.arrays import Integers
from veilpress.errors import ExtractError, UsageError
from veilpress.products.microdata import lattice, mondrian
from veilpress.products.microdata.columns import Columns
from veilpress.products.microdata.grouping import Flags, group, numbered
from veilpress.products.microdata.hierarchy import Generalised
from veilpress.products.microdata.requirements import Records, Requirements
from veilpress.spec.products.microdata import MicrodataSpec


@dataclass(frozen=True)
class Generalisation:
    """Every row of a snapshot, the suppressed ones too."""

    columns: dict[str, Generalised]
    levels: dict[str, int]
    """Empty under Mondrian."""
    classes: Integers
    kept: Flags

    def without(self, dropped: Flags, records: Records, requirements: Requirements) -> "Generalisation":
        """With these rows suppressed, and all that fail for want of them."""
        kept = self.kept & ~dropped
        kept[kept] = requirements.kept(self.classes[kept], records.take(kept))
        return replace(self, kept=kept)


def requirements_of(product: MicrodataSpec) -> Requirements:
    return Requirements(product.k, product.l, product.diversity, product.c, product.t, bool(product.identifiers))


def allowance(share: float, rows: int) -> int:
    return math.floor(Fraction(str(share)) * rows)


def generalise(columns: Columns) -> Generalisation:
    columns.check_complete()
    product, records = columns.product, columns.records
    requirements, limit = requirements_of(product), allowance(product.max_suppressed, len(columns))
    names = product.quasi_identifiers
    quasi = [columns.quasi_identifier(name) for name in names]
    levels: dict[str, int] = {}
    if not quasi:
        labelled = []
    elif product.method == "mondrian":
        labelled = mondrian.partition(quasi, records, requirements)
    else:
        if math.prod(column.hierarchy.height for column in quasi) > lattice.MOST_CHOICES:
            raise UsageError(
                f"The hierarchies allow over {lattice.MOST_CHOICES:,} choices of levels, too many for the optimal "
                'search. Use fewer levels or quasi_identifiers, or "method: mondrian".'
            )
        best = lattice.search(quasi, records, requirements, limit)
        if best is None:
            raise _nothing_left(product)
        levels = dict(zip(names, best, strict=True))
        labelled = [column.hierarchy.at(level, column.leaves) for column, level in zip(quasi, best, strict=True)]

    # Neither search is trusted: the requirements are enforced here, on the labels that the recipient will see.
    classes = group((numbered(column.labels) for column in labelled), len(columns))
    kept = requirements.kept(classes, records, limit)
    if not kept.any():
        raise _nothing_left(product)
    return Generalisation(dict(zip(names, labelled, strict=True)), levels, classes, kept)


def _nothing_left(product: MicrodataSpec) -> ExtractError:
    asked = f"k = {product.k}" + (f" and {product.diversity} l = {product.l}" if product.l > 1 else "")
    return ExtractError(
        f"No generalisation gives {asked} within max_suppressed: at the coarsest, everything would be suppressed. "
        "Nothing was released. Ask for less, or release a period that has more units and more varied sensitive values."
    )
