"""One spelling for each unit. Ids are handled as text or integers throughout, so no two merge through a float."""

import pyarrow as pa
import pyarrow.compute as pc

from veilpress.text.spelling import fold, rewrite, strings

LOST_DIGITS = r"^-?\d([.,]\d+)?e\+\d+$"
"""What a spreadsheet or a float leaves of a long number."""


def canonical(texts: pa.Array, decimal: str | None = None) -> pa.Array:
    """007, 7.0 and +7 are 7; 1,234 and 1 234 are 1234. Unlike codes, the ids 1.1 and 1.10 stay apart."""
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


def is_integer(canonical: pa.Array) -> pa.Array:
    """Whether each text is the one spelling of an integer of up to 18 digits."""
    if pc.starts_with(canonical, "-").true_count:
        return pc.match_substring_regex(canonical, r"^(0|-?[1-9]\d{0,17})$")
    return pc.and_(pc.ascii_is_decimal(canonical), pc.less_equal(pc.binary_length(canonical), 18))
