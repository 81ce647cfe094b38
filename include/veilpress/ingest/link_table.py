"""The one place where a row is compared with others.

Invariant: every window, group and join here has `unit` among its keys, and compares it exactly. Rows that tie are
ordered by a hash of their own cells. Their position decides only between rows that are alike in every cell.
"""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from veilpress.arrays import Floats, Integers
from veilpress.spec.links import FLOWS, Link, Readmission
from veilpress.spec.periods import Period
from veilpress.tabular.batch import ROWS

if TYPE_CHECKING:
    import duckdb

_DUPLICATES = """
    SELECT step, place FROM all_rows WHERE kept
    QUALIFY row_number() OVER (PARTITION BY unit, step, likeness ORDER BY place) > 1
"""
# A stay is carried on if any that ends later had begun by its discharge. Of stays that end together, one is the last.
_READMISSION = """
    SELECT step, place, coalesce(next_counted - discharged <= $within, false) FROM (
        SELECT *, min(admitted) OVER later AS next_admitted, min(admitted) FILTER (counts) OVER later AS next_counted
        FROM keys WHERE step BETWEEN 0 AND $steps AND admitted IS NOT NULL
        WINDOW later AS (
            PARTITION BY unit
            ORDER BY coalesce(discharged, admitted) DESC, step DESC, kept DESC, admitted DESC, tie, place
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )
    )
    WHERE step = 0 AND is_index AND discharged + $within <= $last_day
        AND coalesce(next_admitted - discharged > $transfer, true)
"""
_END = """
    SELECT step, place, row_number() OVER (PARTITION BY unit ORDER BY rank * $sign, tie, place) = 1
    FROM keys WHERE step = 0 AND kept AND rank IS NOT NULL
"""
_PERSONS = """
    WITH persons AS (
        SELECT unit, person, step, min(({main}, tie, place))[3] AS place, {value} AS value
        FROM keys WHERE step <= 0 AND kept AND person IS NOT NULL GROUP BY unit, person, step
    ), pairs AS (
        SELECT this.place IS NULL AS is_leaver, before.place IS NULL AS is_hire,
            coalesce(this.place, before.place) AS place, this.value AS now, before.value AS was
        FROM (FROM persons WHERE step = 0) AS this FULL JOIN (FROM persons WHERE step = -1) AS before
            USING (unit, person)
    )
"""
_ONE_VALUE = "CASE WHEN count(value) = count(*) AND min(value) = max(value) THEN min(value) END"
_OF_PAIR = {
    "flow": "CASE WHEN is_hire THEN {} WHEN NOT is_leaver THEN {} ELSE {} END".format(*range(len(FLOWS))),
    "hire": "CASE WHEN NOT is_leaver THEN is_hire END",
    "leaver": "CASE WHEN NOT is_hire THEN is_leaver END",
    "growth": "CASE WHEN was > 0 THEN now / was - 1 END",
    "previous": "was",
}


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


class LinkTable:
    """The keys of the rows of several periods. A row's `step` is its period, counted from the release's own."""

    def __init__(self, database: "duckdb.DuckDBPyConnection", links: Mapping[str, Link], period: Period) -> None:
        self._database, self._links, self._period = database, links, period
        self._keys: dict[str, list[str]] = {}

    def add(self, rows: Mapping[str, pa.Array], keys: Mapping[str, Mapping[str, pa.Array]]) -> None:
        """`rows` has `unit`, `step`, `place`, `kept`, `tie` and `likeness`. A row without a unit is left out."""
        own = {f"{key}_{number}": each for number, name in enumerate(self._links) for key, each in keys[name].items()}
        added = self._database.from_arrow(pa.table({**rows, **own})).filter("unit IS NOT NULL")
        (added.insert_into if self._keys else added.create)("all_rows")
        self._keys = {name: list(each) for name, each in keys.items()}

    def drop_duplicates(self) -> Iterator[tuple[Integers, Integers]]:
        """The step and place of each row that goes."""
        self._database.execute(f"CREATE TABLE duplicates AS {_DUPLICATES}")
        self._database.execute("DELETE FROM all_rows WHERE (step, place) IN (SELECT (step, place) FROM duplicates)")
        for batch in self._database.sql("FROM duplicates").to_arrow_reader(ROWS):
            yield batch.column(0).to_numpy(), batch.column(1).to_numpy()

    def values(self, name: str) -> Iterator[tuple[Integers, Integers, Floats]]:
        """The step, place and value of each row that has a value."""
        link, parameters = self._turn_to(name), dict[str, int]()
        if link.readmission:
            query, parameters = _READMISSION, self._days(link.readmission)
        elif link.followed:
            query = f"{self._persons(link)} SELECT -is_leaver::INTEGER, place, {_OF_PAIR[link.link or '']} FROM pairs"
        else:
            query, parameters = _END, {"sign": 1 if link.first else -1}
        found = f"SELECT step, place, value::DOUBLE FROM ({query}) AS _(step, place, value) WHERE value IS NOT NULL"
        for batch in self._database.sql(found, params=parameters).to_arrow_reader(ROWS):
            step, place, value = (each.to_numpy() for each in batch.columns)
            yield step, place, np.where(np.isfinite(value), value, np.nan)

    def stayers_share(self, name: str) -> float:
        """Of the persons of whichever period has fewer. Like `last_day`, it serves only to refuse an extract."""
        counts = "count(*) FILTER (NOT (is_hire OR is_leaver)), count(*) FILTER (is_hire), count(*) FILTER (is_leaver)"
        [(stayers, *movers)] = self._database.execute(
            f"{self._persons(self._turn_to(name))} SELECT {counts} FROM pairs"
        ).fetchall()
        return float(stayers / max(stayers + min(movers), 1))

    def last_day(self, name: str) -> float:
        """The last day, within the periods that are read, on which a stay of a later period began or ended."""
        stays = self._turn_to(name).readmission
        assert stays
        [(day,)] = self._database.execute(
            "SELECT max(day) FROM (SELECT unnest([admitted, discharged]) AS day FROM keys WHERE step > 0) "
            "WHERE day <= $last_day",
            {"last_day": self._days(stays)["last_day"]},
        ).fetchall()
        return -np.inf if day is None else float(day)

    def units(self) -> Iterator[pa.Array]:
        for batch in self._database.sql("SELECT DISTINCT unit FROM all_rows").to_arrow_reader(ROWS):
            yield batch.column(0)

    def _turn_to(self, name: str) -> Link:
        """Make `keys` the view of one link's keys. No name from the spec reaches the SQL."""
        number = list(self._links).index(name)
        own = ", ".join(f"{key}_{number} AS {key}" for key in self._keys[name])
        self._database.execute(
            f"CREATE OR REPLACE VIEW keys AS SELECT unit, step, place, kept, tie, {own} FROM all_rows"
        )
        return self._links[name]

    def _days(self, stays: Readmission) -> dict[str, int]:
        steps = stays.later_periods(self._period)
        last_day = day_number(self._period.shifted(steps + 1).first_day) - 1
        return {"within": stays.within_days, "transfer": stays.transfer_days, "steps": steps, "last_day": last_day}

    def _persons(self, link: Link) -> str:
        main = "coalesce(-main, 'infinity')" if link.followed and link.followed.main else "0"
        return _PERSONS.format(main=main, value=_ONE_VALUE if link.compared else "NULL::DOUBLE")
