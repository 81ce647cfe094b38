"""The data files of SAS, Stata and SPSS, through ReadStat. Cells are the stored codes, and not their value labels."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import pyarrow as pa

from veilpress.errors import UsageError
from veilpress.tabular import headings
from veilpress.tabular.batch import Batch, numbered
from veilpress.tabular.refusal import SET_ENCODING, Refusal, Undecodable
from veilpress.tabular.request import Request

_READERS = {
    rb"\0{12}\xc2\xea\x81\x60": "read_sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "read_xport",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "read_dta",
    rb"\$FL[23]@\(#\)": "read_sav",
}
"""By how each format starts. Stata up to 12 starts with its version, its byte order and a 1."""
_CARD = 80
"""A SAS transport file does not count its rows, but it is written in records of this many bytes."""
_CELLS = 1 << 22
"""In a batch. A compressed file is unpacked from its start for each, so they are large."""


def reader(start: bytes) -> str | None:
    """The name of pyreadstat's function for a file that starts so."""
    return next((name for magic, name in _READERS.items() if re.match(magic, start)), None)


def read(path: Path, name: str, request: Request) -> Iterator[Batch]:
    try:
        import pyreadstat
    except ImportError:
        raise UsageError(f'{name} is a file of SAS, Stata or SPSS. To read it, install the extra "readstat".') from None
    with path.open("rb") as file:
        function = getattr(pyreadstat, str(reader(file.read(32))))
    if function is pyreadstat.read_xport and path.stat().st_size % _CARD:
        raise Refusal(f"{name} is truncated. Copy it again.")
    options = {"output_format": "dict", "encoding": request.dialect.encoding}
    try:
        header = function(str(path), metadataonly=True, **options)[1].column_names
        columns = {each: header[place] for each, place in headings.choose(header, request, name)}
        chosen = list(dict.fromkeys(columns.values())) or header[:1]
        rows = max(_CELLS // len(chosen), 1)
        for before in count(0, rows):
            values = function(str(path), usecols=chosen, row_offset=before, row_limit=rows, **options)[0]
            found = len(values.get(chosen[0], ()))
            if found:
                cells = {each: pa.array(values[heading], from_pandas=True) for each, heading in columns.items()}
                yield Batch(pa.record_batch(cells), numbered(before, found))
            if found < rows:
                return
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            raise Undecodable(f"{name} has text in another encoding than it says.", setting=SET_ENCODING) from None
        raise
