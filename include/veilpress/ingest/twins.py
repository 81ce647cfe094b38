"""Ids that differ only in their separators, such as 900 000 0001 and 9000000001.

Taken for two units, they would weaken one unit's protection. Whether they are one is for the spec's `spelling` to say,
so without it they refuse the extract.
"""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from veilpress.ingest import writing
from veilpress.ingest.cleaning import UNIT
from veilpress.ingest.profile import CleaningCounts
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.tabular.batch import ROWS
from veilpress.tabular.refusal import Refusal
from veilpress.text import units

_SCHEMA = pa.schema(dict.fromkeys(("id", "bare", "parted"), pa.string()))
# Numbers that are parted at different places, as 1-23 and 12-3 are, may well be two ids. So may two mail addresses.
_TWINS = """
    SELECT min(id), max(id) FROM (SELECT DISTINCT * FROM ids WHERE bare != '' AND NOT contains(id, '@')) GROUP BY bare
    HAVING count(*) > 1 AND (count(DISTINCT parted) < count(*) OR NOT bool_and(contains(parted, '-')))
    LIMIT 1
"""


def are_possible(spec: Spec, tally: CleaningCounts) -> bool:
    """Ids that all have their separators in the same places have no twins, and need no search."""
    return len(tally.signs.get(("id layout", spec.unit_name), ())) > 1


def refuse(spec: Spec, snapshot: Iterable[pq.ParquetFile]) -> None:
    """`snapshot` is its one file, or its parts."""
    refuse_among(spec, (batch.column(0) for file in snapshot for batch in file.iter_batches(ROWS, columns=[UNIT])))


def refuse_among(spec: Spec, ids: Iterable[pa.Array]) -> None:
    if pair := find(ids):
        raise Refusal(
            f'"{spec.unit_name}" has ids that differ only in separators such as spaces and hyphens. If they are one '
            f"unit, set columns.{spec.unit_name}.spelling to alphanumeric. If they are two, set it to usual.",
            f"For example: {pair[0]!r} and {pair[1]!r}",
        )


def find(ids: Iterable[pa.Array]) -> tuple[str, str] | None:
    """Two twins among ids in their usual spelling. The search spills to disk."""
    distinct = (pc.unique(each.cast(pa.string())).drop_null() for each in ids)
    batches = (pa.record_batch([each, units.alphanumeric(each), _parted(each)], _SCHEMA) for each in distinct)
    with scratch_folder() as spill, writing.database(spill) as database:
        database.register("ids", pa.RecordBatchReader.from_batches(_SCHEMA, batches))
        pair: tuple[str, str] | None = database.execute(_TWINS).fetchone()
    return pair


def _parted(ids: pa.Array) -> pa.Array:
    """With a hyphen wherever separators stand between two digits, and no other separator."""
    for pattern, replacement in ((units.SEPARATORS, "-"), (r"-(\D|$)", r"\1"), (r"(^|\D)-", r"\1")):
        ids = pc.replace_substring_regex(ids, pattern, replacement)
    return ids
