"""The check of a spec's own rules: `where`, `derive`, `recode` and the rest must read each row by itself.

Cells are made up from the texts that the spec names. A row alone takes a reader's quick paths, and in hostile company
the general ones, so the two must agree.
"""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta

import pyarrow as pa

from veilpress.assess.audit.findings import Check
from veilpress.ingest import needs
from veilpress.ingest.cleaning import UNIT, Cleaner
from veilpress.measure.silence import muted
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.tabular.batch import Batch
from veilpress.tabular.refusal import Refusal

_ROWS = 60
_ODD_SHARE = 0.1
"""Of the cells."""
_ODD = ("", " ", "n/a", "-", "007", "7.0", "+7", "-0", "1e3", "1,5", "1.234,5", "$2", "true", "İß€", "Total", "9" * 19)
_PLAIN = {"id": ("1", "2", "3"), "code": ("1", "a"), "number": ("1", "40", "50000"), "date": (), "text": ("a",)}
_YEARS_BACK = (0, 1, 30, 70)

_Row = Mapping[str, str]


def cleaning_check(spec: Spec, period: Period) -> Check:
    spec, chance = spec.at(period), random.Random(0)
    cleaner, texts = Cleaner(spec, period, b""), texts_to_try(spec, period)
    rows, alone = [], []
    for _ in range(_ROWS):
        row = {name: chance.choice(_ODD if chance.random() < _ODD_SHARE else own) for name, own in texts.items()}
        with suppress(Refusal):  # It would have the whole extract refused.
            alone += _cleaned(cleaner, [row])
            rows.append(row)
    if rows and _cleaned(cleaner, rows) != alone:
        return Check("Cleaning", False, "A row is cleaned in one way alone, and in another beside other units' rows.")
    found = f"{len(rows)} rows were cleaned alike alone and together. The spec's rules kept {len(alone)} of them."
    return Check("Cleaning", True, found)


def _cleaned(cleaner: Cleaner, rows: Sequence[_Row]) -> list[dict[str, object]]:
    with muted():
        kept = cleaner.clean(Batch(pa.RecordBatch.from_pylist(rows)))
    # Ids are stored as integers while all are.
    return [row | {UNIT: str(row.get(UNIT))} for row in kept.to_pylist()] if kept else []


def texts_to_try(spec: Spec, period: Period) -> dict[str, list[str]]:
    """For each of the extract's columns, what the columns and conditions that read it name, and some plain cells."""
    days = [str(period.first_day - timedelta(365 * years)) for years in _YEARS_BACK]
    texts: dict[str, list[str]] = {name: [] for name in needs.headers(spec)}

    def offer(read: Iterable[needs.Need], named: object) -> None:
        for name, form in read:
            if name in texts:
                texts[name] += [*_leaves(named), *(days if form == "date" else _PLAIN[form])]

    for name, column in spec.columns.items():
        named = column.model_dump(include={"recode", "missing", "bounds", "derive"}, exclude_defaults=True)
        offer(needs.of_columns(spec, [name]), [named, spec.written_codes(name)])
    for condition in needs.conditions(spec):
        for name, comparison in (pair for choice in condition for pair in choice.items()):
            offer(needs.of_condition(spec, ({name: comparison},)), comparison.model_dump(exclude_none=True))
    return {name: own or days[:1] for name, own in texts.items()} | dict.fromkeys(needs.period_headers(spec), days[:1])


def _leaves(value: object) -> Iterator[str]:
    """The texts, numbers and dates in a part of a spec. Keys count too, since those of `recode` are cells."""
    if isinstance(value, Mapping):
        yield from _leaves(list(value.items()))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _leaves(each)
    elif isinstance(value, str | float | int | date):
        yield str(value)
