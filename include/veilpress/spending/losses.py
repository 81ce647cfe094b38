"""Whether the spending record holds all that was spent, and the way on when it does not.

A record that forgets a release would let its units spend that again. So it is never reset: what it has lost is written
off, by charging every unit, listed or not, as if it had been in each lost release at full weight.
"""

import math
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fractions import Fraction

import numpy as np

from veilpress.charge.caps import figure
from veilpress.charge.turns import Turn, TurnHistory
from veilpress.errors import LedgerError, VerificationError
from veilpress.home import Home
from veilpress.measure.taper import SPENT_STEPS
from veilpress.mechanisms.individual import LEAST_WEIGHT
from veilpress.publish.frozen import is_frozen
from veilpress.scratch import scratch_folder
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spec.release_id import ReleaseId
from veilpress.spending.files import SpendingFiles
from veilpress.spending.formats import SpendingRecord, Stretch, write_record


class RecordLostError(LedgerError):
    """The spending record is gone, changed, or lacks a release."""


def accounts_with_allowance(home: Home) -> list[SpendingFiles]:
    accounts = sorted({event.account for event in home.ledger.events("caps")})
    return [SpendingFiles(home, account) for account in accounts if home.ledger.turns(account, writing=False).shares]


@contextmanager
def whole_record(files: SpendingFiles, *, writing: bool = True) -> Iterator[tuple[TurnHistory, SpendingRecord]]:
    """The latest record, which covers every release that may have been drawn, and the turns that led to it."""
    history = files.home.ledger.turns(files.account, writing=writing)
    while True:
        with _nearest_record(files, history) as (turn, record):
            lacking = _lacking(files.home, history, record)
            if turn == history.latest and not lacking:
                yield history, record
                return
        # Another worker may have taken a turn since, and deleted this record or begun to draw.
        seen, history = history, files.home.ledger.turns(files.account, writing=writing)
        if history.latest == seen.latest:
            raise _lost(files, history, turn, lacking)


def fault_in_record(files: SpendingFiles) -> str | None:
    """Why releases on the allowance are stopped, if they are. It writes nothing."""
    try:
        with whole_record(files, writing=False):
            return None
    except RecordLostError as error:
        return str(error)


def check_records(home: Home) -> None:
    if faults := [fault for files in accounts_with_allowance(home) if (fault := fault_in_record(files))]:
        raise VerificationError(" ".join(faults))


def write_off(files: SpendingFiles) -> str | None:
    """Make a whole record from the latest one that is left, and say what that cost. A whole one is left alone."""
    while fault_in_record(files):
        history = files.home.ledger.turns(files.account)
        # Above every file's, so that the records of forgotten turns count as superseded.
        number = max([0, *(turn.number for turn in history.turns), *files.numbers().values()]) + 1
        attempt = secrets.token_hex(8)
        with _nearest_record(files, history) as (nearest, record), scratch_folder() as scratch:
            lacking = _lacking(files.home, history, record)
            cost = _full_cost(lacking)
            stretches = (
                Stretch(pseudonyms, np.minimum(spent.astype(np.int64) + cost, SPENT_STEPS).astype(np.uint32))
                for pseudonyms, spent in record.stretches()
            )
            unlisted = min(record.unlisted + cost, SPENT_STEPS)
            write_record(scratch / "record", {*record.covers, *lacking}, unlisted, stretches)
            after = files.store(number, attempt, "record", scratch / "record")
        turn = Turn(number, attempt, after, _forfeited(nearest, lacking))
        if files.home.ledger.commit_turn(files.account, turn, history.latest):
            files.sweep(is_finished=lambda release: False)
            return f'Every unit of "{files.account}", seen or not, was charged {_price(history, nearest, lacking)}.'
    return None


@contextmanager
def _nearest_record(files: SpendingFiles, history: TurnHistory) -> Iterator[tuple[Turn | None, SpendingRecord]]:
    """The latest record that is there as its turn left it, or else the empty one from before the first turn."""
    present = files.numbers()
    for turn in reversed(history.turns):
        with ExitStack() as stack:
            is_present = files.key(turn.number, turn.attempt, "record") in present
            if is_present and (file := stack.enter_context(files.open(turn, "record"))):
                yield turn, SpendingRecord.read(file)
                return
    yield None, SpendingRecord()


def _lacking(home: Home, history: TurnHistory, record: SpendingRecord) -> dict[ReleaseId, Fraction]:
    """The share of each release that the record does not cover, apart from those that still wait for their turn."""

    def may_have_spent(release: ReleaseId) -> bool:
        if history.turn_of(release) or release in history.before_gap:
            return True
        # A back-up that was taken during a release may lack its turn, while either store has what was drawn after it.
        drawn = home.private.keys(f"measurements/{release}/") or home.public.keys(f"{release}/")
        return bool(drawn) or is_frozen(home.private, release)

    uncovered = (release for release in history.shares if release not in record.covers)
    return {release: history.shares[release] for release in uncovered if may_have_spent(release)}


def _lost(
    files: SpendingFiles, history: TurnHistory, nearest: Turn | None, lacking: Mapping[ReleaseId, Fraction]
) -> RecordLostError:
    if history.latest and nearest != history.latest:
        cause = f"{files.url(history.latest, 'record')} is gone or changed"
        restore = "Restore that file from a back-up, under its own name. " + (
            f"Record {nearest.number} is there, but an earlier record only makes a write-off cheaper."
            if nearest
            else "Failing that, restore the latest earlier record, which makes a write-off cheaper."
        )
    else:
        cause = "the ledger has lost turns that it may have had"
        restore = "Restore a private store that has them, and rebuild an empty ledger from it."
    return RecordLostError(
        f'What the units of "{files.account}" have spent is not known: {cause}. Releases on the allowance are '
        f'stopped. {restore} As a last resort, "veilpress ledger rebuild --lost spending" charges every unit '
        f"{_price(history, nearest, lacking)}. That cannot be undone."
    )


def _full_cost(shares: Mapping[ReleaseId, Fraction]) -> int:
    """No unit can have spent more than the whole allowance."""
    return min(sum(math.ceil(share * SPENT_STEPS) for share in shares.values()), SPENT_STEPS)


def _forfeited(nearest: Turn | None, lacking: Mapping[ReleaseId, Fraction]) -> Fraction:
    """The allowance opens as fast as a unit of `LEAST_WEIGHT` spends, and a write-off charges at full weight.

    So the series jumps ahead until what has opened covers it. It ends sooner, and no weight falls below the least.
    """
    return (nearest.forfeited if nearest else 0) + sum(lacking.values()) * (1 / LEAST_WEIGHT**2 - 1)


def _price(history: TurnHistory, nearest: Turn | None, lacking: Mapping[ReleaseId, Fraction]) -> str:
    first, *others = [*map(str, lacking)] or ["no release"]
    named = f"{first} and {len(others)} more" if others else first
    life = max(ALLOWANCE_LASTS - sum(history.shares.values()) - _forfeited(nearest, lacking), Fraction(0))
    return (
        f"{100 * _full_cost(lacking) / SPENT_STEPS:.3g}% of the allowance, for {named}, which leaves {figure(life)} of "
        f"the {figure(ALLOWANCE_LASTS)} that cost.allowance may add up to"
    )
