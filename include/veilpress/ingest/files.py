"""One file of an extract, read into batches as the spec's `source` says."""

from collections.abc import Generator, Sequence
from pathlib import Path

from veilpress.ingest.profile import CleaningCounts
from veilpress.spec.source import Source
from veilpress.tabular import opening
from veilpress.tabular.batch import Batch
from veilpress.tabular.malformed import Malformed
from veilpress.tabular.request import Request


def read(
    path: Path,
    name: str,
    shown: str,
    wanted: Sequence[str],
    source: Source,
    tally: CleaningCounts,
    scratch: Path,
    row_groups: Sequence[int] | None = None,
) -> Generator[Batch, None, None]:
    """`name` is for the private report, and `shown` for messages."""
    malformed = Malformed()
    for batch in opening.read(path, shown, Request(wanted, source.dialect), malformed, scratch, row_groups):
        yield batch.within(name)
    tally.rows["malformed"] += malformed.faults.total()
    tally.malformed.update(malformed.faults)
    tally.examples[""].update(malformed.examples)
