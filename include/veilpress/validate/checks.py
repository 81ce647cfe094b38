"""A check of whether an extract is the right one: a figure, its limit, and what to say if it passes the limit."""

from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["warning", "change", "refusal"]
"""What a failure does. For a `change`, `validation.changes` decides, and `--accept-changes` lets it through."""


@dataclass(frozen=True)
class Check:
    name: str
    """What is checked. It depends on the spec alone, so it is the same check in every period."""
    value: float = field(repr=False)
    limit: float = field(repr=False)
    found: str = field(repr=False)
    """The figures in words, for the private report alone."""
    severity: Severity
    message: str
    """For logs. It names the check, and holds no value, count or code that was found."""
    advice: str
