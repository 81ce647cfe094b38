"""Two periods' summaries as the lines of one table, for the private report."""

from collections.abc import Iterator

from veilpress.validate.changes import rounded
from veilpress.validate.summary import Distribution, Summary

Line = tuple[str, object, object]

_CODES_SHOWN = 12
_UNKNOWN = "not known"


def lines(before: Summary, now: Summary) -> Iterator[Line]:
    """Each is a label, and the figure of each period."""
    yield "Rows", before.rows, now.rows
    yield "Units (within about 2% where there are thousands)", before.units or _UNKNOWN, now.units or _UNKNOWN
    if before.filtered or now.filtered:
        yield "Rows that source.where drops", before.filtered, now.filtered
    if now.months:
        yield "Rows by month", _months(before), _months(now)
    for name in now.gaps:
        for label, counts in (("no value", (before.gaps, now.gaps)), ("counted as other", (before.other, now.other))):
            if any(each.get(name) for each in counts):
                yield f"{name}: {label}", counts[0].get(name, _UNKNOWN), counts[1][name]
        if name in now.measures:
            what = "rate" if now.measures[name].is_flag else "quartiles, about"
            yield f"{name}: {what}", _described(before.measures.get(name)), _described(now.measures[name])
        if name in now.codes and name in before.codes:
            yield from _codes(name, before, now)


def _codes(name: str, before: Summary, now: Summary) -> Iterator[Line]:
    """Of a long list, those that have changed most against their sampling error."""
    old, new = before.codes[name], now.codes[name]

    def change(code: str) -> float:
        one, other = old.get(code, 0) / before.cleaned, new.get(code, 0) / now.cleaned
        return (one - other) ** 2 / (one + other)

    yield f"{name}: codes that have rows", len(old), len(new)
    for code in sorted(sorted({**old, **new}, key=change)[-_CODES_SHOWN:]):
        yield f"{name}: rows of {code}", old.get(code, 0), new.get(code, 0)


def _months(summary: Summary) -> str:
    return "; ".join(f"{month}: {rows:,}" for month, rows in summary.months.items()) or _UNKNOWN


def _described(values: Distribution | None) -> str:
    if values is None:
        return _UNKNOWN
    if values.is_flag:
        return f"{1 - values.zeros / values.count:.1%}"
    return "; ".join(rounded(values.percentile(percent)) for percent in (25, 50, 75))
