"""A first spec for an extract. It holds the names of the columns and guesses at their roles, and no value of a row."""

import json
import re
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from veilpress.errors import ExtractError, ExtractMissingError, UsageError
from veilpress.ingest import roles
from veilpress.ingest.roles import RoleGuess
from veilpress.spec.periods import MONTHS, Frequency, Period
from veilpress.spec.source import Source
from veilpress.tabular import opening
from veilpress.tabular.headings import is_value
from veilpress.tabular.malformed import Malformed
from veilpress.tabular.refusal import Refusal, SplitHeader, Undecodable
from veilpress.tabular.request import Request

_SAMPLE = 20_000
_PERIODS_IN_TEN_YEARS: dict[str, int] = {frequency: 120 // months for frequency, months in MONTHS.items()}

_TEMPLATE = """\
# A draft. Check each role, fill in the blanks, and delete the columns that no product needs: they are then never read.
#
# Codes and bounds are blank on purpose. They are published with every release, without noise, so a code or a maximum
# taken from the extract would give away the unit that it came from. Take them from public knowledge: an official
# classification, a legal limit, last year's published figures.
version: 1
name: {name}
period: {period}
{unit}source:
{source}

columns:
{columns}

validation:
  changes: refuse  # stop before the charge if an extract differs much from the period before

budget:
  account: units  # name it after the units, and share it among all datasets about them
  caps:
    - {{epsilon: 7, delta: 1.0e-6}}  # for the lifetime of the account; "veilpress plan" helps to choose

products:
  tables:
    kind: tables
    cost: {{share: 0.8, periods: {periods}}}  # ten years of releases; a fifth is left for revisions and queries
    min_units: 10
    tables:
      overview:
{table}
"""
_KEYS = {
    "unit": "{role: unit}  # what is protected: confirm this",
    "identifier": "{role: identifier}",
    "text": "{role: text}",
    "dimension": "{role: dimension, codes: }  # a list, or a CSV file",
    "measure": "{role: measure, bounds: }  # [lowest, highest]",
    "date": "{role: dimension, derive: {date: month}, codes: }  # or an input to an age or a length of stay",
}


@dataclass(frozen=True)
class SpecDraft:
    text: str
    warnings: list[str]


def draft(path: Path, encoding: str | None = None) -> SpecDraft:
    if not path.is_file():
        raise ExtractMissingError(f"There is no file at {path}.")
    try:
        source = Source(path=str(path.absolute()), encoding=encoding)
    except ValueError:
        raise UsageError(f'"{encoding}" is no encoding. Usual ones are windows-1252, shift-jis and cp949.') from None
    try:
        source, sample = _sample(path, source)
        guesses = [roles.guess(name, sample.column(name)) for name in sample.schema.names]
    except Undecodable:
        cause = f"{path} is not in {encoding or 'UTF-8'}. Give its --encoding: windows-1252, shift-jis, cp949, ..."
    except Refusal as refusal:
        cause = refusal.cause
    else:
        return _written(path, source, guesses)
    raise ExtractError(cause)


def _sample(path: Path, source: Source) -> tuple[Source, pa.RecordBatch]:
    """The first rows under their headings, and the source as it had to be read."""
    malformed = Malformed()
    try:
        with closing(opening.read(path, str(path), Request((), source.dialect, others=True), malformed)) as batches:
            cells = next((batch.cells for batch in batches if len(batch.cells)), None)
    except SplitHeader:
        return _sample(path, source.model_copy(update={"header_rows": 2}))
    if cells is None and not source.trailing_delimiter and malformed.faults.keys() & {"trailing", "trailing_header"}:
        return _sample(path, source.model_copy(update={"trailing_delimiter": True}))
    if cells is None:
        raise Refusal(f"{path} has no row with as many cells as its header. Export it again.")
    places = {name: at for at, name in enumerate(cells.schema.names) if not pa.types.is_nested(cells.column(at).type)}
    named = [at for name, at in places.items() if name.strip()]
    if not named or any(map(is_value, places)):
        raise Refusal(f"{path} seems to have no header. Add a line that names its columns.")
    return source, cells.select(named)[:_SAMPLE]


def _written(path: Path, source: Source, guesses: list[RoleGuess]) -> SpecDraft:
    unit = roles.likely_unit(guesses)
    period = next((each for each in guesses if each.period), None)
    warnings = [
        f'"{each.name}" looks like {each.direct}, a direct identifier. '
        + ("It is drafted as the unit, and is never published." if each is unit else _advice(each))
        for each in guesses
        if each.direct
    ]
    warnings += [
        f'"{each.name}" looks like free text, which may name people.' for each in guesses if each.role == "text"
    ]
    warnings += [
        f'"{each.name}" is drafted as a dimension, and may single somebody out. Group it, or delete it from the draft.'
        for each in guesses
        if each.is_fine
    ]
    if unit is None:
        warnings.append('No column seems to name the unit. Give one "role: unit", or write "unit: row".')
    else:
        unit.role = "unit"
    by = [each.name for each in guesses if each.role == "dimension" and not each.is_fine][:1]
    measure = [each.name for each in guesses if each.role == "measure"][:1]
    table = [f"by: [{', '.join(map(_quoted, by))}]", *(f"measure: {_quoted(name)}" for name in measure)]
    table.append(f"statistics: [units{', p50' * len(measure)}]")
    frequency = period.period if period else _frequency_of_name(path)
    where = source.path
    if frequency and not period:
        where = str(path.absolute().with_name("{period}" + "".join(path.suffixes)))
    keys = {"path": where, "encoding": source.encoding, "period_column": period and period.name}
    name = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", path.name.lower().partition(".")[0]))[:63].strip("_")
    text = _TEMPLATE.format(
        name=name if len(name) > 2 else "dataset",
        period=frequency or "quarter  # or month, or year",
        periods=_PERIODS_IN_TEN_YEARS[frequency or "quarter"],
        unit="" if unit else "# unit: row  # only if each row is a different person\n",
        source="\n".join(f"  {key}: {_quoted(value)}" for key, value in keys.items() if value)
        + "\n  header_rows: 2" * (source.header_rows == 2)
        + "\n  trailing_delimiter: true" * source.trailing_delimiter,
        columns="\n".join(
            f"  {_quoted(each.name.lstrip('_'))}: {_KEYS[each.role]}" for each in guesses if each.role in _KEYS
        ),
        table="\n".join(f"        {line}" for line in table),
    )
    return SpecDraft(text, warnings)


def _frequency_of_name(path: Path) -> Frequency | None:
    """Of a file that is named just as `{period}` would name it."""
    name = path.name.removesuffix("".join(path.suffixes))
    try:
        period = Period.parse(name)
    except UsageError:
        return None
    return period.frequency if str(period) == name else None


def _advice(guess: RoleGuess) -> str:
    if guess.direct == roles.A_BIRTH_DATE:
        return "Derive an age band from it, or leave it out of the extract."
    return "Leave it out of the extract, unless microdata needs its pseudonym."


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z/][\w/.-]*", text) and text.lower() not in ("null", "true", "false")
    return text if is_plain else json.dumps(text, ensure_ascii=False)
