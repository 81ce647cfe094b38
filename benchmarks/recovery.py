"""Every combination of what can befall a deployment's parts, through the state machine of `harness/recovery.py`.

python -m benchmarks.recovery [N]    # N combinations drawn with a fixed seed, or else all of them
"""

import random
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.recovery import FATES, Machine, copied


def main(count):
    every = [dict(zip(FATES, fates, strict=True)) for fates in product(*FATES.values())]
    outcomes = Counter()
    with TemporaryDirectory() as folder:
        start = Machine.started(Path(folder, "start"))
        for fates in random.Random(0).sample(every, count or len(every)):
            with TemporaryDirectory() as scratch:
                try:
                    outcomes[copied(start, Path(scratch, "copy"), str(fates)).survive(fates)] += 1
                except Exception as error:
                    outcomes["failed"] += 1
                    print(f"{fates}: {error!r}")
    print(f"Of {len(every):,} combinations: {dict(outcomes)}. The target is that none fails.")
    return bool(outcomes["failed"])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else None))
