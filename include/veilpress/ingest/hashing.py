"""Keyed 64-bit hashes of whole columns, in plain integer arithmetic so that no library's version bears on them.

They guard against mistakes, not against somebody who knows the key. What is stored is an HMAC of their sum.
"""

import hmac
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.text.units import is_integer

Hashes = NDArray[np.uint64]

_TEXTS_AT_ONCE = 4096
_WORDS_AT_ONCE = 16384
"""So many stay in the processor's cache."""


def seed(key: bytes, purpose: str) -> np.uint64:
    return np.uint64(int.from_bytes(hmac.digest(key, purpose.encode(), "sha256")[:8]))


def mix(words: Hashes) -> Hashes:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014), in place."""
    spare = np.empty(min(len(words), _WORDS_AT_ONCE), np.uint64)
    for start in range(0, len(words), _WORDS_AT_ONCE):
        block = words[start : start + _WORDS_AT_ONCE]
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            block ^= np.right_shift(block, np.uint64(shift), out=spare[: len(block)])
            block *= np.uint64(factor)
        block ^= np.right_shift(block, np.uint64(31), out=spare[: len(block)])
    return words


def of_words(values: NDArray[Any], seed: np.uint64) -> Hashes:
    """Of 64-bit integers or floats, by their bits."""
    return mix(values.view(np.uint64) ^ seed)


def of_texts(texts: pa.Array, seed: np.uint64) -> Hashes:
    """A whole number, in its one spelling, hashes as that integer does."""
    whole = is_integer(texts)
    chosen, rest = whole.to_numpy(zero_copy_only=False), texts.filter(pc.invert(whole))
    hashes = np.empty(len(texts), np.uint64)
    hashes[chosen] = of_words(texts.filter(whole).cast(pa.int64()).to_numpy(), seed)
    if len(rest):
        starts = range(0, len(rest), _TEXTS_AT_ONCE)
        hashes[~chosen] = np.concatenate([_of_bytes(rest.slice(start, _TEXTS_AT_ONCE), seed) for start in starts])
    return hashes


def _of_bytes(texts: pa.Array, seed: np.uint64) -> Hashes:
    """The sum of a hash of each byte with its place."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1].astype(np.int64)
    content = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    ends -= ends[0]
    places = np.arange(len(content)) - np.repeat(ends[:-1], np.diff(ends))
    sums = np.zeros(len(content) + 1, np.uint64)
    np.cumsum(of_words(places << 8 | content, seed), out=sums[1:])
    return mix(np.diff(sums[ends]) ^ ~seed)


def total(hashes: Hashes) -> int:
    return int(hashes.sum(dtype=np.uint64))


def fingerprint(key: bytes, total: int, rows: int) -> str:
    return hmac.new(key, f"rows 1 {total % 2**64} {rows}".encode(), "sha256").hexdigest()
