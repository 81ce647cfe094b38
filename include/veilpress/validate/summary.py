"""A period's summary: what is kept of its extract, so that other periods can be compared with it.

It holds exact counts and rounded quantiles, so it stays in the private store. It holds no row, id or cell's text.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any, Self

from veilpress.errors import UsageError
from veilpress.ingest.sketch import PERCENTILE_STEP
from veilpress.spec.periods import Period

_FORMAT = 1


@dataclass(frozen=True, repr=False)
class Distribution:
    """A measure's values, not yet clamped."""

    count: int
    zeros: int
    is_flag: bool
    """Whether each is 0 or 1."""
    quantiles: Sequence[float]
    """From the 5th to the 95th percentile, in steps of 5."""

    def percentile(self, percent: int) -> float:
        return self.quantiles[percent // PERCENTILE_STEP - 1]


@dataclass(frozen=True, repr=False)
class Summary:
    period: Period | None
    """None for the rows of all periods."""
    fingerprint: str
    rows: int
    """Those that are kept."""
    cleaned: int
    """Those that are kept or dropped as duplicates. The counts by column are of these."""
    filtered: int
    """Those that `source.where` dropped."""
    other: Mapping[str, int]
    """By column, the rows whose unknown code counts as `other`."""
    gaps: Mapping[str, int]
    """By column, the rows whose value is missing or unreadable."""
    units: int | None = None
    """Like all below it, this is not known of an extract that version 0.1 read."""
    codes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By dimension, the rows of each code that has any."""
    measures: Mapping[str, Distribution] = field(default_factory=dict)
    months: Mapping[str, int] = field(default_factory=dict)
    """The rows of each month of the period, or of each quarter, as finely as `source.period_column` tells."""
    buckets: Sequence[int] = ()
    """The rows whose keyed hashes end in each byte."""

    @classmethod
    def of(cls, period: Period | None, fingerprint: str, profile: Mapping[str, Any]) -> Self:
        passed_over, columns, sketch = profile["passed_over"], profile["columns"], dict(profile.get("sketch", {}))
        days, measures = sketch.pop("days", ()), sketch.pop("measures", {})
        return cls(
            period,
            fingerprint,
            rows=profile["kept"],
            cleaned=profile["kept"] + passed_over["duplicates"],
            filtered=passed_over["filtered"],
            other={name: counts["other"] for name, counts in columns.items()},
            gaps={name: counts["missing"] + counts["unreadable"] for name, counts in columns.items()},
            measures={name: Distribution(**each) for name, each in measures.items()},
            months=_months(period, days) if period and days else {},
            **sketch,
        )

    @classmethod
    def parse(cls, content: bytes) -> Self:
        """Raises a ValueError if it is not a summary."""
        try:
            fields = json.loads(content)
            if fields.pop("format") > _FORMAT:
                raise UsageError("A newer Veilpress summarised another period of this dataset. Upgrade this one.")
            measures = {name: Distribution(**each) for name, each in fields["measures"].items()}
            return cls(**fields | {"period": Period.parse(fields["period"]), "measures": measures})
        except (LookupError, TypeError, AttributeError):
            raise ValueError("not a summary") from None

    def encode(self) -> bytes:
        return json.dumps({"format": _FORMAT, **asdict(self), "period": str(self.period)}).encode()


def _months(period: Period, days: Sequence[Sequence[int]]) -> dict[str, int]:
    """A column that names periods, or gives one reference day for each, says nothing of the months in between."""
    if len(days) == 1:
        return {str(period): days[0][1]}
    dates = {period.first_day + timedelta(day): rows for day, rows in days}
    by_quarter = len({day.month for day in dates}) == len(dates) and len({day.month % 3 for day in dates}) == 1
    first = Period.containing(period.first_day, "quarter" if by_quarter else "month")
    counts = Counter({str(first.shifted(step)): 0 for step in range(period.months // first.months)})
    for day, rows in dates.items():
        counts[str(Period.containing(day, first.frequency))] += rows
    return dict(counts)
