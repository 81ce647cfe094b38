"""The keys that speak to readers alone. None of them is part of a plan, so each can change at no cost."""

import re
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from veilpress.spec.section import Section

_LICENCES = {
    "CC0-1.0": ("Creative Commons Zero 1.0", "https://creativecommons.org/publicdomain/zero/1.0/"),
    "CC-BY-4.0": ("Creative Commons Attribution 4.0", "https://creativecommons.org/licenses/by/4.0/"),
    "CC-BY-SA-4.0": ("Creative Commons Attribution-ShareAlike 4.0", "https://creativecommons.org/licenses/by-sa/4.0/"),
    "ODbL-1.0": ("Open Database License 1.0", "https://opendatacommons.org/licenses/odbl/1-0/"),
    "ODC-By-1.0": ("Open Data Commons Attribution License 1.0", "https://opendatacommons.org/licenses/by/1-0/"),
    "OGL-UK-3.0": (
        "Open Government Licence 3.0",
        "https://www.nationalarchives.gov.uk/doc/open-government-licence/version/3/",
    ),
}
"""The usual licences of open data, by their SPDX ids."""
_IRREGULAR = {"person": "people", "child": "children", "man": "men", "woman": "women", "diagnosis": "diagnoses"}
_ID_WORDS = {"id", "identifier", "key", "code", "number", "no", "nr", "nbr", "num", "name", "hash"}

Words = Annotated[str, Field(pattern=r"\S", max_length=200)]
WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s\x00-\x1f<>\"{}|\\^`]+$", max_length=2000)]


class Noun(NamedTuple):
    one: str
    many: str

    @classmethod
    def of(cls, given: str | tuple[str, str]) -> "Noun":
        """A plural that is not given follows the usual rules of English."""
        if not isinstance(given, str):
            return cls(*given)
        start, space, last = given.rpartition(" ")
        if last in _IRREGULAR:
            return cls(given, start + space + _IRREGULAR[last])
        if re.search(r"[^aeiou]y$", given):
            return cls(given, f"{given[:-1]}ies")
        return cls(given, given + ("es" if re.search(r"(s|x|z|ch|sh)$", given) else "s"))


class Called(Section):
    """A word, or a word and its plural: `patient`, `[member of staff, staff]`."""

    unit: Words | tuple[Words, Words] | None = None
    """Such as `patient`. By default the unit column's `title` or name, without a last word such as `id`."""
    row: Words | tuple[Words, Words] | None = None
    """Such as `stay`. By default `record`. With `unit: row`, either key serves for both."""


class Publisher(Section):
    name: Words
    """The organisation's name."""
    url: WebAddress | None = None
    """Its home page."""
    email: str | None = Field(default=None, pattern=r"^[\w.+'-]+@[\w-]+(\.[\w-]+)+$")
    """Where readers can ask about the data."""


class Licence(Section):
    title: Words
    """The licence's name."""
    url: WebAddress
    """Where its text is."""
    id: str | None = Field(default=None, pattern=r"^[-a-zA-Z0-9._]+$")
    """Its SPDX id, if it has one."""


def _publisher(given: object) -> object:
    return {"name": given} if isinstance(given, str) else given


def _licence(given: object) -> object:
    if not isinstance(given, str):
        return given
    for name, (title, url) in _LICENCES.items():
        if given.lower() == name.lower():
            return {"title": title, "url": url, "id": name}
    raise ValueError(f"write one of {', '.join(_LICENCES)}, or give another licence as {{title: ..., url: ...}}")


NamedPublisher = Annotated[Publisher, BeforeValidator(_publisher, json_schema_input_type=str | Publisher)]
NamedLicence = Annotated[Licence, BeforeValidator(_licence, json_schema_input_type=str | Licence)]


def as_title(name: str) -> str:
    """What readers see of a name that has no title."""
    words = name.replace("_", " ")
    return words[:1].upper() + words[1:]


def in_a_sentence(title: str) -> str:
    """A title without its opening capital, unless it starts with an abbreviation such as ICD."""
    return title[:1].lower() + title[1:] if re.match(r"\w[^\W\dA-Z]*\b", title) else title


def thing_named_by(column: str) -> str:
    """`employer_id` and "Employer ID" both name an employer."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))
    while words and words[-1].lower() in _ID_WORDS:
        words.pop()
    return " ".join(map(in_a_sentence, words)) or "unit"
