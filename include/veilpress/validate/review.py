"""The review of an extract: whether it seems to be the right one, by its spec and by the periods around it.

It speaks to the operator alone. What it says depends on exact data, so a query gets no review.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.validate import changes
from veilpress.validate.checks import Check
from veilpress.validate.summary import Summary

Outcome = Literal["passed", "warning", "failed", "accepted", "seen before"]


@dataclass(frozen=True)
class Review:
    summary: Summary
    before: Summary | None
    """The nearest other period's."""
    checks: Sequence[Check]
    precedents: frozenset[str]
    """The names of the changes that were released before."""
    on_change: Outcome

    @classmethod
    def of(
        cls, spec: Spec, summary: Summary, own: Iterable[Check], history: Mapping[Period, Summary], accept_changes: bool
    ) -> "Review":
        """`own` are the checks that need no other period. `history` has the summaries of the periods that stand."""
        on_change: Outcome = "failed" if spec.validation.changes == "refuse" else "warning"
        checks, precedents = [*own, *_compared(spec, summary, history)], _precedents(spec, summary, history)
        before = _nearest(summary, history)
        return cls(summary, before, checks, frozenset(precedents), "accepted" if accept_changes else on_change)

    def judged(self, within: Sequence[bool]) -> "JudgedReview":
        """`within` says of each check whether Great Expectations found its figure within its limit."""
        pairs = zip(self.checks, within, strict=True)
        return JudgedReview(self.summary, self.before, [(each, self._outcome(each, ok)) for each, ok in pairs])

    def _outcome(self, check: Check, within: bool) -> Outcome:
        if within:
            return "passed"
        if check.severity == "change":
            return "seen before" if check.name in self.precedents else self.on_change
        return "failed" if check.severity == "refusal" else "warning"


@dataclass(frozen=True)
class JudgedReview:
    summary: Summary
    before: Summary | None
    outcomes: Sequence[tuple[Check, Outcome]]

    def messages(self, outcome: Outcome) -> list[str]:
        """What the checks with one outcome say to the operator. The changes make one, without their advice."""
        checks = [check for check, own in self.outcomes if own == outcome]
        said = [f"{check.message} {check.advice}" for check in checks if check.severity != "change"]
        if changed := [check for check in checks if check.severity == "change"]:
            found = "; ".join(check.message for check in changed)
            subject = f"Compared with {self.before.period}, this" if self.before else "This"
            opening = f"{subject} may be the wrong extract: {found}."
            is_refused_anyway = outcome == "failed" and bool(said)  # Accepting the changes would not lift that.
            said.append(opening if is_refused_anyway else f"{opening} {_AFTER_CHANGES[outcome]}")
        return said


_AFTER_CHANGES: dict[Outcome, str] = {
    "failed": "If the extract is right, run it again with --accept-changes.",
    "warning": 'To stop before the charge in such a case, set validation.changes to "refuse".',
    "accepted": "The changes were accepted for this run.",
}


def _nearest(summary: Summary, history: Mapping[Period, Summary]) -> Summary | None:
    """The period before, as a rule. In a backfill a later one may be nearer."""
    own = summary.period
    if own is None or not (others := history.keys() - {own}):
        return None
    return history[min(others, key=lambda period: (abs(period.first_month - own.first_month), period))]


def _compared(spec: Spec, summary: Summary, history: Mapping[Period, Summary]) -> list[Check]:
    if (before := _nearest(summary, history)) is None:
        return []
    others = [each for period, each in sorted(history.items()) if period != summary.period]
    return [*changes.compare(spec, summary, before), *changes.copies(spec, summary, others)]


def _precedents(spec: Spec, summary: Summary, history: Mapping[Period, Summary]) -> Iterator[str]:
    """The changes that these very rows were released with, and those that come with the season.

    A change is seasonal if the same two periods showed it a year earlier, and the extract is in that respect like its
    own period of that year. A series that shrinks or grows year after year therefore has no precedent.
    """
    own, before = summary.period, _nearest(summary, history)
    if own is None or before is None or before.period is None:
        return
    if (released := history.get(own)) and released.fingerprint == summary.fingerprint:
        yield from _exceeded(_compared(spec, released, history))
    last_year, its_before = (history.get(period.shifted(-12 // own.months)) for period in (own, before.period))
    if last_year and its_before:
        alike = {check.name for check in changes.compare(spec, summary, last_year) if check.value <= check.limit}
        yield from alike & _exceeded(changes.compare(spec, last_year, its_before))


def _exceeded(checks: Iterable[Check]) -> set[str]:
    return {check.name for check in checks if check.value > check.limit}
