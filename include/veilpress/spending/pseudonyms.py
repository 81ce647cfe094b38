"""A unit's pseudonym: the AES-256-CMAC (NIST SP 800-38B) of its id, as UTF-8 text.

The library's CMAC takes one message a call, which is too slow for millions of ids. So the blocks of all ids are chained
here, side by side, through the library's AES. A test holds the result to the library's CMAC.
"""

import numpy as np
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Pseudonyms = NDArray[np.uint64]
"""A row for each: its upper 64 bits, and its lower."""

_BLOCK = 16
_REDUCTION = 0x87
"""R for blocks of 128 bits (SP 800-38B, section 5.3)."""
_KEPT = np.tril(np.full((_BLOCK + 1, _BLOCK), 0xFF, np.uint8), -1)
"""For each length of a block's content, the mask that clears the rest."""
_PADDING = np.eye(_BLOCK + 1, _BLOCK, dtype=np.uint8) * np.uint8(0x80)


def pseudonyms_of(ids: pa.Array, key: bytes) -> Pseudonyms:
    """An integer has the pseudonym of its digits, since one extract may hold as text what another holds as numbers."""
    cipher = Cipher(algorithms.AES256(key), modes.ECB()).encryptor()
    first_subkey = _doubled(np.frombuffer(cipher.update(bytes(_BLOCK)), np.uint8))
    endings = _PADDING ^ np.stack([*[_doubled(first_subkey)] * _BLOCK, first_subkey])

    texts = ids.cast(pa.large_string()).fill_null("")
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    blocks_from = sliding_window_view(np.pad(np.frombuffer(content or b"", np.uint8), (0, _BLOCK)), _BLOCK)

    tags = np.empty((len(texts), _BLOCK), np.uint8)
    unfinished, starts, left = np.arange(len(texts)), bounds[:-1], np.diff(bounds)
    chained = np.zeros_like(tags)
    while len(unfinished):
        lengths, goes_on = np.minimum(left, _BLOCK), left > _BLOCK
        ending = endings.take(lengths, axis=0)
        ending[goes_on] = 0
        chained ^= blocks_from[starts] & _KEPT.take(lengths, axis=0) ^ ending
        tags[unfinished] = chained = np.frombuffer(cipher.update(chained.tobytes()), np.uint8).reshape(-1, _BLOCK)
        unfinished, chained = unfinished[goes_on], chained[goes_on]
        starts, left = starts[goes_on] + _BLOCK, left[goes_on] - _BLOCK
    return tags.view(">u8").astype(np.uint64)


def _doubled(block: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """In GF(2^128), which is how a subkey is made (SP 800-38B, section 6.1)."""
    carry, shifted = divmod(int.from_bytes(block.tobytes()) * 2, 2**128)
    return np.frombuffer((shifted ^ carry * _REDUCTION).to_bytes(_BLOCK), np.uint8)
