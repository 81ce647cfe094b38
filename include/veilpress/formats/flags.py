"""Flags: the cautions that a published table gives about a figure, in the column `<figure>_flag`."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Flag:
    words: str
    """What a page says beside the figure."""
    meaning: str


FLAGS = {
    "rough": Flag(
        "rough estimate", "Its interval is wide. A figure that is too rough for the publisher is left empty."
    ),
    "modelled": Flag(
        "mostly modelled", "It comes mostly from similar groups or earlier releases, not from this group."
    ),
    "at_least": Flag("may be much higher", "Large contributors count only in part, so its interval has no upper end."),
    "break": Flag(
        "definition changed", "The group's code changed its meaning, so do not compare it with earlier ones."
    ),
    "cut_short": Flag(
        "cut short",
        "The records after the period were not read, so a count is too low, and a rate may be a little low.",
    ),
}


def flag_columns(names: Collection[str]) -> dict[str, str]:
    """The flag column of each figure that has one. Only a figure has an interval: `smoker_flag` may be mere data."""
    return {name: f"{name}_flag" for name in names if f"{name}_flag" in names and f"{name}_low" in names}


def flags_in(cell: str | None) -> list[str]:
    return (cell or "").split()
