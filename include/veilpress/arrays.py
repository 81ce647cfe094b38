"""Named arrays and their stored form, which is how rounds, measurements and history are kept."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilpress.errors import UsageError

Arrays = Mapping[str, NDArray[Any]]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def quotient_and_rest(keys: Integers, divisor: int) -> tuple[Integers, Integers]:
    """`np.divmod`, in a third of its time: NumPy divides by a constant quickly only for the quotient."""
    quotient = keys // divisor
    return quotient, keys - quotient * divisor


def pack(arrays: Arrays, version: int = 1) -> bytes:
    """A NumPy `.npz` file, which holds no pickles."""
    buffer = io.BytesIO()
    named: dict[str, Any] = {f"_{name}": values for name, values in arrays.items()}
    np.savez(buffer, allow_pickle=False, format=np.array(version), **named)
    return buffer.getvalue()


def unpack(content: bytes, newest: int = 1) -> dict[str, NDArray[Any]]:
    """The arrays of a packed file, unless its version is beyond the newest that the caller can read."""
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        if file["format"] > newest:
            raise UsageError("A newer Veilpress stored this measurement. Upgrade Veilpress to read it.")
        return {name[1:]: file[name] for name in file.files if name.startswith("_")}
