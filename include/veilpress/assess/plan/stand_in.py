"""The rows that a plan is tried on. Only `real_extract` may read the real ones, and it tells the ledger first."""

import filecmp
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.assess.plan.simulation import MIDDLING, Simulation, SimulationSize
from veilpress.errors import UsageError
from veilpress.home import Home
from veilpress.ingest import needs, origins
from veilpress.ingest.reading import read_extract
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.products.tables import TablesSpec

_YEAR = "[12][0-9][0-9][0-9]"
_ANY_PERIOD = {"year": _YEAR, "quarter": f"{_YEAR}Q[1-4]", "month": f"{_YEAR}-[01][0-9]"}


@dataclass(frozen=True)
class StandIn:
    snapshot: pa.Table
    origin: Literal["simulated", "file", "extract"]
    description: str
    simulation: Simulation | None = None
    """Where the rows are simulated: what makes those of the other scenarios."""


def simulated(spec: Spec, products: Sequence[TablesSpec], units: int | None, rows: int | None) -> StandIn:
    size = SimulationSize.of(spec, products, units, rows)
    simulation = Simulation(spec, products, size)
    guess = " (a guess: give --units and --rows)" if size.guessed else ""
    description = f"{size.rows:,} simulated rows of {size.units:,} units{guess}"
    return StandIn(simulation.snapshot(MIDDLING), "simulated", description, simulation)


def from_file(home: Home, spec: Spec, period: Period | None, file: str, charged: Collection[str]) -> StandIn:
    """`charged` are the fingerprints that the ledger knows."""
    way_out = "To plan on it, add --real-extract and --period. The ledger records that as outside the promise."
    periods = [period, *(needs.linked(spec).other_periods(period) if period else ())]
    if any(_is_source(home, spec, origins.location(spec.source, each, file)) for each in periods):
        raise UsageError(f"{file} is the spec's own source, or a copy of it, and no stand-in. {way_out}")
    if spec.source.period_column and period is None:
        raise UsageError(f'The rows have their period in "{spec.source.period_column}". Choose one with --period.')
    # The stand-in becomes the source, so that a period which it lacks is never taken from the real one.
    keys = {"path": file, "query": None, "connection": spec.source.connection if spec.source.path else None}
    snapshot, fingerprints = _read(home, spec.changed(source=spec.source.model_copy(update=keys)), period, None)
    if fingerprints.intersection(charged):
        raise UsageError(f"{file} holds rows that a release was charged for, and is no stand-in. {way_out}")
    return StandIn(snapshot, "file", f"the stand-in {file}")


def real_extract(home: Home, spec: Spec, period: Period, file: str | None) -> StandIn:
    what = f"A plan was tried on the real extract of {period}."
    home.ledger.record_note(spec.budget.account, spec.name, what, {"command": "plan", "period": str(period)})
    return StandIn(_read(home, spec, period, file)[0], "extract", f"the real extract of {period}")


def _read(home: Home, spec: Spec, period: Period | None, file: str | None) -> tuple[pa.Table, set[str]]:
    with scratch_folder() as scratch:
        extract = read_extract(spec, period, file, scratch, home)
        others = (each["fingerprint"] for each in extract.profile.get("linked_periods", {}).values())
        return pq.read_table(extract.rows), {extract.fingerprint, *others}


def _is_source(home: Home, spec: Spec, where: str) -> bool:
    """Whether any of these files is one of the source's, of any period. On disk, a link or a copy counts too."""
    path, in_bucket = spec.source.path, where.startswith("s3://")
    if path is None or path.startswith("s3://") != in_bucket:
        return False
    pattern = path.replace("{period}", _ANY_PERIOD[spec.period])
    patterns = (pattern, f"{pattern.rstrip('/')}/**")
    own = {file.name for each in patterns for file in origins.find(each, spec.source, home)}
    given = {file.name for file in origins.find(where, spec.source, home)}
    if in_bucket:
        return bool(own & given)
    return any(filecmp.cmp(one, other, shallow=False) for one in given for other in own)
