import runpy

import pytest

from tests.support.manual import DOCS


def test_the_trusted_code_is_within_a_tenth_of_its_stated_size():
    """`make docs` mends the sizes."""
    sizes = runpy.run_path(str(DOCS / "make_sizes.py"))
    rows = list(sizes["ROW"].finditer(sizes["PAGE"].read_text("utf-8")))
    assert rows
    stated = {row["paths"]: int(row["lines"].replace(",", "")) for row in rows}
    assert stated == pytest.approx({paths: sizes["lines_in"](paths) for paths in stated}, rel=0.1)
