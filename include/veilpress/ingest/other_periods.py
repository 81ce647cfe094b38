"""Where the extracts of the periods before and after are, and what is said when one is wrong or missing."""

from datetime import date, timedelta

from veilpress.errors import ExtractMissingError, UsageError
from veilpress.ingest import origins
from veilpress.spec.dataset import Spec
from veilpress.spec.linkage import Linked
from veilpress.spec.links import DAYS_TO_END, Readmission
from veilpress.spec.periods import Period


def input_for(spec: Spec, other: Period, input: str | None) -> str | None:
    """The one place to look. None stands for the spec's source.

    No row has a say in it. If an empty place led to another, one unit's row there would change all units' links.
    """
    source = spec.source
    if source.period_column or "{period}" in (input or ""):
        return input
    if "{period}" in (source.path or "") or ":period" in (source.query or ""):
        return None
    raise UsageError(
        f"The spec's columns also need the rows of {other}, and {input or source.path or 'source.query'} is the same "
        "for every period. Nothing was charged. Write {period} in the path or :period in the query, give the spec a "
        "source.period_column, or in Python give a table for each period."
    )


def absence(spec: Spec, linked: Linked, period: Period, other: Period, input: str | None) -> ExtractMissingError:
    input = input_for(spec, other, input)
    place = origins.location(spec.source, other, input) if input or spec.source.path else "the result of source.query"
    all_periods = " The input must have every period that is read." if input else ""
    name = next(name for name, link in linked.links.items() if other in Linked({name: link}).other_periods(period))
    way_out = (
        f"If {period} is the first period, start with {period.shifted(1)}"
        if other < period
        else f"Wait for it, or set cut_short: true under columns.{name}.derive.readmission for flagged figures now"
    )
    return ExtractMissingError(
        f'For "{name}", {period} also needs the rows of {other}, and there are none in {place}.{all_periods} '
        f"Nothing was charged. {way_out}, or release only a --product that does without it."
    )


def followed_until(stays: Readmission, period: Period) -> date:
    """The day that the later extracts must reach. By then most readmissions of the period's last stays have ended."""
    return period.shifted(1).first_day + timedelta(stays.within_days + DAYS_TO_END // 2 - 1)
