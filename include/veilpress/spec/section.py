"""What all parts of a spec have in common."""

import codecs
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


class Section(BaseModel):
    """Frozen, with no unknown keys. The docstring under a key is its text in the JSON Schema and the reference."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def may_be_thousands(text: str) -> bool:
    """Whether a number is written like 400.000 or 12.500. Who means a fraction seldom ends it with a zero."""
    return bool(re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{2}0", text))


def thousands_or_decimals(text: str) -> str:
    return f"{text} may mean {text.replace('.', '')} or {float(text):g}. Write the one that is meant"


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError("this is no encoding; usual ones are utf-8, windows-1252, shift-jis and cp949") from None
    # Windows writes its own supersets under these names.
    return {"shift_jis": "cp932", "euc_kr": "cp949"}.get(found := codecs.lookup(name).name, found)


def _beside_spec(location: str, info: ValidationInfo) -> str:
    if re.search(r"[\x00-\x1f]", location):
        raise ValueError("between double quotes a backslash starts an escape; write the path with /")
    folder = (info.context or {}).get("folder")
    return location if folder is None or "://" in location else str(Path(folder, location))


Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=63)]
"""Safe as it is in a path, a URL, a DAG id and SQL."""

Encoding = Annotated[str, AfterValidator(_encoding)]
"""Under the name that Python gives it."""

Location = Annotated[str, Field(min_length=1), AfterValidator(_beside_spec)]
"""A URL, or a path that is relative to the spec's folder."""
