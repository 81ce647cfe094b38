"""The spellings of a text or an id that count as the same. Extracts and queries share them."""

from typing import Literal

Spelling = Literal["exact", "usual", "alphanumeric"]
"""The choices for which ids are one unit."""
