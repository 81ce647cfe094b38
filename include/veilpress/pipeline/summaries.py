"""The summaries of a dataset's charged extracts, in the private store.

The key is `summaries/<dataset>/<period>/<time>-<sha256>.json`, with the time and hash of the snapshot. A charge pins
that hash, so the ledger says which summary stands for a period.
"""

from collections.abc import Iterable

from veilpress.charge.events import Charge, Decision
from veilpress.home import Home
from veilpress.pipeline import snapshots
from veilpress.pipeline.snapshots import Snapshot
from veilpress.progress import log
from veilpress.spec.periods import Period
from veilpress.spec.release_id import SUPPLEMENT
from veilpress.stores.base import Store
from veilpress.validate.summary import Summary

KEPT_DAYS = 730
"""A year's extract is compared with one that came a year before, and a season with last year's. This leaves as long
again for a late release."""


def standing(home: Home, dataset: str) -> dict[Period, Charge]:
    """Each period's latest charge that was neither withdrawn nor rejected. Queries and supplements do not count."""
    everywhere = home.ledger.events("charge", "withdrawal", "decision")
    events = [each for each in everywhere if each.release and each.release.dataset == dataset]
    fallen = {
        each.release
        for each in events
        if each.type == "withdrawal" or (each.type == "decision" and not Decision.of(each).approved)
    }
    charges = (Charge.of(each) for each in events if each.type == "charge" and each.release not in fallen)
    return {each.release.period: each for each in charges if each.kind not in ("query", SUPPLEMENT)}


def keep(private: Store, dataset: str, snapshot: Snapshot) -> None:
    """Store the summary of a snapshot that a charge pins."""
    key = f"{folder(dataset)}{snapshot.period}/{snapshot.time}-{snapshot.sha256}.json"
    if not private.exists(key):
        private.create(key, of_snapshot(private, snapshot).encode())


def load(private: Store, dataset: str, charges: Iterable[Charge]) -> dict[Period, Summary]:
    """Those of the charges' extracts that still have one."""
    keys, found = private.keys(folder(dataset)), {}
    for charge in charges:
        period = charge.release.period
        own = [key for key in keys if key.split("/")[2] == str(period) and key.endswith(f"-{charge.snapshot}.json")]
        if own:
            try:
                found[period] = Summary.parse(private.get(max(own)) or b"")
            except ValueError:
                log.warning("Warning: %s is damaged, so nothing is compared with it.", private.url(max(own)))
            continue
        # Version 0.1 kept no summaries, and a run may have been killed just after its charge.
        for snapshot in snapshots.described(private, f"snapshots/{dataset}/{period}/"):
            if snapshot.sha256 == charge.snapshot:
                found[period] = of_snapshot(private, snapshot)
    return found


def folder(dataset: str) -> str:
    return f"summaries/{dataset}/"


def of_snapshot(private: Store, snapshot: Snapshot) -> Summary:
    facts = snapshots.facts(private, snapshot)
    return Summary.of(snapshot.period, facts["fingerprint"], facts["profile"])
