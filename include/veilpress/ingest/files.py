"""One file of an extract, read into batches as the spec's `source` says."""

from collections.abc import Generator, Sequence
from pathlib import Path

from veilpress.ingest.origins import File
from veilpress.ingest.profile import CleaningCounts
from veilpress.spec.source import Source
from veilpress.tabular import opening
from veilpress.tabular.batch import Batch
from veilpress.tabular.malformed import Malformed
from veilpress.tabular.refusal import named_in_report


def read(
    file: File,
    wanted: Sequence[str],
    source: Source,
    tally: CleaningCounts,
    scratch: Path,
    row_groups: Sequence[int] | None = None,
) -> Generator[Batch, None, None]:
    """`row_groups` are those to read, if it is a Parquet file."""
    malformed, request = Malformed(), file.partition.request(wanted, source.dialect, file.shown)
    with named_in_report(None if file.shown == file.name else file.name), file.open() as path:
        for batch in opening.read(path, file.shown, request, malformed, scratch, row_groups):
            yield file.partition.completed(batch, wanted, file.shown).within(file.name)
    tally.rows["malformed"] += malformed.faults.total()
    tally.malformed.update(malformed.faults)
    tally.examples[""].update(malformed.examples)
