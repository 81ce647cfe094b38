import re
import runpy
import shlex

import pytest

from harness.specs import write_extracts
from tests.support.manual import DOCS, examples

PAGES = sorted([DOCS.parent / "README.md", *DOCS.glob("*.md")])


def test_the_reference_is_what_the_code_says():
    written = runpy.run_path(str(DOCS / "make_reference.py"))["reference"]()
    assert (DOCS / "reference.md").read_text("utf-8") == written


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor and target.exists() else []
        anchors = ["", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)]
        if not target.exists() or anchor not in anchors:
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_stewards_first_release_works_as_written(veilpress, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_extracts(tmp_path, "2024Q1")
    blocks = examples("steward")
    (tmp_path / "payroll.yaml").write_text(blocks["yaml"][0])
    ended = [veilpress(*shlex.split(line)[1:]) for line in "".join(blocks["sh"]).splitlines()]
    assert [each.code for each in ended] == [0] * 5
    assert "payroll/pay/2024Q1/r1" in ended[-1].out
