"""SIGKILL at every step boundary, after single writes and at random moments, and races of 32 processes, on both
ledgers and both stores. It stops with an AssertionError at the first thing that does not hold."""

import argparse
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.targets import figure
from harness.fault_injection import SHAPES, FaultInjection
from harness.forks import KILLED, STEPS, forks
from harness.postgres import postgres
from harness.s3 import seaweed

RACERS = 32


def kills(new, wanted):
    rng, killed = random.Random(), 0
    while killed < wanted:
        deployment = new()  # Every few kills, since verifying takes longer as a store grows.
        [whole] = deployment.run(deployment.job(deployment.new_period()))
        fates = [{"die_before_step": step} for step in STEPS] if not killed else []
        fates += [{"die_after_write": rng.randrange(70)} for _ in range(3)]
        fates += [{"kill_after": rng.uniform(0, whole.seconds)} for _ in range(6)]
        for fate in fates:
            if killed < wanted:
                period = deployment.new_period()
                killed += deployment.run(deployment.job(period, **fate))[0].code == KILLED
                deployment.recover(period)
        deployment.assert_ledger_verifies()
    return killed


def races(new):
    deployment = new(epsilon=4.5)
    first = deployment.new_period()
    failures = [each.output for each in deployment.run(*[deployment.job(first)] * RACERS) if each.code]
    assert not failures, failures
    deployment.assert_released_once(first)
    ended = deployment.run(*(deployment.job(deployment.new_period()) for _ in range(RACERS)))
    assert sorted(each.code for each in ended) == [0] * 3 + [4] * (RACERS - 3), ended
    for period in deployment.charged():
        deployment.assert_released_once(period)
    deployment.assert_ledger_verifies()
    return len(deployment.charged())


def full_disks(folder):
    """Release with less and less room, and again once there is some."""
    failed = 0
    with forks() as run, TemporaryDirectory(dir=folder) as name:
        deployment, filler = FaultInjection(Path(name), run), Path(name, "filler")
        for room in range(0, 400_000, 24_576):
            period = deployment.new_period()
            filler.write_bytes(bytes(shutil.disk_usage(folder).free - room))
            [ended] = run(deployment.job(period))
            assert ended.code in (0, 1), ended.output
            assert 'File "' not in ended.output, ended.output
            filler.unlink()
            deployment.recover(period)
            failed += ended.code
        deployment.assert_ledger_verifies()
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--no-races", action="store_true")
    parser.add_argument("--small-disk", type=Path, help="an empty file system of 16 MB or so, to be filled up")
    options = parser.parse_args()
    if options.small_disk:
        figure("Releases that met a full disk, and finished on the rerun", full_disks(options.small_disk), "{}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        servers = {"postgres": stack.enter_context(postgres()), "s3": stack.enter_context(seaweed(folder / "s3"))}

        def trial(shape):
            with forks() as run:

                def new(**keys):
                    used = {name: server for name, server in servers.items() if name in shape}
                    return FaultInjection(folder / f"{shape}-{random.random()}", run, **used, **keys)

                each = options.kills // len(SHAPES)
                figure(f"{shape}: kills, each followed by one valid release", kills(new, each), "{}", at_least=each)
                if not options.no_races:
                    figure(f"{shape}: charges after two races of {RACERS}, with room for 4", races(new), "{}", 4, 4)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(trial, SHAPES))


if __name__ == "__main__":
    main()
