"""The way in. No exception leaves this module with a library's message in it or behind it."""

import os
import traceback
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.errors import ExtractError, ExtractMissingError, UnavailableError, UsageError, VeilpressError
from veilpress.home import Home
from veilpress.ingest import doubts, files, hashing, needs, origins, twins, writing
from veilpress.ingest.cleaning import Cleaner
from veilpress.ingest.extract import Extract
from veilpress.ingest.linking import Linker
from veilpress.ingest.profile import CleaningCounts
from veilpress.ingest.refusal import report_key
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.tabular.batch import Batch
from veilpress.tabular.refusal import Refusal

T = TypeVar("T")


def read_extract(
    spec: Spec,
    period: Period | None,
    input: str | None,
    scratch: Path,
    home: Home,
    products: Collection[str] | None = None,
) -> Extract:
    """Clean a period's rows into a snapshot in `scratch`. With no period, the rows of all periods.

    With `products`, other periods are read only as far as those need them.
    """
    path, linked = scratch / "snapshot.parquet", needs.linked(spec, products)

    def batches_of(period: Period | None, input: str | None, tally: CleaningCounts) -> Generator[Batch, None, None]:
        return _batches(spec, period, input, needs.headers(spec), tally, scratch, home)

    def read_linked() -> Extract:
        if period is None:
            raise UsageError(f'"{next(iter(linked.links))}" is made from the rows of a period. Give a --period.')
        key = home.secret("fingerprint")
        linker = Linker(spec, linked, period, key, batches_of, adds_leavers=needs.adds_leavers(spec, products))
        _settle(spec, period, input, tally := linker.write(input, path))
        return Extract(path, linker.fingerprint(), tally.profile(spec) | linker.profile())

    def read() -> Extract:
        key = home.secret("fingerprint")
        cleaner = Cleaner(spec, period, key)
        tally = cleaner.tally
        with closing(batches_of(period, input, tally)) as batches:
            writing.write((rows for rows in map(cleaner.clean, batches) if rows is not None), path)
        extract = conclude(spec, period, input, tally, key, path)
        if twins.are_possible(spec, tally):
            with pq.ParquetFile(path) as snapshot:
                twins.refuse(spec, [snapshot])
        return extract

    return discreetly(read_linked if linked else read, spec, period, home)


def extract_exists(spec: Spec, period: Period, input: str | None, home: Home) -> bool:
    """Whether the extract has come. It lists files, and reads only as far as the period's first row."""
    source = spec.source
    if source.period_column is None and (input or source.path):
        return bool(origins.find(origins.location(source, period, input), source, home))

    def look() -> bool:
        cleaner, wanted = Cleaner(spec, period, b""), needs.period_headers(spec) or needs.headers(spec)
        with (
            scratch_folder() as scratch,
            closing(_batches(spec, period, input, wanted, CleaningCounts(), scratch, home)) as batches,
        ):
            return any(map(cleaner.in_period, batches))

    try:
        return discreetly(look, spec, period, home)
    except ExtractMissingError:
        return False


def conclude(
    spec: Spec, period: Period | None, input: str | None, tally: CleaningCounts, key: bytes, rows: Path
) -> Extract:
    """What needs the whole extract, once all its parts are cleaned and joined in `rows`."""
    _settle(spec, period, input, tally)
    if spec.source.drop_duplicates:
        tally.rows["duplicates"] = writing.drop_duplicates(rows)
    return Extract(rows, hashing.fingerprint(key, tally.hash, tally.rows["kept"]), tally.profile(spec))


def _settle(spec: Spec, period: Period | None, input: str | None, tally: CleaningCounts) -> None:
    doubts.settle(spec, tally.signs)
    if not tally.rows["kept"]:
        raise _nothing_kept(spec, period, input, tally)


def _batches(
    spec: Spec,
    period: Period | None,
    input: str | None,
    wanted: list[str],
    tally: CleaningCounts,
    scratch: Path,
    home: Home,
) -> Generator[Batch, None, None]:
    source = spec.source
    if not input and source.query and source.connection:
        from veilpress.ingest import database

        yield from database.read(origins.connection(source.connection, home), wanted, source, period)
        return
    where = origins.location(source, period, input)
    found = origins.find(where, source, home)
    if not found:
        raise ExtractMissingError(f"There is no extract at {where}. Put it there, or name another with --input.")
    for file in found:
        yield from files.read(file, wanted, source, tally, scratch)


def _nothing_kept(spec: Spec, period: Period | None, input: str | None, tally: CleaningCounts) -> Exception:
    source, rows = spec.source, tally.rows
    where = origins.location(source, period, input) if input or source.path else "The result of source.query"
    if rows["no_unit"]:
        return Refusal(f'{where} has no row with a unit in "{spec.unit_name}". Check that this is the right column.')
    if rows["no_answer"]:
        return Refusal(
            f"{where} has no row that meets source.where, and has cells that it cannot read as numbers, dates, or true "
            "or false. Check source.decimal and source.date_format, or name the extract's own words in the condition."
        )
    if rows["filtered"]:
        return Refusal(f"{where} has no row that meets source.where. Check the condition.")
    if rows["other_periods"]:
        return ExtractMissingError(f'{where} has no rows of {period} in "{source.period_column}". Check the period.')
    if rows["no_period"]:
        return Refusal(
            f'No row of {where} has a {spec.period} or a date in "{source.period_column}". Check source.period_column '
            "and source.date_format."
        )
    if rows["malformed"]:
        cause = f"No line of {where} has as many cells as its header. {tally.malformed_advice}"
        return Refusal(cause, "\n".join(tally.examples[""]))
    if source.query and not input:
        return ExtractMissingError(f"{where} has no rows. Check the period.")
    return Refusal(f"{where} is empty: it has a header and no rows. Export it again.")


def discreetly(work: Callable[[], T], spec: Spec, period: Period | None, home: Home) -> T:
    """Errors are raised afresh outside their handlers, so that nothing is chained to them."""
    kind: type[VeilpressError]
    try:
        return work()
    except VeilpressError as error:
        kind, cause, detail = type(error), str(error), ""
    except Refusal as refusal:
        kind, cause, detail = ExtractError, refusal.cause, refusal.detail
    except (OSError, MemoryError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
        kind, cause, detail = UnavailableError, f"Reading the extract broke off ({reason}). Nothing was charged.", ""
    except (pa.ArrowException, UnicodeError):
        kind, detail = ExtractError, traceback.format_exc()
        cause = "A column has a type or bytes that cannot be read as text, numbers or dates. Export it as text."
    except Exception as error:
        kind, detail = VeilpressError, traceback.format_exc()
        cause = f"A fault in Veilpress ({type(error).__name__}) stopped the reading. Please report it."
    if detail:
        key = report_key(spec.name, period, "txt")
        home.private.put(key, f"{cause}\n\n{detail}\n".encode(errors="replace"))
        cause += f" Details are in {home.private.url(key)}"
    raise kind(cause)
