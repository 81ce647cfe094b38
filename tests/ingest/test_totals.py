import pytest

from tests.support.extracts import COLUMNS, JOB, PAY
from tests.support.files import workbook

BY_ROW, PAY_ALONE = {"job": JOB, "pay": PAY}, {"pay": PAY}
WITHOUT_CODES = {"employer": COLUMNS["employer"], "pay": PAY}
PAID = [11, 23, 37, 41, 53, 67]


def table(first="", second="", last="", header="employer,post,job,pay"):
    """Two jobs of three people each, with a line under each job and one under the table."""
    rows = [f"{number},Clerk,0{number // 3 + 1},{pay}" for number, pay in enumerate(PAID)]
    return "\n".join(filter(None, [header, *rows[:3], first, *rows[3:], second, last])) + "\n"


@pytest.mark.parametrize("columns", [COLUMNS, BY_ROW, PAY_ALONE, WITHOUT_CODES])
@pytest.mark.parametrize(
    "lines",
    [
        {"last": "Total,,,232"},
        {"last": ",Total,,232"},
        {"last": ",,Razem,232"},
        {"last": "** ИТОГО: **,,,232"},
        {"first": "Zwischensumme,,,71", "second": "Zwischensumme,,,161", "last": "Gesamtergebnis,,,232"},
        {"last": "Source: the payroll,,,\n* without bonuses,,,\n(6 rows affected)"},
        {"last": "These figures are for internal use only,,,"},
    ],
)
def test_labelled_totals_and_notes_are_nobody(extract_folder, columns, lines):
    read = extract_folder.read(table(**lines), columns)
    assert (read["pay"], read.profile["bad"]) == (PAID, 0)


@pytest.mark.parametrize("line", ["Subtotal,,0{},{}", ",Total Clerks,0{},{}", ",0{} Total,,{}"])
def test_a_subtotal_with_no_unit_of_its_own_is_passed_over_though_it_repeats_a_code(extract_folder, line):
    read = extract_folder.read(table(line.format(1, 71), line.format(2, 161)))
    assert (read["pay"], read.profile["bad"]) == (PAID, 0)


@pytest.mark.parametrize(
    ("columns", "line", "labels"),
    [
        (COLUMNS, "Total,,0{},{}", ["Total"]),
        (COLUMNS, "Total 0{0},,0{0},{1}", ["total *"]),
        (COLUMNS, "Kopā,Clerk,0{},{}", ["Kopā"]),
        (COLUMNS, "3,Total,0{},{}", ["Total"]),
        (BY_ROW, ",Total,0{},{}", ["Total"]),
        (BY_ROW, ",Kopā,0{},{}", ["Kopā"]),
        (BY_ROW, "3,Clerk,0{} Total,{}", ["* Total"]),
        (PAY_ALONE, "3,Sum of clerks,0{},{}", ["Sum of *"]),
    ],
)
def test_sums_that_pass_for_real_rows_are_refused_until_the_spec_lists_their_label(
    extract_folder, columns, line, labels
):
    message = extract_folder.refusal(table(line.format(1, 71), line.format(2, 161)), columns)
    assert "totals rows" in message
    assert "source.totals" in message
    assert extract_folder.read(None, columns, {"totals": labels})["pay"] == PAID
    assert len(extract_folder.read(None, columns, {"totals": "none"}).rows) == len(PAID) + 2


def test_a_total_with_no_label_is_refused(extract_folder):
    assert "totals rows" in extract_folder.refusal(table(last=",,,232"), PAY_ALONE)
    assert "totals rows" in extract_folder.refusal("pay\n" + "".join(f"{n}\n" for n in (*range(1, 13), 78)), PAY_ALONE)
    assert "totals rows" in extract_folder.refusal(workbook(a=[["n", "pay"], *enumerate(PAID), [None, 232]]), PAY_ALONE)


@pytest.mark.parametrize("columns", [COLUMNS, WITHOUT_CODES])
def test_a_row_with_its_own_id_stays_though_an_unread_cell_says_total(extract_folder, columns):
    content = "cover,employer,job,pay\nTotal,1,01,10\nPartial,2,01,20\nTotal,3,02,30\nSubtotal,4,02,5\n"
    assert extract_folder.read(content, columns)["pay"] == [10, 20, 30, 5]


def test_firms_and_codes_that_are_called_total_stay(extract_folder):
    columns = COLUMNS | {"job": JOB | {"codes": ["01", "Total"], "unknown": "other"}}
    rows = ["Acme,01,10", "Total Quality Ltd,01,20", "Total,77,35", "Brick,Total,5", "Sum,01,7", "Cole,Total Rewards,9"]
    assert len(extract_folder.read("\n".join(["employer,job,pay", *rows]), columns).rows) == len(rows)


def test_rows_that_would_be_passed_over_and_are_no_sums_are_refused_until_the_spec_says_they_are_real(extract_folder):
    content = "cover,pay\nPartial,20\nTotal,11\nPartial,7\nTotal,30\nPartial,4\n"
    assert "source.totals to none" in extract_folder.refusal(content, PAY_ALONE)
    assert extract_folder.read(None, PAY_ALONE, {"totals": "none"})["pay"] == [20, 11, 7, 30, 4]


def test_a_lone_text_is_no_note_where_texts_are_read(extract_folder):
    columns = {"said": {"role": "text"}, "pay": PAY}
    assert len(extract_folder.read("said,pay\nIt was all over by the time we came,\nfine,5\n", columns).rows) == 2


def test_a_total_under_a_long_table_is_refused(extract_folder):
    paid = [100 + number % 977 for number in range(300_000)]  # More than one batch.
    rows = "".join(f"{number},01,{pay},some text\n" for number, pay in enumerate(paid))
    content = f"employer,job,pay,post\n{rows}Samtals,01,{sum(paid)},\nSource: the payroll\n"
    assert "totals rows" in extract_folder.refusal(content)
    assert extract_folder.read(source={"totals": ["Samtals"]}).profile["kept"] == len(paid)


@pytest.mark.parametrize("footer", ["Average,,,38.7", "Total,,,232\nMittelwert,,,38.67"])
def test_an_average_under_the_table_is_refused_and_a_row_that_only_has_its_label_stays(extract_folder, footer):
    assert "totals rows" in extract_folder.refusal(table(last=footer), PAY_ALONE)
    assert extract_folder.read(table(last="Average,Clerk,01,50"), PAY_ALONE)["pay"] == [*PAID, 50]


def test_a_rare_value_that_comes_again_at_the_end_is_no_total(extract_folder):
    paid = [500, *[0] * 200, 500, 0]
    assert extract_folder.read("pay\n" + "".join(f"{pay}\n" for pay in paid), PAY_ALONE)["pay"] == paid
