"""Reading stored arrays, with a message for a file that is damaged."""

from zipfile import BadZipFile

from veilpress.arrays import Arrays, unpack
from veilpress.errors import LedgerError
from veilpress.stores.base import Readable


def read_arrays(store: Readable, key: str, way_out: str = "Restore it from a back-up.") -> Arrays | None:
    """None if there is no such file. Every array is read, and so checked against its CRC."""
    content = store.get(key)
    try:
        return None if content is None else unpack(content)
    except (BadZipFile, EOFError, ValueError, KeyError, OSError, RuntimeError, TypeError):
        raise LedgerError(f"{store.url(key)} is cut short or damaged. {way_out}") from None
