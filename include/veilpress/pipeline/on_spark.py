"""Where the steps differ for a spec that says `engine: spark`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from veilpress import cluster
from veilpress.errors import VeilpressError
from veilpress.ingest import on_spark as reading
from veilpress.ingest import parts
from veilpress.ingest.extract import Extract
from veilpress.pipeline.run import Run
from veilpress.progress import step
from veilpress.spec.periods import Period
from veilpress.validate import on_spark as expectations
from veilpress.validate import worker


def check(run: Run) -> None:
    if run.spec.engine == "spark":
        with step("Looking for Spark's executors"):
            cluster.check_cluster(run.home.places["private"])


def reads(run: Run) -> bool:
    """Whether executors read the extract. A product that hands on rows needs them in one file, on the driver."""
    spec = run.spec
    return (
        spec.engine == "spark"
        and reading.can_read(spec, run.input)
        and not any(run.producer(product).needs_one_file for product in spec.products)
    )


def read(run: Run, period: Period | None, scratch: Path, folder: str) -> Extract:
    try:
        return reading.read_extract(run.spec, period, run.input, scratch, run.home, folder)
    except BaseException:
        with suppress(VeilpressError):  # A later sweep catches up, and the first failure is the one to report.
            parts.delete(run.home.private, folder)
        raise


def validator(run: Run, snapshot: Path) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """Great Expectations, where the rows are."""
    listing = parts.PartListing.read(snapshot)
    return partial(expectations.ask, listing, run.home.places["private"]) if listing else worker.ask
