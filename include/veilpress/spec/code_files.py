"""The files of code lists and populations, read as extracts are. They are public, so a message may quote them."""

import errno
import os
import re
from collections.abc import Sequence
from pathlib import Path

from veilpress.errors import UsageError
from veilpress.tabular import labels
from veilpress.tabular.malformed import Malformed
from veilpress.tabular.refusal import Refusal, Undecodable
from veilpress.tabular.request import Dialect, Request

NamedCells = tuple[str, tuple[str, ...]]
_INVISIBLE = re.compile("^[\\s\ufeff\u200b\x1a]+|[\\s\ufeff\u200b\x1a]+$")


def read(
    column: str,
    path: str,
    encoding: str | None,
    needed: Sequence[str] = (),
    optional: Sequence[str] = (),
    others: bool = False,
    *,
    what: str = "code list",
    key: str | None = None,
) -> list[NamedCells]:
    """The needed columns, then the optional ones that it has, and with `others` the rest in their order.

    Messages say `what` the file is, and name the `key` for its encoding if that is not the column's.
    """
    from veilpress.tabular import opening  # It loads Arrow, which parsing a DAG does without.

    if not os.path.isfile(path):
        reason = os.strerror(errno.EISDIR if os.path.isdir(path) else errno.ENOENT)
        raise UsageError(
            f'The {what} of "{column}" cannot be read at {path} ({reason}). Paths are relative to the spec.'
        )
    request = Request(needed, Dialect(encoding, trailing_delimiter=True), optional, others, public=True)
    malformed, key = Malformed(), key or f"columns.{column}.encoding"
    names: list[str] = []
    rows: list[list[str]] = []
    try:
        for batch in opening.read(Path(path), f"the {what} {path}", request, malformed):
            names = batch.cells.schema.names
            cells = zip(*(each.cast("string").fill_null("").to_pylist() for each in batch.cells.columns), strict=True)
            rows += ([_INVISIBLE.sub("", cell) for cell in row] for row in cells)
    except Undecodable as refusal:
        raise UsageError(f"{_sentence(refusal.fault)} Save it in UTF-8, or give its encoding as {key}.") from None
    except Refusal as refusal:
        cure = "Give it a header that names its columns." if "has no column" in refusal.fault else ""
        raise UsageError(" ".join(filter(None, (_sentence(refusal.fault), cure, refusal.detail)))) from None
    if malformed.examples:
        line = malformed.examples[0].partition(":")[0]
        raise UsageError(
            f"The {what} {path} has more or fewer cells than its header on {line}. "
            "Give each line a cell for each column, and quote those that hold the delimiter."
        )
    rows = [row for row in rows if any(row) and not _is_note(row)]
    if not rows:
        raise UsageError(f"The {what} {path} needs a header, and then a line for each code.")
    found = zip((_INVISIBLE.sub("", name) for name in names), zip(*rows, strict=True), strict=True)
    return [(name, cells) for name, cells in found if name or any(cells)]


def _sentence(fault: str) -> str:
    return fault[0].upper() + fault[1:]


def _is_note(row: Sequence[str]) -> bool:
    first, *others = filter(None, row)
    return not others and bool(re.search(labels.WORDED_NOTE, first.casefold()))
