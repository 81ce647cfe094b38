import html
import json
import re
from pathlib import Path

import pytest

from tests.support.extracts import COLUMNS, PAY
from veilpress.errors import ExtractError, UsageError
from veilpress.spec.periods import Period
from veilpress.validate.verdict import check_expectations, validate_extract


def refusal(folder, content, columns=COLUMNS, source=None, **validation):
    """The message, and the rows of the report's tables."""
    read = folder.read(content, columns, source, validation=validation)
    profile = json.loads(json.dumps(read.profile))
    with pytest.raises(ExtractError) as caught:
        validate_extract(read.spec, Period.parse("2024Q1"), read.extract.rows, profile, folder.home.private)
    message, _, report = str(caught.value).partition("The report is at ")
    rows = re.findall("<tr>(.*?)</tr>", Path(report).read_text(encoding="utf-8"))
    return message, [[html.unescape(cell) for cell in re.findall("<td[^>]*>(.*?)</td>", row)] for row in rows]


def test_every_failed_check_has_its_advice_and_its_lines_in_the_report_alone(extract_folder):
    content = "Pay\nemployer,job,pay\n1,01,5\n\n,01,5\n2,77,5\n3,88,x\n4,77,-\n"
    expectation = {"type": "expect_table_row_count_to_equal", "value": 9}
    message, rows = refusal(extract_folder, content, expectations=[expectation])
    failed = {check: (lines, advice) for check, _, _, lines, advice in (row for row in rows if "failed" in row)}
    assert [lines.rpartition("extract: ")[2] for lines, _ in failed.values()] == ["", "5", "6, 7, 8", "7", "8", ""]
    assert all(advice for _, advice in failed.values())
    assert 'It also has too many values that are not numbers in "pay"' in message
    assert not re.search(r"\b[5-8]\b", message)


def test_the_report_counts_the_different_unknown_codes_of_all_files(extract_folder):
    extract_folder.write("employer,job,pay\n" + "".join(f"1,x{n},5\n" for n in range(30)), "extract/1.csv")
    extract_folder.write("employer,job,pay\n" + "".join(f"1,x{n},5\n" for n in range(20, 45)), "extract/2.csv")
    message, rows = refusal(extract_folder, None)
    assert next(row for row in rows if row[:1] == ["job"])[2:6] == ["55", "0", "0", "45"]
    assert "Take no code from the extract" in message


@pytest.mark.parametrize(
    ("cells", "derive", "cause"),
    [
        ({"x": ["-", "5"]}, None, 'stands for zero, set columns.x.recode to {"-": 0}'),
        ({"a": ["2024-01-01"], "b": ["9999-12-31"]}, {"days": {"start": "a", "end": "b"}}, "9999-12-31"),
        ({"a": ["140324"]}, {"age": {"born": "a"}}, "source.date_format"),
        ({"a": ["igen"]}, {"flag": {"a": True}}, "true or false"),
    ],
)
def test_the_advice_names_the_cause_and_never_filters_the_rows_out(extract_folder, cells, derive, cause):
    message, rows = refusal(extract_folder, cells, {"x": PAY | ({"derive": derive} if derive else {})})
    assert cause in message
    assert "source.where" not in message + str(rows)


def test_a_limit_of_an_expectation_that_may_be_thousands_is_refused(extract_folder):
    expectation = {"type": "expect_table_row_count_to_be_between", "min_value": "10.000"}
    with pytest.raises(UsageError, match="may mean 10000 or 10"):
        check_expectations(extract_folder.spec(validation={"expectations": [expectation]}))
