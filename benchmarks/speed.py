"""Time and memory, beside their targets."""

import argparse
from collections.abc import Callable
from functools import cache
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import usage
from benchmarks.peers.contenders import CONTENDERS
from benchmarks.peers.truth import Truth
from benchmarks.peers.work import PERIOD, Work
from benchmarks.speed_workloads import VEILPRESS, checkout, multiplied, release, varied, widened
from benchmarks.targets import figure

SECONDS, GB, TIMES = "{:.2f} s", "{:.2f} GB", "{:.2f} ×"
FIRST_VERSION = "6a1ca0a"


def timing(folder: Path, runs: int) -> None:
    """The outcomes are kept, so `benchmarks.peers` shows them too."""
    truth, outcomes = Truth(Work(folder)), {}
    for name, times in (("duckdb", runs), ("veilpress", runs), ("opendp-quantiles", 1)):
        outcomes[name] = outcome = CONTENDERS[name].run(folder, truth, times)
        CONTENDERS[name].keep(folder, outcome)
        figure(_marked(f"File to estimates: {CONTENDERS[name].title}", outcome.quiet), outcome.computation, SECONDS)
    ours, query = outcomes["veilpress"].computation, outcomes["duckdb"].computation
    peers = [each.kept(folder) for name, each in CONTENDERS.items() if name.endswith("quantiles")]
    fastest = min(peer.computation for peer in peers if peer)
    figure("  Veilpress, over the fastest peer's own quantiles", ours / fastest, TIMES, at_most=0.5)
    figure("  Veilpress, over the exact query", ours / query, TIMES, at_most=3)
    whole = _whole(folder, runs)
    _report("The whole command", whole, seconds=30, gigabytes=1.5)
    figure("  over the exact query", whole.wall / query, TIMES, at_most=7)


def startup(folder: Path, runs: int) -> None:
    with TemporaryDirectory() as home:
        spec, env = folder / "payroll.yaml", {"VEILPRESS_HOME": home}
        usage.run(*VEILPRESS, "init", env=env)
        usage.run(*VEILPRESS, "release", spec, "--period", PERIOD, env=env)
        consumer = (Path(home, "public"), "--key", Path(home, "keys", "release.pub"))
        commands = {"--help": (), "schema": (), "check": (spec,), "init": (), "budget": (), "ledger verify": ()}
        for name, arguments in (commands | {"verify": consumer, "fetch": consumer}).items():
            words = (*VEILPRESS, *name.split(), *arguments)
            used = _median(lambda words=words: usage.run(*words, env=env), runs)
            figure(_marked(f"veilpress {name} ({used.cpu:.2f} s of CPU)", used.quiet), used.wall, SECONDS, at_most=1)


def rows(folder: Path, runs: int) -> None:
    used = release(multiplied(folder, 10))
    _report("Ten times the rows", used, gigabytes=4)
    figure("  over the whole command's time", used.wall / _whole(folder, runs).wall, TIMES, at_most=12)
    figure("  over the whole command's CPU time", used.cpu / _whole(folder, runs).cpu, TIMES)


def cells(folder: Path, _: int) -> None:
    refused = release(widened(folder, "job", "site", "grade"), code=2)
    figure(_marked("Refusing a billion cells", refused.quiet), refused.wall, SECONDS)
    print(f"  {refused.err.strip()}")
    _report("A million cells, all published", release(widened(folder, "job", "site")))


def earlier(folder: Path, runs: int) -> None:
    """In turns, so that the machine's changing speed favours neither."""
    spec, then = folder / "payroll.yaml", checkout(FIRST_VERSION)
    turns = [(release(spec, then), release(spec)) for _ in range(runs)]
    before, now = (sorted(each, key=lambda used: used.wall)[runs // 2] for each in zip(*turns, strict=True))
    _report("The whole command of version 0.1.0", before)
    _report("The whole command", now)
    figure("  over version 0.1.0's time", now.wall / before.wall, TIMES, at_most=1)


def tables(folder: Path, _: int) -> None:
    dimensions = ("occupation", "region", "band", "shift", "grade")
    ways = [list(by) for count in (2, 1, 3) for by in combinations(dimensions, count)]
    ways = [by for by in ways if len(by) < 3 or by[:2] != ["occupation", "region"]][:20]
    one = release(varied(folder, "one", {"table": {}}))
    twenty = release(varied(folder, "twenty", {"_".join(by): {"by": by} for by in ways}))
    _report("2 million rows, one table", one)
    _report("2 million rows, 20 tables", twenty)
    figure("  over one table's time", twenty.wall / one.wall, TIMES, at_most=4)
    four = varied(folder, "four", {"table": {"by": ["occupation", "region", "band", "shift"]}}, min_units=0)
    _report("Four dimensions, 96,000 cells, all published", release(four), gigabytes=1.5)


PARTS = {part.__name__: part for part in (timing, earlier, startup, rows, tables, cells)}


@cache
def _whole(folder: Path, runs: int) -> usage.Usage:
    return _median(lambda: release(folder / "payroll.yaml"), min(runs, 3))


def _median(run: Callable[[], usage.Usage], runs: int) -> usage.Usage:
    return sorted((run() for _ in range(runs)), key=lambda used: used.wall)[runs // 2]


def _report(name: str, used: usage.Usage, seconds: float | None = None, gigabytes: float | None = None) -> None:
    figure(_marked(name, used.quiet), used.wall, SECONDS, at_most=seconds)
    figure("  CPU time", used.cpu, SECONDS)
    figure("  peak memory", used.peak, GB, at_most=gigabytes)


def _marked(name: str, quiet: bool) -> str:
    return name if quiet else f"{name} (busy machine)"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("folder", type=Path, help="5 million rows of simulated payroll, with payroll.yaml")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=5, help="of each short command, whose median counts")
    options = parser.parse_args()
    for name in options.only:
        PARTS[name](options.folder.resolve(), options.runs)


if __name__ == "__main__":
    main()
