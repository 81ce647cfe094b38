"""The small verifier: its installed size, and what ten years of daily renewals cost it, beside version 0.1.0."""

import argparse
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import ROOT, usage
from benchmarks.speed import FIRST_VERSION
from benchmarks.speed_workloads import VEILPRESS, checkout
from benchmarks.targets import figure, markdown
from harness.recovery import release, write_survey
from harness.renewals import pass_days
from harness.web import Site, recorded_site
from veilpress.formats.index import INDEX
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.releasing import renew


@dataclass(frozen=True)
class Traffic:
    requests: int
    megabytes: float
    connections: int
    cpu: float

    @property
    def cells(self) -> list[str]:
        return [f"{self.requests:,}", f"{self.megabytes:.2f}", f"{self.connections:,}", f"{self.cpu:.1f}"]


def installed(folder: Path) -> Path:
    """The command, in an environment that holds nothing else."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    subprocess.run([*pip, "install", "--quiet", ROOT / "verifier"], check=True)
    size = sum(file.lstat().st_size for file in (folder / "lib").rglob("*"))
    figure("Installed, with its dependencies", size / 1e6, "{:.0f} MB", at_most=40)
    return folder / "bin" / "veilpress-verify"


def traffic(site: Site, *command: object, env: Mapping[str, object] | None = None) -> Traffic:
    site.reset()
    used = usage.run(*command, env=env)
    return Traffic(len(site.requests), site.bytes_sent / 1e6, site.connections, used.cpu)


def measure(folder: Path, releases: int, days: int) -> None:
    small = installed(folder / "environment")
    years = range(2020 - releases, 2020)
    home, spec = Home.from_environment({"VEILPRESS_HOME": str(folder / "home")}), write_survey(folder, *years)
    initialise(home)
    for year in years:
        release(home, spec, year, "answers")
    print(f"{releases} releases, and an index of {len(home.public.get(INDEX)) / 1e3:.0f} kB")
    with recorded_site(home.public.root) as site:
        words, state = (site.url, "--key", home.folder / "keys" / "release.pub"), ("--state", folder / "state")
        rows = {"Before any renewal": (before := traffic(site, small, "verify", *words))}
        pass_days(home, days - 1)
        renew(home)
        rows[f"After {days:,} renewals"] = after = traffic(site, small, "verify", *words, *state)
        renew(home)
        rows["A day later, with `--state`"] = traffic(site, small, "verify", *words, *state)
        rows["With `--full`"] = traffic(site, small, "verify", *words, "--full")
        rows["Version 0.1.0"] = traffic(site, *VEILPRESS, "verify", *words, *state, env=checkout(FIRST_VERSION))
    figure("Further requests, for the renewals", after.requests - before.requests, "{:.0f}", at_most=99)
    figure("Further download", after.megabytes - before.megabytes, "{:.1f} MB", at_most=100)
    header = ["`verify`", "Requests", "MB", "Connections", "CPU seconds"]
    print(markdown(header, [[name, *row.cells] for name, row in rows.items()]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=40, help="by default a quarterly's in ten years")
    parser.add_argument("--days", type=int, default=3653)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        measure(Path(scratch), options.releases, options.days)
