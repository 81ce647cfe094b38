"""Numbers as people write them.

How a text is read depends on that text and the spec alone. Only 1.234 and 1,234 can be read in two ways. Without
`source.decimal` they are always read with a decimal point, and the extract is refused where that is in doubt.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.arrays import Floats
from veilpress.ingest.profile import Signs
from veilpress.text.spelling import Spelt, fold

_CURRENCY = (
    r"(?:(?:us|au|ca|nz|hk|[acrs])?\p{Sc}|\\|円|원|kr\.?|zł|kč|fr\.?"
    r"|usd|eur|gbp|chf|jpy|krw|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|inr|cny|brl|mxn|zar)"
)
_EXPONENT = r"(e[+-]?\d+)?"
_POINT = rf"^-?((\d+|[1-9]\d{{0,2}}(([,_]\d{{3}})+|(,\d\d)+,\d{{3}}))(\.\d*)?|\.\d+){_EXPONENT}$"
_COMMA = rf"^-?((\d+|[1-9]\d{{0,2}}([._]\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$"
_THOUSANDS_FIT = 10_000
"""An upper bound from which a column of numbers below 1,000 is more likely a column of thousands."""


def from_typed(cells: pa.Array) -> Floats:
    if pa.types.is_decimal(cells.type) or cells.type in (pa.float32(), pa.float16()):
        cells = cells.cast(pa.string())  # The nearest double to what a CSV file would show.
    return _finite(cells.cast(pa.float64(), safe=False))


def from_plain(cells: pa.Array, decimal: str | None) -> Floats | None:
    """The same as `from_text`, quickly, if every cell is in the form that programs write."""
    if decimal == "," or not pa.types.is_string(cells.type):
        return None
    try:
        return _finite(pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def from_text(texts: pa.Array, decimal: str | None) -> Floats:
    bare = _bare(texts)
    point = pc.and_(pc.match_substring_regex(bare, _POINT), decimal != ",")
    comma = pc.and_(pc.match_substring_regex(bare, _COMMA), decimal != ".")
    bare = pc.replace_substring(bare, "_", "")
    with_point = pc.replace_substring(bare, ",", "")
    with_comma = pc.replace_substring(pc.replace_substring(bare, ".", ""), ",", ".")
    truth = pc.if_else(pc.equal(bare, "true"), "1", pc.if_else(pc.equal(bare, "false"), "0", None))
    return _finite(pc.if_else(point, with_point, pc.if_else(comma, with_comma, truth)).cast(pa.float64()))


def accounting_zeros(texts: pa.Array) -> pa.Array:
    """A spreadsheet's accounting format writes zero as a dash beside the currency. A dash alone may mean anything."""
    return pc.match_substring_regex(fold(texts), rf"^{_CURRENCY} ?[-–—]$|^[-–—] ?{_CURRENCY}$")


def marks(spelt: Spelt, point_is_usual: bool) -> Signs:
    """What a column shows about its decimal mark, each with an example."""
    bare = _bare(spelt.texts)
    point, comma = pc.match_substring_regex(bare, _POINT), pc.match_substring_regex(bare, _COMMA)
    shown = {
        "point": pc.and_not(point, comma),
        "comma": pc.and_not(comma, point),
        "likely" if point_is_usual else "open": pc.match_substring_regex(bare, r"^-?[1-9]\d{0,2}[.,]\d{3}$"),
        "round": pc.match_substring_regex(bare, r"^-?[1-9]\d{0,2}\.\d\d0$"),
    }
    return {mark: example for mark, chosen in shown.items() if (example := spelt.example(chosen))}


def plain_marks(cells: pa.Array, point_is_usual: bool) -> Signs:
    """`marks` for cells that `from_plain` has read."""
    place = pc.find_substring(cells, ".").fill_null(-1).to_numpy()
    after = pc.binary_length(cells).fill_null(0).to_numpy() - place - 1
    either = (place > 0) & (place <= 4) & (after == 3)
    telling = pa.concat_arrays([cells.filter(either), cells.filter((place >= 0) & ~either)[:1]])
    return marks(Spelt.of(telling), point_is_usual)


def text_cell_marks(cells: pa.Array) -> Signs:
    """`marks` for the text cells of a sheet. Its numbers are typed, and show nothing about how those are written."""
    return {f"{mark} in text": example for mark, example in marks(Spelt.of(cells), point_is_usual=False).items()}


def is_in_doubt(shown: Signs, highest_bound: float) -> bool:
    """Whether 1.234 or 1,234 may have been misread, given the `marks` of the whole column."""
    if "comma" in shown and shown.keys() & {"open", "likely"}:
        return True
    if "open in text" in shown and "point in text" not in shown:
        return True
    return "point" not in shown and ("open" in shown or ("round" in shown and highest_bound >= _THOUSANDS_FIT))


def _bare(texts: pa.Array) -> pa.Array:
    """Without currency and with a leading minus. `_` stands for a space or apostrophe between thousands."""
    bare = fold(texts)
    for pattern, replacement in (
        (rf"^([-+−–(]?) ?{_CURRENCY} ?| ?(?:{_CURRENCY}|%)(\)?)$", r"\1\2"),
        (r"^\( ?(.*?) ?\)$|^[-−–] ?(.*)$|^(.*\d)-$", r"-\1\2\3"),
        # In 45.000,- the dash stands for no cents, and the mark before it is kept to tell the two marks apart.
        (r"^\+|(\.\d{3},|,\d{3}\.)[-–—]{1,2}$|[.,][-–—]{1,2}$", r"\1"),
        (r"[ '’]", "_"),
    ):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    return bare


def _finite(values: pa.Array) -> Floats:
    """One NaN and one zero, so that equal values have equal bits."""
    numbers: Floats = values.to_numpy(zero_copy_only=False) + 0.0
    numbers[~np.isfinite(numbers)] = np.nan
    return numbers
