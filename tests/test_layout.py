"""The import rules of the code outside the package, which `lint-imports` does not read."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("tests", {"benchmarks"}), ("benchmarks", {"tests"}), ("harness", {"tests", "benchmarks", "pytest"})],
)
def test_tests_and_benchmarks_share_only_the_harness(folder, forbidden):
    files = [file for file in (ROOT / folder).rglob("*.py") if ".work" not in file.relative_to(ROOT).parts]
    assert files
    assert [str(file) for file in files if forbidden.intersection(imported_packages(file))] == []
