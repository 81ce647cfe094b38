"""One spelling for each unit. Ids are handled as text or integers throughout, so no two merge through a float."""

import string

import pyarrow as pa
import pyarrow.compute as pc

from veilpress.text import Spelling
from veilpress.text.spelling import fold, rewrite, strings, trim

LOST_DIGITS = r"^-?\d([.,]\d+)?e\+\d+$"
"""What a spreadsheet or a float leaves of a long number."""
SEPARATORS = r"[^\pL\pM\pN]+"

_ALPHANUMERIC = string.ascii_lowercase + string.digits
_AS_LAYOUT = bytes.maketrans(_ALPHANUMERIC.encode(), b"x" * len(_ALPHANUMERIC))


def in_spelling(written: pa.Array, spelling: Spelling | None) -> pa.Array:
    trimmed = trim(written)
    return respelt(trimmed, canonical(trimmed), spelling)


def respelt(written: pa.Array, usual: pa.Array, spelling: Spelling | None) -> pa.Array:
    """Ids in a unit's `spelling`, from the same ids as written and in the usual one, where a missing id is empty."""
    if spelling == "exact":
        return pc.if_else(pc.equal(usual, ""), "", written)
    return alphanumeric(usual) if spelling == "alphanumeric" else usual


def alphanumeric(usual: pa.Array) -> pa.Array:
    """012-34-5678 and 12345678 are one id, and so are "Acme, Inc." and "acme inc". -7 and 7 stay apart."""
    parted = pc.invert(pc.or_(pc.ascii_is_alnum(usual), is_integer(usual)))
    bare = rewrite(usual, SEPARATORS, "", parted)
    return rewrite(bare, r"^0+(\d+)$", r"\1", pc.starts_with(bare, "0"))


def layouts(usual: pa.Array) -> list[str]:
    """Where ids have their separators: ab-12-345 has "xx-xx-". Two layouts are enough to show that they differ."""
    stems = pc.ascii_rtrim(usual.filter(pc.not_equal(usual, "")), _ALPHANUMERIC)
    _, offsets, content = stems.buffers()
    masked = pa.py_buffer(bytes(content or b"").translate(_AS_LAYOUT))
    return list(pc.unique(pa.StringArray.from_buffers(len(stems), offsets, masked))[:2].to_pylist())


def canonical(texts: pa.Array, decimal: str | None = None) -> pa.Array:
    """The usual spelling: 007, 7.0 and +7 are 7; 1,234 and 1 234 are 1234. Unlike codes, 1.1 and 1.10 stay apart."""
    folded = fold(texts)
    digits = pc.ascii_is_decimal(folded)
    others = pc.and_not(pc.less(folded, ":"), digits)
    if others.true_count:
        mark = r"[. '’]" if decimal == "," else r"[, '’]"
        grouped = pc.match_substring_regex(folded, rf"^[1-9]\d{{0,2}}({mark}\d{{3}})+([.,]0{{1,2}})?$")
        folded = rewrite(_round_numbers(folded), rf"{mark}(\d{{3}})", r"\1", grouped)
    return rewrite(folded, r"^(?:\+|(-))?0*(\d+)(?:[.,]0+)?$", r"\1\2", pc.or_(others, pc.starts_with(folded, "0")))


def _round_numbers(folded: pa.Array) -> pa.Array:
    """R writes 100000 as 1e+05. Spreadsheets drop digits only from 1e+11 on."""
    short = pc.match_substring_regex(folded, r"^\d(\.\d{1,4})?e\+(0[5-9]|10)$")
    whole = [f"{float(text):.0f}" for text in folded.filter(short).to_pylist()]
    return pc.replace_with_mask(folded, short, strings(whole)) if whole else folded


def is_integer(ids: pa.Array) -> pa.Array:
    """Whether each text is the one spelling of an integer of up to 18 digits."""
    if pc.starts_with(ids, "-").true_count:
        return pc.match_substring_regex(ids, r"^(0|-?[1-9]\d{0,17})$")
    longest = pc.if_else(pc.starts_with(ids, "0"), 1, 18)
    return pc.and_(pc.ascii_is_decimal(ids), pc.less_equal(pc.binary_length(ids), longest))
