"""Refusing an extract that may have been misread.

A cell that can mean two things is always read in the same way. What a whole column shows may cast doubt on that way,
and the extract is then refused until a key of the spec settles it. No other row ever changes how a cell is read.
"""

from collections.abc import Mapping

from veilpress.ingest import codes, dates, needs, numbers
from veilpress.ingest.profile import Signs, Topic
from veilpress.spec.dataset import Spec
from veilpress.tabular.refusal import Refusal


def settle(spec: Spec, signs: Mapping[tuple[Topic, str], Signs]) -> None:
    for (topic, subject), shown in signs.items():
        if topic == "day numbers" and any(dates.SPREADSHEET_DAY in each for each in signs.values()):
            continue  # One export has one epoch, so any of its columns can show it.
        if cause := _cause(spec, topic, subject, shown):
            examples = ", ".join(repr(each) for each in dict.fromkeys(shown.values()) if each)
            raise Refusal(cause, examples and f"For example: {examples}")


def _cause(spec: Spec, topic: Topic, subject: str, shown: Signs) -> str | None:
    match topic:
        case "decimal mark" if numbers.is_in_doubt(shown, _highest_bound(spec, subject)):
            return (
                f'"{subject}" has numbers whose one mark may be a decimal mark or may separate thousands. '
                'Set source.decimal to "." or ",".'
            )
        case "day numbers" if dates.is_in_doubt(shown, needs.is_only_subtracted(spec, subject)):
            return (
                f'"{subject}" has dates of five digits, which may be day numbers from one epoch or another, or dates '
                "without separators. Set source.date_format, or the column's: spreadsheet, sas (days since "
                '1960-01-01), or a pattern such as "%m%d%y".'
            )
        case "zeros" if codes.zeros_are_in_doubt(shown):
            return (
                f'"{subject}" has codes that differ from one in the spec only in their leading zeros, and may be other '
                "codes, as in ICD-9. Set source.zeros_in_codes to significant if they are, or else to ignored."
            )
        case "condition" if not shown:
            return subject
    return None


def _highest_bound(spec: Spec, source: str) -> float:
    """Of the measures that are read from a column of the extract."""
    fed = (each for name, each in spec.measures.items() if (source, "number") in needs.of_columns(spec, [name]))
    return max((each.bounds[1] for each in fed), default=0)
