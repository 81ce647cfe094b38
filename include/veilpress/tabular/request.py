"""What is asked of a file: which columns, and how they are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dialect:
    """What a file does not say about itself. The keys are those of a spec's `source`."""

    encoding: str | None = None
    delimiter: str | None = None
    quotes: Literal["checked", "trusted", "none"] = "checked"
    trailing_delimiter: bool = False
    header_rows: int = 1
    decimal: str | None = None
    sheets: Sequence[str] = ()


@dataclass(frozen=True)
class Request:
    columns: Sequence[str]
    """Those that the file must have. They tell which line is the header."""
    dialect: Dialect = Dialect()
    optional: Sequence[str] = ()
    """Those that are read if the file has them."""
    others: bool = False
    """Whether all further columns are read too, under their own headings."""
    public: bool = False
    """Whether it is a code list, whose rows are nobody's and may be spelt like its headings."""
