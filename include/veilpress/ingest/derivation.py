"""The arithmetic of derived columns. Every function here works row by row."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.arrays import Floats
from veilpress.ingest.codes import Renaming
from veilpress.ingest.dates import Dates, month_numbers
from veilpress.spec.code_lists import CodeRange
from veilpress.spec.derived import AnnualPay, Derivation
from veilpress.tabular.headings import fold_header
from veilpress.text.spelling import USUAL_MISSING, Spelt, among, fold, rewrite, strings

_BELOW_BANDS = "(below the first band)"
_IN_A_YEAR = {
    "day daily": 260,
    "week weekly wk": 52,
    "fortnight fortnightly biweekly": 26,
    "halfmonth semimonthly": 24,
    "fourweeks fourweekly": 13,
    "month monthly mth": 12,
    "quarter quarterly": 4,
    "year yearly yr annual annually annum": 1,
}
_HOURLY = ("hour", "hourly", "hr")


def age(born: Dates, at: Dates) -> Floats:
    """Somebody born on 29 February has their birthday on 1 March in other years."""
    months = month_numbers(at) - month_numbers(born) - (_day_of_month(at) < _day_of_month(born))
    return np.where(born <= at, months // 12, np.nan)


def days(start: Dates, end: Dates, inclusive: bool) -> Floats:
    return np.where(start <= end, (end - start).astype(np.int64) + inclusive, np.nan)


def annual_pay(pay: Floats, per: Spelt, hours: Floats | None, rule: AnnualPay) -> Floats:
    """An hourly rate does not depend on the hours worked. Other pay is scaled up from them."""
    in_a_year = {word: float(times) for words, times in _IN_A_YEAR.items() for word in words.split()}
    in_a_year |= dict.fromkeys(_HOURLY, 52 * rule.full_time_hours)
    words = [fold_header(text).removeprefix("per") for text in Renaming(rule.periods)(per.texts).to_pylist()]
    with np.errstate(all="ignore"):
        annual = pay * per.spread(np.array([in_a_year.get(word, np.nan) for word in words]))
        if hours is not None:
            scaled = np.where((hours > 0) & (hours <= 168), annual * rule.full_time_hours / hours, np.nan)
            annual = np.where(per.spread(np.isin(words, _HOURLY)), annual, scaled)
    return np.where(np.isfinite(annual), annual, np.nan)


def bands(values: Floats, edges: Sequence[float], names: Sequence[str]) -> Spelt:
    index = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))
    return Spelt(strings([_BELOW_BANDS, *names, ""]), index)


def date_parts(read: Callable[[int], Dates], part: str) -> Spelt:
    """`read` gives the dates that are known to within so many months."""
    dates = read({"year": 12, "quarter": 3}.get(part, 1))
    coded = pc.dictionary_encode(pa.array(month_numbers(dates), mask=np.isnat(dates)))
    layout = {"year": "{0}", "quarter": "{0}Q{2}", "month": "{0}-{1:02d}", "month_of_year": "{1:02d}"}[part]
    names = [layout.format(month // 12, month % 12 + 1, month % 12 // 3 + 1) for month in coded.dictionary.to_pylist()]
    return Spelt.of(pa.DictionaryArray.from_arrays(coded.indices, strings(names)))


def shortened(texts: pa.Array, derive: Derivation, ranges: Sequence[CodeRange] | None) -> pa.Array:
    """Codes with their zeros back, then cut to a prefix or put into their range."""
    padded = _padded(texts, derive.digits) if derive.digits else texts
    if derive.prefix:
        cut = pc.utf8_rtrim_whitespace(pc.utf8_slice_codeunits(padded, 0, derive.prefix))
        return pc.if_else(among(fold(texts), USUAL_MISSING), texts, cut)
    if ranges is None:
        return padded
    folded = fold(padded)
    heads = {
        width: pc.utf8_slice_codeunits(_padded(folded, width), 0, width)
        for width in {len(each.start) for each in ranges}
    }
    found = pc.if_else(among(folded, USUAL_MISSING), "", None)
    for start, end, code in ranges:
        head = heads[len(start)]
        within = pc.and_(pc.greater_equal(head, start.lower()), pc.less_equal(head, end.lower()))
        whole = pc.equal(pc.utf8_length(head), len(start))
        if start.isdigit() and end.isdigit():
            whole = pc.and_(whole, pc.ascii_is_decimal(head))
        found = pc.coalesce(found, pc.if_else(pc.and_(within, whole), code, None))
    return pc.coalesce(found, pc.binary_join_element_wise(texts, "(in no range)", " "))


def _padded(texts: pa.Array, digits: int) -> pa.Array:
    short = pc.match_substring_regex(texts, rf"^\d{{1,{digits}}}([.,]\d+)?$")
    zeros = rewrite(texts, r"^(\d+)", "0" * digits + r"\1", short)
    return rewrite(zeros, rf"^0*(\d{{{digits}}})([.,]\d+)?$", r"\1\2", short)


def _day_of_month(dates: Dates) -> NDArray[np.int64]:
    return np.asarray(dates - dates.astype("datetime64[M]"), np.int64)
