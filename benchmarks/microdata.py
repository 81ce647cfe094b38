"""Microdata on Adult: against brute force, anjana and pycanon; at a million rows; and under attack.

    python -m benchmarks.microdata DATA [--only peers|brute-force|million|attacks]

DATA is a folder with adult.parquet and adult_hierarchies/.
"""

import argparse
import json
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from benchmarks import ROOT, usage
from benchmarks.environments import environment
from benchmarks.targets import figure
from veilpress.errors import ExtractError
from veilpress.home import Home
from veilpress.ingest.reading import read_extract
from veilpress.pipeline.run import Run
from veilpress.products.microdata.kind import Microdata
from veilpress.spec.loading import load_spec

QUASI = ["sex", "age", "race", "marital-status", "education", "native-country", "workclass"]
SENSITIVE = "occupation"
LIMIT = {"k": 5, "max_suppressed": 0.02}
CASES = {"k5": LIMIT, "k5_l3": LIMIT | {"l": 3}, "k5_close": LIMIT | {"t": 0.3}}


class Adult:
    def __init__(self, data, scratch):
        self.data, self.scratch = data, scratch
        self.home = Home.from_environment({"VEILPRESS_HOME": str(scratch / "home")})
        self.rows = pd.read_parquet(data / "adult.parquet").astype(str)
        self.levels = {name: pd.read_csv(self.hierarchy(name), dtype=str) for name in QUASI}

    def hierarchy(self, name):
        return str(self.data / "adult_hierarchies" / f"{name}.csv")

    def spec(self, recipient, keys, source=None, **columns):
        dimensions = {name: {"role": "dimension", "hierarchy": self.hierarchy(name)} for name in self.rows}
        keys = {"quasi_identifiers": QUASI, "sensitive": [SENSITIVE]} | keys
        spec = {"version": 1, "name": "adult", "period": "year", "unit": None if "person" in columns else "row"}
        spec |= {"source": {"path": str(source or self.data / "adult.parquet")}, "columns": dimensions | columns}
        spec |= {"budget": {"account": "census", "caps": [{"epsilon": 1, "delta": 1e-6}]}}
        spec |= {"products": {"research": {"kind": "microdata", "recipient": recipient, **keys}}}
        path = self.scratch / "adult.yaml"
        path.write_text(yaml.safe_dump(spec))
        return path

    def release(self, recipient, keys, revision=1, source=None, **columns):
        """The rows, and the wall and CPU seconds from the snapshot to them, with the report and the footprint."""
        run = Run.of(self.home, load_spec(self.spec(recipient, keys, source, **columns)), "1994", revision)
        with TemporaryDirectory() as scratch:
            snapshot = read_extract(run.spec, run.period, None, Path(scratch), self.home).rows
            started = time.perf_counter(), time.process_time()
            result = Microdata(run.spec, run.release("research"), self.home).anonymise(snapshot)
            spent = {"wall": time.perf_counter() - started[0], "cpu": time.process_time() - started[1]}
        return result.tables[0].data.to_pandas(), spent

    def loss(self, released):
        """Worked out from the released labels alone, and in the same way for both tools."""
        total = (len(self.rows) - len(released)) * len(QUASI)
        for name, levels in self.levels.items():
            covered = {label: count for level in reversed(list(levels)) for label, count in _counts(levels[level])}
            total += ((released[name].map(covered) - 1) / (len(levels) - 1)).sum()
        return total / len(self.rows) / len(QUASI)

    def discernibility(self, released):
        return (released.groupby(QUASI).size() ** 2).sum() + len(self.rows) * (len(self.rows) - len(released))


def _counts(labels):
    return labels.value_counts().items()


def peers(adult):
    python = environment("anjana", "anjana==1.2.3", "pycanon==1.3.5", "pyarrow")

    def peer(command, *arguments):
        done = usage.run(python, ROOT / "benchmarks" / "microdata_peer.py", command, json.dumps(arguments))
        return json.loads(done.out.splitlines()[-1])

    checked = CASES | {
        "k5_entropy": LIMIT | {"l": 3, "diversity": "entropy"},
        "mondrian_k5_l3": {"k": 5, "l": 3, "method": "mondrian"},
        "mondrian_close": {"k": 5, "t": 0.3, "method": "mondrian"},
    }
    for name, keys in checked.items():
        ours, spent = adult.release(name, keys)
        ours.to_parquet(adult.scratch / f"{name}.parquet")
        if name not in CASES:
            figure(f"{name}: loss", adult.loss(ours), "{:.3f}")
            continue
        target = adult.scratch / "anjana.parquet"
        their_time = peer("anonymise", str(adult.data), str(target), QUASI, SENSITIVE, keys)
        theirs = pd.read_parquet(target)
        figure(f"{name}: loss, against anjana's", adult.loss(ours), "{:.3f}", at_most=adult.loss(theirs))
        figure(f"{name}: discernibility", adult.discernibility(ours), "{:,}", at_most=adult.discernibility(theirs))
        for clock in ("wall", "cpu"):
            figure(f"{name}: {clock}, against a third of anjana's", spent[clock], "{:.2f} s", their_time[clock] / 3)

    found = peer("confirm", [str(adult.scratch / f"{name}.parquet") for name in checked], QUASI, SENSITIVE)
    for (name, keys), each in zip(checked.items(), found, strict=True):
        figure(f"{name}: pycanon's k", each["k"], "{}", at_least=keys["k"])
        if "l" in keys:
            figure(f"{name}: pycanon's l", each["entropy" if "diversity" in keys else "l"], "{}", at_least=keys["l"])
        if "t" in keys:
            figure(f"{name}: pycanon's t", each["t"], "{:.4f}", at_most=keys["t"])


def brute_force(adult):
    """Every choice of levels, in code that shares nothing with the search."""
    options = []
    for name, levels in adult.levels.items():
        labelled = [adult.rows[name].map(dict(zip(levels["level_0"], levels[n], strict=True))) for n in levels]
        shares = [(levels[n].value_counts() - 1) / (len(levels) - 1) for n in levels]
        options.append([(pd.factorize(a)[0], a.map(b).to_numpy()) for a, b in zip(labelled, shares, strict=True)])
    values, least = pd.factorize(adult.rows[SENSITIVE])[0], dict.fromkeys(("k5", "k5_l3"), np.inf)
    for choice in product(*options):
        classes = pd.factorize(sum(codes * 100**place for place, (codes, _) in enumerate(choice)))[0]
        sizes, variety = np.bincount(classes), np.bincount(pd.unique(classes * 100 + values) // 100)
        for name in least:
            kept = ((sizes >= 5) & (variety >= CASES[name].get("l", 1)))[classes]
            if (~kept).mean() <= LIMIT["max_suppressed"]:
                least[name] = min(least[name], np.mean([np.where(kept, losses, 1) for _, losses in choice]))
    for name, best in least.items():
        gap = abs(adult.loss(adult.release(f"brute_{name}", CASES[name])[0]) - best)
        figure(f"{name}: gap to the best of {np.prod([*map(len, options)]):,} choices", gap, "{:.0e}", at_most=1e-9)


def million(adult):
    """The whole command. One value in five is shuffled, so that the rows are more than Adult's over again."""
    rng, size = np.random.default_rng(0), 1_000_000
    rows = adult.rows.sample(size, replace=True, random_state=0, ignore_index=True)
    for name in adult.rows:
        rows[name] = rows[name].where(rng.random(size) > 0.2, rows[name].sample(frac=1, random_state=rng).to_numpy())
    rows.assign(person=np.arange(size)).to_parquet(source := adult.scratch / "million.parquet")
    for method in ("optimal", "mondrian"):
        keys = CASES["k5_l3"] | {"method": method, "identifiers": ["person"]}
        spec = adult.spec("university", keys, source, person={"role": "unit"})
        home = {"VEILPRESS_HOME": str(adult.scratch / method)}
        usage.run(sys.executable, "-m", "veilpress", "init", env=home)
        spent = usage.run(sys.executable, "-m", "veilpress", "release", spec, "--period", "1994", env=home)
        figure(f"A million rows with pseudonyms, {method}: wall", spent.wall, "{:.1f} s", at_most=60)
        figure(f"A million rows with pseudonyms, {method}: CPU", spent.cpu, "{:.1f} s")
        figure(f"A million rows with pseudonyms, {method}: memory", spent.peak, "{:.1f} GB")


def attacks(adult):
    """`truth` carries each row's number through a release, only so that the attacks can be scored."""
    secret, rows = "salary-class", adult.rows.assign(truth=adult.rows.index.astype(str))
    rows.to_parquet(source := adult.scratch / "numbered.parquet")

    def release(recipient, revision=1, source=source, **keys):
        keys = {"sensitive": [secret], "other": ["truth"]} | keys
        return adult.release(recipient, keys, revision, source, truth={"role": "text"})[0].set_index("truth")

    def disclosed(table, by):
        return table.groupby(by)[secret].transform("nunique") == 1

    figure(
        "Pseudonyms alone: people whom seven facts single out", (~rows.duplicated(QUASI, keep=False)).mean(), "{:.1%}"
    )
    figure("Pseudonyms alone: people whose salary class those give away", disclosed(rows, QUASI).mean(), "{:.1%}")
    plain = release("plain", k=5, method="mondrian")
    figure("k = 5: people whose whole class has one salary class", disclosed(plain, QUASI).mean(), "{:.1%}")
    diverse = release("diverse", k=5, l=2, method="mondrian")
    odds = (diverse[secret] == ">50K").groupby([diverse[name] for name in QUASI]).transform("mean")
    figure("High earners among all", (rows[secret] == ">50K").mean(), "{:.1%}")
    figure("k = 5, l = 2: people in classes where 3 in 4 are high earners", (odds >= 0.75).sum(), "{:,}")

    halves = [{"k": 5, "l": 2, "method": "mondrian", "quasi_identifiers": part} for part in (QUASI[:3], QUASI[3:])]
    both = release("one", **halves[0]).join(release("two", **halves[1]).drop(columns=secret))
    figure("Two recipients pool k = 5, l = 2: singled out", (~both.duplicated(QUASI, keep=False)).mean(), "{:.1%}")
    figure("Two recipients pool k = 5, l = 2: salary class given away", disclosed(both, QUASI).mean(), "{:.1%}")
    try:
        release("one", 2, **halves[1])
        refused = 0
    except ExtractError:
        refused = 1
    figure("The same two releases to one recipient: refused", refused, "{}", at_least=1)

    leavers, keys = rows.sample(50, random_state=0), {"k": 5, "l": 2, "max_suppressed": 0.02}
    rows.drop(leavers.index).to_parquet(later := adult.scratch / "later.parquet")
    before, after = release("before", **keys), release("after", source=later, **keys)
    gone = before.groupby([*QUASI, secret]).size().sub(after.groupby([*QUASI, secret]).size(), fill_value=0)
    answers = gone[gone > 0].reset_index().groupby(QUASI)[secret].agg(set)
    known = before.loc[before.index.intersection(leavers["truth"])]
    told = sum(answers.get(tuple(row[QUASI])) == {row[secret]} for _, row in known.iterrows())
    figure("50 people leave between two releases: told by the difference", told, "{}")


PARTS = {"peers": peers, "brute-force": brute_force, "million": million, "attacks": attacks}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        adult = Adult(options.data.absolute(), Path(scratch))
        for name in options.only or PARTS:
            PARTS[name](adult)


if __name__ == "__main__":
    main()
