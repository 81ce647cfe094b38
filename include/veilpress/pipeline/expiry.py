"""Deleting what describes an extract, once its time is up: reports, snapshots' profiles and summaries.

Each has its time in its key, so nothing is read to learn its age. The rows themselves are the job of `retention`.
"""

import re
import time
from datetime import UTC, datetime

from veilpress.errors import VeilpressError
from veilpress.home import Home
from veilpress.ingest.refusal import REPORT_TIME
from veilpress.pipeline import snapshots, summaries
from veilpress.pipeline.retention import RetentionPolicy
from veilpress.progress import log
from veilpress.spec.dataset import Spec

_DAY = 86400
_REPORT = re.compile(r"reports/[^/]+/[^/]+/(\d{8}T\d{6}Z)-\w+\.(html|txt)")
"""A validation report, or the details of a refusal. The other reports quote no cell, and stay as evidence."""
_SUMMARY = re.compile(r"summaries/[^/]+/[^/]+/(\d+)-\w+\.json")


def delete_expired(home: Home, spec: Spec) -> None:
    private, now = home.private, time.time()
    oldest = now - spec.report_retention * _DAY
    for key in private.keys(f"reports/{spec.name}/"):
        if (found := _REPORT.fullmatch(key)) and _timestamp(found[1]) < oldest:
            private.delete(key)
    for folder in (f"snapshots/{spec.name}/", RetentionPolicy.of_queries(spec.name).folder):
        _delete_profiles(home, spec.name, folder, oldest)
    for key in private.keys(summaries.folder(spec.name)):
        if (found := _SUMMARY.fullmatch(key)) and int(found[1]) < now - summaries.KEPT_DAYS * _DAY:
            private.delete(key)


def try_to_delete_expired(home: Home, spec: Spec) -> None:
    """For a run, which must not fail because a store's policy forbids the deleting. The daily upkeep does fail."""
    try:
        delete_expired(home, spec)
    except VeilpressError as error:
        log.warning("Warning: Reports that are past report_retention could not be deleted. %s", error)


def _delete_profiles(home: Home, dataset: str, folder: str, oldest: float) -> None:
    """A profile stays as long as its rows do, and leaves its summary behind if a charge stands on it."""
    old = {each for each in snapshots.described(home.private, folder) if each.time < oldest}
    if expired := old and old - set(snapshots.copies(home.private, folder)):
        pinned = {(period, charge.snapshot) for period, charge in summaries.standing(home, dataset).items()}
        for snapshot in expired:
            if (snapshot.period, snapshot.sha256) in pinned:
                summaries.keep(home.private, dataset, snapshot)
            snapshots.delete_facts(home.private, snapshot)


def _timestamp(stamp: str) -> float:
    return datetime.strptime(stamp, REPORT_TIME).replace(tzinfo=UTC).timestamp()
