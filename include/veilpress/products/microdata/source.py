"""The first level of pseudonyms, made where the extract is. It needs no home."""

import csv
import io
import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from veilpress.errors import ExtractError, UsageError
from veilpress.ingest import twins
from veilpress.products.microdata.pseudonyms import source_pseudonym
from veilpress.text import Spelling
from veilpress.text.spelling import USUAL_MISSING, among, as_text, strings, trim
from veilpress.text.units import LOST_DIGITS, canonical, in_spelling, layouts

_KEY_HEADING = "veilpress-source-key-1"


def write_key(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise UsageError(f"{path} exists, and a key is never overwritten. Name a new file.") from None
    with os.fdopen(descriptor, "w") as file:
        file.write(f"{_KEY_HEADING} {secrets.token_hex(32)}\n")


def read_key(path: Path) -> bytes:
    found = re.fullmatch(rf"{_KEY_HEADING} ([0-9a-f]{{64}})", _content(path).decode(errors="replace").strip())
    if not found:
        raise UsageError(f'{path} is no source key that this version knows. Make one with "pseudonyms new-key".')
    return bytes.fromhex(found[1])


def pseudonymise(
    extract: Path,
    copy: Path,
    key: bytes,
    columns: Sequence[str],
    missing: Sequence[str],
    encoding: str,
    spelling: Spelling | None = None,
) -> None:
    """An id gets one pseudonym in all the forms that `spelling` takes for one. Other columns are copied as they are."""
    if copy.exists():
        raise UsageError(f"{copy} exists. Name a new file.")
    content = _content(extract)
    try:
        if content.startswith(b"PAR1"):
            table, delimiter = pq.read_table(pa.BufferReader(content)), None
        else:
            table, delimiter = _read_csv(content.decode(encoding))
    except (ValueError, LookupError, OSError, csv.Error, pa.ArrowException):
        raise ExtractError(
            f"{extract} is neither Parquet nor a CSV file in {encoding} with a header and rows of equal length. "
            "Export it as one, or give its --encoding."
        ) from None

    for name in dict.fromkeys(columns):
        if table.column_names.count(name) != 1:
            raise UsageError(f'{extract} needs exactly one column "{name}". Give --column as its header spells it.')
        made = _pseudonyms(name, as_text(table[name].combine_chunks()), key, missing, spelling)
        table = table.set_column(table.column_names.index(name), name, made)
    table = table.replace_schema_metadata()
    if delimiter:
        arrow_csv.write_csv(table, copy, arrow_csv.WriteOptions(delimiter=delimiter))
    else:
        pq.write_table(table, copy)


def _pseudonyms(name: str, texts: pa.Array, key: bytes, missing: Sequence[str], spelling: Spelling | None) -> pa.Array:
    ids = in_spelling(texts.fill_null(""), spelling).dictionary_encode()
    if pc.match_substring_regex(canonical(trim(pc.unique(texts).drop_null())), LOST_DIGITS).true_count:
        raise ExtractError(f'Ids in "{name}" have lost digits, as in 1.2E+15. Export the column as text.')
    absent = set(in_spelling(strings(["", *missing]), spelling).to_pylist())
    real = ids.dictionary.filter(pc.invert(among(ids.dictionary, [*absent, *USUAL_MISSING])))
    if spelling is None and len(layouts(real)) > 1 and twins.find([real]):
        raise ExtractError(
            f'"{name}" has ids that differ only in separators such as spaces and hyphens. Give --spelling '
            "alphanumeric if they are one, and --spelling usual if they are two."
        )
    made = [None if each in absent else source_pseudonym(key, each) for each in ids.dictionary.to_pylist()]
    return pa.array(made, pa.string()).take(ids.indices)


def _read_csv(text: str) -> tuple[pa.Table, str]:
    delimiter = max(",;\t|", key=text.partition("\n")[0].count)
    header = next(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), [])
    table = arrow_csv.read_csv(
        pa.BufferReader(text.encode()),
        parse_options=arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        convert_options=arrow_csv.ConvertOptions(column_types=dict.fromkeys(header, pa.string())),
    )
    return table, delimiter


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
