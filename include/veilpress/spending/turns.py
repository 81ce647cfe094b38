"""A release's turn: it charges its units in the spending record before any noise is drawn, and gets their weights.

1. Read the latest record, and taper the snapshot's units.
2. Store the new record and the release's weights, under names that are this attempt's alone.
3. Commit the turn in the ledger, if no other has come since step 1. Otherwise begin again.

Nothing counts before step 3, and after it a retry finds the turn. So whenever a worker is killed, a unit has paid once
for each weight that it was given.
"""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from veilpress.charge.events import Charge
from veilpress.charge.turns import Turn, TurnHistory
from veilpress.charge.units import ProtectedUnit
from veilpress.errors import ExtractError, LedgerError
from veilpress.home import Home
from veilpress.measure.taper import UnitWeights, taper
from veilpress.scratch import scratch_folder
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spec.release_id import ReleaseId
from veilpress.spending.files import SECRET, SpendingFiles
from veilpress.spending.formats import SpendingRecord, read_weights
from veilpress.spending.losses import whole_record
from veilpress.spending.roster import Overlap, Tapering, open_roster

ONE_KNOWN_IN = 200
"""Fewer returning units than one in so many are implausible. It is coarse by choice: where 3 in 100 of a population
are in each extract, six times as many return by chance alone, and with fresh ids none do."""

_NOT_CHARGED = "Nothing was charged."
_NOT_DRAWN = "The charge stands, and nothing was drawn."


class WeightsLostError(LedgerError):
    """A release's weights are gone or changed."""


def check_record(home: Home, account: str, dataset: str, unit: ProtectedUnit) -> None:
    """Before a charge, refuse a release that could not take its turn, whatever its rows."""
    home.secret(SECRET)  # It is made now, so that the ledger learns of it with the charge.
    with whole_record(SpendingFiles(home, account)) as (history, _):
        _check_spelling(history, dataset, unit, _NOT_CHARGED)


def check_ids(home: Home, account: str, release: ReleaseId, snapshot: Path) -> None:
    """Before a charge, refuse an extract whose ids seem to be new names for units that the record has."""
    files = SpendingFiles(home, account)
    with whole_record(files) as (history, record):
        if record.units >= ONE_KNOWN_IN and not _may_be_new(history, release):
            with open_roster(snapshot, home.places["private"], files.pseudonym_key, record.units) as roster:
                _check_overlap(roster.overlap(record), account, release, _NOT_CHARGED)


def take_turn(home: Home, charge: Charge, unit: ProtectedUnit, snapshot: Callable[[], Path]) -> Turn:
    """The release's turn: a new one, or the one that it has had, which needs no rows and spends nothing."""
    history, release = home.ledger.turns(charge.account), charge.release
    turn = history.turn_of(release) or _new_turn(SpendingFiles(home, charge.account), charge, unit, snapshot)
    if (turn.snapshot, turn.share) != (charge.snapshot, history.shares[release]):
        raise _needs_revision(release, "was taken for a charge that the ledger has lost")
    return turn


def weights_of(home: Home, account: str, turn: Turn) -> UnitWeights:
    """For each row of the release's snapshot, the weight that its unit has paid for."""
    files = SpendingFiles(home, account)
    assert turn.release is not None
    with files.open(turn, "weights") as file:
        if file is None:
            raise WeightsLostError(
                f"The units' weights in {turn.release} were paid for, and {files.url(turn, 'weights')} is gone or "
                f"changed. Restore it from a back-up, or pay for --revision {turn.release.revision + 1}."
            )
        return read_weights(file)


def _new_turn(files: SpendingFiles, charge: Charge, unit: ProtectedUnit, snapshot: Callable[[], Path]) -> Turn:
    home, release = files.home, charge.release
    with ExitStack() as stack:
        roster = None
        while True:
            with whole_record(files) as (history, record), scratch_folder() as scratch:
                if taken_by_twin := history.turn_of(release):
                    return taken_by_twin
                if release in record.covers:
                    raise _needs_revision(release, "was lost and written off")
                _check_spelling(history, release.dataset, unit, _NOT_DRAWN)
                tapering = _tapering(history, record, release)
                roster = roster or stack.enter_context(
                    open_roster(snapshot(), home.places["private"], files.pseudonym_key, record.units)
                )
                overlap = roster.charge(record, release, tapering, scratch / "record", scratch / "weights")
                if not _may_be_new(history, release):  # Releases that were charged together have not met before.
                    _check_overlap(overlap, charge.account, release, _NOT_DRAWN)
                before = history.latest
                number, attempt = before.number + 1 if before else 1, secrets.token_hex(8)
                weights = files.store(number, attempt, "weights", scratch / "weights")
                after = files.store(number, attempt, "record", scratch / "record")
            share = history.shares[release]
            turn = Turn(number, attempt, after, history.forfeited, release, share, charge.snapshot, weights)
            if home.ledger.commit_turn(charge.account, turn, before):
                if before:
                    home.private.delete(files.key(before.number, before.attempt, "record"))
                return turn


def _tapering(history: TurnHistory, record: SpendingRecord, release: ReleaseId) -> Tapering:
    """It follows from the charges and the order of their turns, and from no unit's rows."""
    taken = history.forfeited + sum(share for each, share in history.shares.items() if each in record.covers)
    if taken + history.shares[release] > ALLOWANCE_LASTS:
        raise LedgerError(
            f"A write-off has used up the allowance since {release} was charged. {_NOT_DRAWN} Take allowance out of "
            f"the cost, and pay for --revision {release.revision + 1}."
        )
    return partial(taper, share=history.shares[release], taken=taken)


def _may_be_new(history: TurnHistory, release: ReleaseId) -> bool:
    return (release.dataset, str(release.period)) in history.new_units


def _check_overlap(overlap: Overlap, account: str, release: ReleaseId, outcome: str) -> None:
    if overlap.in_both < min(overlap.in_extract, overlap.in_record) // ONE_KNOWN_IN:
        raise ExtractError(
            f'Hardly any unit of {release.period} has been in an earlier release on the allowance of "{account}". If '
            f"ids are made afresh for each extract, every unit would get a new allowance each time. {outcome} Give "
            "each unit one lasting id. If these truly are other units, run "
            f'"veilpress budget amend SPEC --allow-new-units {release.period} --reason TEXT".'
        )


def _check_spelling(history: TurnHistory, dataset: str, unit: ProtectedUnit, outcome: str) -> None:
    if history.spelling not in (None, unit.spelling):
        wanted = "no spelling" if history.spelling == "usual" else f'"spelling: {history.spelling}"'
        raise LedgerError(
            f'"{dataset}" spells its units\' ids in another way than the first release on the allowance did, so one '
            f"unit could have two allowances. {outcome} Give its unit {wanted}."
        )


def _needs_revision(release: ReleaseId, why: str) -> LedgerError:
    return LedgerError(
        f"The turn of {release} on the allowance {why}, so nothing more is drawn for it. Pay for "
        f"--revision {release.revision + 1}."
    )
