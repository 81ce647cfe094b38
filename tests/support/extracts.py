"""Small specs and extracts, read as the pipeline reads them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from veilpress.errors import ExtractError
from veilpress.home import Home
from veilpress.ingest.extract import Extract
from veilpress.ingest.reading import read_extract
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

JOB = {"role": "dimension", "codes": ["01", "02", "Bäcker"]}
PAY = {"role": "measure", "bounds": [0, 100000]}
COLUMNS = {"employer": {"role": "unit"}, "job": JOB, "pay": PAY}
CLEAN = "employer,job,pay\n7,01,1234.5\n8,02,52000\n7,Bäcker,-3.25\n"
ROWS = [(7, "01", 1234.5), (8, "02", 52000.0), (7, "Bäcker", -3.25)]
TABLE = pa.table(dict(zip(COLUMNS, zip(*ROWS, strict=True), strict=True)))


@dataclass
class Reading:
    spec: Spec
    extract: Extract

    def __getitem__(self, name):
        """A column of the snapshot, with real codes."""
        values = pq.read_table(self.extract.rows)[name].to_pylist()
        if name not in self.spec.code_lists:
            return values
        return [None if place is None else self.spec.code_lists[name].codes[place] for place in values]

    @property
    def rows(self):
        return list(zip(*(self[name] for name in pq.read_schema(self.extract.rows).names), strict=True))

    @property
    def profile(self):
        return self.extract.profile


class ExtractFolder:
    def __init__(self, folder):
        self.folder, self.home = folder, Home.from_environment()

    def write_spec(self, columns=COLUMNS, source=None, **keys):
        """Without a column for the unit, each row is one."""
        by = [name for name, column in columns.items() if column["role"] == "dimension"][:1]
        tables = {"counts": {"by": by, "statistics": ["units"]}}
        source = source or {}
        document = {
            "version": 1,
            "name": "wages",
            "period": "quarter",
            "source": source if "query" in source else {"path": "extract"} | source,
            "columns": columns,
            "budget": {"account": "employers", "caps": [{"epsilon": 4, "delta": 1e-6}]},
            "products": {"pay": {"kind": "tables", "cost": {"rho": 0.01}, "tables": tables}},
        }
        if not any(column["role"] == "unit" for column in columns.values()):
            document["unit"] = "row"
        path = self.folder / "spec.yaml"
        path.write_text(yaml.safe_dump(document | keys, sort_keys=False), encoding="utf-8")
        return path

    def spec(self, *arguments, **keys):
        return load_spec(self.write_spec(*arguments, **keys))

    def write(self, content, name="extract"):
        """Text as UTF-8, bytes as they are, and a table or a mapping of columns as Parquet."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            pq.write_table(pa.table(content), path)
        return path

    def read(self, content=None, columns=COLUMNS, source=None, at="2024Q1", **keys):
        if content is not None:
            self.write(content)
        period = Period.parse(at)
        spec = self.spec(columns, source, period=period.frequency, **keys).at(period)
        return Reading(spec, read_extract(spec, period, None, Path(tempfile.mkdtemp(dir=self.folder)), self.home))

    def column(self, cells, column, source=None, **keys):
        """What becomes of one column's cells."""
        return self.read({"x": cells}, {"x": column}, source, **keys)["x"]

    def refusal(self, *arguments, **keys):
        with pytest.raises(ExtractError) as caught:
            self.read(*arguments, **keys)
        assert caught.value.__context__ is None
        return str(caught.value)


@pytest.fixture
def extract_folder(tmp_path, _own_home):
    return ExtractFolder(tmp_path)
