"""Fills `veilpress_verify` with a consumer's modules of `veilpress`, renamed so that both can be installed."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "veilpress_verify"
STARTS = ("cli.running", "cli.verify", "cli.fetch")
"""These modules are taken, and all that they import."""
LEFT_OUT = ("scratch", "stores.folder")
"""Only a publisher's code imports these, when it writes. They lock files with `fcntl`, which Windows lacks."""

_IMPORT = re.compile(r"^( *from )veilpress((?:\.\w+)*) import (\w+)", re.MULTILINE)


class ConsumerModules(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._renamed = TemporaryDirectory()
        root = Path(self.root)
        if (root / "PKG-INFO").exists():  # A source distribution holds them already.
            return
        if version == "editable":
            raise ValueError("The verifier is a renamed copy, so it cannot be editable. Install it without -e.")
        source = root.parent / "include" / "veilpress"
        for number, file in enumerate(sorted(_needed(source))):
            name = f"{PACKAGE}/{file.relative_to(source).as_posix()}"
            if not (root / name).exists():
                copy = Path(self._renamed.name, str(number))
                copy.write_bytes(_IMPORT.sub(rf"\1{PACKAGE}\2 import \3", file.read_text("utf-8")).encode())
                build_data["force_include"][str(copy)] = name
        build_data["force_include"][str(root.parent / "LICENSE")] = f"{PACKAGE}/LICENSE"
        build_data["force_include"][str(source / "py.typed")] = f"{PACKAGE}/py.typed"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._renamed.cleanup()


def _needed(source: Path) -> set[Path]:
    files: set[Path] = set()
    modules = list(STARTS)
    while modules:
        module = modules.pop().strip(".")
        path = source.joinpath(*module.split("."))
        file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        if module and module not in LEFT_OUT and file.exists() and file not in files:
            files.add(file)
            modules.append(module.rpartition(".")[0])
            for _, parent, name in _IMPORT.findall(file.read_text("utf-8")):
                modules += [parent, f"{parent}.{name}"]
    return files
