"""How long a charge takes with 10,000 already there, journal and signed mirror included.

    python -m benchmarks.ledger [--charges N]

All the charges are on one account, with different costs, under a lifetime, a window, a product and an analyst cap.
The stores are folders, and both databases wait for the disk. Each timed charge opens the ledger anew. The earlier
charges are loaded in bulk, and verifying at the end shows that they make a whole ledger.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import WORK
from benchmarks.targets import figure
from harness.ledgers import Site, budget, cap, request
from harness.postgres import postgres
from veilpress.charge.copies import journal_key
from veilpress.charge.events import Event, cost_to_json
from veilpress.charge.repository import EVENTS, TOTALS, Row, event_row, running_totals
from veilpress.charge.request import ChargeRequest
from veilpress.formats.mirror import Entry
from veilpress.signing.keys import Signer
from veilpress.spec.periods import Period

TIMED = 30
MONTHS = 120
BUDGET = budget(cap(30), cap(9, months=12), cap(20, product="query"), cap(9, analyst="a0", months=24))


def numbered(number: int) -> ChargeRequest:
    revision, month = divmod(number, MONTHS)
    return request(
        Period.parse("2015-01").shifted(month),
        Fraction(10_000 + number, 10**8),
        revision + 1,
        product="query",
        kind="query",
        budget=BUDGET,
        analyst=f"a{number % 7 % 2}",
        plan=f"{number:064x}",
    )


def history(site: Site, count: int) -> dict[str, list[Row]]:
    """Journal the events of `count` charges, modelled on one real one, and return the tables' rows for them."""
    site.open().migrate()
    site.open().charge(numbered(0))
    events = [Event.parse(row["text"]) for row in site.back_up()[EVENTS]]
    for number in range(1, count):
        last, asked = events[-1], numbered(number)
        own = {"release": asked.release.path, "cost": cost_to_json(asked.cost), "rho": float(asked.cost.rho)}
        entry = Entry.after(last.entry.head, **{**last.entry.fields, **own})
        details = {**last.details, "plan": asked.plan, "fingerprint": asked.fingerprint, "analyst": asked.analyst}
        events.append(
            Event(last.sequence + 1, last.hash, last.time, "charge", last.account, asked.release, entry, details)
        )
        (site.folder / "private" / journal_key(events[-1].sequence)).write_text(events[-1].text)
    return {EVENTS: list(map(event_row, events)), TOTALS: list(running_totals(events))}


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def report(name: str, site: Site, held: int) -> None:
    def charge(number: int) -> tuple[float, float]:
        return timed(lambda: site.open().charge(numbered(number)))

    walls, cpus = zip(*map(charge, range(held, held + TIMED)), strict=True)
    figure(f"{name}: a charge with {held:,} there, median", 1000 * statistics.median(walls), "{:.0f} ms", at_most=100)
    figure(f"{name}: the slowest of {TIMED}", 1000 * max(walls), "{:.0f} ms")
    figure(f"{name}: median CPU time in this process", 1000 * statistics.median(cpus), "{:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--charges", type=int, default=10_000)
    count = parser.parse_args().charges
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder, postgres(durable=True) as server:
        site = Site(f"sqlite:///{folder}/ledger.db", Path(folder), Signer.generate())
        site.restore(history(site, count))
        site.open().heads()
        report("SQLite", site, count)

        on_sqlite, site = site, replace(site, url=server.new_url())
        site.open().migrate()
        site.restore(on_sqlite.back_up())
        site.sql("ANALYZE")  # As autovacuum would have by now.
        report("PostgreSQL", site, count + TIMED)
        figure("The statement", timed(site.open().statement)[0], "{:.1f} s")
        figure("Verifying the ledger, its journal and its mirror", timed(site.open().verify)[0], "{:.1f} s")
        figure("The mirror", len(site.public.get("ledger/employers.jsonl")) / 1e6, "{:.1f} MB")


if __name__ == "__main__":
    main()
