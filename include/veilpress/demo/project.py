"""The example project: `dags/`, `plugins/` and `include/specs/`.

A checkout is that project. A wheel carries the same three folders under `veilpress/bundled/`.
"""

import shutil
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]

IS_CHECKOUT = not (_PACKAGE / "bundled").is_dir()
ROOT = _PACKAGE.parents[1] if IS_CHECKOUT else _PACKAGE / "bundled"
SPECS = ROOT / "include" / "specs"


def copy_project(root: Path) -> Path:
    """Copy the project to `root`, and say where its specs are.

    A spec or a code list that is there already stays, since charges pin it: a newer one could not replay them.
    """
    for folder in ("dags", "plugins"):
        shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    specs = root / "include" / "specs"
    shutil.copytree(SPECS, specs, copy_function=_copy_if_absent, dirs_exist_ok=True)
    return specs


def _copy_if_absent(source: str, target: str) -> None:
    """By way of another name, so that a copy which is cut short is not kept."""
    if not Path(target).exists():
        Path(shutil.copy2(source, f"{target}.partial")).replace(target)
