"""A quoted cell's last line, and a row with a stray quotation mark, look alike. No line is read as both."""

import random

import pytest

from tests.tabular.test_neighbours import HEADER, rows_of


@pytest.mark.parametrize(
    "content",
    [
        'employer,address,job,pay\n7,"1 Mill Road\nLeeds, LS1 4AB",01,5\n8,x,02,6\n',
        'address,employer,job,pay\r\n"Hauptstr. 1\n10115 Berlin",7,01,5\r\n"Weg 2\nKöln",8,02,6\r\n',
        '"employer","address","job","pay"\n"7","1 Main St\nSalem, OR 97301","01","5"\n"8","x","02","6"\n',
        '"home\naddress",employer,job,pay\nx,7,01,5\ny,8,02,6\n',
    ],
)
def test_an_address_over_two_lines_is_read_in_any_column(extract_folder, content):
    assert extract_folder.read(content).rows == [(7, "01", 5), (8, "02", 6)]


@pytest.mark.parametrize("closing", ['Acme",02,6', '8,x",6', '8,02,600"'])
def test_a_line_that_may_close_a_quoted_cell_is_never_a_row_that_another_could_swallow(extract_folder, closing):
    assert "never opened" in extract_folder.refusal(f"{HEADER}7,01,50\n{closing}\n9,01,1\n")
    assert len(extract_folder.read(source={"quotes": "trusted"}).rows) == 3


def test_a_row_that_is_read_alone_is_never_drawn_into_a_line_that_was_cut_off(tmp_path):
    chance, path, read = random.Random(1), tmp_path / "extract", 0
    cells = ["a", 'a"', '12"', '123"', 'a "', 'a" ', '"a"', '"a""', '""a"', '"a\nb"', '"a\nb,c"', 'a"b', '","', ""]
    for _ in range(150):
        victim = ",".join(chance.choices(cells, k=3))
        if alone := rows_of(path, f"{HEADER}{victim}\n"):
            read += 1
            for cut in ('"t', '7,"t', '7,01,"t'):
                rows = rows_of(path, f"{HEADER}{cut}\n{victim}\n")
                assert rows is None or rows[-len(alone) :] == alone, (cut, victim)
    assert read > 25
