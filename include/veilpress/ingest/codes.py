"""Finding a cell in a list that the spec gives. Only the list decides which spellings are safe to accept."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.spec.columns import OTHER
from veilpress.text.spelling import FALSE, TRUE, among, fold, loosely, strings

Form = Callable[[pa.Array], pa.Array]


class CodeLookup:
    """Tries the exact text, then any case and spacing, then any spelling of a number or a truth value.

    A loose spelling that two entries share finds neither. `others` are codes that are not looked for, and must not be
    taken for a spelling of one that is: 01 is not 1 where the code list has both.
    """

    def __init__(self, entries: Sequence[str], others: Sequence[str] = (), form: Form = loosely) -> None:
        self._size, own = len(entries), set(entries)
        listed = [*entries, *(code for code in others if code not in own)]
        self._entries, self._forms = strings(listed), [fold, form]
        self._tiers: dict[int, tuple[pa.Array, pa.Array]] = {}
        if len(listed) <= 3 and (words := {each.lower() for each in listed} - {OTHER}) <= {*TRUE, *FALSE}:
            # A list of single characters may be of anything, and F is then not 0. Only a typed boolean is sure.
            self._forms.append(
                partial(_truth, words=words | {"true", "false"} if all(len(w) == 1 for w in words) else None)
            )

    def find(self, texts: pa.Array) -> NDArray[np.int32]:
        """Each text's place in the list, or -1."""
        found = pc.index_in(texts, self._entries)
        for tier, form in enumerate(self._forms):
            if found.null_count:
                keys, places = self._tier(tier, form)
                found = pc.coalesce(found, places.take(pc.index_in(form(texts), keys)))
        rows = found.fill_null(-1).to_numpy()
        return np.where(rows < self._size, rows, -1)

    def _tier(self, tier: int, form: Form) -> tuple[pa.Array, pa.Array]:
        if tier not in self._tiers:
            keys = form(self._entries)
            index = pc.dictionary_encode(keys).indices.to_numpy()
            alone = np.flatnonzero(np.bincount(index)[index] == 1).astype(np.int32)
            self._tiers[tier] = keys.take(alone), pa.array(alone)
        return self._tiers[tier]


class Renaming:
    def __init__(self, names: Mapping[str, str], others: Sequence[str] = (), form: Form = loosely) -> None:
        self._old, self._new = CodeLookup(list(names), others if names else (), form), strings(names.values())

    def __call__(self, texts: pa.Array) -> pa.Array:
        if not len(self._new):
            return texts
        found = self._old.find(texts)
        return pc.coalesce(self._new.take(pa.array(found, mask=found < 0)), texts)


def _truth(texts: pa.Array, words: Collection[str] | None) -> pa.Array:
    """Truth values as 1 and 0. If `words` are given, no other text counts as one."""
    loose = loosely(texts)
    truth = pc.if_else(among(loose, TRUE), "1", pc.if_else(among(loose, FALSE), "0", loose))
    return truth if words is None else pc.if_else(among(loose, [*words, OTHER]), truth, "")
