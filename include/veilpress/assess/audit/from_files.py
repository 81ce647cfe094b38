"""The checks that start from a file: two exports that differ in one unit must look alike, unless one is refused whole.

Each hostile unit is read by the real reader and asked the requests of one recorded run. Those that are accepted then
go through the real commands together, as one unit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from veilpress.assess.audit.auditing import sensitivity_check, units_for, unless
from veilpress.assess.audit.commands import Main, Observed, observe
from veilpress.assess.audit.extracts import HostileUnit, MadeUpExtract
from veilpress.assess.audit.file_formats import CSV, FileFormat
from veilpress.assess.audit.findings import Check
from veilpress.assess.audit.replaying import Pair
from veilpress.assess.series import as_first_release
from veilpress.assess.transcript import Transcript, repeat, transcribe
from veilpress.engines.memory import MemoryEngine
from veilpress.errors import ExtractError, VeilpressError
from veilpress.home import Home
from veilpress.ingest.reading import read_extract
from veilpress.measure.rows import UNIT, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.silence import muted
from veilpress.pipeline.kinds import measured_kind
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period
from veilpress.spec.products.query import QuerySpec

_LEAST_UNITS = 600
"""Enough for a planner to ask its usual rounds."""


def file_checks(spec: Spec, product: str, period: Period, formats: Sequence[FileFormat], main: Main) -> Iterator[Check]:
    if not formats:
        return
    with TemporaryDirectory(prefix="veilpress-audit-") as folder:
        try:
            audit = _FileAudit(spec.at(period), product, period, Path(folder), main)
            for format in formats:
                yield from audit.checks(format)
        except VeilpressError as error:
            yield Check("From files", False, f"The ordinary units alone could not be measured: {error}")


@dataclass
class _Findings:
    pairs: list[Pair] = field(default_factory=list)
    accepted: list[HostileUnit] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    alike: list[str] = field(default_factory=list)


class _FileAudit:
    def __init__(self, spec: Spec, product: str, period: Period, folder: Path, main: Main) -> None:
        self._product, self._period, self._folder, self._main = product, period, folder, main
        self._extract = MadeUpExtract(spec, product, units_for(spec, product, _LEAST_UNITS))
        self._spec_path = self._extract.write_spec(folder)
        plain, settings = load_spec(self._spec_path), spec.products[product]
        self._query = settings if isinstance(settings, QuerySpec) else None
        self._spec = plain.changed(products={product: settings}) if self._query else plain
        self._home = Home.from_environment({"VEILPRESS_HOME": str(folder / "home")})
        self._kind = measured_kind(self._spec, product, period)
        others, keys = self._read(CSV), (SamplingKey(number.to_bytes(8)) for number in count())
        # Every run has the same sample. It takes the next row, or a hostile unit of one row might never count.
        self._key = next(key for key in keys if key.in_sample(self._kind.product.sample, 1, len(others))[0])
        self._recorded = transcribe(self._kind, self._engine(others))  # The only real draws.

    def checks(self, format: FileFormat) -> Iterator[Check]:
        found, hostile = _Findings(), self._extract.hostile(format)
        self._compare_totals(format, hostile, found)
        if found.accepted:
            self._compare_commands(format, found)
        moved, refused = sensitivity_check(found.pairs), len(hostile) - len(found.accepted)
        summary = f"{moved.found} Of {len(hostile)} hostile units, {refused} had the whole extract refused."
        totals = unless(f"Totals from {format.name}", found.failed, summary)
        yield replace(totals, passed=totals.passed and moved.passed)
        alike = (
            f"Output, errors, exit codes and the mirror's shape were the same with {', and with '.join(found.alike)}."
        )
        yield unless(
            f"Commands on {format.name}", found.shown if found.accepted else ["No extract was accepted"], alike
        )

    def _compare_totals(self, format: FileFormat, hostile: Sequence[HostileUnit], found: _Findings) -> None:
        others = self._read(format)
        without = self._answered(others)
        for unit in hostile:
            try:
                beside = self._answered(_new_units_last(self._read(format, unit), others))
            except ExtractError:
                continue
            except VeilpressError as error:
                found.failed.append(f"With {unit.what}, it fails: {str(error).rstrip('.')}")
            else:
                found.accepted.append(unit)
                found.pairs.append(Pair(unit.what, without, beside))

    def _compare_commands(self, format: FileFormat, found: _Findings) -> None:
        without = self._observe(format, None, None)
        if any(without.exit_codes) or not without.transcripts:
            found.shown.append(f"The commands fail on ordinary units: {' '.join(without.stderr[0].split())[-300:]}")
            return
        first = found.accepted[0]
        rows = [row for each in found.accepted if not each.has_own_id and each.place != "spread" for row in each.rows]
        together = first if self._spec.unit == "row" else HostileUnit("a unit with every oddity", rows)
        beside = self._observe(format, together, together)
        if beside.exit_codes[0] == ExtractError.exit_code:
            together, beside = first, self._observe(format, first, first)
        histories = {together.what: beside}
        if self._query:
            histories["a unit that only the second export has"] = self._observe(format, None, first)
        for what, seen in histories.items():
            if differences := without.differences(seen):
                found.shown.append(f"With {what}, there is a difference in {' and '.join(differences)}")
            else:
                found.alike.append(what)
                found.pairs.append(Pair(what, without.transcripts[0], seen.transcripts[0]))

    def _observe(self, format: FileFormat, first: HostileUnit | None, second: HostileUnit | None) -> Observed:
        """A release of the first export, or a query that is asked of the first and again of the second."""

        def commands() -> Iterator[list[str]]:
            given = [str(self._spec_path), "--period", str(self._period), "--input", str(self._written(format, first))]
            if (query := self._query) is None:
                yield ["release", *given]
                return
            cost = ["--epsilon", str(query.epsilon)] if query.epsilon else ["--rho", str(query.cost.rho)]
            yield (asking := ["query", *given, *cost, "--", query.sql])
            self._written(format, second)
            yield asking

        return observe(self._main, commands(), self._recorded, self._key)

    def _written(self, format: FileFormat, unit: HostileUnit | None) -> Path:
        self._extract.write(path := self._folder / f"extract{format.suffix}", format, unit)
        return path

    def _read(self, format: FileFormat, unit: HostileUnit | None = None) -> pa.Table:
        path = str(self._written(format, unit))
        with TemporaryDirectory(dir=self._folder) as scratch, muted():  # What reading says is compared in the commands.
            return pq.read_table(read_extract(self._spec, self._period, path, Path(scratch), self._home).rows)

    def _answered(self, rows: pa.Table) -> Transcript:
        return repeat(self._recorded, self._kind.cost(), self._engine(rows))

    def _engine(self, rows: pa.Table) -> MemoryEngine:
        settings, layout = self._kind.product, Layout.of(self._spec, self._product)
        return MemoryEngine(as_first_release(settings, rows), layout, settings.sample, self._key)


def _new_units_last(rows: pa.Table, others: pa.Table) -> pa.Table:
    """Rows are sampled by position, so the other units must keep theirs for two samples to be compared."""
    if UNIT not in rows.column_names:
        return rows
    known = pc.is_in(rows[UNIT].cast(pa.string()), others[UNIT].cast(pa.string()).combine_chunks())
    return pa.concat_tables([rows.filter(known), rows.filter(pc.invert(known))])
