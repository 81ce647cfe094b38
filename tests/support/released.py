"""The project and the home that commit 6a1ca0a left, as `tests/released/write_home.py` recorded them."""

import json
import shutil
import tarfile
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "released"
PROJECT = FOLDER / "project"
SPEC = "include/specs/wages.yaml"
RECORDED = json.loads((FOLDER / "recorded.json").read_text("utf-8"))


def unpack(folder):
    """It gets `home/`, `extracts/`, the project's files, and a consumer's `first.pub` and `consumer.json`."""
    shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
    with tarfile.open(FOLDER / "home.tar.xz") as archive:
        archive.extractall(folder, filter="data")
