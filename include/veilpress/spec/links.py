"""The keys of `derive` that link a row to other rows of its own unit, in its period or in those next to it."""

import math
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from veilpress.spec.conditions import Condition
from veilpress.spec.periods import Period
from veilpress.spec.section import Section

FLOWS = ("hire", "stayer", "leaver")
"""The codes of `flow`."""

DAYS_TO_END = 28
"""What is allowed for a readmission to end, since most extracts list a stay in the period of its discharge."""
_SHORTEST_MONTHS = 29.5
"""The days of a month in the shortest two, January and February."""


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class Readmission(Section):
    within_days: int = Field(ge=1, le=366)
    """The last day after a discharge on which an admission counts."""
    admitted: str
    """The column with the date of admission."""
    discharged: str
    """The column with the date of discharge."""
    transfer_days: int = Field(default=0, ge=0)
    """A stay that begins no more days than this after a discharge, or before it, carries on the same spell. Only a
    spell's last stay has a value."""
    index: Condition | None = None
    """The stays that have a value, such as `{outcome: {not_in: [died]}}`. Without it, all."""
    counts: Condition | None = None
    """The later stays that count as a readmission, such as `{admission: emergency}`. Without it, all, even those that
    `source.where` leaves out."""
    cut_short: bool = False
    """Read no later extract. Stays in the period's last `within_days` then have no value, and figures are flagged."""

    @model_validator(mode="after")
    def _leaves_days(self) -> Self:
        if self.transfer_days >= self.within_days:
            raise ValueError("transfer_days must be below within_days, or no admission could count")
        return self

    def later_periods(self, period: Period) -> int:
        """How many are read. The number is the same for every period of a dataset."""
        days = 0 if self.cut_short else self.within_days + DAYS_TO_END
        return math.ceil(days / (_SHORTEST_MONTHS * period.months))


class Followed(Section):
    id: Annotated[tuple[str, ...], BeforeValidator(_listed, json_schema_input_type=list[str] | str)] = Field(
        min_length=1
    )
    """Who is looked for in the period before, within the same unit: a column with the role `identifier`, the unit's
    own, or a list of these."""
    main: str | None = None
    """Somebody with several rows in a period counts in one: that with the most of this measure, such as hours.
    Otherwise a hash of the rows' cells chooses."""


class FollowedValue(Followed):
    of: str
    """The measure. Somebody whose rows of one period differ in it has no value."""


class Link(Section):
    readmission: Readmission | None = None
    """1 if the unit was admitted again soon after this stay, and 0 if not. It reads the next period's extract too."""
    first: str | None = None
    """1 for the unit's one row of the period that has the earliest date in this column, or the least value if it is a
    measure. 0 for its other rows."""
    latest: str | None = None
    """As `first`, for the latest date or the greatest value."""
    flow: Followed | None = None
    """For a dimension: `hire`, `stayer` or `leaver`. Like the four keys below, it reads the period before too."""
    hire: Followed | None = None
    """1 for a hire and 0 for a stayer, so that the mean is the hires' share of this period's staff."""
    leaver: Followed | None = None
    """1 for a leaver and 0 for a stayer, so that the mean is the leavers' share of the staff of the period before."""
    growth: FollowedValue | None = None
    """A stayer's value divided by that of the period before, less 1: 0.03 for a rise of 3%."""
    previous: FollowedValue | None = None
    """A stayer's or a leaver's value in the period before."""

    @property
    def link(self) -> str | None:
        """Which of these keys is given."""
        return next((key for key in Link.model_fields if getattr(self, key) is not None), None)

    @property
    def followed(self) -> Followed | None:
        """Who is looked for in the period before, if anybody is."""
        return self.flow or self.hire or self.leaver or self.growth or self.previous

    @property
    def compared(self) -> str | None:
        """The measure that is read in both periods."""
        return self.followed.of if isinstance(self.followed, FollowedValue) else None

    @property
    def measures(self) -> list[str]:
        """The inputs that must be measures of the spec."""
        return [name for name in (self.compared, self.followed and self.followed.main) if name]

    @property
    def counts_leavers(self) -> bool:
        return bool(self.flow or self.leaver or self.previous)

    @property
    def link_conditions(self) -> list[Condition]:
        stays = self.readmission
        return [each for each in (stays.index, stays.counts) if each] if stays else []

    @property
    def link_inputs(self) -> list[str]:
        names = [self.first, self.latest, *self.measures, *(self.followed.id if self.followed else ())]
        if self.readmission:
            names += [self.readmission.admitted, self.readmission.discharged]
        names += [name for condition in self.link_conditions for choice in condition for name in choice]
        return [name for name in names if name]

    def offsets(self, period: Period) -> set[int]:
        """The other periods that are read, counted from this one."""
        later = self.readmission.later_periods(period) if self.readmission else 0
        return {-1} if self.followed else set(range(1, later + 1))
