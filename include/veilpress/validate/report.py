"""The steward's report. It holds exact counts and examples of bad values, so it stays in the private store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby
from operator import itemgetter
from typing import Any

from veilpress.ingest.profile import MOST_DISTINCT
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.validate import side_by_side
from veilpress.validate.review import JudgedReview

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #1c2330 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .3rem .8rem .3rem 0; border-bottom: 1px solid #d8dce3; vertical-align: top }
td { font-variant-numeric: tabular-nums; overflow-wrap: break-word }
.failed { color: #b3261e; font-weight: 600 }
"""
_ROWS = {
    "no_unit": "Set aside: no unit",
    "no_period": "Set aside: the period cannot be read",
    "no_answer": "Set aside: a cell that source.where needs cannot be read",
    "malformed": "Set aside: more or fewer cells than the header",
    "other_periods": "Passed over: other periods",
    "filtered": "Passed over: source.where",
    "totals": "Passed over: totals",
    "duplicates": "Passed over: duplicates",
}


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    found: str
    advice: str
    places: Sequence[Sequence[Any]] = ()
    """The file and line of the first rows that count against it."""


def render(
    spec: Spec,
    period: Period | None,
    profile: Mapping[str, Any],
    findings: Sequence[Finding],
    cause: str | None,
    version: str,
    review: JudgedReview | None = None,
) -> bytes:
    title = escape(f"{spec.title or spec.name}, {period or 'all periods'}: {'refused' if cause else 'accepted'}")
    counts = profile["set_aside"] | profile["passed_over"]
    rows = [("Kept", profile["kept"]), ("Bad, whether set aside or kept with a gap", profile["bad"])]
    rows += [(label, counts[reason]) for reason, label in _ROWS.items() if counts[reason]]
    columns = [
        (
            name,
            *(each[fault] for fault in ("missing", "unreadable", "other", "clamped")),
            _distinct(each.get("distinct", "")),
            ", ".join(f"“{text}” ({times:,})" for text, times in each["examples"]),
        )
        for name, each in profile["columns"].items()
    ]
    faults = ("Missing", "Unknown or unreadable", "Counted as other", "Outside bounds", "Different unknown values")
    checks = [
        (
            each.check,
            "passed" if each.passed else "failed",
            each.found,
            _lines(each),
            "" if each.passed else each.advice,
        )
        for each in sorted(findings, key=lambda each: each.passed)
    ]
    lines = [[line] for line in profile["malformed_lines"]]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{_STYLE}</style>
<h1>{title}</h1>
<p>This report holds exact counts and values from the extract. Do not publish it, or show it to an approver.
It is deleted after {spec.report_retention:,} days.</p>
{f'<p class="failed">{escape(cause)}</p>' if cause else ""}
{_review(review) if review else ""}
<h2>Rows</h2>{_table(("Rows", "Number"), rows)}
<h2>Columns</h2>
{_table(("Column", *faults, "For example"), columns)}
<p>The examples show what went wrong. Take new codes from the published classification, never from here: a spec's codes
are published without noise.</p>
{_table(("Malformed lines, for example",), lines) if lines else ""}
<h2>Checks</h2>{_table(("Check", "Result", "Found", "First lines", "What to do"), checks)}
<p>Checked with Great Expectations {escape(version)}.</p>
</html>
""".encode(errors="replace")


def _distinct(count: int | str) -> int | str:
    return f"{MOST_DISTINCT:,} or more" if count == MOST_DISTINCT else count


def _lines(finding: Finding) -> str:
    """Such as "pay.csv: 12, 40". Of a sheet or a table they are rows."""
    files = ((file, ", ".join(str(line) for _, line in own)) for file, own in groupby(finding.places, itemgetter(0)))
    return "; ".join(f"{file}: {lines}" if file else lines for file, lines in files)


def _review(review: JudgedReview) -> str:
    """What did not pass comes first."""
    checks = [
        (check.name[0].upper() + check.name[1:], outcome, check.found, "" if outcome == "passed" else check.advice)
        for check, outcome in sorted(review.outcomes, key=lambda each: each[1] == "passed")
    ]
    html = f"<h2>Is it the right extract?</h2>{_table(('Check', 'Result', 'Found', 'What to do'), checks)}"
    if review.before is None:
        return f"{html}<p>There is no other period to compare it with.</p>"
    header = ("", str(review.before.period), f"{review.summary.period} (this extract)")
    return f"{html}<h2>The two periods</h2>{_table(header, side_by_side.lines(review.before, review.summary))}"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        text = f"{value:,}" if isinstance(value, int) else escape(str(value))
        return f'<td class="failed">{text}</td>' if value == "failed" else f"<td>{text}</td>"

    head = "".join(f"<th>{name}</th>" for name in header)
    body = "\n".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>\n{body}</table>"
