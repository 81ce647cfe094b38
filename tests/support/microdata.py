"""Small microdata problems, and the textbook definitions written as slowly and plainly as possible."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from veilpress.ingest.reading import read_extract
from veilpress.pipeline.run import Run
from veilpress.products.microdata.kind import Microdata
from veilpress.spec.loading import load_spec

TOWNS = [f"t{number}" for number in range(8)]
ILLNESSES = ["flu", "gout", "asthma", "ulcer"]
PRODUCT = {"kind": "microdata", "recipient": "university", "quasi_identifiers": ["town", "age"], "k": 3}


def stays(seed=0, rows=240, patients=None):
    rng = np.random.default_rng(seed)
    patient = np.arange(rows) if patients is None else rng.integers(0, patients, rows)
    return {
        "patient": [f"id{number:05}" for number in patient],
        "town": rng.choice(TOWNS, rows)[patient].tolist(),
        "age": (rng.integers(20, 60, rows)[patient] + rng.integers(0, 2, rows)).tolist(),
        "illness": rng.choice(ILLNESSES, rows, p=[0.4, 0.3, 0.2, 0.1]).tolist(),
        "cost": rng.integers(1, 20, rows).tolist(),
        "note": [f"n{number}" for number in rng.permutation(rows)],
    }


class Clinic:
    """A spec and its extracts in a folder."""

    def __init__(self, folder, home):
        self.folder, self.home, self.path = folder, home, folder / "clinic.yaml"
        lines = [f"{town},d{number // 2},r{number // 4},*" for number, town in enumerate(TOWNS)]
        (folder / "towns.csv").write_text("\n".join(["town,district,region,all", *lines]))
        self.columns = {
            "patient": {"role": "unit"},
            "town": {"role": "dimension", "hierarchy": "towns.csv"},
            "age": {"role": "measure", "bounds": [0, 100]},
            "illness": {"role": "dimension", "codes": ILLNESSES},
            "cost": {"role": "measure", "bounds": [0, 100]},
            "note": {"role": "text"},
        }

    def write(self, rows, period="2024Q1", **product):
        has_unit = any(column["role"] == "unit" for column in self.columns.values())
        spec = {"version": 1, "name": "clinic", "period": "quarter", "source": {"path": "{period}.parquet"}}
        spec |= {"columns": self.columns, "products": {"study": PRODUCT | product}, "unit": None if has_unit else "row"}
        spec |= {"budget": {"account": "patients", "caps": [{"epsilon": 1, "delta": 1e-6}]}}
        self.path.write_text(yaml.safe_dump(spec, sort_keys=False))
        pq.write_table(pa.table(rows), self.folder / f"{period}.parquet")
        return self.path

    def kind(self, rows, period="2024Q1", revision=1, **product):
        """The product and its snapshot."""
        run = Run.of(self.home, load_spec(self.write(rows, period, **product)), period, revision)
        scratch = self.folder / f"scratch{len(list(self.folder.glob('scratch*')))}"
        scratch.mkdir()
        kind = Microdata(run.spec, run.release("study"), self.home)
        kind.check()
        return kind, read_extract(run.spec, run.period, None, scratch, self.home).rows

    def release(self, rows, period="2024Q1", revision=1, **product):
        """The rows that the recipient would get."""
        kind, snapshot = self.kind(rows, period, revision, **product)
        kind.vet(snapshot)
        return kind.anonymise(snapshot).tables[0].data.to_pylist()


def by(rows, key):
    found = defaultdict(list)
    for row in rows:
        found[key(row)].append(row)
    return list(found.values())


def is_diverse(values, needs):
    counts = sorted(Counter(values).values(), reverse=True)
    if len(counts) < needs.l:
        return False
    if needs.diversity == "entropy":  # exp(entropy) >= l, raised to the n-th power so that it is exact
        return len(values) ** len(values) >= needs.l ** len(values) * math.prod(count**count for count in counts)
    return needs.diversity == "distinct" or counts[0] < Fraction(str(needs.c)) * sum(counts[needs.l - 1 :])


def distance(values, everyone, ordered):
    own, whole = Counter(values), Counter(everyone)
    gaps = [Fraction(own[value], len(values)) - Fraction(whole[value], len(everyone)) for value in sorted(whole)]
    return sum(map(abs, accumulate(gaps))) / max(len(gaps) - 1, 1) if ordered else sum(map(abs, gaps)) / 2


def survivors(rows, needs, ordered=False):
    """Rows are (class, unit, sensitive value, anything else)."""

    def is_wide(group):
        once_a_unit = [value for _, value in {row[1:3] for row in group}]
        enough = len({row[1] for row in group}) >= needs.k
        return enough and is_diverse([row[2] for row in group], needs) and is_diverse(once_a_unit, needs)

    while True:
        groups = by(rows, lambda row: row[0])
        if needs.linked:
            trails = {own[0][1]: frozenset(row[0] for row in own) for own in by(rows, lambda row: row[1])}
            groups += by(rows, lambda row, trails=trails: trails[row[1]])
        failing = [group for group in groups if not is_wide(group)]
        if needs.t and not failing:
            everyone, t = [row[2] for row in rows], Fraction(str(needs.t))
            failing = [group for group in groups if distance([row[2] for row in group], everyone, ordered) > t]
        if not failing:
            return rows
        gone = {row[needs.linked] for group in failing for row in group}
        rows = [row for row in rows if row[needs.linked] not in gone]
