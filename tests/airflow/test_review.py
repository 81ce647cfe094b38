from tests.support.releases import flagged_table, frozen, result_of
from veilpress.airflow.review import review


def test_an_approver_sees_each_flag_in_words_beside_its_figure(home):
    (table,) = review(home.private, frozen(home, result=result_of(flagged_table(flag="break"))), slice(9)).tables
    assert table.header == ["job", "rows"]
    assert [figure for _, figure in table.rows] == [
        "1,200 (1,100 to 1,300), definition changed",
        "5,000 (4,600 or more), may be much higher",
        "not published, rough estimate",
        "40 (5 to 90), rough estimate, mostly modelled",
    ]


def test_an_approver_is_told_of_the_flags_in_rows_that_are_not_shown(home):
    (table,) = review(home.private, frozen(home, result=result_of(flagged_table())), slice(1)).tables
    assert [caution.partition(":")[0] for caution in table.cautions] == [
        "Rough estimate (2 of 4 figures)",
        "Mostly modelled (1 of 4 figures)",
        "May be much higher (1 of 4 figures)",
    ]
