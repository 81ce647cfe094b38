"""A column as text, and the spellings that count as the same. The work is done once for each distinct value."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

_MISSING_WORDS = ("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "none", "\\n")
USUAL_MISSING = ("", "-", "--", "–", "—", ".", "?", *_MISSING_WORDS)


@dataclass(frozen=True, eq=False, repr=False)
class Spelt:
    texts: pa.StringArray
    """Never null: a missing cell is empty. Some may belong to no row, and some may be equal."""
    index: NDArray[np.integer[Any]]
    """Each row's place in `texts`."""

    @classmethod
    def of(cls, cells: pa.Array) -> "Spelt":
        if pa.types.is_null(cells.type):
            return cls(strings([""]), np.zeros(len(cells), np.int32))
        coded = cells if pa.types.is_dictionary(cells.type) else pc.dictionary_encode(cells)
        texts = pa.concat_arrays([as_text(coded.dictionary).fill_null(""), strings([""])])
        index = coded.indices.cast(pa.int32()).fill_null(len(texts) - 1) if coded.null_count else coded.indices
        return cls(texts, index.to_numpy().astype(np.intp))

    def map(self, change: Callable[[pa.Array], pa.Array]) -> "Spelt":
        return Spelt(change(self.texts), self.index)

    def spread(self, values: pa.Array | NDArray[Any]) -> NDArray[Any]:
        """From a value for each text to a value for each row."""
        found = values if isinstance(values, np.ndarray) else values.to_numpy(zero_copy_only=False)
        if found.dtype == bool and not found.any():
            return np.zeros(len(self.index), bool)
        return found.take(self.index)

    def example(self, chosen: pa.Array | Mask) -> str | None:
        """One of the chosen texts that a row really has."""
        rows = self.spread(chosen)
        return str(self.texts[self.index[rows.argmax()]].as_py()) if rows.any() else None


def strings(texts: Collection[str]) -> pa.StringArray:
    return pa.array(list(texts), pa.string())


def as_text(values: pa.Array) -> pa.Array:
    """A whole float is written as an integer while that is exact, and with an exponent beyond."""
    if pa.types.is_timestamp(values.type):
        moments = (pc.local_timestamp(values) if values.type.tz else values).cast(pa.string())
        return pc.replace_substring_regex(moments, r"( 00:00:00)?(\.0+)?$", "")
    if not pa.types.is_floating(values.type):
        return values.cast(pa.string())
    numbers = values.to_numpy(zero_copy_only=False)
    exact = np.abs(numbers) < 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
    whole = exact & (numbers == np.floor(numbers))
    texts = pc.if_else(
        whole, pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string()), values.cast("str")
    )
    beyond = np.isfinite(numbers) & ~exact
    if beyond.any():
        texts = pc.replace_with_mask(texts, beyond, strings([f"{number:.16e}" for number in numbers[beyond]]))
    return texts


def rewrite(texts: pa.Array, pattern: str, replacement: str, only: pa.Array) -> pa.Array:
    """A regular expression is slow, so it sees `only` the texts that a cheap test has picked."""
    if not only.true_count:
        return texts
    return pc.replace_with_mask(texts, only, pc.replace_substring_regex(texts.filter(only), pattern, replacement))


def trim(texts: pa.Array) -> pa.Array:
    """Without outer spaces, invisible characters, and the ="007" or '007 that keeps a spreadsheet's hands off."""
    texts = rewrite(texts, r"\p{Cf}", "", pc.invert(pc.string_is_ascii(texts)))
    texts = pc.utf8_trim_whitespace(texts)
    marked = pc.or_(pc.ends_with(texts, '"'), pc.starts_with(texts, "'"))
    return rewrite(texts, r"""^=?"\s*([^"]*?)\s*"$|^'([0-9][^']*)$""", r"\1\2", marked)


def fold(texts: pa.Array) -> pa.Array:
    """Without differences of case, inner spacing and Unicode form."""
    texts = pc.ascii_lower(texts)
    wide = pc.invert(pc.string_is_ascii(texts))
    if wide.true_count:
        normal = [unicodedata.normalize("NFKC", text).casefold() for text in texts.filter(wide).to_pylist()]
        texts = pc.replace_with_mask(texts, wide, strings(normal))
    return rewrite(texts, r"\s+", " ", pc.or_(pc.match_substring(texts, "  "), pc.invert(pc.ascii_is_printable(texts))))


def plain_number(folded: pa.Array) -> pa.Array:
    """A number as a spreadsheet would leave it: 007, 7.0 and 7,00 are 7, and 038.90 is 38.9. It stays text."""
    digits = pc.ascii_is_decimal(folded)
    stripped = pc.ascii_ltrim(folded, "0")
    texts = pc.if_else(digits, pc.if_else(pc.equal(stripped, ""), "0", stripped), folded)
    others = pc.and_not(pc.less(folded, ":"), digits)
    texts = rewrite(texts, r"^(?:\+|(-))?0*(\d+)(?:[.,]0+)?$", r"\1\2", others)
    return rewrite(texts, r"^(-?)0*(\d+)[.,](\d*[1-9])0*$", r"\1\2.\3", others)


def loosely(texts: pa.Array) -> pa.Array:
    return plain_number(fold(texts))


def among(texts: pa.Array, listed: Collection[str]) -> pa.Array:
    return pc.is_in(texts, strings(listed))
