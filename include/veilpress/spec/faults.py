"""What pydantic finds wrong with a spec, in plain words and with the line of each fault."""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import yaml
from pydantic_core import ErrorDetails

from veilpress.spec.dataset import Spec

Steps = Sequence[str | int]
Schema = dict[str, Any]

_MOST_SHOWN = 5
_MOST_LOOKED_AT = 30
"""A value that fits no member of a union is a fault for each, so more are looked at than are shown."""
_CLOSE = 0.72
"""difflib's ratio for a misspelling. One wrong letter in four gives 0.75."""
_NUMBER = "write a number with digits and a decimal point alone: no commas, spaces, units or %"
_SECTION = "this needs keys of its own. Indent them under it, and put a space after each colon"
_WORDS = {
    "float_parsing": _NUMBER,
    "decimal_parsing": _NUMBER,
    "int_parsing": "write a whole number, with digits alone",
    "tuple_type": "this is a list. Write it in brackets, as in [a, b], or start each line with a dash and a space",
    "model_type": _SECTION,
    "dict_type": _SECTION,
    "model_attributes_type": _SECTION,
}


def explain(faults: Sequence[ErrorDetails], root: yaml.Node) -> list[str]:
    """The first few faults. The work does not grow with the number of the others."""
    # A misspelt key also shows as a missing one, and the first is the cause.
    chosen = ([fault for fault in faults if fault["type"] == "extra_forbidden"] or faults)[:_MOST_LOOKED_AT]
    said: dict[tuple[str, ...], str] = {}
    for fault in chosen:
        place, words = _explained(fault, root)
        said.setdefault(place, words)
    # Of a union's members, the one that got furthest into the value is the one that was meant.
    outer = {place[:length] for place in said for length in range(1, len(place))}
    return [words for place, words in said.items() if place not in outer][:_MOST_SHOWN]


def _explained(fault: ErrorDetails, root: yaml.Node) -> tuple[tuple[str, ...], str]:
    message = fault["msg"].removeprefix("Value error, ")
    steps: Steps = fault["loc"]
    if not steps and (named := re.match(r"(\w+(?:\.\w+)+): (.*)", message)):
        steps, message = named[1].split("."), named[2]
        steps = [*steps[:2], "", *steps[2:]]  # Where pydantic's own paths name a union's member.
    line, keys, node = _locate(root, steps)
    path, is_blank = ".".join(keys), node.tag.endswith(":null")
    if fault["type"] == "extra_forbidden":
        return (*keys,), f'line {line}: unknown key "{path}".{_hint(str(steps[-1]), steps[:-1], is_blank)}'
    if is_blank:
        message = _blank(keys[-1], steps, node)
    elif fault["type"] == "missing":
        keys.append(str(steps[-1]))
        message = f'"{steps[-1]}" is missing' if isinstance(steps[-1], str) else "a value is missing"
    else:
        message = _in_plain_words(fault) or message
    return (*keys,), f"line {line}: {path}{': ' if path else ''}{message}."


def _in_plain_words(fault: ErrorDetails) -> str | None:
    facts = fault.get("ctx", {})
    match fault["type"], fault["input"]:
        case "union_tag_not_found", written:
            tag = facts["discriminator"].strip("'")
            keys = [str(key) for key in written] if isinstance(written, dict) else []
            if any(key.startswith(f"{tag}:") for key in keys):
                return f'put a space after "{tag}:"'
            slip = next((key for key in keys if _nearest(key, [tag])), None)
            return f'"{tag}" is missing' + (f'. Write it in place of "{slip}"' if slip else "")
        case "union_tag_invalid", _:
            words = f"{facts['discriminator']} must be one of {facts['expected_tags']}, not '{facts['tag']}'"
            return words.replace("'", '"')
        case "string_type", dict():
            return 'this is one text. Put quotes round a value that starts with "{" or holds a colon'
        case "string_type", list():
            return 'this is one text, not a list. Put quotes round a value that starts with "["'
        case "too_long", list() if facts["max_length"] == 2:
            return "this is a list of two values. Write numbers with a decimal point, and no commas between thousands"
        case "string_pattern_mismatch", _ if facts["pattern"].startswith("^[a-z]"):
            return "a name starts with a small letter, and has only small letters, digits and underscores"
    return _WORDS.get(fault["type"])


def _blank(key: str, steps: Steps, node: yaml.Node) -> str:
    if node.value:
        return f"{node.value} means no value in YAML. Put quotes round it if it is a code"
    if ":" in key:
        return "put a space after the colon"
    if meaning := _keys(steps[:-1]).get(key, {}).get("description"):
        return f"this is blank. Fill it in. {' '.join(meaning.split()).removesuffix('.')}"
    return "this is blank. Fill it in, or if it is a further value of a list, write the list in brackets: [a, b]"


def _hint(key: str, section: Steps, is_blank: bool) -> str:
    known = _keys(section)
    if key != key.strip():
        return " Indent with ordinary spaces: this line has a space of another kind."
    if is_blank and ":" in key:
        return " Put a space after the colon."
    if is_blank and re.fullmatch(r"[\d.]+", key):
        return " Write numbers with a decimal point, and no commas between thousands."
    if nearest := _nearest(key, known):
        return f' Did you mean "{nearest}"?'
    if inner := next((name for name in known if key in _keys([*section, name]).keys() - known.keys()), None):
        return f' It belongs under "{inner}".'
    if any(key in _keys(section[:length]) for length in range(len(section)) if len(_parts(section[:length])) == 1):
        return " It belongs further out. Check the indentation."
    if is_blank:
        return " If it is a further value of a list, write the list in brackets: [a, b]."
    return f" The keys here are {', '.join(known)}."


def _nearest(key: str, known: Iterable[str]) -> str | None:
    key = key.lower()
    shuffled = [name for name in known if sorted(name) == sorted(key)]
    return next(iter(shuffled or difflib.get_close_matches(key, list(known), 1, _CLOSE)), None)


def _locate(node: yaml.Node, steps: Steps) -> tuple[int, list[str], yaml.Node]:
    """A fault's line, the keys that lead to it, and its node. Steps that name a union's member are not in the file."""
    line, keys = node.start_mark.line, []
    for position, step in enumerate(steps):
        if position == 2 and steps[0] in ("products", "columns"):
            continue
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode) and (found := next((p for p in node.value if p[0].value == step), ())):
            key, node = found
            line = key.start_mark.line
        else:
            continue
        keys.append(str(step))
    return line + 1, keys, node


def _keys(steps: Steps) -> dict[str, Schema]:
    """The keys that the schema allows at a place."""
    return {key: each for part in _parts(steps) for key, each in part.get("properties", {}).items()}


def _parts(steps: Steps) -> list[Schema]:
    parts = [_schema()]
    for step in steps:
        members = parts if len(parts) > 1 else []
        tagged = [p for p in members if any(key.get("const") == step for key in p.get("properties", {}).values())]
        inner = [
            part.get("properties", {}).get(step)
            or part.get("items")
            or next(iter(part.get("patternProperties", {}).values()), part.get("additionalProperties"))
            for part in parts
        ]
        parts = tagged or [choice for each in inner if isinstance(each, dict) for choice in _choices(each)] or parts
    return parts


def _choices(part: Schema) -> list[Schema]:
    if "$ref" in part:
        return _choices(_schema()["$defs"][part["$ref"].rpartition("/")[2]])
    if members := part.get("oneOf") or part.get("anyOf"):
        return [choice for member in members for choice in _choices(member)]
    return [part]


@cache
def _schema() -> Schema:
    return Spec.model_json_schema()
