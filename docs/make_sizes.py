"""Writes the sizes into architecture.md's table of the code that a reviewer must trust. Run it with `make docs`."""

import re
from pathlib import Path

PAGE = Path(__file__).with_name("architecture.md")
PACKAGE = PAGE.parents[1] / "include" / "veilpress"
ROW = re.compile(r"^\| (?P<paths>`.*?`) \| (?P<lines>[\d,]+) \|", re.M)


def lines_in(paths):
    """Of the Python files that a row names, each as a file, a folder or a pattern."""
    files = set()
    for path in re.findall("`(.*?)`", paths):
        found = set(PACKAGE.glob(f"{path}**/*.py" if path.endswith("/") else path))
        if not found:
            raise FileNotFoundError(f"{PAGE.name} names {path}, which is gone")
        files |= found
    return sum(len(file.read_bytes().splitlines()) for file in files)


if __name__ == "__main__":
    sized = ROW.sub(lambda row: f"| {row['paths']} | {round(lines_in(row['paths']), -1):,} |", PAGE.read_text("utf-8"))
    PAGE.write_text(sized, encoding="utf-8")
