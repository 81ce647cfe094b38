import json
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.extracts import CLEAN, COLUMNS
from veilpress.errors import ExtractError, UsageError
from veilpress.spec.periods import Period
from veilpress.validate import worker
from veilpress.validate.verdict import check_expectations, validate_extract

GOOD = "employer,job,pay\n" + "".join(f"{number},01,500\n" for number in range(98))


def validate(extract_folder, content, columns=COLUMNS, ask=worker.ask, **validation):
    read = extract_folder.read(content, columns, validation=validation)
    profile = json.loads(json.dumps(read.profile))
    return validate_extract(
        read.spec, Period.parse("2024Q1"), read.extract.rows, profile, extract_folder.home.private, ask
    )


def refusal(extract_folder, *arguments, **keys):
    """The message without the report's path, and the report."""
    with pytest.raises(ExtractError) as caught:
        validate(extract_folder, *arguments, **keys)
    message, _, report = str(caught.value).partition("The report is at ")
    return message, Path(report).read_text(encoding="utf-8")


def expect(name, column=None, **arguments):
    return {"type": f"expect_{name}", "kwargs": arguments | ({"column": column} if column else {})}


def test_bad_rows_up_to_the_limit_pass_with_a_private_report(extract_folder):
    report = Path(validate(extract_folder, GOOD + "7,01,9999999\n7,99,\n"))
    assert report.is_relative_to(extract_folder.home.folder / "private")
    assert "accepted" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (",01,5", "no unit"),
        ("7,<i>Nightjar,5", "columns.job.codes"),
        ("7,01,Nightjar", 'not numbers in "pay"'),
        ("7,01,NaN", 'missing values in "pay"'),
        ("7,Nightjar", "fewer cells"),
    ],
)
def test_too_many_bad_rows_are_refused_by_cause_with_values_and_counts_in_the_report_alone(extract_folder, line, cause):
    message, report = refusal(extract_folder, GOOD + f"{line}\n" * 37)
    assert cause in message
    assert "validation.max_bad_rows" in message
    assert "Nightjar" not in message
    assert "37" not in message
    assert ("Nightjar" in report) == ("Nightjar" in line and cause != "fewer cells")  # A whole line is masked.
    assert "<td>37</td>" in report
    assert "<i>" not in report


def test_bad_rows_of_different_causes_add_up(extract_folder):
    content = GOOD + "7,99,5\n7,01,\n"
    assert "max_bad_rows" in refusal(extract_folder, content)[0]
    assert validate(extract_folder, content, max_bad_rows=0.02)


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        (
            expect("column_values_to_be_between", "pay", min_value="-1e3", max_value="52000.00"),
            expect("column_values_to_be_between", "pay", min_value=0),
        ),
        (
            expect("column_values_to_be_in_set", "job", value_set=["01", "02"], mostly="0.60"),
            expect("column_values_to_be_in_set", "job", value_set=["01", "02"], mostly=0.7),
        ),
        (
            expect("column_distinct_values_to_equal_set", "employer", value_set=[7, 8]),
            expect("column_values_to_be_unique", "employer"),
        ),
        (
            {"type": "ExpectTableRowCountToEqual", "value": 3},
            {"expect_table_row_count_to_be_between": {"min_value": 4}},
        ),
        (
            expect("table_columns_to_match_set", column_set=list(COLUMNS)),
            expect("column_mean_to_be_between", "pay", max_value=100),
        ),
        (
            expect(
                "column_values_to_be_between",
                "pay",
                min_value=0,
                row_condition='job == "01"',
                condition_parser="pandas",
            ),
            expect("compound_columns_to_be_unique", column_list=["employer", "employer_again"]),
        ),
    ],
)
def test_the_specs_own_expectations_see_real_codes_and_unclamped_values(extract_folder, passing, failing):
    again = {"employer_again": {"role": "identifier", "source": "employer"}}
    columns = COLUMNS | (again if "employer_again" in str(failing) else {})
    assert validate(extract_folder, CLEAN, columns, expectations=[passing])
    assert "The extract fails expect_" in refusal(extract_folder, CLEAN, columns, expectations=[passing, failing])[0]


def test_an_expectation_can_be_a_warning(extract_folder):
    warning = expect("column_values_to_be_unique", "employer", severity="warning")
    assert "failed</td>" in Path(validate(extract_folder, CLEAN, expectations=[warning])).read_text(encoding="utf-8")


def test_mostly_is_judged_over_all_parts_of_a_large_extract(extract_folder):
    pay = np.ones(2_200_000, np.int8)
    pay[-50_000:] = -1
    between = [expect("column_values_to_be_between", "pay", min_value=0, mostly=share) for share in (0.97, 0.98)]
    _, report = refusal(extract_folder, {"pay": pay}, {"pay": COLUMNS["pay"]}, expectations=between)
    assert "passed</td><td>50,000 unexpected" in report
    assert "failed</td><td>50,000 unexpected" in report


def test_no_result_or_log_of_great_expectations_holds_a_raw_value(extract_folder, capfd, caplog):
    answers = []

    def ask(request):
        answers.append(worker.ask(request))
        return answers[-1]

    expectations = [
        expect("column_values_to_match_regex", "employer", regex="^x", result_format="COMPLETE"),
        expect("column_distinct_values_to_be_in_set", "employer", value_set=["x"]),
        expect("column_most_common_value_to_be_in_set", "employer", value_set=["x"]),
        expect("column_max_to_be_between", "pay", max_value=1),
    ]
    message, report = refusal(
        extract_folder, "employer,job,pay\nnightjar,01,73519\n", ask=ask, expectations=expectations
    )
    assert [outcome["success"] for outcome in answers[0]["own"]] == [False] * 4
    everything = message + report + json.dumps(answers) + "".join(capfd.readouterr()) + caplog.text
    assert not [value for value in ("nightjar", "73519", "73,519") if value in everything]


def test_an_expectation_that_needs_the_deferred_libraries_still_runs(extract_folder):
    partition = {"values": ["01", "02", "Bäcker"], "weights": [0.8, 0.1, 0.1]}
    near, far = (
        expect("column_kl_divergence_to_be_less_than", "job", partition_object=partition, threshold=threshold)
        for threshold in (1, 0.1)
    )
    assert validate(extract_folder, CLEAN, expectations=[near])
    assert "kl_divergence" in refusal(extract_folder, CLEAN, expectations=[far])[0]


@pytest.mark.parametrize(
    ("expectation", "cause"),
    [
        (expect("miracles", "pay"), "no expectation of this name"),
        (expect("column_values_to_be_between", "pay", minimum=1), "minimum"),
        (expect("column_values_to_be_in_set", "job"), "value_set"),
        (expect("column_values_to_be_between", "job", min_value=1), "only measures are numbers"),
        (expect("column_values_to_match_regex", "job", regex="("), "cannot run"),
        (expect("column_values_to_be_unique", "bonus"), "not among the columns"),
    ],
)
def test_a_bad_expectation_is_a_fault_of_the_spec_and_is_found_without_an_extract(extract_folder, expectation, cause):
    with pytest.raises(UsageError, match=cause):
        check_expectations(extract_folder.spec(validation={"expectations": [expectation]}))


def test_a_worker_that_has_died_is_replaced_and_nothing_is_imported_here(extract_folder):
    dead = worker.start()
    dead.kill()
    dead.wait()
    assert validate(extract_folder, CLEAN)
    assert "veilpress.validate.runner" not in sys.modules
