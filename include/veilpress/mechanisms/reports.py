"""Counts of locally randomised reports. A unit's reports share a weight of 1, and a malformed one has none."""

from dataclasses import dataclass

from veilpress.mechanisms.protocol import BoundedSum


@dataclass(frozen=True, eq=False, kw_only=True)
class NamedAnswers(BoundedSum):
    """How often each answer is reported."""

    column: str
    answers: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.answers),)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReportedBits(BoundedSum):
    """For each cohort, how often each bit is set, and last how many reports there are. A report is like `c3b0110`."""

    column: str
    cohorts: int
    bits: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.cohorts, self.bits + 1)
