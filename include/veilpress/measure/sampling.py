"""The secret randomness behind samples, hold-outs and bootstraps. It is never used for noise."""

import hmac
from dataclasses import dataclass, field

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from veilpress.arrays import Floats


@dataclass(frozen=True)
class SamplingKey:
    """Secret random numbers that come out the same when a task or a partition is run again (AES in counter mode)."""

    seed: bytes = field(repr=False)

    def branch(self, purpose: str) -> "SamplingKey":
        return SamplingKey(hmac.digest(self.seed, purpose.encode(), "sha256"))

    def words(self, count: int, start: int = 0) -> NDArray[np.uint32]:
        block, skipped = divmod(start, 4)
        stream = Cipher(algorithms.AES(self.branch("key").seed), modes.CTR(block.to_bytes(16))).encryptor()
        return np.frombuffer(stream.update(bytes(4 * (skipped + count))), "<u4")[skipped:]

    def uniform(self, count: int) -> Floats:
        return self.words(count) / 2**32

    def below(self, chance: float, count: int, start: int = 0) -> NDArray[np.bool_]:
        """Independent flips, each true with at most this chance."""
        return self.words(count, start) < int(chance * 2**32)

    def in_sample(self, sample: float, count: int, start: int = 0) -> NDArray[np.bool_]:
        """Which of a snapshot's rows, from position `start` on, are in the sample. Each is drawn on its own."""
        return self.branch("sample").below(sample, count, start)
