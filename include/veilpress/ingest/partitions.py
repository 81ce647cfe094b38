"""What a table's folder says about one of its files, beyond what the file holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilpress.tabular.batch import Batch
from veilpress.tabular.headings import count_matches, positions
from veilpress.tabular.request import Dialect, Request

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, repr=False)
class Partition:
    values: Mapping[str, object] = field(default_factory=dict)
    """The columns that have one value throughout the file, which the file then need not hold."""
    schema: Mapping[str, str] | None = None
    """Each column of a Delta table, with its name in the files. An older file lacks those that were added later."""
    deleted: NDArray[np.int64] | None = None
    """The numbers of the rows that a deletion vector has deleted, from 1."""

    @classmethod
    def of_hive(cls, key: str) -> "Partition":
        """From folders such as `job=01/`."""
        pairs = (folder.partition("=") for folder in key.split("/")[:-1] if "=" in folder)
        return cls({unquote(name): "" if value == _HIVE_NULL else unquote(value) for name, _, value in pairs})

    def request(self, wanted: Sequence[str], dialect: Dialect, file: str) -> Request:
        stored = {name: each for name, (each, _) in self._sources(wanted, file).items()}
        return Request([name for name in wanted if name not in stored], dialect, list(dict.fromkeys(stored.values())))

    def completed(self, batch: Batch, wanted: Sequence[str], file: str) -> Batch:
        """With all the wanted columns, and without deleted rows."""
        if not (sources := self._sources(wanted, file)):
            return batch
        assert batch.lines is not None
        columns = {}
        for name in wanted:
            stored, value = sources.get(name, (name, None))
            is_stored = stored in batch.cells.schema.names
            columns[name] = batch.cells.column(stored) if is_stored else pa.repeat(value, len(batch.lines))
        kept = None if self.deleted is None else pa.array(~np.isin(batch.lines, self.deleted))
        batch = replace(batch, cells=pa.record_batch(columns))
        return batch if kept is None else batch.filter(kept)

    def _sources(self, wanted: Sequence[str], file: str) -> dict[str, tuple[str, object]]:
        """For each wanted column that the file may lack, its name there and its value if it does."""
        known = list(self.values if self.schema is None else self.schema)
        named = [name for name in wanted if self.schema is not None or count_matches(known, [name])]
        found = {name: known[place] for name, place in positions(known, named, file).items()}
        return {
            name: (name if self.schema is None else self.schema[each], self.values.get(each, ""))
            for name, each in found.items()
        }
