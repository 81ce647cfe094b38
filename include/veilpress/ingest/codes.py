"""Finding a cell in a list that the spec gives. Only the list decides which spellings are safe to accept."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.ingest.profile import Signs
from veilpress.spec.columns import OTHER
from veilpress.spec.source import Source
from veilpress.text.spelling import Spelt, among, fold, loosely, strings

Form = Callable[[pa.Array], pa.Array]

TRUE, FALSE = ("true", "t", "yes", "y", "1", "wahr", "vrai"), ("false", "f", "no", "n", "0", "falsch", "faux")
OTHER_TRUE = ("ja", "oui", "sí", "sì", "si", "sim", "waar", "vero", "verdadero", "verdadeiro", "sant", "prawda")
OTHER_FALSE = ("nein", "non", "não", "nee", "nej", "onwaar", "falso", "falskt", "fałsz")
"""Truth values in a cell. In a spec they may be codes of any kind: SI is Slovenia."""

_LOOSE_FORMS = (fold, loosely)
_DIGITS = "0123456789"


def forms_of(source: Source) -> Sequence[Form]:
    """The spellings in which an extract's codes are looked for, after the exact one."""
    return (fold,) if source.zeros_in_codes == "significant" else _LOOSE_FORMS


class CodeLookup:
    """Tries the exact text, then any case and spacing, then any spelling of a number or a truth value.

    A loose spelling that two entries share finds neither. `others` are codes that are not looked for, and must not be
    taken for a spelling of one that is: 01 is not 1 where the code list has both.
    """

    def __init__(
        self, entries: Sequence[str], others: Sequence[str] = (), forms: Sequence[Form] = _LOOSE_FORMS
    ) -> None:
        self._size, own = len(entries), set(entries)
        listed = [*entries, *(code for code in others if code not in own)]
        self._entries, self._forms = strings(listed), list(forms)
        self._tiers: dict[int, tuple[pa.Array, pa.Array]] = {}
        if forms and len(listed) <= 3 and (words := {each.lower() for each in listed} - {OTHER}) <= {*TRUE, *FALSE}:
            # A list of single characters may be of anything, and F is then not 0. Only a typed boolean is sure.
            self._forms.append(
                partial(_truth, words=words | {"true", "false"} if all(len(w) == 1 for w in words) else None)
            )

    def find(self, texts: pa.Array) -> NDArray[np.int32]:
        """Each text's place in the list, or -1."""
        places = np.array(pc.index_in(texts, self._entries).fill_null(-1))
        missed = np.flatnonzero((places < 0) & (pc.binary_length(texts).to_numpy() > 0))
        for tier, form in enumerate(self._forms):
            if len(missed):
                keys, own = self._tier(tier, form)
                places[missed] = own.take(pc.index_in(form(texts.take(missed)), keys)).fill_null(-1).to_numpy()
                missed = missed[places[missed] < 0]
        return np.where(places < self._size, places, -1)

    def zero_signs(self, spelt: Spelt, places: NDArray[np.int32], is_complete: bool) -> Signs:
        """What a column shows about leading zeros, given the `places` that `find` gave its texts.

        A list `is_complete` if a cell outside it makes a bad row.
        """
        widths, zeros = _widths_and_zeros(spelt.texts)
        signs = {f"width {width}": "" for width in np.unique(widths[widths > 0])}
        signs |= {f"padded {width}": "" for width in np.unique(widths[zeros > 0])}
        found = (places >= 0) & (widths > 0)
        own = np.zeros(len(places), np.int64)
        own[found] = self._zeros[places[found]]
        surplus = (zeros > own) & (own > 0)
        changed = {"gained": surplus}
        if not is_complete:
            changed = {"surplus": surplus, "gained": found & (zeros > own), "lost": zeros < own}
        return signs | {
            sign: example for sign, chosen in changed.items() if chosen.any() and (example := spelt.example(chosen))
        }

    @cached_property
    def _zeros(self) -> NDArray[np.int64]:
        return _widths_and_zeros(self._entries)[1]

    def _tier(self, tier: int, form: Form) -> tuple[pa.Array, pa.Array]:
        if tier not in self._tiers:
            keys = form(self._entries)
            index = pc.dictionary_encode(keys).indices.to_numpy()
            alone = np.flatnonzero(np.bincount(index)[index] == 1).astype(np.int32)
            self._tiers[tier] = keys.take(alone), pa.array(alone)
        return self._tiers[tier]


class Renaming:
    def __init__(
        self, names: Mapping[str, str], others: Sequence[str] = (), forms: Sequence[Form] = _LOOSE_FORMS
    ) -> None:
        self.old, self._new = CodeLookup(list(names), others if names else (), forms), strings(names.values())

    def __call__(self, texts: pa.Array) -> pa.Array:
        return self.at(texts, self.old.find(texts)) if len(self._new) else texts

    def at(self, texts: pa.Array, places: NDArray[np.int32]) -> pa.Array:
        """The new texts, given each one's place among the `old`."""
        return pc.coalesce(self._new.take(pa.array(places, mask=places < 0)), texts)


def zeros_are_in_doubt(signs: Signs) -> bool:
    """Whether a cell was matched by adding or dropping zeros, in a column where they are no mere padding.

    Padding brings all numbers to one width. ICD-9 has 042, 0389 and 389 side by side.
    """
    padded, widths = ([int(sign.split()[1]) for sign in signs if sign.startswith(kind)] for kind in ("padded", "width"))
    is_uneven = bool(padded) and min(widths) < max(padded)
    return "surplus" in signs or ("gained" in signs and is_uneven) or ("lost" in signs and len(padded) > 1)


def _widths_and_zeros(texts: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Of each number, how many digits stand before any point, and how many of those are leading zeros."""
    whole, unpadded, fraction, rest = (
        pc.binary_length(pc.ascii_ltrim(texts, start)).to_numpy() for start in ("", "0", _DIGITS, _DIGITS + ".,")
    )
    widths = np.where(rest == 0, whole - fraction, 0)
    return widths, np.clip(whole - unpadded, 0, np.maximum(widths - 1, 0))


def _truth(texts: pa.Array, words: Collection[str] | None) -> pa.Array:
    """Truth values as 1 and 0. If `words` are given, no other text counts as one."""
    loose = loosely(texts)
    truth = pc.if_else(among(loose, TRUE + OTHER_TRUE), "1", pc.if_else(among(loose, FALSE + OTHER_FALSE), "0", loose))
    return truth if words is None else pc.if_else(among(loose, [*words, OTHER]), truth, "")
