"""What to call each cause of bad rows, and what to do about it.

No advice here is to filter the rows out, since rows with gaps are seldom like the others and the figures would be
biased. Nor is it to copy a code from the extract into the spec, which is published without noise.
"""

from typing import NamedTuple

from veilpress.spec.columns import Dimension
from veilpress.spec.dataset import Spec


class Cause(NamedTuple):
    what: str
    advice: str


ALL_BAD_ROWS = Cause(
    "bad rows",
    "Mend the causes. Bad rows are left out of the figures, so raise validation.max_bad_rows only if they are like "
    "the other rows.",
)
OWN_EXPECTATION = "Have the extract mended at its source, or correct this entry of validation.expectations."

_DATES = "Set source.date_order or source.date_format, and list texts that mean no date under source.missing."
_TRUTHS = "If a column has its own words for true, name them in the condition, as in [igen, -1]."
_AT_SOURCE = "Have them filled in at the source: leaving such rows out may bias the figures."


def set_aside(spec: Spec) -> dict[str, Cause]:
    """By the profile's reasons."""
    return {
        "no_unit": Cause("rows with no unit", f'Check that "{spec.unit_name}" is the right column. {_AT_SOURCE}'),
        "no_period": Cause("rows whose period cannot be read", f"Check source.period_column. {_DATES}"),
        "no_answer": Cause(
            "rows in which source.where cannot read a cell as a number, a date, or true or false",
            f"Check source.decimal and source.date_format. {_TRUTHS}",
        ),
        "malformed": Cause("lines with more or fewer cells than the header", "Quote cells that hold the delimiter."),
    }


def unreadable(spec: Spec, name: str) -> Cause:
    column, key = spec.columns[name], f"columns.{name}"
    derive = getattr(column, "derive", None)
    if derive and derive.flag:
        what = f'cells that cannot be read as numbers, dates, or true or false for "{name}"'
        return Cause(what, f"{_TRUTHS} Check source.decimal and source.date_format.")
    if derive and (derive.age or derive.days or getattr(derive, "date", None)):
        outside = " A date may also be outside the column's codes or bands." * isinstance(column, Dimension)
        return Cause(f'dates that cannot be read for "{name}"', _DATES + outside)
    if isinstance(column, Dimension) and not (derive and derive.bands):
        return Cause(
            f'codes that are not in the code list in "{name}"',
            f"Check {key}.codes against the published classification, map outdated codes with {key}.recode, or set "
            f"{key}.unknown to other. Take no code from the extract: the list is published without noise.",
        )
    below = " or are below the first band" * isinstance(column, Dimension)
    recode = "" if column.calculation else f" Say what a text such as <1 stands for with {key}.recode."
    return Cause(f'values that are not numbers{below} in "{name}"', f"Check source.decimal.{recode}")


def missing(spec: Spec, name: str) -> Cause:
    column, recode = spec.columns[name], f"columns.{name}.recode"
    made = column.calculation
    if spec.linkage.of_column(name):
        meaning = "A row lacks an id, a date or a value that links it to others, or ends before it starts."
    elif made and (made.age or made.days):
        meaning = "A placeholder such as 9999-12-31 counts as missing, and so does an end before the start."
    elif made and made.annual_pay:
        meaning = "A pay period in unknown words counts as missing: list them under annual_pay.periods."
    elif made:
        meaning = (
            "If an empty cell means no, add missing: false to its comparison, as in {starts_with: E11, missing: "
            "false}. Only if it means yes, add {missing: true} as a further condition."
        )
    elif isinstance(column, Dimension) and not (column.derive and column.derive.bands):
        meaning = f'To count them, list a code such as unknown, and set {recode} to {{"": unknown}}.'
    else:
        meaning = f'If a dash or an empty cell stands for zero, set {recode} to {{"-": 0}} or {{"": 0}}.'
    return Cause(f'missing values in "{name}"', f"{meaning} {_AT_SOURCE}")
