"""Refusing a file without quoting it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

SET_ENCODING = "Set source.encoding, for example to windows-1252, shift-jis or cp949."


class Refusal(Exception):
    """A file that cannot be read. `cause` is for logs; `detail` may quote rows, and is for the private store.

    The cause is the `fault`, and then any `setting` of a spec's `source` that mends it. A code list has no such keys.
    """

    def __init__(self, fault: str, detail: object = "", setting: str = "") -> None:
        self.fault, self.cause, self.detail = fault, f"{fault} {setting}".rstrip(), str(detail)
        super().__init__(self.cause)


class Undecodable(Refusal):
    """A file is not in the encoding that it was read in."""


class SplitHeader(Refusal):
    """A file's header runs over two rows, and was read as one."""


@contextmanager
def named_in_report(file: str | None) -> Iterator[None]:
    """One of many files may be named after a unit, so messages give its number and the report its name."""
    try:
        yield
    except Refusal as refusal:
        if file:
            refusal.detail = f"The file is {file}\n{refusal.detail}"
        raise


def masked(text: str) -> str:
    """The shape of a line, which may hold columns that the spec does not declare: "Smith, J,42" is "x, x,0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "x", text))
