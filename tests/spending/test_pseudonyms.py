import random

import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from veilpress.spending.pseudonyms import pseudonyms_of

KEY = bytes(range(32))


def from_the_library(text, key):
    mac = CMAC(AES(key))
    mac.update(text.encode())
    return mac.finalize()


@pytest.mark.parametrize("seed", range(8))
def test_a_pseudonym_is_the_librarys_cmac_of_the_id(seed):
    """Several keys, since a subkey is made in one of two ways."""
    rng = random.Random(seed)
    key, ids = rng.randbytes(32), ["".join(rng.choices("a7\0\x80é患", k=length)) for length in range(30)]
    ids += ["x" * length for length in range(50)]
    rng.shuffle(ids)
    found = pseudonyms_of(pa.array(["not in the slice", *ids])[1:], key)
    assert [each.astype(">u8").tobytes() for each in found] == [from_the_library(each, key) for each in ids]


def test_an_id_has_one_pseudonym_as_a_number_and_as_text():
    ids = [0, 7, -7, 10**17, 2**63 - 1]
    assert pseudonyms_of(pa.array(ids), KEY).tolist() == pseudonyms_of(pa.array(map(str, ids)), KEY).tolist()
