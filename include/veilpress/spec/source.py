"""The `source` and `validation` sections: where an extract is, how it is written, and when it is refused."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from veilpress.spec.code_lists import Code
from veilpress.spec.conditions import Condition, Markers
from veilpress.spec.date_formats import DateFormat
from veilpress.spec.section import Encoding, Location, Section
from veilpress.tabular.request import Dialect

_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|"}


def _delimiter(name: str) -> str:
    character = _DELIMITERS.get(name, name)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise ValueError("a delimiter is one ASCII character, or comma, semicolon, tab or bar")
    return character


class Source(Section):
    path: Location | None = None
    """A file, a folder, a glob or an `s3://` URL. `{period}` stands for the period."""
    query: str | None = None
    """In place of `path`: a SQL query, in which `:period`, `:period_start` and `:period_end` (the day after the
    period's last) are bound parameters."""
    connection: str | None = None
    """The Airflow Connection of the database or bucket. Outside Airflow, `VEILPRESS_CONNECTION_<NAME>` holds it."""
    period_column: str | None = None
    """The column that gives each row's period or a date within it, where one file holds several."""
    where: Condition | None = None
    """Keep only the rows that meet this condition, such as `{full_time: true, age: {min: 18}}`."""
    drop_duplicates: bool | tuple[str, ...] = False
    """Of a unit's rows that agree in these columns, keep the first. `true` stands for all the spec's columns."""
    missing: Markers = ()
    """Texts that stand for a missing value in every column."""
    encoding: Encoding | None = None
    """Of a CSV file that is not in UTF-8 and has no byte-order mark: `windows-1252`, `shift-jis`, `cp949`, ..."""
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = None
    """Of a CSV file, where it is not a comma, semicolon, tab or bar."""
    quotes: Literal["checked", "trusted", "none"] = "checked"
    """`checked` refuses a quoted cell that seems to have swallowed other rows, and `trusted` takes it as written.
    With `none`, a quotation mark is a character like any other."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, which settles numbers such as 1.234."""
    zeros_in_codes: Literal["significant", "ignored"] | None = None
    """Settles whether the cell 0389 is the code 389. With `significant` a code's digits must be as the spec has them.
    Without the key zeros are ignored, and an extract in which they seem to matter is refused."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """Settles dates such as 03/04/2024."""
    date_format: DateFormat | None = None
    """How dates are written, where they are digits alone or in an unusual form: a `strptime` pattern such as
    `"%d%m%Y"`, or for day numbers `spreadsheet`, `sas`, `stata` or an epoch such as `days since 1970-01-01`."""
    first_year: int | None = Field(default=None, ge=1000, le=9000)
    """Settles years of two digits: they are within the hundred years that start with this one."""
    sheet: Code | tuple[Code, ...] | None = None
    """The sheet of a workbook, where several have the spec's columns. A list, where the rows run on through several."""
    header_rows: Literal[1, 2] = 1
    """2 where the header runs over two rows. A column is then named by its lower cell, its upper one, or both."""
    trailing_delimiter: bool = False
    """Lines of a CSV file may end with more delimiters than the header has, or the header with more than they."""
    totals: Literal["none"] | Annotated[tuple[Code, ...], Field(min_length=1)] | None = None
    """The labels that mark a totals row in any column, in place of the usual ones. `*` stands for any text, as in
    `"* Total"`. With `none`, no row is taken for a total."""

    @property
    def dialect(self) -> Dialect:
        keys = ("encoding", "delimiter", "quotes", "trailing_delimiter", "header_rows", "decimal")
        sheets = (self.sheet,) if isinstance(self.sheet, str) else self.sheet or ()
        return Dialect(**{key: getattr(self, key) for key in keys}, sheets=sheets)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if (self.path is None) == (self.query is None):
            raise ValueError("give either path or query")
        if self.query is not None and self.connection is None:
            raise ValueError("a query needs a connection")
        return self


class Expectation(Section):
    type: str = Field(pattern=r"^(expect_[a-z_]+|Expect[A-Za-z]+)$")
    """The expectation's name in Great Expectations, such as `expect_column_mean_to_be_between`."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Its arguments. They may also stand beside `type`."""

    @property
    def columns(self) -> list[str]:
        listed = self.kwargs.get("column_list")
        named = [self.kwargs.get(key) for key in ("column", "column_A", "column_B")]
        return [str(name) for name in (*named, *(listed if isinstance(listed, list) else ())) if name is not None]


def _with_kwargs(entry: object) -> object:
    """Great Expectations' own form is `{type, kwargs}`. People also write `{type, ...}` and `{name: {...}}`."""
    if not isinstance(entry, dict):
        return entry
    rest = dict(entry)
    name = rest.pop("type", None) or rest.pop("expectation_type", None)
    if name is None:
        return {"type": next(iter(rest)), "kwargs": next(iter(rest.values())) or {}} if len(rest) == 1 else entry
    kwargs = rest.pop("kwargs", {})
    return {"type": name, "kwargs": kwargs | rest if isinstance(kwargs, dict) else kwargs}


_Expectation = Annotated[
    Expectation, BeforeValidator(_with_kwargs, json_schema_input_type=Expectation | dict[str, Any])
]


class Validation(Section):
    max_bad_rows: float = Field(default=0.01, ge=0, le=1)
    """The share of the rows that may be set aside before the extract is refused."""
    max_clamped: float = Field(default=0.5, ge=0, le=1)
    """The share of a measure's values that may lie outside its bounds before the extract is refused."""
    changes: Literal["warn", "refuse"] = "warn"
    """What a large change from the period before does. `--accept-changes` lets it through."""
    max_unchanged_rows: float = Field(default=0.99, gt=0, le=1)
    """The share of the rows that may be those of another period. More counts as such a change."""
    expectations: tuple[_Expectation, ...] = ()
    """More checks by Great Expectations. They see the spec's columns, with real codes and values not yet clamped."""
