"""The lines of a CSV file that were set aside for having more or fewer cells than its header."""

from collections import Counter
from dataclasses import dataclass, field

ADVICE = {
    "more": "Quote the cells that hold the delimiter.",
    "trailing": "They end with a delimiter, and the header does not. If that is all, set source.trailing_delimiter.",
    "trailing_header": "The header ends with a delimiter, and they do not. Set source.trailing_delimiter to true.",
    "fewer": "They are cut short, or broken by a line break in a cell that is not quoted. Export the file again.",
    "alone": "They hold one cell. Remove them if they are notes; if they are rows, give them the header's delimiter.",
}
"""By what is wrong with most of them."""


@dataclass(repr=False)
class Malformed:
    faults: Counter[str] = field(default_factory=Counter)
    """How many lines have each fault of `ADVICE`."""
    examples: list[str] = field(default_factory=list)
    """The numbers and shapes of the first few."""
