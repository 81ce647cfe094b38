import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE, Popen
from threading import Barrier

from harness.ledgers import budget, cap, drawing, request
from veilpress.charge.ledger import Amendment
from veilpress.errors import LedgerError


def at_once(work, count=12):
    start = Barrier(count)

    def run(number):
        start.wait(300)
        try:
            return work(number)
        except LedgerError as refusal:
            return refusal

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def test_racers_for_one_period_get_one_charge(site, ledger):
    charges = at_once(lambda number: site.open().charge(request("2024Q1", snapshot=f"copy {number}")))
    assert len(set(charges)) == 1
    assert [entry.type for entry in site.mirror()] == ["caps", "charge"]


def test_racers_for_the_last_of_a_budget_never_pass_the_cap(site, ledger):
    if "postgres" in site.url:
        site.sql(f"ALTER DATABASE {site.url.rpartition('/')[2]} SET default_transaction_isolation = 'repeatable read'")
    results = at_once(lambda number: ledger.charge(request("2024Q1", product=f"p{number}")))
    refusals = [result for result in results if isinstance(result, LedgerError)]
    assert len(refusals) == 8
    assert all("12-month cap" in str(refusal) for refusal in refusals)
    assert {entry.release for entry in site.mirror()[1:]} == {each.release for each in results if each not in refusals}


def test_racers_with_different_allowances_reserve_one_and_are_all_priced_from_it(site, ledger):
    charges = at_once(
        lambda number: site.open().charge(drawing("2024Q1", allowance=f"0.{number + 1}", product=f"p{number}")), 6
    )
    assert [entry.type for entry in site.mirror()] == ["caps", "reservation", *["charge"] * 6]
    assert {8 * charge.cost.individual for charge in charges} == {ledger.allowance("employers")}


def test_an_allowance_and_a_window_cap_that_race_never_both_win(site, ledger):
    ledger.charge(request("2024Q1", budget=budget(cap(7))))
    windowed = Amendment("payroll", budget(), "Pace it")
    results = at_once(lambda number: ledger.amend(windowed) if number % 2 else ledger.charge(drawing("2024Q2")), 4)
    (account,) = ledger.statement().accounts
    assert bool(account.allowance) != any(each.months for each in account.caps)
    assert sum(isinstance(result, LedgerError) for result in results) == 2


def test_busy_writers_never_make_a_whole_ledger_look_behind(site, ledger):
    def work(number):
        caps = budget(account=f"a{number % 2}")
        charged = ledger.charge(request("2024Q1", "0.001", dataset=f"d{number}", budget=caps)).release
        ledger.confirm(charged)
        ledger.mark_round(charged, 0, "digest")
        ledger.verify()
        ledger.record_published(charged, "manifest")
        return ledger.rounds(charged)

    assert at_once(work, 8) == [{0: "digest"}] * 8
    assert (ledger.verify().events, ledger.verify().not_copied) == (26, 0)


def test_of_racing_decisions_one_stands(ledger):
    charged = ledger.charge(request("2024Q1")).release
    assert len(set(at_once(lambda number: ledger.decide(charged, number % 2 == 0, f"approver {number}"), 6))) == 1


def test_racing_rebuilds_restore_each_event_once(site, ledger):
    ledger.charge_all([request("2024Q1"), request("2024Q2")])
    site.delete()
    assert sorted(at_once(lambda _: site.open().rebuild(), 4)) == [0, 0, 0, 3]


RACER = """
import pickle, sys
from veilpress.errors import LedgerError

site, requests = pickle.load(sys.stdin.buffer)
print("ready", flush=True)
sys.stdin.buffer.read()
site.open().migrate()
for request in requests:
    try:
        print(site.open().charge(request).release)
    except LedgerError as refusal:
        assert "12-month cap" in str(refusal)
"""


def test_processes_that_set_up_and_charge_at_once_never_pass_the_cap(site, pytestconfig):
    racers = [
        Popen([sys.executable, "-c", RACER], stdin=PIPE, stdout=PIPE, cwd=pytestconfig.rootpath) for _ in range(3)
    ]
    for number, racer in enumerate(racers):
        pickle.dump((site, [request("2024Q1", product=f"p{number}_{each}") for each in range(3)]), racer.stdin)
        racer.stdin.flush()
    ready = [racer.stdout.readline() for racer in racers]
    for racer in racers:
        racer.stdin.close()
    taken = [line.decode().strip() for racer in racers for line in racer.stdout]
    assert (ready, [racer.wait() for racer in racers]) == ([b"ready\n"] * 3, [0] * 3)
    assert sorted(taken) == sorted(str(entry.release) for entry in site.mirror()[1:])
    assert len(taken) == 4 == site.open().verify().events - 1
