import pyarrow as pa
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from hypothesis import example, given, settings
from hypothesis import strategies as st

from veilpress.spending.pseudonyms import pseudonyms_of

KEY = bytes(range(32))


def from_the_library(text, key):
    mac = CMAC(AES(key))
    mac.update(text.encode())
    return mac.finalize()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text(max_size=50), max_size=8), st.binary(min_size=32, max_size=32))
@example(["x" * length for length in range(50)], KEY)
@example(["a", "a\0", "a\x80", ""], KEY)
def test_a_pseudonym_is_the_librarys_cmac_of_the_id(ids, key):
    found = pseudonyms_of(pa.array(["not in the slice", *ids])[1:], key)
    assert [each.astype(">u8").tobytes() for each in found] == [from_the_library(each, key) for each in ids]


def test_an_id_has_one_pseudonym_as_a_number_and_as_text():
    ids = [0, 7, -7, 10**17, 2**63 - 1]
    assert pseudonyms_of(pa.array(ids), KEY).tolist() == pseudonyms_of(pa.array(map(str, ids)), KEY).tolist()
