"""The check of a spec's linked columns: what a unit's rows become must follow from that unit's rows alone.

The made-up units share their employees' ids, their dates and their values, so any comparison across units shows. One
of them has words in every cell, which takes the reading of its neighbours off the quick paths.
"""

import random
from collections.abc import Generator, Mapping, Sequence
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.assess.audit.cleaning import texts_to_try
from veilpress.assess.audit.findings import Check
from veilpress.ingest import needs
from veilpress.ingest.cleaning import UNIT
from veilpress.ingest.linking import Linker
from veilpress.ingest.profile import CleaningCounts
from veilpress.measure.silence import muted
from veilpress.scratch import scratch_folder
from veilpress.spec.dataset import Spec
from veilpress.spec.linkage import Linked
from veilpress.spec.periods import Period
from veilpress.tabular.batch import Batch

_NAME = "Linking"
_ROWS = 300
"""In each period."""
_UNITS = [str(900_001 + number) for number in range(40)]
_IDS = [str(number) for number in range(8)]
_DAYS = range(0, 27, 3)
"""Into a period. They are few, to make ties. A row's dates are one of them or the day after, so stays are short."""

_Extracts = Mapping[Period, Sequence[Mapping[str, str]]]


def linking_checks(spec: Spec, period: Period) -> list[Check]:
    spec, chance = spec.at(period), random.Random(0)
    linked = spec.linkage.of(spec.columns)
    if not linked:
        return []
    extracts = {each: _made_up(spec, each, chance) for each in (period, *linked.other_periods(period))}
    [(unit, _)], apart = needs.of_columns(spec, [spec.unit_name]), []
    for half in (_UNITS[::2], _UNITS[1::2]):
        fewer = {each: [row for row in rows if row[unit] in half] for each, rows in extracts.items()}
        if not spec.source.drop_duplicates:  # It keeps the first of a unit's like rows.
            fewer = {each: chance.sample(rows, len(rows)) for each, rows in fewer.items()}
        apart += _linked(spec, linked, period, fewer)
    for rows in extracts.values():
        rows.append({name: cell if name in needs.period_headers(spec) else "x" for name, cell in rows[0].items()})
    together = _linked(spec, linked, period, extracts)
    if sorted(str(row) for row in together if row[UNIT] in _UNITS) != sorted(map(str, apart)):
        return [Check(_NAME, False, "A unit's rows are linked in another way beside other units, or in another order.")]
    valued = sum(any(row[name] is not None for name in linked.links) for row in apart)
    return [Check(_NAME, True, f"{valued} linked rows were the same without the other units, and in another order.")]


def _made_up(spec: Spec, period: Period, chance: random.Random) -> list[dict[str, str]]:
    texts = texts_to_try(spec, period)
    read = needs.of_columns(spec, spec.columns)
    plain = {"id": _IDS, "number": ["1", "40", "50000"]}
    texts |= {name: plain[form] for name, form in read if form in plain and name in texts}
    texts |= {name: _UNITS for name, _ in needs.of_columns(spec, [spec.unit_name])}
    dated, rows = [*(name for name, form in read if form == "date"), *needs.period_headers(spec)], []
    for day in chance.choices(_DAYS, k=_ROWS):
        days = [str(period.first_day + timedelta(day + later)) for later in (0, 1)]
        rows.append({name: chance.choice(days if name in dated else own) for name, own in texts.items()})
    return rows


def _linked(spec: Spec, linked: Linked, period: Period, extracts: _Extracts) -> list[dict[str, object]]:
    def batches(each: Period, input: str | None, tally: CleaningCounts) -> Generator[Batch, None, None]:
        yield Batch(pa.RecordBatch.from_pylist(extracts[each]))

    with scratch_folder() as scratch, muted():
        linker = Linker(spec, linked, period, b"", batches, adds_leavers=linked.counts_leavers)
        linker.write("{period}", path := scratch / "rows", refusing=False)
        rows: list[dict[str, object]] = pq.read_table(path).to_pylist() if path.exists() else []
    return [row | {UNIT: str(row[UNIT])} for row in rows]  # Ids are stored as integers while all are.
