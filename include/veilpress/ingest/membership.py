"""A condition's list of codes: which cells are in it, and whether any cell could be.

SQL refuses to compare a number with text, or an enum with a label that it lacks. A spec does not type the columns that
only a condition reads. So a code that looks like a slip is refused unless the extract has a cell of its kind.
"""

import difflib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from veilpress.errors import UsageError
from veilpress.ingest.codes import FALSE, OTHER_FALSE, OTHER_TRUE, TRUE, CodeLookup, forms_of
from veilpress.spec.columns import OTHER, Dimension, Measure
from veilpress.spec.dataset import Spec
from veilpress.spec.section import may_be_thousands, thousands_or_decimals
from veilpress.text.spelling import USUAL_MISSING, Mask, among, fold, loosely, strings

log = logging.getLogger(__name__)


class Suspicion(NamedTuple):
    cause: str
    """Why the extract is refused, unless a cell dispels it."""
    dispels: Callable[[pa.Array], bool]


class _Slip(NamedTuple):
    code: str
    """A pattern for a code that was probably meant as something else."""
    cure: str
    cell: str | None = None
    """A pattern for a cell that shows that the column does hold such codes, if it is another."""


def _any_of(*words: str) -> str:
    return f"^({'|'.join(words)})$"


_TRUTHS = (*TRUE, *FALSE, *OTHER_TRUE, *OTHER_FALSE)
_OWN_WORDS = "If it stands for a truth value, write true or false, or the extract's own word."
_CORRECT = (
    "Correct it. To leave out a text that only some extracts have, list it under the column's missing, and write "
    "{missing: false}."
)
_RESIDUAL = _any_of("oth", "others?", "unk", "unknown", "test", "9{2,}", "x{2,}", "z{2,}")
"""What extracts put in place of a code."""
_SLIPS = (
    _Slip(r"^(<|>|=|!=|≤|≥)", "A comparison is written with min, max, above, below or not_in, as in {above: 15}."),
    _Slip(r"^\d+ ?(-|–|to|\.\.) ?\d+$|^\d+ ?\+$", "A range is written {min: 18, max: 64}."),
    _Slip(
        r"^[a-z]\d[\d.]* ?(-|–|to|\.\.) ?[a-z]\d[\d.]*$",
        "For a range of codes, list their beginnings under starts_with, or group them with derive.ranges.",
    ),
    _Slip(r"^\d{4}-\d\d-\d\d$", "Dates are compared with min and max."),
    _Slip(r"[,;|]| or ", "Write several codes in brackets, as in [A, B]."),
    _Slip(r".[*%]$", "For codes that begin alike, use starts_with."),
    _Slip(r"^not ", "To leave codes out, use not_in."),
    _Slip(_any_of("yes"), _OWN_WORDS, _any_of(*_TRUTHS)),
    _Slip(_any_of("ja", "nein", "oui"), _OWN_WORDS, _any_of(*OTHER_TRUE, *OTHER_FALSE)),
)


class Membership:
    """`one_of` or `not_in` for one column, made ready for all batches."""

    def __init__(self, spec: Spec, name: str, written: Sequence[str], only_excludes: bool) -> None:
        self._name, column, forms = name, spec.columns.get(name), forms_of(spec.source)
        is_made, listed = spec.is_made(name), listed_codes(spec, name)
        self._listed = CodeLookup(listed, forms=forms) if listed else None
        places = self._listed.find(strings(written)) if self._listed else [-1] * len(written)
        codes = [listed[place] if place >= 0 else code for code, place in zip(written, places, strict=True)]
        is_amount = isinstance(column, Measure) and (is_made or not column.calculation)
        amounts = [code for code in codes if is_amount and re.fullmatch(r"-?\d+(\.\d+)?", code)]
        has_other = bool(listed) and isinstance(column, Dimension) and column.unknown == "other"

        self.amounts = [float(code) for code in amounts]
        """The codes that are compared as numbers, since the column is a measure."""
        self.lookup = CodeLookup([code for code in dict.fromkeys(codes) if code not in amounts], listed, forms)
        self._wants_other = has_other and OTHER in codes
        self._wants_truth = {code.lower() for code in written} <= {"true", "false"} and not (is_made or has_other)

        known = {*listed, *amounts}
        strays = [code for code in codes if code not in known and code.lower() not in USUAL_MISSING]
        if listed and _has_changes(column) and len(strays) < len(codes):
            strays = []  # They may be in the list of another period.
        if only_excludes and not is_made and (listed or is_amount):
            strays = self._without_outsiders(spec, strays, listed)
        if listed:
            self.suspicions = list(self._impossible(strays, "is not in the code list"))
        elif is_amount:
            self.suspicions = list(
                self._impossible([each for each in strays if each.lower() not in _TRUTHS], "is no number")
            )
        else:
            self.suspicions = list(self._slips(strays, column))
        if doubted := next(filter(may_be_thousands, amounts), None):
            raise UsageError(f'In a condition on "{name}", {thousands_or_decimals(doubted)}.')
        if is_made and self.suspicions and (listed or is_amount):  # No cell of the extract can dispel it.
            raise UsageError(self.suspicions[0].cause)

    def others(self, texts: pa.Array) -> Mask | bool:
        """The texts that count as the code `other`, if the condition names that."""
        return self._wants_other and ~self._is_known(texts)

    def unreadable(self, texts: pa.Array) -> Mask | None:
        """The texts that are neither true nor false, if the condition asks which they are."""
        return ~self._is_known(texts) if self._wants_truth else None

    def _is_known(self, texts: pa.Array) -> Mask:
        blank: Mask = among(fold(texts), USUAL_MISSING).to_numpy(zero_copy_only=False)
        if self._listed:
            return blank | (self._listed.find(texts) >= 0)
        truths: Mask = among(loosely(texts), _TRUTHS).to_numpy(zero_copy_only=False)
        return blank | truths

    def _without_outsiders(self, spec: Spec, strays: Sequence[str], listed: Sequence[str]) -> list[str]:
        """`not_in` may guard against a text that only some extracts have, if that is no slip for a listed code.

        The warning depends on the spec alone, so anybody may see it.
        """
        labels = spec.code_lists[self._name].labels if self._name in spec.code_lists else None
        known = [each.lower() for each in (*listed, *(labels or ()), *spec.columns[self._name].recode)]
        kinds = set(map(_kind, listed or ["0"]))
        outsiders = [
            code
            for code in strays
            if (_kind(code) not in kinds or re.search(_RESIDUAL, code.lower()))
            and not any(re.search(slip.code, code.lower()) for slip in _SLIPS)
            and not difflib.get_close_matches(code.lower(), known, 1)
        ]
        if outsiders and listed:
            log.warning(
                'A not_in on "%s" names "%s", which is not in the code list. It leaves out no listed code.',
                self._name,
                outsiders[0],
            )
        return [code for code in strays if code not in outsiders]

    def _impossible(self, strays: Sequence[str], fault: str) -> Iterator[Suspicion]:
        """A condition may name texts that the column does not allow, to drop their rows. Then a row has one."""
        if strays:
            lookup = CodeLookup(list(dict.fromkeys(strays)))
            cure = next((slip.cure for slip in _SLIPS if re.search(slip.code, strays[0].lower())), "")
            yield Suspicion(
                f'A condition on "{self._name}" names "{strays[0]}", which {fault}, and no row has it. '
                f"{cure or _CORRECT}",
                lambda texts: bool((lookup.find(texts) >= 0).any()),
            )

    def _slips(self, codes: Sequence[str], column: object) -> Iterator[Suspicion]:
        is_id = getattr(column, "role", None) in ("unit", "identifier")
        for slip in _SLIPS:
            if code := next((code for code in codes if re.search(slip.code, code.lower())), None):
                shown = "one id" if is_id else f'the text "{code}"'  # No message may name a unit.
                yield Suspicion(
                    f'A condition on "{self._name}" looks for {shown}, and no row has anything like it. {slip.cure}',
                    partial(_has, slip.cell or slip.code),
                )


def listed_codes(spec: Spec, name: str) -> tuple[str, ...]:
    """The codes that a condition on this name can meet, where the spec lists them."""
    return spec.code_lists[name].codes if spec.is_made(name) and name in spec.code_lists else spec.written_codes(name)


def unlisted_starts(spec: Spec, name: str, starts: Sequence[str]) -> Iterator[Suspicion]:
    """As for codes that are not in the list, or that look like a list themselves."""
    listed = fold(strings(listed_codes(spec, name))).to_pylist()
    for start in fold(strings(starts)).to_pylist():
        if not any(code.startswith(start) for code in listed) if listed else re.search(r"[,;|*%]", start):
            yield Suspicion(
                f'A condition on "{name}" has a starts_with that is not in the code list, or with which no row '
                "starts. Write several in brackets, as in [E10, E11], and without wildcards.",
                partial(_has, f"^{re.escape(start)}"),
            )


def _kind(code: str) -> tuple[bool, bool]:
    """Whether a code has digits, and whether it has nothing but letters."""
    return any(map(str.isdigit, code)), code.replace(" ", "").isalpha()


def _has(pattern: str, texts: pa.Array) -> bool:
    return bool(pc.match_substring_regex(fold(texts), pattern).true_count)


def _has_changes(column: object) -> bool:
    """True also of the dimension as it stands for one period, whose `changes` are emptied."""
    return isinstance(column, Dimension) and "changes" in column.model_fields_set
