"""A spec's YAML as plain values, and what is wrong with a file that is not YAML."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from veilpress.errors import UsageError

MOST_BYTES = 8 << 20
MOST_DEPTH = 50
MOST_REPEATED = 200_000
"""Values that aliases may add to those that are written out."""

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_OWN_TAGS = "tag:yaml.org,2002:"
_STARTS_WITH_BRACE = 'Put quotes round a value that starts with "{" or holds it, as in "{period}.csv"'
_COMPARISON = "Put quotes round a value that starts with > or !. To compare, write {above: 15} or {not_in: [A]}"
_SLIPS = (
    (r"^ *[^\S ]", "Indent with ordinary spaces: this line has a tab or a space of another kind"),
    (r":[^\S \t]", "Put an ordinary space after the colon: this line has a space of another kind"),
    (r"^```", "Remove the lines of backticks that came with the copy"),
    (r"\{period\}", _STARTS_WITH_BRACE),
    (r'"[^"]*\\', "Between double quotes a backslash starts an escape. Write a path with /, or use single quotes"),
    (r"[:\[,-] *[>!]", _COMPARISON),
    (r"[:\[,-] *[%*@`&|?]", "Put quotes round a value that starts with %, *, @, &, |, ? or a backtick"),
    (r"""^[^"#]*("[^"]*"[^"#]*)*"[^"]*$|: '[^']*$""", "A quotation mark is not closed"),
    (r"^[ -]*[\w-]+:[^\s/]", "Put a space after the colon"),
    (r"""^[ -]*[\w-]+: +[^\s\[{"'#][^#]*:( |$)""", "Put quotes round a value that holds a colon"),
    (r"^[ -]*[\w-]+ *=", 'Write "key: value", with a colon'),
    (r"^---", 'A file holds one spec. Remove the "---" and what it separates'),
)
"""What a line that YAML refuses may look like, and the cure."""
_LONGEST_LINE = 500


def compose(path: Path) -> yaml.MappingNode:
    """The file's nodes, which know their lines."""
    text = _text(path)
    try:
        _check_size(text, path)
        root = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        raise UsageError(f"{path}{_not_yaml(error, text)}.") from None
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f'{path} holds no spec. A spec starts with "version: 1".')
    return root


def plain(node: yaml.Node, path: Path, scalar: Callable[[yaml.ScalarNode], object]) -> Any:
    """A node as lists and dicts of what `scalar` makes of each value."""
    if not node.tag.startswith(_OWN_TAGS):
        raise _fault(path, node, _COMPARISON)
    if isinstance(node, yaml.ScalarNode):
        return scalar(node)
    if isinstance(node, yaml.SequenceNode):
        return [plain(_unquoted(item, path), path, scalar) for item in node.value]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(path, key, f"a key must be text. {_STARTS_WITH_BRACE}")
        if _unquoted(key, path).value in own:
            raise _fault(path, key, f'"{key.value}" is given twice. Keep one')
        if key.value == "<<" and isinstance(value, yaml.MappingNode):
            merged = plain(value, path, scalar)
        else:
            own[key.value] = plain(value if key.value == "title" else _unquoted(value, path), path, scalar)
    return merged | own


def as_written(node: yaml.ScalarNode) -> object:
    """A value, typed only if nothing is lost. YAML's own typing would turn 007, NO and 1.10 into 7, false and 1.1."""
    if node.style:
        return node.value
    if node.tag.endswith(":null"):
        return None
    if node.value in ("true", "false"):
        return node.value == "true"
    if re.fullmatch(r"-?[0-9]{1,18}", node.value) and str(int(node.value)) == node.value:
        return int(node.value)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", node.value) and str(float(node.value)) == node.value:
        return float(node.value)
    return node.value


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise UsageError(f"{path} is larger than a spec may be ({MOST_BYTES >> 20} MB). Put long lists in files.")
        # PowerShell writes UTF-16 when a draft is redirected to a file.
        return content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"The spec {path} cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeError:
        raise UsageError(f"The spec {path} is not text in UTF-8. Save it as such.") from None


def _check_size(text: str, path: Path) -> None:
    """Runs over the parser's events, since composing deep nodes overflows the stack, and aliases multiply."""
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    written, repeated = 0, 0.0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            repeated += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor], written = 1, written + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, written + repeated))
            sizes[event.anchor], written = float("inf"), written + 1  # Until it ends, an alias of it is endless.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = written + repeated - before
        if len(opened) > MOST_DEPTH:
            raise UsageError(f"{path} is nested more than {MOST_DEPTH} deep. Check its brackets.")
        if repeated > MOST_REPEATED:
            raise UsageError(f"{path} repeats over {MOST_REPEATED:,} values by aliases, or one refers to itself.")


def _not_yaml(error: yaml.YAMLError, text: str) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return ": this is not YAML, as it holds a control character. Save it as plain text in UTF-8"
    lines, found = [*text.splitlines(), ""], error.problem_mark.line
    begun = error.context_mark.line if error.context_mark else found
    is_open = bool(re.search("flow (sequence|mapping)|quoted scalar", error.context or ""))
    # The parser may notice a slip a line or more after it was made.
    for number in (begun, found) if is_open or "simple key" in (error.context or "") else (found, max(found - 1, 0)):
        line = "".join(lines[number : number + 1])[:_LONGEST_LINE]
        if line.lstrip().startswith("#") or (number < found and not is_open and _is_yaml(line)):
            continue
        if cure := next((cure for pattern, cure in _SLIPS if re.search(pattern, line)), None):
            return f", line {number + 1}: this is not YAML. {cure}"
    if is_open:
        return f", line {begun + 1}: this is not YAML. A bracket or quotation mark is not closed, or a comma is missing"
    return (
        f", line {found + 1}: this is not YAML ({error.problem}). Check that each key has its colon, and that the "
        "keys of one section are indented alike"
    )


def _is_yaml(line: str) -> bool:
    try:
        return isinstance(yaml.compose(line, _Loader), yaml.CollectionNode)
    except yaml.YAMLError:
        return False


def _unquoted(node: yaml.Node, path: Path) -> yaml.Node:
    """The node, unless a word processor has curled its quotes. They would become a part of the text."""
    if isinstance(node, yaml.ScalarNode) and not node.style and re.fullmatch("[“„\u2018].*[”“’]", node.value):
        raise _fault(path, node, 'these quotation marks are curly. Write straight ones: "')
    return node


def _fault(path: Path, node: yaml.Node, cure: str) -> UsageError:
    return UsageError(f"{path}, line {node.start_mark.line + 1}: {cure}.")
