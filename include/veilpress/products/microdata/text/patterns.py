"""What has a shape: addresses, phone numbers and ids. No checksum is asked for, since a mistyped id still tells."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    tag: str


_STREET = "street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|court|ct|place|pl|square|sq|way|terrace"
_PATTERNS = [
    (tag, re.compile(pattern))
    for tag, pattern in (
        ("EMAIL", r"(?<![\w.%+'-])[\w.%+'-]+@[\w-]+(?:\.[\w-]+)*"),
        ("URL", r"(?i)\b(?:https?://|www\.)\S*[^\s.,;:!?)]"),
        ("PHONE", r"(?<![\w-])(?:[+(]{1,2}\d(?:[ ().-]{0,2}\d){6,14}|\d{3}[ .-]\d{3}[ .-]\d{4})(?: ?x\d{1,6})?(?!\w)"),
        ("PLACE", rf"\b\d{{1,5}},? (?:[A-Z][\w'.-]{{0,30}} ){{1,3}}(?i:{_STREET})\b"),
        ("PLACE", r"(?i:\b(?:apt|apartment|suite|flat|box)\.? ?#?\d+\w?)|\b[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}\b"),
        ("ID", r"(?i)\b[0-9a-f]{1,4}(?::{1,2}[0-9a-f]{1,4}){3,7}\b"),
    )
]
_NUMBER = re.compile(r"(?<!\w)(?:[A-Z]{1,4}-)?[^\W\d]*\d\w*(?:[-./]\w+|[ \u00a0][^\W\d]*\d\w*)*")
_FEWEST_DIGITS = 5
"""Fewer are taken for an age, a dose or a year."""


def shaped(text: str) -> Iterator[Span]:
    for tag, pattern in _PATTERNS:
        yield from (Span(*found.span(), tag) for found in pattern.finditer(text))
    for found in _NUMBER.finditer(text):
        if sum(map(str.isdigit, found[0])) >= _FEWEST_DIGITS:
            yield Span(*found.span(), "ID")
