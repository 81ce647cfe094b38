"""Finding the header among a file's first lines, and the requested columns in it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from veilpress.tabular.refusal import Refusal, SplitHeader, masked
from veilpress.tabular.request import Request

MOST_TITLE_LINES = 100
MOST_COLUMNS = 50_000
"""Three times what a spreadsheet can hold."""
_QUALIFIERS = frozenset("%‰<>≤≥+")
_NEARLY_FULL = 0.6
"""The share of the fullest line's cells that tells a header from a title, where no column is asked for."""


@dataclass(frozen=True, repr=False)
class Header:
    names: Sequence[str]
    lines: Sequence[Sequence[str]]
    """Its one or two lines, as they are written."""
    last: int
    """The place of its last line among the lines that were searched."""
    is_complete: bool = True
    """Whether it has all the columns that the request needs."""
    is_split: bool = False
    """Whether it seems to run over two rows, though the dialect says one."""


def fold_header(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name.strip()


def count_matches(header: Sequence[str], wanted: Sequence[str]) -> int:
    folded = set(map(fold_header, header))
    return sum(fold_header(name) in folded for name in wanted)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a mail address, as a heading hardly is."""
    return bool(re.fullmatch(r"[-+]?[\d.,/: -]+|.+@.+", cell.strip()))


def find(lines: Iterable[Sequence[str]], request: Request) -> Header | None:
    """The first line that has all the needed columns, so that no later row bears on it. None if all are blank.

    Failing that, it is the line with the most, for a refusal to quote. Where none are needed, it is the first line
    that is about as full as any.
    """
    wanted, in_two = request.columns, request.dialect.header_rows == 2
    singles: list[Header] = []
    pairs: list[Header] = []
    for place, line in enumerate(lines):
        if not _filled(line):
            continue
        if singles and singles[-1].last == place - 1:
            pairs.append(Header(_joined(singles[-1].names, line, wanted), (singles[-1].names, line), place))
        singles.append(Header(line, (line,), place))
        for header in (*(pairs[-1:] if in_two else ()), singles[-1]):
            if wanted and count_matches(header.names, wanted) == len(wanted):
                return header
    if not singles:
        return None
    if wanted:
        is_split = any(count_matches(pair.names, wanted) == len(wanted) for pair in pairs)
        best = max([_first_full(singles), *singles], key=lambda each: count_matches(each.names, wanted))
        return Header(best.names, best.lines, best.last, is_complete=False, is_split=is_split)
    best = _first_full(singles)
    split = next((pair for pair in pairs if pair.last <= best.last + 1 and _interlock(*pair.lines)), None)
    if split and not request.public:
        return split if in_two else Header(best.names, best.lines, best.last, is_split=True)
    return best


def choose(header: Sequence[str], request: Request, file: str, setting: str = "") -> list[tuple[str, int]]:
    """The name and place of each column that is to be read."""
    if len(header) > MOST_COLUMNS:
        raise too_wide(file)
    present = [name for name in request.optional if count_matches(header, [name])]
    found = positions(header, [*request.columns, *present], file, setting)
    taken = set(found.values())
    rest = [(name, place) for place, name in enumerate(header) if place not in taken] if request.others else []
    return [*found.items(), *rest]


def positions(header: Sequence[str], wanted: Sequence[str], file: str, setting: str = "") -> dict[str, int]:
    """Where each wanted column is. What passes for a header may be a row, so only the report quotes it."""
    folded = [fold_header(name) for name in header]
    fitting = {name: _fitting(name, header, folded) for name in wanted}
    if absent := [f'"{name}"' for name, places in fitting.items() if not places]:
        raise Refusal(
            f"{file} has no column {' or '.join(absent)}.",
            _quoted(header, wanted),
            f'If it has another name there, give that as the column\'s "source" in the spec. {setting}',
        )
    found = {}
    for name, places in fitting.items():
        if len(places) > 1:
            fault = f'{file} has more than one column "{name}". Give the whole heading as the column\'s "source".'
            raise Refusal(fault, _quoted(header, wanted), "If they are spelt alike, rename or remove the others.")
        found[name] = places[0]
    return found


def refuse_split(header: Header, file: str) -> None:
    if header.is_split:
        raise SplitHeader(f"The header of {file} runs over two rows.", setting="Set source.header_rows to 2.")


def too_wide(file: str) -> Refusal:
    return Refusal(f"{file} has more than the limit of {MOST_COLUMNS:,} columns. Export only those that are read.")


def _fitting(name: str, header: Sequence[str], folded: Sequence[str]) -> list[int]:
    """The columns that fit a name best: as it is written, else with the same signs, else with no sign against it."""
    key, signs = fold_header(name), _signs(name)
    alike = {place: _signs(header[place]) for place, each in enumerate(folded) if each == key}
    # `pay` finds "Pay (£)" and "Pay (%)". "Pay £" finds "Pay" too, but "Pay %" does not.
    loose = [place for place, own in alike.items() if not signs or not (own or signs & _QUALIFIERS)]
    exact = [place for place in alike if header[place] == name]
    return exact or [place for place, own in alike.items() if own == signs] or loose


def _signs(name: str) -> set[str]:
    """What `fold_header` drops, though it changes a heading's meaning."""
    normal = unicodedata.normalize("NFKC", name)
    return {sign for sign in normal if sign in _QUALIFIERS or unicodedata.category(sign) == "Sc"}


def _quoted(header: Sequence[str], wanted: Sequence[str]) -> str:
    """A line that names none of the spec's columns may be a row, whatever it looks like."""
    is_row = not count_matches(header, wanted)
    return f"Taken for the header: {[masked(name) if is_row else name for name in header]}"


def _filled(line: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in line)


def _first_full(lines: Sequence[Header]) -> Header:
    most = max(_filled(each.names) for each in lines)
    return next(each for each in lines if _filled(each.names) > _NEARLY_FULL * most)


def _joined(upper: Sequence[str], lower: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """One name for each column: `Earnings pay`, `pay` or `Earnings`, whichever is wanted or tells it apart."""
    cells = [(top.strip(), bottom.strip()) for top, bottom in zip_longest(upper, lower, fillvalue="")]
    # A merged cell has its text in its first column.
    groups: Iterable[str] = accumulate([top for top, _ in cells], lambda left, top: top or left)
    asked, times, names = set(map(fold_header, wanted)), Counter(bottom for _, bottom in cells), []
    for group, (top, bottom) in zip(groups, cells, strict=True):
        both = f"{group} {bottom}".strip() if bottom else top
        usual = bottom if bottom and times[bottom] == 1 else both
        names.append(next((name for name in (both, bottom, top) if name and fold_header(name) in asked), usual))
    return names


def _interlock(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Whether two lines of words each fill gaps of the other, as merged cells leave them."""
    gaps = {(not top.strip(), not bottom.strip()) for top, bottom in zip(upper, lower, strict=False)}
    is_worded = not any(is_value(cell) for cell in (*upper, *lower))
    return is_worded and gaps >= {(True, False), (False, True), (False, False)}
