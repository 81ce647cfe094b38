"""What a release loses and risks, before and after. The figures are exact, so they stay in the private store."""

from typing import Any

import numpy as np

from veilpress.arrays import Integers
from veilpress.products.microdata.generalising import requirements_of
from veilpress.products.microdata.grouping import Flags, distinct, examples, extent, group, numbered
from veilpress.products.microdata.requirements import MISSING, Records, Sensitive, distances
from veilpress.products.microdata.selection import Draft, Selection

_FORMAT = 1


def report(release: str, draft: Draft, selection: Selection) -> dict[str, Any]:
    columns, generalisation, kept = draft.columns, draft.generalisation, selection.kept
    product, rows = columns.product, len(columns)
    exact = group((numbered(columns.raw(name)) for name in product.quasi_identifiers), rows)
    losses = {name: float(np.where(kept, each.losses, 1).mean()) for name, each in generalisation.columns.items()}
    sizes = np.bincount(generalisation.classes[kept])
    return {
        "format": _FORMAT,
        "release": release,
        "recipient": product.recipient,
        "rows": {
            "read": rows,
            "released": int(kept.sum()),
            "suppressed": int((~generalisation.kept).sum()),
            "withheld": int((generalisation.kept & ~kept).sum()),
        },
        "intersection": {
            "earlier_releases": selection.overlapping,
            "max_withheld_needed": float((generalisation.kept & ~kept).mean()),
        },
        "information_loss": {
            "mean": sum(losses.values()) / max(len(losses), 1),
            "by_column": losses,
            "levels": generalisation.levels,
            "discernibility": int(sizes @ sizes + rows * (~kept).sum()),
        },
        "before": _risk(draft, exact, np.ones(rows, np.bool_)),
        "after": _risk(draft, generalisation.classes, kept) if kept.any() else None,
    }


def _risk(draft: Draft, classes: Integers, kept: Flags) -> dict[str, Any]:
    """The attacker has a register of every unit's quasi-identifiers, and links each row to one that fits, by chance."""
    product, records, units = draft.columns.product, draft.columns.records.take(kept), draft.units[kept]
    requirements, classes = requirements_of(product), numbered(classes[kept])

    def candidates(groups: Integers) -> Integers:
        """For each unit, how many it can be taken for where it stands out most."""
        lookalikes = requirements.lookalikes(groups, records)
        fewest = np.full(extent(units), len(units) + 1)
        np.minimum.at(fewest, units, records.units_in(lookalikes)[lookalikes])
        return fewest[fewest <= len(units)]

    others = (numbered(draft.columns.coded(name))[kept] for name in product.other)
    among, knowing_other = candidates(classes), candidates(group((classes, *others), len(classes)))
    return {
        "units": len(among),
        "classes": extent(classes),
        "k": int(among.min()),
        "linkage_attack": {
            "units_singled_out": int((among == 1).sum()),
            "share_linked_correctly": float((1 / among).mean()),
            "highest_chance": float(1 / among.min()),
            "units_singled_out_if_other_columns_are_known": int((knowing_other == 1).sum()),
        },
        "sensitive": {
            name: _disclosure(classes, column, records)
            for name, column in zip(product.sensitive, records.sensitive, strict=True)
        },
    }


def _disclosure(classes: Integers, column: Sensitive, records: Records) -> dict[str, Any]:
    """The attacker guesses the commonest value of a row's class."""
    rows, known = len(classes), column.values != MISSING
    variety = distinct(classes[known], column.values[known], extent(classes))
    pairs = group((classes, column.values), rows)
    commonest = np.zeros(extent(classes), np.int64)
    np.maximum.at(commonest, classes[examples(pairs)], np.bincount(pairs))
    overall = np.bincount(column.values) / rows
    return {
        "l": int(variety.min()),
        "t": float(distances(classes, column, records.weights, overall).max()),
        "rows_in_classes_with_one_value": int((variety == 1)[classes].sum()),
        "share_guessed": float(commonest.sum() / rows),
        "share_guessed_without_classes": float(overall.max()),
    }
