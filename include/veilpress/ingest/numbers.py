"""Numbers as people write them.

How a text is read depends on that text and the spec alone. Only 1.234 and 1,234 can be read in two ways. Without
`source.decimal` they are always read with a decimal point, and `settle` refuses the extract where that is in doubt.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilpress.arrays import Floats
from veilpress.tabular.refusal import Refusal
from veilpress.text.spelling import Spelt, fold

_CURRENCY = (
    r"(?:(?:us|au|ca|nz|hk|[acrs])?\p{Sc}|\\|円|원|kr\.?|zł|kč|fr\.?"
    r"|usd|eur|gbp|chf|jpy|krw|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|inr|cny|brl|mxn|zar)"
)
_EXPONENT = r"(e[+-]?\d+)?"
_POINT = rf"^-?((\d+|[1-9]\d{{0,2}}(([,_]\d{{3}})+|(,\d\d)+,\d{{3}}))(\.\d*)?|\.\d+){_EXPONENT}$"
_COMMA = rf"^-?((\d+|[1-9]\d{{0,2}}([._]\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$"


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


def marks(spelt: Spelt, point_is_usual: bool) -> dict[str, str]:
    """What a column shows about its decimal mark, each with an example."""
    bare = _bare(spelt.texts)
    point, comma = pc.match_substring_regex(bare, _POINT), pc.match_substring_regex(bare, _COMMA)
    shown = {
        "point": pc.and_not(point, comma),
        "comma": pc.and_not(comma, point),
        "likely" if point_is_usual else "open": pc.match_substring_regex(bare, r"^-?[1-9]\d{0,2}[.,]\d{3}$"),
    }
    return {mark: example for mark, chosen in shown.items() if (example := spelt.example(chosen))}


def plain_marks(cells: pa.Array, point_is_usual: bool) -> dict[str, str]:
    """`marks` for cells that `from_plain` has read."""
    place = pc.find_substring(cells, ".").fill_null(-1).to_numpy()
    after = pc.binary_length(cells).fill_null(0).to_numpy() - place - 1
    either = (place > 0) & (place <= 4) & (after == 3)
    telling = pa.concat_arrays([cells.filter(either), cells.filter((place >= 0) & ~either)[:1]])
    return marks(Spelt.of(telling), point_is_usual)


def settle(column: str, shown: Mapping[str, str]) -> None:
    doubted = ("open" in shown and "point" not in shown) or ("comma" in shown and shown.keys() & {"open", "likely"})
    if doubted:
        raise Refusal(
            f'"{column}" has numbers whose one mark may be a decimal mark or may separate thousands. '
            'Set source.decimal to "." or ",".',
            f"For example: {', '.join(map(repr, shown.values()))}",
        )


def _bare(texts: pa.Array) -> pa.Array:
    """Without currency and with a leading minus. `_` stands for a space or apostrophe between thousands."""
    bare = fold(texts)
    for pattern, replacement in (
        (rf"^([-+−–(]?) ?{_CURRENCY} ?| ?(?:{_CURRENCY}|%)(\)?)$", r"\1\2"),
        (r"^\( ?(.*?) ?\)$|^[-−–] ?(.*)$|^(.*\d)-$", r"-\1\2\3"),
        (r"^\+|[.,][-–]$", ""),
        (r"[ '’]", "_"),
    ):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    return bare


def _finite(values: pa.Array) -> Floats:
    """One NaN and one zero, so that equal values have equal bits."""
    numbers: Floats = values.to_numpy(zero_copy_only=False) + 0.0
    numbers[~np.isfinite(numbers)] = np.nan
    return numbers
