"""What the workbook and the long CSV file add to the first and the last of a run of releases."""

import argparse
import resource
import time
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from benchmarks.targets import markdown
from veilpress.charge.cost import Cost
from veilpress.charge.request import ChargeRequest
from veilpress.formats.documents import sha256
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.columns import self_contained
from veilpress.publish.frozen import freeze
from veilpress.publish.open_data.long_files import long_csv_path
from veilpress.publish.releasing import publish_release, renew
from veilpress.publish.result import Figure, Result, Table
from veilpress.publish.workbook.book import workbook
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

FIRST = Period.parse("2010Q1")
PRODUCT = {"kind": "tables", "cost": {"rho": 0.001}, "tables": {"pay": {"by": [], "statistics": ["units"]}}}
SPEC = Spec.model_validate(
    {
        "version": 1,
        "name": "payroll",
        "period": "quarter",
        "source": {"path": "unused.csv"},
        "columns": {"employer": {"role": "unit"}},
        "budget": {"account": "employers", "caps": [{"epsilon": 10, "delta": 1e-6}]},
        "products": {"pay": PRODUCT},
    }
)


def quartiles(rows: int) -> Table:
    """Made-up figures in the shape of the payroll table: three quartiles, with intervals, changes and flags."""
    generator, names = np.random.default_rng(0), ("p25", "p50", "p75")
    keys = {"occupation": np.arange(rows) // 48, "region": np.arange(rows) % 48}
    columns = {name: pa.array(codes).cast(pa.string()) for name, codes in keys.items()}
    for name in (name + end for end in ("", "_change") for name in names):
        columns |= {name + end: 10.0 * generator.integers(2_000, 20_000, rows) for end in ("", "_low", "_high")}
    columns |= {f"{name}_flag": generator.choice(["", "rough"], rows, p=[0.9, 0.1]) for name in names}
    labels = {"occupation": {str(code): f"Occupation {code}" for code in range(rows // 48 + 1)}}
    figures = {name: Figure(name, "quantile", decimals=0) for name in names}
    return Table("pay", pa.table(columns), tuple(keys), labels=labels, figures=figures)


def cpu(action: Callable[..., object], *arguments: object) -> str:
    start = time.process_time()
    action(*arguments)
    return f"{time.process_time() - start:.2f} s"


def costs(folder: Path, quarters: int, table: Table) -> list[list[str]]:
    home, rows = Home.from_environment({"VEILPRESS_HOME": str(folder)}), []
    initialise(home)
    home.secret("fingerprint")
    for number in range(quarters):
        release = ReleaseId("payroll", "pay", FIRST.shifted(number))
        digest = sha256(release.path.encode())
        home.ledger.charge(ChargeRequest(release, "tables", SPEC.budget, Cost(Fraction(1, 1000)), *[digest] * 3))
        freeze(home.private, SPEC, release, "public", Result("", {}, (table,)))
        publishing = cpu(publish_release, home, release)
        if number in (0, quarters - 1):
            book = cpu(workbook, SPEC, release, "Pay", Result("", {}, (self_contained(table, release.period),)))
            size = len(home.public.get(long_csv_path("payroll", "pay", "pay")) or b"") / 1e6
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            rows.append([str(number + 1), book, publishing, cpu(renew, home), f"{size:.1f} MB", f"{peak:.1f} GB"])
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quarters", type=int, default=12)
    parser.add_argument("--rows", type=int, default=5_000)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        header = ["Quarter", "Workbook", "Publishing", "Renewing", "Long file", "Peak memory"]
        print(markdown(header, costs(Path(scratch), options.quarters, quartiles(options.rows))))
