"""The rows that a plan is tried on. Only `real_extract` may read the real ones, and it tells the ledger first."""

import filecmp
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.assess.plan.simulation import MIDDLING, Simulation, SimulationSize
from veilpress.errors import ExtractMissingError, UsageError
from veilpress.home import Home
from veilpress.ingest import needs, origins
from veilpress.ingest.reading import extract_exists, read_extract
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
    later: Callable[[Period], pa.Table | None] = field(default=lambda _: None)
    """The rows of a later period from the same place, if it has any."""


def simulated(spec: Spec, products: Sequence[TablesSpec], units: int | None, rows: int | None) -> StandIn:
    size = SimulationSize.of(spec, products, units, rows)
    simulation = Simulation(spec, products, size)
    guess = " (a guess: give --units and --rows)" if size.guessed else ""
    description = f"{size.rows:,} simulated rows of {size.units:,} units{guess}"
    return StandIn(simulation.snapshot(MIDDLING), "simulated", description, simulation)


def from_file(home: Home, spec: Spec, period: Period | None, file: str, charged: Collection[str]) -> StandIn:
    """`charged` are the fingerprints that the ledger knows."""
    way_out = "To plan on it, add --real-extract and --period. The ledger records that as outside the promise."
    # The stand-in becomes the source, so that a period which it lacks is never taken from the real one.
    keys = {"path": file, "query": None, "connection": spec.source.connection if spec.source.path else None}
    standing_in = spec.changed(source=spec.source.model_copy(update=keys))

    def read(period: Period | None) -> pa.Table:
        periods = [period, *(needs.linked(spec).other_periods(period) if period else ())]
        if any(_is_source(home, spec, origins.location(spec.source, each, file)) for each in periods):
            raise UsageError(f"{file} is the spec's own source, or a copy of it, and no stand-in. {way_out}")
        if spec.source.period_column and period is None:
            raise UsageError(f'The rows have their period in "{spec.source.period_column}". Choose one with --period.')
        snapshot, fingerprints = _read(home, standing_in, period, None)
        if fingerprints.intersection(charged):
            raise UsageError(f"{file} holds rows that a release was charged for, and is no stand-in. {way_out}")
        return snapshot

    return StandIn(read(period), "file", f"the stand-in {file}", later=partial(_if_there, home, spec, file, read))


def real_extract(home: Home, spec: Spec, period: Period, file: str | None) -> StandIn:
    def read(period: Period) -> pa.Table:
        what = f"A plan was tried on the real extract of {period}."
        home.ledger.record_note(spec.budget.account, spec.name, what, {"command": "plan", "period": str(period)})
        return _read(home, spec, period, file)[0]

    later = partial(_if_there, home, spec, file, read)
    return StandIn(read(period), "extract", f"the real extract of {period}", later=later)


def _if_there(
    home: Home, spec: Spec, file: str | None, read: Callable[[Period], pa.Table], period: Period
) -> pa.Table | None:
    """A place that does not depend on the period has the first one alone."""
    by_period = spec.source.period_column or re.search(
        "{period}|:period", file or spec.source.path or spec.source.query or ""
    )
    if not by_period or not extract_exists(spec.at(period), period, file, home):
        return None
    try:
        return read(period)
    except ExtractMissingError:  # A linked column needs the period after.
        return None


def _read(home: Home, spec: Spec, period: Period | None, file: str | None) -> tuple[pa.Table, set[str]]:
    with scratch_folder() as scratch:
        extract = read_extract(spec.at(period) if period else spec, period, file, scratch, home)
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
